//! The CredHub back end, against a fake written from CredHub's API document.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{Served, is_outage};
use crate::interop::{Checks, same};
use crate::support::brokers::certify;
use crate::support::net::{connect, free_port, url};
use crate::support::process::Process;
use crate::support::toolchains::python;
use crate::support::web::Web;

fn data(query: &HashMap<String, String>) -> (StatusCode, Json<Value>) {
    let stored = [
        ("/team/shop/prod/master/db", json!({ "winner": "shop-prod", "port": 5432 })),
        ("/team/shop/prod/master/more/api", json!({ "token": "a-planted-secret" })),
        ("/team/application/default/master/all", json!({ "winner": "application" })),
        ("/team/plain/default/master/password", json!("only text")),
        ("/team/hidden/default/master/db", Value::Null),
    ];
    if let Some(path) = query.get("path") {
        let beneath = stored.iter().filter(|(name, _)| name.starts_with(&format!("{path}/")));
        return (
            StatusCode::OK,
            Json(json!({ "credentials": beneath.map(|(name, _)| json!({ "name": name })).collect::<Vec<_>>() })),
        );
    }
    match stored.into_iter().find(|(name, value)| query["name"] == *name && !value.is_null()) {
        Some((name, value)) => {
            (StatusCode::OK, Json(json!({ "data": [{ "name": name, "type": "json", "value": value }] })))
        }
        None => (
            StatusCode::NOT_FOUND,
            Json(json!({ "error": "The credential does not exist or you lack authorization." })),
        ),
    }
}

/// Takes only the token that `valid` numbers, or anything while that is 0.
fn fake(valid: Arc<AtomicU32>) -> Router {
    let issued = valid.clone();
    let token = async move |headers: HeaderMap, form: String| {
        if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("server:sesame"))
            || form != "grant_type=client_credentials"
        {
            return (StatusCode::UNAUTHORIZED, Json(json!({ "error": "invalid_client" })));
        }
        (StatusCode::OK, Json(json!({ "access_token": issued.load(Ordering::SeqCst).to_string(), "expires_in": 3600 })))
    };
    let read = async move |headers: HeaderMap, Query(query): Query<HashMap<String, String>>| match valid
        .load(Ordering::SeqCst)
    {
        number if number > 0 && headers.get("authorization").is_none_or(|it| *it != format!("Bearer {number}")) => {
            (StatusCode::UNAUTHORIZED, Json(json!({ "error": "access_token_expired" })))
        }
        _ => data(&query),
    };
    Router::new().route("/oauth/token", post(token)).route("/api/v1/data", get(read))
}

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (valid, binary) = (Arc::new(AtomicU32::new(1)), checks.binary.clone());
    let fake = Web::serve(fake(valid.clone()))?;
    let yaml = |url: &str, more: &str| {
        format!(
            "spring.profiles.active: credhub\nspring.cloud.config.server.credhub: {{url: '{url}', path: /team, {more}}}\n"
        )
    };
    let with_secret = |secret: &str| {
        let registration = format!(
            "{{provider: uaa, client-id: server, client-secret: {secret}, authorization-grant-type: client_credentials}}"
        );
        let client = format!(
            "{{registration.own: {registration}, provider.uaa.token-uri: '{}'}}",
            url(fake.port, "/oauth/token")
        );
        yaml(&url(fake.port, ""), "oauth2.registration-id: own") + &format!("spring.security.oauth2.client: {client}")
    };
    let served = Served::start(&binary, &with_secret("sesame"))?;
    checks.check("credentials are merged by path, and the first source is there even if it is empty", || {
        let sources = json!([
            { "name": "credhub-shop-eu-master", "source": {} },
            { "name": "credhub-shop-prod-master", "source": { "winner": "shop-prod", "port": 5432, "token": "a-planted-secret" } },
            { "name": "credhub-application-default-master", "source": { "winner": "application" } },
        ]);
        same(&served.ask("shop/prod,eu", &[])?.json()?["propertySources"], &sources)
    });
    checks.check("an expired token is replaced", || {
        valid.store(2, Ordering::SeqCst);
        served.gives("shop/prod", &[], "winner", "shop-prod")
    });
    checks.check("a credential that is not JSON", || served.refuses("plain/prod", &[], 500, "not a JSON object"));
    checks.check("a credential that is listed and may not be read", || {
        served.refuses("hidden/prod", &[], 503, "a right is missing")
    });
    checks.check("nothing reaches the disk", || served.never_wrote("a-planted-secret"));
    checks.check("a wrong client secret", || is_outage(&binary, &with_secret("wrong"), "invalid or have expired"));
    checks.check("mutual TLS, with the certificate that Cloud Foundry gives an instance", || {
        let (home, port) = (TempDir::new()?, free_port()?);
        certify(home.path())?;
        valid.store(0, Ordering::SeqCst);
        let mut front =
            Process::spawn(python("tls_front.py")?.args([port, fake.port].map(|it| it.to_string())).arg(home.path()))?;
        front.wait_for(|| connect(port))?;
        let [certificate, key] = ["cert.pem", "key.pem"].map(|file| home.path().join(file).display().to_string());
        let yaml = yaml(&format!("https://127.0.0.1:{port}"), &format!("ca-cert-files: {certificate}"));
        is_outage(&binary, &yaml, "cannot be reached")?;
        let served =
            Served::start_with(&binary, &yaml, &[("CF_INSTANCE_CERT", &certificate), ("CF_INSTANCE_KEY", &key)])?;
        served.gives("shop/prod", &[], "winner", "shop-prod")
    });
    Ok(())
}
