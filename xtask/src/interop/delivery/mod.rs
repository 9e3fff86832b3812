//! Two stock Spring Boot instances through a series of commits and failures: on Kafka, on RabbitMQ, and with no broker.

mod bus;
mod proxy;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use self::proxy::Proxy;
use super::spring::shop::Shop;
use super::{Checks, same};
use crate::support::brokers::{self, Broker};
use crate::support::confluo::Confluo;
use crate::support::eventually;
use crate::support::git::Repository;
use crate::support::spring::{setting, user_settings};

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn direct(checks: &mut Checks) -> Result<()> {
    run(checks, None, [1, 0])
}

pub(super) fn kafka(checks: &mut Checks) -> Result<()> {
    run(checks, Some(brokers::kafka()?), [1, 0])
}

pub(super) fn rabbit(checks: &mut Checks) -> Result<()> {
    run(checks, Some(brokers::rabbit()?), [0, 1])
}

struct Scene {
    confluo: Confluo,
    repository: Repository,
    a: Shop,
    b: Shop,
}

fn commit(repository: &Repository, edition: u32) -> Result<String> {
    repository.commit(&[
        ("shop.yml", format!("workers: {edition}\nregion: eu")),
        ("shop-prod.yml", format!("level: {edition}")),
    ])
}

/// `trains` are those of A and B.
fn run(checks: &mut Checks, broker: Option<Broker>, trains: [usize; 2]) -> Result<()> {
    let home = TempDir::new()?;
    let repository = Repository::create(home.path())?;
    let first = commit(&repository, 1)?;
    let own = ["outbound.allow=127.0.0.1", "fleet.deliver=shop", "fleet.serve-bus-id=true", "fleet.retry=1s"];
    let settings = own.map(|it| format!("--confluo.{it}")).into_iter().chain(user_settings());
    let settings = settings.chain([setting("git.uri", repository.uri()), "--spring.cloud.bus.env.enabled=true".into()]);
    let confluo = Confluo::new(&checks.binary, settings.chain(broker.iter().flat_map(|it| it.guarded.clone())))?;
    let mut server = confluo.start()?;
    let proxy = Proxy::to(confluo.port)?;
    let mut a = Shop::spawn("A", trains[0], confluo.port, broker.as_ref())?;
    let mut b = Shop::spawn("B", trains[1], proxy.web.port, broker.as_ref())?;
    a.wait_until_up().and(b.wait_until_up())?;
    let scene = Scene { confluo, repository, a, b };

    checks.check("both are shown as loaded, and a variable as shadowing its key", || {
        scene.both_come_to(1, &first)?;
        same(&scene.instance("A")?["shadowed"][0]["by"], "systemEnvironment")
    });
    if let Some(broker) = &broker {
        bus::run(checks, &scene, broker);
    }
    checks.check("a commit reaches both with no manual step", || scene.both_come_to(2, &commit(&scene.repository, 2)?));
    checks.check("a commit that changes nothing for them refreshes neither", || {
        let before = scene.refreshes()?;
        scene.repository.commit(&[("cart.yml", "size: 1")])?;
        std::thread::sleep(Duration::from_secs(2));
        same(scene.refreshes()?, before)
    });
    for (edition, failing, name) in [(3, "/", "a failed fetch"), (4, "/shop/prod", "a failed second request")] {
        checks.check(&format!("after {name} B is shown as behind, and is repaired"), || {
            proxy.fail(Some(failing));
            let version = commit(&scene.repository, edition)?;
            let seen = scene.stays_behind(edition, broker.is_some(), failing != "/");
            proxy.fail(None);
            seen.and(scene.both_come_to(edition, &version))
        });
    }
    server.terminate()?;
    let _server = scene.confluo.start()?;
    checks.check("after a restart of the server, a deleted file is retracted from both", || {
        scene.repository.git(&["rm", "shop-prod.yml"])?;
        scene.repository.commit(&[("shop.yml", "workers: 5")])?;
        eventually(PATIENCE, || {
            same([scene.a.text("/property/level")?, scene.b.text("/property/level")?], ["unset"; 2])
        })
    });
    if let Some(broker) = broker {
        drop(broker);
        checks.check("a dead broker is reported and stops no read", || {
            eventually(PATIENCE, || {
                scene.confluo.cli(&["status"])?["bus"].as_str().map(drop).context("it is not reported")
            })?;
            same(
                scene.confluo.cli(&["explain", "shop", "prod", "workers"])?["keys"][0]["winner"]["value"].as_str(),
                Some("5"),
            )
        });
    }
    Ok(())
}

impl Scene {
    fn instance(&self, id: &str) -> Result<Value> {
        let status = self.confluo.cli(&["status", "shop"])?;
        let mut instances = status["fleet"]["instances"].as_array().into_iter().flatten();
        instances.find(|instance| instance["id"] == id).cloned().with_context(|| format!("{id} is not in {status}"))
    }

    fn refreshes(&self) -> Result<[String; 2]> {
        Ok([self.a.text("/refreshes")?, self.b.text("/refreshes")?])
    }

    /// The server must say so, and then the instances must agree at once.
    fn both_come_to(&self, edition: u32, version: &str) -> Result<()> {
        for (id, shop) in [("A", &self.a), ("B", &self.b)] {
            eventually(PATIENCE, || {
                let instance = self.instance(id)?;
                ensure!(instance["state"] == "loaded" && instance["version"] == version, "{instance}");
                Ok(())
            })?;
            same(
                [shop.text("/property/workers")?, shop.text("/property/level")?],
                [(); 2].map(|()| edition.to_string()),
            )?;
        }
        Ok(())
    }

    /// Watches B through two notifications, after which it has acked if there is a Bus.
    fn stays_behind(&self, edition: u32, acks: bool, is_torn: bool) -> Result<()> {
        let b = eventually(PATIENCE, || {
            let b = self.instance("B")?;
            ensure!(b["state"] != "behind" || b["notified"].as_u64() >= Some(2), "it has not been notified twice: {b}");
            Ok(b)
        })?;
        ensure!(b["state"] == "behind" && b["caught_up"] == false && b["torn"] == is_torn, "{b}");
        ensure!(!acks || b["acked_seconds_ago"].as_u64().is_some_and(|age| age <= 3), "it has not acked: {b}");
        same(self.b.text("/property/level")?, (edition - 1).to_string())
    }
}
