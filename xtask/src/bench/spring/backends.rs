//! PostgreSQL and Vault beside Spring, both reading for every request. The back end runs on the load's core.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::connection::Connection;
use super::server::{Server, headers, read};
use super::workload::{APPLICATIONS, path};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::wrk::Load;
use crate::bench::{Options, median};
use crate::interop::same;
use crate::support::databases::{Database, Engine, OWNER, PASSWORD};
use crate::support::net::{Ask, free_port, get};
use crate::support::process::{Core, Process};
use crate::support::vault::{ROOT, Vault};
use crate::support::{spring, write};

const KEYS: usize = 30;
const BURST: usize = 1000;

/// A name, a profile and their values.
type Document = (String, Option<String>, Map<String, Value>);

/// Each application and the shared name, with and without the profile of the requests.
fn documents() -> Result<Vec<Document>> {
    let paths: Vec<_> = (0..APPLICATIONS).map(path).collect();
    let profile = paths[0].split('/').nth(2).context("no profile")?;
    let names = paths.iter().filter_map(|path| path.split('/').nth(1)).chain(["application"]);
    let document = |name: &str, profile: Option<&str>| {
        let values = (0..KEYS).map(|key| {
            (format!("{name}.setting-{key}"), json!(format!("value {key} for {profile:?}").replace('"', "")))
        });
        (name.to_owned(), profile.map(str::to_owned), values.collect())
    };
    Ok(names.flat_map(|name| [document(name, None), document(name, Some(profile))]).collect())
}

pub(crate) fn postgres(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let database = Database::start(Engine::Postgres)?;
    let mut rows = Vec::new();
    for (name, profile, values) in documents()? {
        let profile = profile.map_or("NULL".to_owned(), |profile| format!("'{profile}'"));
        rows.extend(values.iter().map(|(key, it)| {
            format!("('{name}', {profile}, 'master', '{key}', '{}')", it.as_str().unwrap_or_default())
        }));
    }
    database.run(&format!(
        r#"SET ROLE {OWNER}; CREATE TABLE PROPERTIES (APPLICATION text, PROFILE text, LABEL text, "KEY" text, "VALUE" text);
        INSERT INTO PROPERTIES VALUES {}; CREATE INDEX ON PROPERTIES (APPLICATION, PROFILE, LABEL); ANALYZE PROPERTIES;"#,
        rows.join(",")
    ))?;
    let yaml = "spring.profiles.active: jdbc\n".to_owned() + &database.datasource(OWNER, PASSWORD);
    compare(binary, &yaml, options, table)
}

pub(crate) fn vault(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let vault = Vault::start()?;
    for (name, profile, values) in documents()? {
        vault.post(
            &format!("kv1/{}", [Some(name), profile].into_iter().flatten().collect::<Vec<_>>().join(",")),
            values.into(),
        )?;
    }
    compare(binary, &vault.settings(&format!("backend: kv1, token: {ROOT}")), options, table)
}

fn compare(binary: &Path, yaml: &str, options: &Options, table: &mut Table) -> Result<()> {
    let (home, port) = (TempDir::new()?, free_port()?);
    let file = home.path().join("server.yml");
    write(&file, yaml)?;
    let confluo = Server::prepare(binary, vec![format!("--config={}", file.display())])?;
    let ours = confluo.start_as(Core::Server.pin(&confluo.command()))?;
    let mut spring = spring::backend_server(&[], home.path(), port, yaml)?;
    let mut theirs = Process::spawn(&mut Core::Server.pin(spring.arg("--server.tomcat.max-keep-alive-requests=-1")))?;
    theirs.wait_for(|| read(port, 0))?;
    (0..APPLICATIONS).try_for_each(|number| same(read(confluo.port, number)?.json()?, read(port, number)?.json()?))?;

    let all: Vec<_> = (0..APPLICATIONS).map(path).collect();
    Load::new(&all, headers())?.run(&theirs, port, options.warm_up)?;
    for (title, paths, target) in
        [("one application", &all[..1], Target::AtLeast(10.0)), ("200 applications in turn", &all[..], Target::None)]
    {
        let (load, mut rounds) = (Load::new(paths, headers())?, Vec::new());
        for _ in 0..options.rounds {
            rounds.push([load.run(&ours, confluo.port, options.seconds)?, load.run(&theirs, port, options.seconds)?]);
        }
        let [own, spring] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side].per_second)));
        table.ratio(&format!("Reads, {title}"), Unit::PerSecond, own, ("Spring", spring), target);
    }
    drop(theirs);

    let readings = || {
        sleep(Duration::from_millis(200));
        let metrics = get(confluo.admin_port, "/metrics")
            .basic_auth("admin", Some(std::fs::read_to_string(confluo.data().join("admin-password"))?.trim()));
        let metrics = metrics.ask()?.ok()?.text();
        let count = metrics.lines().find_map(|line| line.strip_prefix("confluo_source_refreshes_total "));
        Ok::<f64, anyhow::Error>(count.context("no count of readings")?.parse()?)
    };
    let mut most: f64 = 0.0;
    for _ in 0..options.rounds {
        let mut connections = (0..BURST).map(|_| Connection::open(confluo.port)).collect::<Result<Vec<_>>>()?;
        let before = readings()?;
        connections.iter_mut().try_for_each(|connection| connection.send(0))?;
        connections.iter_mut().try_for_each(|connection| connection.receive().map(drop))?;
        most = most.max(readings()? - before);
    }
    table.figure(&format!("{BURST} identical requests: most rounds of reads"), Unit::Count, most, Target::AtMost(2.0));
    Ok(())
}
