//! The Google Cloud back end, against a fake written from the REST references of Secret Manager and Resource Manager.

use std::collections::HashMap;

use anyhow::Result;
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::Served;
use crate::interop::{Checks, same};
use crate::support::brokers::certify;
use crate::support::net::url;
use crate::support::web::Web;
use crate::support::write;

/// One item to a page, after an empty first page.
fn page(field: &str, items: &[Value], query: &HashMap<String, String>) -> Value {
    let number: usize = query.get("pageToken").and_then(|token| token.parse().ok()).unwrap_or(0);
    let mut page = number.checked_sub(1).map_or(json!({}), |index| json!({ field: [items[index]] }));
    if number < items.len() {
        page["nextPageToken"] = json!((number + 1).to_string());
    }
    page
}

async fn fake(uri: Uri, headers: HeaderMap, Query(query): Query<HashMap<String, String>>) -> (StatusCode, Json<Value>) {
    let error = |status: StatusCode| {
        (status, Json(json!({ "error": { "code": status.as_u16(), "message": status.canonical_reason() } })))
    };
    let token =
        headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")).unwrap_or_default();
    let name = uri.path().trim_start_matches("/v1/");
    let answer = match (uri.path().split('/').skip(1).collect::<Vec<_>>().as_slice(), token) {
        (["token"], _) => json!({ "access_token": "server", "expires_in": 3600 }),
        (["v3", ..], "entitled") => json!({ "permissions": ["secretmanager.versions.access"] }),
        (["v3", ..], "stranger") => json!({}),
        (["v1", "projects", "closed", ..], "server") => return error(StatusCode::FORBIDDEN),
        (["v1", "projects", "busy", ..], "server") => return error(StatusCode::TOO_MANY_REQUESTS),
        (["v1", "projects", "empty", "secrets"], "server") => json!({}),
        (["v1", "projects", _, "secrets"], "server") => {
            let secret = |(id, application, profile)| json!({ "name": format!("{name}/{id}"), "labels": { "application": application, "profile": profile } });
            page(
                "secrets",
                &[("db", "shop", "prod"), ("api", "shop", "default"), ("x_key", "cart", "prod")].map(secret),
                &query,
            )
        }
        (["v1", .., "versions"], "server") => {
            let all = [(11, "DISABLED"), (10, "ENABLED"), (9, "ENABLED")].into_iter();
            let chosen =
                all.filter(|(_, state)| query["filter"].is_empty() || query["filter"] == format!("state:{state}"));
            page(
                "versions",
                &chosen
                    .map(|(number, state)| json!({ "name": format!("{name}/{number}"), "state": state }))
                    .collect::<Vec<_>>(),
                &query,
            )
        }
        (["v1", "projects", project, "secrets", id, "versions", version], "server") => {
            json!({ "payload": { "data": BASE64_STANDARD.encode(format!("{project} {id} {}", version.trim_end_matches(":access"))) } })
        }
        _ => return error(StatusCode::UNAUTHORIZED),
    };
    (StatusCode::OK, Json(answer))
}

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (home, fake, binary) = (TempDir::new()?, Web::serve(Router::new().fallback(fake))?, checks.binary.clone());
    certify(home.path())?;
    let (account, key) = (home.path().join("account.json"), std::fs::read_to_string(home.path().join("key.pem"))?);
    write(&account, json!({ "project_id": "own", "client_email": "server@own.example", "private_key": key, "token_uri": url(fake.port, "/token") }).to_string())?;
    let start = |more: &str| {
        let (endpoint, account) = (url(fake.port, ""), account.display());
        let settings = format!(
            "{{endpoint: '{endpoint}', resource-manager-endpoint: '{endpoint}', service-account: {account}, {more}}}"
        );
        Served::start(
            &binary,
            &format!(
                "spring.profiles.active: secret-manager\nspring.cloud.config.server.gcp-secret-manager: {settings}"
            ),
        )
    };
    let (served, entitled) = (start("")?, ("x-config-token", "entitled"));
    checks.check("labelled secrets at their newest enabled version, over several pages", || {
        let sources = json!([
            { "name": "gsm:Shop-default", "source": { "api": "own api 10" } },
            { "name": "gsm:Shop-prod", "source": { "db": "own db 10" } },
        ]);
        same(&served.ask("Shop/prod", &[entitled])?.ok()?.json()?["propertySources"], &sources)
    });
    checks.check("a prefix adds secrets, and a header names the project", || {
        served.gives(
            "shop/prod",
            &[entitled, ("x-secret-prefix", "x_"), ("x-project-id", "other")],
            "key",
            "other x_key 10",
        )
    });
    checks.check("the caller needs a token that holds the permission", || {
        served.gives("shop/prod", &[entitled], "db", "own db 10")?;
        served.refuses("shop/prod", &[], 400, "X-Config-Token")?;
        served.refuses("shop/prod", &[("x-config-token", "stranger")], 403, "a right is missing")?;
        served.refuses("shop/prod", &[("x-config-token", "expired")], 401, "invalid or have expired")
    });
    checks.check("nothing reaches the disk", || served.never_wrote("own db 10"));
    let served = start("token-mandatory: false, project-id: set, allowed-project-ids: 'other,closed,busy,empty'")?;
    checks.check("without tokens, a project must be on the list", || {
        served.gives("shop/prod", &[], "db", "set db 10")?;
        served.gives("shop/prod", &[("x-project-id", "other")], "db", "other db 10")?;
        served.refuses("shop/prod", &[("x-project-id", "foreign")], 403, "allowed-project-ids")
    });
    for (project, status, cause) in
        [("closed", 503, "a right is missing"), ("busy", 503, "throttled"), ("empty", 200, "Sources\":[]")]
    {
        checks.check(&format!("a project that is {project}"), || {
            served.refuses("shop/prod", &[("x-project-id", project)], status, cause)
        });
    }
    Ok(())
}
