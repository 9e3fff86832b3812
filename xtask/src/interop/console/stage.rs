//! A server with instances of the library, either bare or with something in every state.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use confluo_client::{Config, Live};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::interop::{Checks, same};
use crate::support::confluo::Confluo;
use crate::support::eventually;
use crate::support::git::Repository;
use crate::support::net::{Ask, get, post, url};
use crate::support::process::Process;
use crate::support::web::Web;

pub(super) const PASSWORD: &str = "console-password";
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

const PAY: &str =
    "# Payments\npay:\n  provider: \"acme\"\n  retries: 3\n  url: ${gateway.url}/charge\n  sandbox: false\n";
const POLICY: &str = "catalog: {steps: [1, 2], bake: 200ms, interval: 100ms, approval: true}";

pub(super) struct Stage {
    pub(super) confluo: Confluo,
    instances: Vec<(Config, Option<Live<u32>>)>,
    _process: Process,
}

impl Stage {
    pub(super) fn start(checks: &Checks, arguments: &[String]) -> Result<Self> {
        let confluo = Self::prepare(checks, arguments)?;
        Ok(Self { _process: confluo.start()?, confluo, instances: Vec::new() })
    }

    pub(super) fn prepare(checks: &Checks, arguments: &[String]) -> Result<Confluo> {
        Confluo::new(&checks.binary, arguments.iter().chain([&format!("--confluo.admin.password={PASSWORD}")]))
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        get(self.confluo.admin_port, &format!("/api/v1/{path}")).basic_auth("admin", Some(PASSWORD)).ask()?.ok()?.json()
    }

    pub(super) fn post(&self, path: &str, body: &Value) -> Result<Value> {
        let reply = post(self.confluo.admin_port, &format!("/api/v1/{path}"))
            .basic_auth("admin", Some(PASSWORD))
            .json(body)
            .ask()?;
        ensure!(reply.status < 300, "{path}: {}", reply.text());
        reply.json()
    }

    /// Starts an instance, and waits until it has caught up.
    pub(super) fn join(&mut self, application: &str, id: &str, import: &str) -> Result<()> {
        let settings = [
            ("spring.application.name", application),
            ("spring.profiles.active", "prod"),
            ("spring.config.import", import),
            ("confluo.client.instance", id),
            ("spring.cloud.config.uri", &url(self.confluo.port, "")),
            ("spring.cloud.config.username", "admin"),
            ("spring.cloud.config.password", PASSWORD),
            ("spring.cloud.nacos.server-addr", &format!("127.0.0.1:{}", self.confluo.nacos_port)),
            ("spring.cloud.nacos.username", "admin"),
            ("spring.cloud.nacos.password", PASSWORD),
        ];
        let builder = Config::builder().arguments(settings.map(|(key, value)| format!("--{key}={value}")));
        let config = builder.variables([("", ""); 0]).directory(self.confluo.data().join("none")).load()?;
        let workers = config.live("workers").ok();
        self.instances.push((config, workers));
        eventually(PATIENCE, || same(&self.get("instances")?["summary"]["caught_up"], &json!(self.instances.len())))
    }
}

/// On Git: `catalog` awaits approval, `orders` is held back, `billing` is stuck, and `gateway` has had a change.
pub(super) struct Busy {
    pub(super) stage: Stage,
    pub(super) repository: Repository,
    _actuator: Web,
    _home: TempDir,
}

impl Busy {
    pub(super) fn start(checks: &Checks) -> Result<Self> {
        let home = TempDir::new()?;
        let repository = Repository::create(&home.path().join("config"))?;
        repository.commit(&[("application.yml", "region: eu-west\ntimeout: 30s\nworkers: 4\n")])?;
        let settings = "encrypt.key=console confluo.fleet.retry=100ms confluo.fleet.attempts=2 confluo.outbound.allow=127.0.0.1 \
            confluo.fleet.deliver=billing confluo.mounts.git.label=main";
        let arguments = settings.split(' ').map(|it| format!("--{it}")).chain([format!("--git={}", repository.uri())]);
        let mut stage = Stage::start(checks, &Vec::from_iter(arguments))?;
        let secret = stage.post("encrypt", &json!({ "text": "s3cret" }))?["text"].to_string();
        repository.commit(&[
            ("catalog.yml", "workers: 8\ncache:\n  size: 500\n  regions: [eu, us]\n"),
            (
                "catalog-prod.yml",
                &format!("timeout: 2s\ndb:\n  password: {secret}\n  url: jdbc:postgresql://db/catalog\n"),
            ),
            ("orders.yml", "workers: 16\n"),
            ("gateway.yml", "workers: 2\n"),
            ("billing.yml", "workers: 1\n"),
            (".confluo/rollout.yml", POLICY),
            (".confluo/orders.schema.json", super::SCHEMA),
        ])?;
        for (application, count) in [("catalog", 3), ("orders", 4), ("gateway", 2)] {
            (1..=count)
                .try_for_each(|number| stage.join(application, &format!("{application}-{number}"), "configserver:"))?;
        }
        let actuator = stuck_instance(&stage)?;
        repository.commit(&[("gateway.yml", "workers: 6\n"), ("billing.yml", "workers: 3\n")])?;
        stage.get("status")?;
        repository.commit(&[
            ("catalog.yml", "workers: 12\ncache:\n  size: 500\n  regions: [eu, us]\n"),
            ("orders.yml", "workers: 0\n"),
        ])?;
        fill(&stage)?;
        eventually(PATIENCE, || {
            let status = stage.get("status")?;
            let waiting = status["rollouts"][0]["waiting"].as_str().context("there is no rollout")?;
            same((waiting.contains("approval"), &status["fleet"]["summary"]["stuck"]), (true, &json!(1)))
        })?;
        Ok(Self { stage, repository, _actuator: actuator, _home: home })
    }
}

/// Asks as Spring's client does, and names an actuator that takes a refresh and then fetches nothing.
fn stuck_instance(stage: &Stage) -> Result<Web> {
    let actuator = Web::serve(Router::new().route("/actuator/refresh", axum::routing::post(async || "[]")))?;
    get(stage.confluo.port, "/billing/default")
        .basic_auth("admin", Some(PASSWORD))
        .header("accept", "application/vnd.spring-cloud.config-server.v2+json")
        .header("x-confluo-instance", "billing-1")
        .header("x-confluo-actuator", url(actuator.port, "/actuator"))
        .ask()?
        .ok()?;
    Ok(actuator)
}

/// Stored configurations, a service, a user and a token.
fn fill(stage: &Stage) -> Result<()> {
    let beta = json!({ "data_id": "pay.yml", "content": PAY.replace("3", "5"), "gray": { "beta": "192.0.2.7" } });
    let puts = [("pay.yml", "pay: {}\n"), ("pay.yml", PAY), ("limits.json", "{\"workers\": 2}")];
    for put in
        puts.map(|(data_id, content)| json!({ "data_id": data_id, "content": content })).into_iter().chain([beta])
    {
        stage.post("commits", &json!({ "put": [put] }))?;
    }
    stage.post(
        "users",
        &json!({ "name": "pay", "roles": ["developers"], "grants": ["read app=pay", "write namespace=dev"] }),
    )?;
    stage.post("tokens", &json!({ "name": "pipeline", "seconds": 86_400, "grants": ["read"] }))?;
    // Outside the allow-list, so they are never called.
    for ip in ["192.0.2.7", "192.0.2.8"] {
        let instance =
            [("serviceName", "catalog"), ("ip", ip), ("port", "8080"), ("ephemeral", "false"), ("metadata", "zone=a")];
        post(stage.confluo.nacos_port, "/nacos/v1/ns/instance")
            .basic_auth("admin", Some(PASSWORD))
            .form(&instance)
            .ask()?
            .ok()?;
    }
    Ok(())
}
