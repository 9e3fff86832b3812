//! One story for every kind of client: three instances that fail on `workers=0`, first with a schema and then with
//! only a rollout policy.

pub(super) mod metrics;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use confluo_client::{Config, Live};
use tempfile::TempDir;

use super::spring::shop::Shop;
use super::{Checks, same};
use crate::support::confluo::Confluo;
use crate::support::eventually;
use crate::support::git::{Daemon, Repository};
use crate::support::net::url;
use crate::support::spring::{PASSWORD, USER, setting, user_settings};

const PATIENCE: Duration = Duration::from_secs(90);
/// How long nothing may happen.
const QUIET: Duration = Duration::from_secs(3);
const RECOVERY: Duration = Duration::from_secs(5);
const SCHEMA: &str = r#"{"properties": {"workers": {"type": "integer", "minimum": 1}}}"#;
pub(super) const ALLOW: &str = "--confluo.outbound.allow=127.0.0.1";

pub(super) struct Story<'a> {
    pub(super) name: &'a str,
    pub(super) confluo: &'a Confluo,
    /// The application, and its file. That says `workers=8` at first.
    pub(super) subject: (&'a str, &'a str),
    pub(super) probe: &'a str,
    /// Changes one file, or one rule under `.confluo/`.
    pub(super) write: &'a dyn Fn(&str, &str) -> Result<()>,
    /// One round of traffic. Gives each instance's workers, which are 0 while it is unhealthy.
    pub(super) traffic: &'a dyn Fn() -> Result<Vec<u32>>,
}

impl Story<'_> {
    pub(super) fn tell(&self, checks: &mut Checks) {
        let (Self { name, confluo, write, traffic, probe, .. }, (application, file)) = (self, self.subject);
        let schema = format!(".confluo/{application}.schema.json");
        let all_have = |workers: u32| eventually(PATIENCE, || same(traffic()?, [workers; 3]));
        checks.check(&format!("{name}: with a schema, no instance gets the bad change"), || {
            all_have(8)?;
            write(&schema, SCHEMA)?;
            match write(file, "workers=0") {
                Err(refusal) => ensure!(refusal.to_string().contains("minimum"), "{refusal}"),
                Ok(()) => eventually(PATIENCE, || {
                    confluo.cli(&["status"])?.to_string().find("minimum").map(drop).context("nothing is held")
                })?,
            }
            let began = Instant::now();
            while began.elapsed() < QUIET {
                same(traffic()?, [8; 3])?;
                std::thread::sleep(Duration::from_millis(20));
            }
            write(file, "workers=8")
        });
        checks.check(&format!("{name}: with only a policy, exactly one does, and is well again within 5 s"), || {
            write(&schema, "{}")?;
            write(".confluo/rollout.yml", &format!("{application}: {{bake: 3s, probe: '{probe}'}}"))?;
            eventually(PATIENCE, || {
                confluo.cli(&["rollout", "list"])?.get(0).map(drop).context("no policy is in force")
            })?;
            write(file, "workers=0")?;
            let (broken, lasted) = self.watch_failure()?;
            println!("        an instance failed for {lasted:.1?}");
            ensure!(broken == 1 && lasted <= RECOVERY, "{broken} failed, over {lasted:?}");
            confluo.cli(&["rollout", "list"])?[0]["blocked"].as_object().map(drop).context("it is not blocked")
        });
        checks.check(&format!("{name}: the next good change reaches all"), || {
            write(file, "workers=12")?;
            all_have(12).with_context(|| {
                format!("{:?}", confluo.cli(&["rollout", "show", application]).map(|it| it.to_string()))
            })
        });
    }

    /// How many instances failed, and the time from the first failure until all were on the old version.
    fn watch_failure(&self) -> Result<(usize, Duration)> {
        let (began, mut broken, mut span) = (Instant::now(), BTreeSet::new(), None::<(Instant, Instant)>);
        while span.is_none_or(|(_, last)| last.elapsed() < QUIET) {
            ensure!(
                began.elapsed() < PATIENCE,
                "it has not ended: {}",
                self.confluo.cli(&["rollout", "show", self.subject.0])?
            );
            for (index, _) in (self.traffic)()?.into_iter().enumerate().filter(|(_, workers)| *workers != 8) {
                broken.insert(index);
                span = Some((span.map_or_else(Instant::now, |(first, _)| first), Instant::now()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok((broken.len(), span.map(|(first, last)| last - first).unwrap_or_default()))
    }
}

/// A server on a repository that has `shop.properties`.
fn on_git(checks: &Checks, home: &TempDir, settings: &[String]) -> Result<(Repository, Confluo)> {
    let repository = Repository::create(home.path())?;
    repository.commit(&[("shop.properties", "workers=8")])?;
    let own = [setting("git.uri", repository.uri()), ALLOW.into(), "--confluo.fleet.deliver=*".into()];
    let confluo = Confluo::new(&checks.binary, [&user_settings()[..], &own, settings].concat())?;
    Ok((repository, confluo))
}

fn tell_on_git(
    checks: &mut Checks,
    name: &str,
    (repository, confluo): &(Repository, Confluo),
    traffic: &dyn Fn() -> Result<Vec<u32>>,
) {
    let write = &|file: &str, text: &str| repository.commit(&[(file, text)]).map(drop);
    Story { name, confluo, subject: ("shop", "shop.properties"), probe: "actuator", write, traffic }.tell(checks);
}

pub(super) fn spring(checks: &mut Checks) -> Result<()> {
    let home = TempDir::new()?;
    let served = on_git(checks, &home, &[])?;
    let _server = served.1.start()?;
    let shops =
        [("A", 1), ("B", 0), ("C", 0)].into_iter().map(|(id, train)| Shop::spawn(id, train, served.1.port, None));
    let mut shops = shops.collect::<Result<Vec<_>>>()?;
    shops.iter_mut().try_for_each(Shop::wait_until_up)?;
    let work = |shop: &Shop| {
        let (workers, health) = (shop.get("/work")?.text().parse().unwrap_or(0), shop.get("/actuator/health")?);
        Ok(if health.status == 200 { workers } else { 0 })
    };
    tell_on_git(checks, "Spring", &served, &|| shops.iter().map(work).collect());
    Ok(())
}

fn watchers(confluo: &Confluo) -> Result<Vec<(Config, Live<u32>)>> {
    let start = |id| {
        let config = Config::builder().arguments([
            "--spring.application.name=shop".to_owned(),
            format!("--confluo.client.instance={id}"),
            format!("--spring.config.import=configserver:{}", url(confluo.port, "")),
            format!("--spring.cloud.config.username={USER}"),
            format!("--spring.cloud.config.password={PASSWORD}"),
        ]);
        let config = config.load()?;
        Ok((config.clone(), config.live("workers")?))
    };
    ["A", "B", "C"].into_iter().map(start).collect()
}

pub(super) fn library(checks: &mut Checks) -> Result<()> {
    let home = TempDir::new()?;
    let served = on_git(checks, &home, &[])?;
    let _server = served.1.start()?;
    let instances = watchers(&served.1)?;
    let work = |(config, workers): &(Config, Live<u32>)| {
        let workers = *workers.read();
        config.report_health(if workers > 0 { Ok(()) } else { Err("there are no workers") });
        workers
    };
    tell_on_git(checks, "library", &served, &|| Ok(instances.iter().map(work).collect()));
    Ok(())
}

pub(super) fn revert(checks: &mut Checks) -> Result<()> {
    let home = TempDir::new()?;
    let (repository, daemon) = (Repository::create(&home.path().join("config"))?, Daemon::start(home.path())?);
    let good = repository.commit(&[("shop.properties", "workers=8")])?;
    let confluo = Confluo::new(&checks.binary, [setting("git.uri", daemon.uri("config"))])?;
    let _server = confluo.start()?;
    let served =
        || anyhow::Ok(confluo.cli(&["explain", "shop", "default", "workers"])?["keys"][0]["winner"]["value"].take());
    served()?;
    repository.commit(&[("shop.properties", "workers=0"), ("cart.properties", "size=2")])?;
    checks.check("a remote that refuses the revert leaves the application rolled back", || {
        same(served()?, "0")?;
        let refusal = confluo.cli(&["rollback", "shop", "--revert"]).err().context("it succeeded")?.to_string();
        ensure!(refusal.contains("the source was not changed"), "{refusal}");
        same(served()?, "8")
    });
    checks.check("the revert is pushed, and restores only the application's files", || {
        repository.git(&["config", "daemon.receivepack", "true"])?;
        repository.git(&["config", "receive.denyCurrentBranch", "ignore"])?;
        confluo.cli(&["rollback", "shop", "--revert", "--to", &good])?;
        same(repository.git(&["diff", "--name-only", &good, "main"])?, "cart.properties")?;
        same(&confluo.cli(&["status"])?["rollouts"], &serde_json::json!([]))
    });
    Ok(())
}
