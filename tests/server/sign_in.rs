//! Sessions and API tokens. OpenID Connect and LDAP are in `cargo xtask interop console`.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::rights::{PASSWORD, add_user};
use crate::support::{Home, Reply, Server, assert_contains, is_on_disk, until};

fn api(server: &Server<'_>, method: Method, path: &str) -> RequestBuilder {
    server.anonymous(method, server.admin_port, &format!("/api/v1/{path}"))
}

fn status(request: RequestBuilder) -> u16 {
    Reply::of(request).status
}

fn sign_in(server: &Server<'_>) -> RequestBuilder {
    api(server, Method::POST, "sign-in").json(&json!({"name": "ops", "password": PASSWORD}))
}

/// The cookie and the CSRF token of `ops`.
fn session(server: &Server<'_>) -> (String, String) {
    let reply = Reply::of(sign_in(server));
    let cookie = reply.header("set-cookie").unwrap().split(';').next().unwrap();
    (cookie.to_owned(), reply.json()["csrf"].as_str().unwrap().to_owned())
}

fn token(server: &Server<'_>, body: Value) -> String {
    let reply = Reply::of(api(server, Method::POST, "tokens").basic_auth("ops", Some(PASSWORD)).json(&body));
    reply.json()["token"].as_str().unwrap_or_else(|| panic!("{}", reply.text)).to_owned()
}

#[test]
fn a_cookie_writes_only_with_its_own_csrf_token_and_from_this_site() {
    let home = Home::new();
    let server = home.serve(&[]);
    add_user(&server, "ops", &["read,write"]);
    let ((cookie, csrf), (_, other)) = (session(&server), session(&server));
    let put = json!({"put": [{"data_id": "a.txt", "content": "a"}]});
    let commit = || api(&server, Method::POST, "commits").header("cookie", &cookie).json(&put);
    assert_eq!(status(commit()), 403);
    assert_eq!(status(commit().header("x-csrf-token", other)), 403);
    assert_eq!(status(commit().header("x-csrf-token", &csrf).header("origin", "http://other.test")), 403);
    assert_eq!(status(commit().header("x-csrf-token", &csrf)), 200);
    assert_eq!(status(sign_in(&server).header("sec-fetch-site", "cross-site")), 403);

    let secure =
        Reply::of(sign_in(&server).header("origin", "https://proxy.test").header("sec-fetch-site", "same-origin"));
    assert_contains(secure.header("set-cookie").unwrap(), "HttpOnly; SameSite=Strict; Secure");
    let page = Reply::of(server.anonymous(Method::GET, server.admin_port, "/").header("sec-fetch-site", "cross-site"));
    assert_eq!(page.status, 200);
    assert_contains(page.header("content-security-policy").unwrap(), "default-src 'none'; script-src 'self';");
}

#[test]
fn a_session_outlasts_a_restart_but_not_a_sign_out_or_a_new_password() {
    let home = Home::new();
    let mut server = home.serve(&[]);
    add_user(&server, "ops", &["read"]);
    let ((ended, csrf), (kept, _)) = (session(&server), session(&server));
    assert_eq!(
        status(api(&server, Method::DELETE, "session").header("cookie", &ended).header("x-csrf-token", csrf)),
        204
    );
    server.crash(&[]);
    let with = |cookie: &str| status(api(&server, Method::GET, "session").header("cookie", cookie));
    assert_eq!([with(&ended), with(&kept)], [401, 200]);
    assert_eq!(status(api(&server, Method::GET, "session").bearer_auth(ended.split_once('.').unwrap().1)), 401);
    server.cli(&["user", "passwd", "ops"]).ok();
    assert_eq!(with(&kept), 401);
    assert_contains(&server.cli(&["audit", "--by=ops"]).ok(), "access.sign-out");
}

#[test]
fn a_token_can_do_only_what_both_it_and_its_owner_may() {
    let home = Home::new();
    home.commit(&[("pay.yml", "a: 1"), ("cart.yml", "a: 1"), ("orders.yml", "a: 1")]);
    let mut server = home.serve(&["--git=repo"]);
    add_user(&server, "ops", &["read app=pay", "read app=cart"]);
    let narrow = token(&server, json!({"name": "narrow", "seconds": 600, "grants": ["read app=pay,orders"]}));
    let greedy = token(&server, json!({"name": "greedy", "seconds": 600, "grants": ["administer"]}));
    server.crash(&["--git=repo"]);
    let reads = |token: &str| {
        ["pay", "cart", "orders"].map(|name| {
            status(server.anonymous(Method::GET, server.port, &format!("/{name}/default")).bearer_auth(token))
        })
    };
    assert_eq!([reads(&narrow), reads(&greedy)], [[200, 403, 403], [200, 200, 403]]);
    for (method, path) in [(Method::GET, "users"), (Method::POST, "tokens"), (Method::DELETE, "tokens/narrow")] {
        let request = api(&server, method, path).json(&json!({"name": "more", "seconds": 600}));
        assert_eq!(status(request.bearer_auth(&greedy)), 403, "{path}");
    }
    assert!(!is_on_disk(&home.path("confluo-data"), &narrow["confluo_".len()..]));

    server.cli(&["user", "revoke", "ops", "read app=pay"]).ok();
    assert_eq!(reads(&narrow), [403; 3]);
    server.cli(&["token", "revoke", "narrow", "--of=ops"]).ok();
    assert_eq!([reads(&narrow)[1], reads(&greedy)[1]], [401, 200]);
    let brief = token(&server, json!({"name": "brief", "seconds": 1}));
    until(401, || reads(&brief)[1]);
    server.cli(&["user", "passwd", "ops"]).ok();
    assert_eq!(reads(&greedy)[1], 401);
}

#[test]
fn a_provider_that_cannot_work_stops_the_start_by_name() {
    let home = Home::new();
    for (setting, named) in [
        ("oidc.issuer=http://id.example.test", "confluo.sign-in.oidc.issuer"),
        ("ldap.url=ldaps://ldap.example.test", "confluo.sign-in.ldap.user-base"),
        ("session-lifetim=1h", "session-lifetim"),
    ] {
        assert_contains(&home.try_serve(&[&format!("--confluo.sign-in.{setting}")], &[]).err().unwrap(), named);
    }
}
