//! The alert rules and the dashboard's queries, in the real Prometheus.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::stage::{Busy, PASSWORD, PATIENCE};
use crate::interop::{Checks, same};
use crate::support::net::{Ask, free_port, get};
use crate::support::process::Process;
use crate::support::{eventually, workspace, write};

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let (busy, home, port, files) =
        (Busy::start(checks)?, TempDir::new()?, free_port()?, workspace("crates/admin/monitoring"));
    let job = json!({
        "job_name": "confluo",
        "basic_auth": { "username": "admin", "password": PASSWORD },
        "static_configs": [{ "targets": [format!("127.0.0.1:{}", busy.stage.confluo.admin_port)] }],
    });
    let settings = json!({
        "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "rule_files": [files.join("alerts.yml")],
        "scrape_configs": [job],
    });
    write(&home.path().join("prometheus.yml"), settings.to_string())?;
    let mut command = Command::new("prometheus");
    command.current_dir(&home).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let _prometheus = Process::spawn(command.arg(format!("--web.listen-address=127.0.0.1:{port}")))?;
    let query = |text: &str| {
        let answer = get(port, "/api/v1/query").query(&[("query", text)]).ask()?.ok()?.json()?;
        answer["data"]["result"].as_array().cloned().context("there is no result")
    };
    let raised = |names: &[&str]| {
        eventually(PATIENCE, || {
            let alerts = query("ALERTS")?;
            let found: BTreeSet<_> = alerts.iter().filter_map(|it| it["metric"]["alertname"].as_str()).collect();
            same(found, BTreeSet::from_iter(names.iter().copied()))
        })
    };

    checks.check("a held version and a stuck instance raise their alerts, and no other", || {
        raised(&["ConfluoInstancesStuck", "ConfluoVersionHeldBack"])
    });
    checks.check("each panel of the dashboard has data", || {
        let dashboard: Value = serde_json::from_slice(&fs::read(files.join("dashboard.json"))?)?;
        for panel in dashboard["panels"].as_array().context("there are no panels")? {
            let text = panel["targets"][0]["expr"].as_str().context("a panel has no query")?;
            let text = text.replace("$job", "confluo").replace("$__rate_interval", "1m");
            eventually(PATIENCE, || {
                ensure!(!query(&text)?.is_empty(), "{text} finds nothing");
                Ok(())
            })?;
        }
        Ok(())
    });
    checks.check("a repository that goes away raises the alert for a stale source", || {
        fs::rename(&busy.repository.path, busy.repository.path.with_file_name("away"))?;
        busy.stage.get("status")?;
        raised(&["ConfluoInstancesStuck", "ConfluoSourceStale", "ConfluoVersionHeldBack"])
    });
    Ok(())
}
