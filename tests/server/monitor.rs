//! Webhooks: who is believed, and who is named.

use aws_lc_rs::hmac;
use base64::Engine;
use reqwest::Method;
use serde_json::json;

use crate::fleet::load;
use crate::support::{Home, Reply};

const SECRET: &str = "hook-secret";
const BODY: &str = r#"{"commits": [{"modified": ["unrelated.yml"]}]}"#;

fn mac(secret: &str, text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), text.as_bytes())
}

fn webhooks(secret: &str) -> Vec<Vec<(&'static str, String)>> {
    let (signature, now) = (hex::encode(mac(secret, BODY)), jiff::Timestamp::now().as_millisecond().to_string());
    let timed = base64::engine::general_purpose::STANDARD.encode(mac(secret, &format!("{now}\n{secret}")));
    vec![
        vec![("x-github-event", "push".into()), ("x-hub-signature-256", format!("sha256={signature}"))],
        vec![("x-gitlab-event", "Push Hook".into()), ("x-gitlab-token", secret.into())],
        vec![("x-gogs-event", "push".into()), ("x-gogs-signature", signature.clone())],
        vec![("x-gitea-event", "push".into()), ("x-gitea-signature", signature.clone())],
        vec![("x-git-oschina-event", "Push Hook".into()), ("x-gitee-token", secret.into())],
        vec![("x-git-oschina-event", "Push Hook".into()), ("x-gitee-token", timed), ("x-gitee-timestamp", now)],
        vec![("x-event-key", "repo:push".into()), ("x-hub-signature", format!("sha256={signature}"))],
        vec![("x-event-key", "repo:refs_changed".into()), ("x-hub-signature", format!("sha256={signature}"))],
    ]
}

#[test]
fn a_signed_webhook_needs_no_password_and_names_those_whose_values_changed() {
    let home = Home::new();
    home.commit(&[("application.yml", "a: 0"), ("shop.yml", "b: 0")]);
    let providers = ["github", "gitlab", "gogs", "gitea", "gitee", "bitbucket"];
    let secrets = providers.map(|name| format!("--spring.cloud.config.server.monitor.{name}.webhook-secret={SECRET}"));
    let server = home.serve(&[&["--git", "repo"], &secrets.each_ref().map(String::as_str)[..]].concat());
    let send = |headers: Vec<(&str, String)>| {
        let request = server.anonymous(Method::POST, server.port, "/monitor").body(BODY);
        Reply::of(headers.into_iter().fold(request, |request, (name, value)| request.header(name, value)))
    };
    for (round, (signed, forged)) in webhooks(SECRET).into_iter().zip(webhooks("another")).enumerate() {
        load(&server, "A");
        assert_eq!(send(signed.clone()).json(), json!([]), "{signed:?}");
        home.commit(&[("application.yml", &format!("a: {}", round + 1))]);
        assert_eq!(send(forged).status, 403);
        assert_eq!(send(signed.clone()).json(), json!(["shop"]), "{signed:?}");
    }
}

#[test]
fn without_a_secret_a_webhook_needs_a_password() {
    let home = Home::new();
    home.commit(&[("shop.yml", "a: 1")]);
    let server = home.serve(&["--git", "repo"]);
    load(&server, "A");
    home.commit(&[("shop.yml", "a: 2")]);
    let unsigned = server.anonymous(Method::POST, server.port, "/monitor").header("x-github-event", "push");
    assert_eq!(Reply::of(unsigned.body(BODY)).status, 401);
    let monitor = || server.request(Method::POST, server.port, "/monitor");
    assert_eq!(Reply::of(monitor().body("{")).status, 400);
    assert_eq!(Reply::of(monitor().form(&[("path", "shop")])).json(), json!(["shop"]));
}
