//! A rollout that the real Prometheus judges, and whose decisions go to a webhook.

use std::process::Command;
use std::sync::{Arc, OnceLock, mpsc};

use anyhow::{Result, ensure};
use axum::routing::{get as on_get, post as on_post};
use axum::{Json, Router};
use confluo_client::{Config, Live};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{PATIENCE, on_git, watchers};
use crate::interop::{Checks, same};
use crate::support::net::{Ask, free_port, get, post, url};
use crate::support::process::Process;
use crate::support::web::Web;
use crate::support::{eventually, write};

const POLICY: &str = r#"shop: {bake: 3s, metrics: [{query: 'max(errors{id=~"{ids}"})', max-ratio: 2}]}"#;

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let (home, data, port) = (TempDir::new()?, TempDir::new()?, free_port()?);
    let (instances, (decided, decisions)) = (Arc::<OnceLock<Vec<(Config, Live<u32>)>>>::default(), mpsc::channel());
    let exported = instances.clone();
    let errors = |(config, workers): &(Config, Live<u32>)| {
        format!("errors{{id=\"{}\"}} {}\n", config.instance(), if *workers.read() == 0 { 50 } else { 1 })
    };
    let routes = Router::new()
        .route("/metrics", on_get(async move || exported.get().into_iter().flatten().map(errors).collect::<String>()))
        .route("/hook", on_post(async move |Json(body): Json<Value>| drop(decided.send(body))));
    let web = Web::serve(routes)?;
    let settings = [("prometheus", url(port, "")), ("webhook", url(web.port, "/hook"))];
    let (repository, confluo) =
        on_git(checks, &home, &settings.map(|(name, url)| format!("--confluo.rollout.{name}.url={url}")))?;
    repository.commit(&[(".confluo/rollout.yml", POLICY)])?;
    let _server = confluo.start()?;
    let started = watchers(&confluo)?;
    let instances = instances.get_or_init(|| started);
    let all_have = |wanted: [u32; 3]| {
        eventually(PATIENCE, || same(instances.iter().map(|it| *it.1.read()).collect::<Vec<_>>(), wanted))
    };
    let next_decision = || anyhow::Ok(decisions.recv_timeout(PATIENCE)?["decision"].take());

    checks.check("while Prometheus is down, the change stays on its canary", || {
        confluo.cli(&["status", "--wait"])?;
        repository.commit(&[("shop.properties", "workers=0")])?;
        eventually(PATIENCE, || {
            let waiting = confluo.cli(&["rollout", "list"])?[0]["waiting"].to_string();
            ensure!(waiting.contains("Prometheus cannot be asked"), "it waits for {waiting}");
            Ok(())
        })?;
        all_have([0, 8, 8]).and(same(&next_decision()?["action"], "start"))
    });

    let password = std::fs::read_to_string(confluo.data().join("admin-password"))?;
    let instance =
        [("serviceName", "shop"), ("ip", "127.0.0.1"), ("port", &web.port.to_string()), ("ephemeral", "false")];
    post(confluo.nacos_port, "/nacos/v1/ns/instance")
        .basic_auth("admin", Some(password.trim()))
        .form(&instance)
        .ask()?
        .ok()?;
    let login = json!({"username": "admin", "password": password.trim()});
    let discovery = json!({"url": url(confluo.admin_port, "/api/v1/prometheus/targets"), "basic_auth": login});
    let job = json!({"job_name": "shop", "scrape_interval": "1s", "http_sd_configs": [discovery]});
    write(&data.path().join("prometheus.yml"), json!({ "scrape_configs": [job] }).to_string())?;
    let mut command = Command::new("prometheus");
    command.current_dir(&data).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let mut prometheus = Process::spawn(command.arg(format!("--web.listen-address=127.0.0.1:{port}")))?;
    prometheus.wait_for(|| get(port, "/-/ready").ask()?.ok())?;

    checks.check("Prometheus finds its target in the registry, and its figures take the change back", || {
        let decision = next_decision()?;
        let reason = decision["reason"].to_string();
        ensure!(
            decision["action"] == "rollback" && reason.contains("50 for the canaries and 1 for the stable"),
            "{decision}"
        );
        all_have([8, 8, 8])
    });
    checks.check("a good change passes", || {
        eventually(PATIENCE, || {
            same(&get(port, "/api/v1/query?query=max(errors)").ask()?.json()?["data"]["result"][0]["value"][1], "1")
        })?;
        repository.commit(&[("shop.properties", "workers=12")])?;
        all_have([12, 12, 12])
    });
    Ok(())
}
