//! Each way to log in to a real Vault. Kubernetes's token review is a fake, and AWS is moto.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::aws::Moto;
use super::rig::{Served, is_outage};
use crate::interop::Checks;
use crate::support::brokers::STORE_PASSWORD;
use crate::support::net::url;
use crate::support::process::output;
use crate::support::vault::{ROOT, Vault};
use crate::support::web::Web;
use crate::support::write;

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (vault, binary) = (super::vault::filled()?, checks.binary.clone());
    let home = vault.home.path().display();
    vault.policy("all", &["kv1/*"])?;
    for method in ["approle", "kubernetes", "cert", "aws"] {
        vault.post(&format!("sys/auth/{method}"), json!({ "type": method }))?;
    }
    let start = |login: &str| Served::start(&binary, &vault.settings(&format!("backend: kv1, {login}")));
    let reads = |served: &Served| served.gives("shop/prod", &[], "winner", "shop-prod");

    checks.check(
        "with no request, a token is renewed past its life, and a role logs in again past its longest",
        || {
            let renewed = start(&format!("token: {}", vault.token("all", "4s")?))?;
            let replaced = start(&app_role(
                &vault,
                "short",
                json!({ "token_policies": "all", "token_ttl": 2, "token_max_ttl": 3 }),
            )?)?;
            sleep(Duration::from_secs(6));
            reads(&renewed)?;
            reads(&replaced)
        },
    );
    checks.check("AppRole logs in again when its token is revoked", || {
        let served = start(&app_role(&vault, "long", json!({ "token_policies": "all" }))?)?;
        reads(&served)?;
        vault.post("sys/leases/revoke-prefix/auth/approle", json!({}))?;
        served.comes_to_give("shop/prod", "winner", "shop-prod")
    });
    checks.check("AppRole fetches its ids with a token", || {
        reads(&start(&format!("authentication: APPROLE, token: {ROOT}, app-role.role: long"))?)
    });
    checks.check("a refused login", || {
        is_outage(
            &binary,
            &vault.settings("authentication: APPROLE, app-role: {role-id: a, secret-id: b}"),
            "invalid role",
        )
    });
    checks.check("Kubernetes", || {
        let user = json!({ "username": "system:serviceaccount:config:confluo", "uid": "1" });
        let review = json!({ "status": { "authenticated": true, "user": user, "audiences": ["vault"] } });
        let api = Web::serve(Router::new().fallback(async move || Json(review)))?;
        vault.post("auth/kubernetes/config", json!({ "kubernetes_host": url(api.port, ""), "disable_local_ca_jwt": true, "kubernetes_ca_cert": certificate(&vault)? }))?;
        let role = json!({ "bound_service_account_names": "confluo", "bound_service_account_namespaces": "config", "token_policies": "all", "audience": "vault" });
        vault.post("auth/kubernetes/role/server", role)?;
        let claims = json!({ "aud": ["vault"], "iat": 1, "nbf": 1, "exp": 9_999_999_999_u64, "kubernetes.io": { "namespace": "config", "serviceaccount": { "name": "confluo", "uid": "1" } } });
        let jwt = [json!({ "alg": "RS256" }), claims, json!("signature")].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        write(&vault.home.path().join("jwt"), jwt.join(".") + "\n")?;
        reads(&start(&format!("authentication: KUBERNETES, kubernetes: {{role: server, service-account-token-file: {home}/jwt}}"))?)
    });
    checks.check("a certificate from a key store, with a trust store", || {
        vault.post("auth/cert/certs/server", json!({ "certificate": certificate(&vault)?, "token_policies": "all" }))?;
        let export = ["pkcs12", "-export", "-in", "both.pem", "-out", "own.p12", "-passout", &format!("pass:{STORE_PASSWORD}")];
        output(Command::new("openssl").current_dir(&vault.home).args(export))?;
        let secure = |more: &str| vault.settings(&format!("backend: kv1, scheme: https, {more}")).replace(&format!("port: {}", vault.port), &format!("port: {}", vault.tls_port));
        let stores = format!("key-store: 'file:{home}/own.p12', key-store-password: {STORE_PASSWORD}, trust-store: 'file:{home}/trust.p12', trust-store-password: {STORE_PASSWORD}");
        reads(&Served::start(&binary, &secure(&format!("authentication: CERT, ssl: {{{stores}}}")))?)?;
        is_outage(&binary, &secure(&format!("token: {ROOT}")), "certificate")
    });
    checks.check("AWS IAM, with the signature verified", || {
        let moto = Moto::start()?;
        let (id, secret) = moto.user("server", "*")?;
        moto.verify_signatures()?;
        let client = json!({ "sts_endpoint": url(moto.port, ""), "sts_region": "us-east-1", "iam_server_id_header_value": "vault.test", "access_key": id, "secret_key": secret });
        vault.post("auth/aws/config/client", client)?;
        let principal = "arn:aws:iam::123456789012:user/server";
        vault.post("auth/aws/role/server", json!({ "bound_iam_principal_arn": principal, "resolve_aws_unique_ids": false, "token_policies": "all" }))?;
        let yaml = vault.settings(&format!("backend: kv1, authentication: AWS_IAM, aws-iam: {{role: server, server-name: vault.test, endpoint-uri: '{}'}}", url(moto.port, "/")));
        reads(&Served::start_with(&binary, &yaml, &[("AWS_ACCESS_KEY_ID", &id), ("AWS_SECRET_ACCESS_KEY", &secret)])?)
    });
    Ok(())
}

fn certificate(vault: &Vault) -> Result<String> {
    Ok(std::fs::read_to_string(vault.home.path().join("cert.pem"))?)
}

/// Makes a role, and gives the settings that log in as it.
fn app_role(vault: &Vault, name: &str, role: serde_json::Value) -> Result<String> {
    let path = format!("auth/approle/role/{name}");
    vault.post(&path, role)?;
    vault.post(&format!("{path}/role-id"), json!({ "role_id": name }))?;
    let made = vault.post(&format!("{path}/secret-id"), json!({}))?;
    let secret = made["data"]["secret_id"].as_str().context("no secret id")?;
    Ok(format!("authentication: APPROLE, app-role: {{role-id: {name}, secret-id: '{secret}'}}"))
}
