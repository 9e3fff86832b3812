//! The console in Chromium, sign-in against real providers, the API against its OpenAPI document, and the alerts.

pub(crate) mod api;
mod browser;
pub(crate) mod monitoring;
pub(crate) mod providers;
mod stage;

use anyhow::Result;
use serde_json::json;

use self::stage::{Busy, Stage};
use super::Checks;
use crate::support::net::url;

/// The same as in `store.js`.
const MARKUP: &str = r#"<img src=x onerror="alert(1)"><b id=injected>bold</b>"#;
const SCHEMA: &str = r#"{"properties": {"workers": {"minimum": 1}}}"#;

pub(crate) fn store(checks: &mut Checks) -> Result<()> {
    let mut stage = Stage::start(checks, &[])?;
    browser::run(checks, &stage.confluo, "pages.js", &["empty"])?;
    let put = json!([
        { "data_id": "catalog.yml", "content": "workers: 8\n" },
        { "data_id": "catalog.schema.json", "group": ".confluo", "content": SCHEMA },
        { "data_id": "pay.properties", "content": "limit=1\n" },
    ]);
    stage.post("commits", &json!({ "put": put }))?;
    for (application, id) in [("catalog", "A"), ("catalog", "B"), ("catalog", "C"), ("shop", MARKUP)] {
        stage.join(application, id, "configserver:")?;
    }
    stage.join("pay", "P", "nacos:pay.properties")?;
    browser::run(checks, &stage.confluo, "store.js", &[])
}

pub(crate) fn fleet(checks: &mut Checks) -> Result<()> {
    let busy = Busy::start(checks)?;
    browser::run(checks, &busy.stage.confluo, "pages.js", &["full"])?;
    browser::run(checks, &busy.stage.confluo, "fleet.js", &[])
}

pub(crate) fn scale(checks: &mut Checks) -> Result<()> {
    let stage = Stage::start(checks, &[])?;
    browser::run(checks, &stage.confluo, "scale.js", &[&url(stage.confluo.port, "")])
}
