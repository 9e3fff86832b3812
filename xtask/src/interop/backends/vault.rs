//! The Vault back end: answers, callers' tokens, references and failures.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::http::HeaderMap;
use serde_json::json;
use tempfile::TempDir;

use super::rig::{Both, ENVIRONMENTS, Served, documents, is_outage, joined};
use crate::interop::Checks;
use crate::support::vault::{ROOT, Vault};
use crate::support::web::Web;
use crate::support::{eventually, write};

pub(super) const SECRET: &str = "a-planted-secret";

pub(super) fn filled() -> Result<Vault> {
    let vault = Vault::start()?;
    for (name, profile, values) in documents() {
        vault.post(&format!("kv1/{}", joined(name, ",", profile)), values.clone())?;
        vault.post(
            &format!("secret/data/team/{},main", joined(name, ":", profile).replace(':', ",")),
            json!({ "data": values }),
        )?;
    }
    let nested = json!({ "db": { "password": SECRET, "ports": [1, 2], "tls": true }, "ratio": 1.5, "none": null, "empty": [], "map": {} });
    vault.post("kv1/nested", nested)?;
    vault.post("kv1/db", json!({ "password": SECRET, "port": 5432 }))?;
    Ok(vault)
}

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (vault, binary) = (filled()?, checks.binary.clone());
    callers(checks, &vault)?;
    references(checks, &vault)?;
    checks.check("the same answers from version 2, with labels, a folder and a deleted secret", || {
        vault.post("secret/delete/team/cart,prod,main", json!({ "versions": [1] }))?;
        let yaml = vault.settings(&format!(
            "token: {ROOT}, kv-version: 2, enable-label: true, path-to-key: team, full-key-path: true"
        ));
        Both::start(&binary, &yaml)?.agree_on(&[ENVIRONMENTS, &["shop/prod/main", "shop/prod/none"]].concat(), &[])
    });
    let own = |more: &str| vault.settings(&format!("token: {ROOT}, {more}"));
    checks.check("a missing mount", || is_outage(&binary, &own("backend: gone"), "the mount `gone`"));
    checks.check("a mount of another version", || {
        is_outage(&binary, &own("kv-version: 1"), "of version 2").and(is_outage(
            &binary,
            &own("kv-version: 2, backend: kv1"),
            "of version 1",
        ))
    });
    checks.check("the server's token is invalid", || {
        is_outage(&binary, &vault.settings("token: wrong"), "invalid or have expired")
    });
    checks.check("a timeout", || {
        vault.process.paused(|| is_outage(&binary, &own("timeout: 1"), "no answer within 1 s"))?
    });
    checks.check("the server's token loses a right: the last good copy is served, and is never on disk", || {
        vault.policy("server", &["kv1/*"])?;
        let served =
            Served::start(&binary, &vault.settings(&format!("backend: kv1, token: {}", vault.token("server", "1h")?)))?;
        served.gives("nested/default", &[], "db.password", SECRET)?;
        vault.policy("server", &["kv1/application"])?;
        served.still_gives("nested/default", "db.password", SECRET)?;
        served.refuses("shop/default", &[], 503, "a right is missing")?;
        served.never_wrote(SECRET)
    });
    checks.check("a namespace is sent (to a fake, as they need Vault Enterprise)", || {
        let echo = async |headers: HeaderMap| {
            axum::Json(json!({ "data": { "namespace": headers["x-vault-namespace"].to_str().ok() } }))
        };
        let fake = Web::serve(Router::new().fallback(echo))?;
        let yaml = own("namespace: team/a").replace(&vault.port.to_string(), &fake.port.to_string());
        Served::start(&binary, &yaml)?.gives("shop/prod", &[], "namespace", "team/a")
    });
    checks.check("throttling", || {
        vault.post("sys/quotas/rate-limit/slow", json!({ "path": "kv1/", "rate": 1, "interval": "1h" }))?;
        is_outage(&binary, &own("backend: kv1"), "throttled")
    });
    Ok(())
}

fn callers(checks: &mut Checks, vault: &Vault) -> Result<()> {
    let both = Both::start(&checks.binary, &vault.settings("backend: kv1"))?;
    let (ours, root) = (&both.ours, [("x-config-token", ROOT)]);
    checks.check("the same answers as Spring with the caller's token", || {
        both.agree_on(&[ENVIRONMENTS, &["nested/default"]].concat(), &root)
    });
    checks.check("no token, no answer, and the server is healthy", || {
        ours.refuses("shop/prod", &[], 400, "X-Config-Token")?;
        ours.refuses("actuator/health", &[], 200, "UP")
    });
    vault.policy("shop", &["kv1/shop", "kv1/application"])?;
    let token = vault.token("shop", "1h")?;
    let limited = [("x-config-token", token.as_str())];
    checks.check("what one caller read is not served to another", || {
        ours.gives("shop/prod", &root, "winner", "shop-prod")?;
        ours.refuses("shop/prod", &limited, 403, "a right is missing")?;
        ours.refuses("shop/prod", &[("x-config-token", "wrong")], 403, "invalid or have expired")?;
        ours.gives("shop/default", &limited, "winner", "shop")
    });
    checks.check("a revoked token gets no last good copy", || {
        vault.post("auth/token/revoke", json!({ "token": token }))?;
        ours.refuses("shop/default", &limited, 403, "invalid or have expired")
    });
    checks.check("nor does a caller during an outage", || {
        vault.process.paused(|| ours.refuses("shop/prod", &root, 503, "no answer within"))??;
        eventually(Duration::from_secs(30), || ours.gives("shop/prod", &root, "winner", "shop-prod"))
    });
    checks.check("no secret or token reaches the log or the disk", || {
        ensure!(!both.ours.process.log().contains(&token), "the token is in the log");
        both.ours.never_wrote(SECRET)
    });
    Ok(())
}

fn references(checks: &mut Checks, vault: &Vault) -> Result<()> {
    let files = TempDir::new()?;
    write(&files.path().join("shop.yml"), "password: '{vault}:db#password'\nport: '{vault}:db#port'\nwinner: file")?;
    let native = format!(
        "spring.cloud.config.server.native: {{order: 2, search-locations: 'file:{}/'}}",
        files.path().display()
    );
    let yaml = vault
        .settings(&format!("backend: kv1, token: {ROOT}, order: 1"))
        .replace("active: vault", "active: native,vault")
        + &native;
    let both = Both::start(&checks.binary, &yaml)?;
    checks.check("the same answers from two profiles with `order`, and from references", || {
        both.agree_on(ENVIRONMENTS, &[])
    });
    checks.check("a reference follows its secret, and a broken one is held back", || {
        vault.post("kv1/db", json!({ "password": "rotated", "port": 1 }))?;
        both.ours.gives("shop/prod", &[], "password", "rotated")?;
        vault.post("kv1/db", json!({ "port": 1 }))?;
        both.ours.gives("shop/prod", &[], "password", "rotated")?;
        let held = both.ours.ask("shop/prod", &[])?.headers.get("x-confluo-held").cloned();
        ensure!(
            held.as_ref().is_some_and(|held| held.to_str().is_ok_and(|it| it.contains("no such field"))),
            "{held:?}"
        );
        Ok(())
    });
    Ok(())
}
