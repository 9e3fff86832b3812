//! Confluo started from a settings file, alone or beside Spring's server.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::interop::same;
use crate::support::confluo::Confluo;
use crate::support::net::{Ask, Reply, free_port, get};
use crate::support::process::Process;
use crate::support::spring::{self, V2, property};
use crate::support::toolchains::QUICK_JVM;
use crate::support::{eventually, write};

pub(super) type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Names, profiles and their lists, for the data of [`documents`].
pub(super) const ENVIRONMENTS: &[&str] = &[
    "shop/default",
    "shop/prod",
    "shop/prod,eu",
    "shop/eu,prod",
    "shop/none",
    "cart,shop/prod",
    "nobody/prod",
    "application/prod",
];

/// An application, a profile, and values that show which document won.
pub(super) fn documents() -> impl Iterator<Item = (&'static str, Option<&'static str>, Value)> {
    let places = ["application", "shop", "cart"]
        .into_iter()
        .flat_map(|name| [None, Some("default"), Some("prod"), Some("eu")].map(|it| (name, it)));
    places.filter(|place| !matches!(place, ("cart", Some("eu")) | ("application", Some("default")))).map(
        |(name, profile)| {
            let own = joined(name, "-", profile);
            (
                name,
                profile,
                json!({ "winner": own, format!("from.{own}"): "007", "text": "größe 密 ${winner}", "list[0]": own }),
            )
        },
    )
}

pub(super) fn joined(name: &str, separator: &str, profile: Option<&str>) -> String {
    profile.map_or_else(|| name.to_owned(), |profile| [name, separator, profile].concat())
}

pub(super) struct Served {
    pub(super) confluo: Confluo,
    pub(super) process: Process,
    _home: TempDir,
}

/// Nothing may look for credentials beyond those that it is given.
fn confine<'a>(command: &'a mut Command, variables: Pairs<'_>) -> &'a mut Command {
    command.envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]);
    command.env("no_proxy", "127.0.0.1").envs(variables.iter().copied())
}

impl Served {
    pub(super) fn start(binary: &Path, yaml: &str) -> Result<Self> {
        Self::start_with(binary, yaml, &[])
    }

    pub(super) fn start_with(binary: &Path, yaml: &str, variables: Pairs<'_>) -> Result<Self> {
        let home = TempDir::new()?;
        let file = home.path().join("server.yml");
        write(&file, yaml)?;
        let confluo = Confluo::new(binary, ["--no-auth".as_ref(), "--config".as_ref(), file.as_os_str()])?;
        let mut command = confluo.command();
        confine(&mut command, variables);
        Ok(Self { process: confluo.start_as(command)?, confluo, _home: home })
    }

    pub(super) fn restart(&mut self) -> Result<()> {
        self.process.terminate()?;
        let mut command = self.confluo.command();
        confine(&mut command, &[]);
        self.process = self.confluo.start_as(command)?;
        Ok(())
    }

    pub(super) fn ask(&self, path: &str, headers: Pairs<'_>) -> Result<Reply> {
        ask(self.confluo.port, path, headers)
    }

    /// Fails unless a fresh answer gives the key this value.
    pub(super) fn gives(&self, path: &str, headers: Pairs<'_>, key: &str, value: &str) -> Result<()> {
        let reply = self.ask(path, headers)?.ok()?;
        ensure!(!reply.headers.contains_key("x-confluo-stale"), "the answer is stale");
        same(property(&reply.json()?, key), &json!(value))
    }

    /// The same, once the back end has been tried again.
    pub(super) fn comes_to_give(&self, path: &str, key: &str, value: &str) -> Result<()> {
        eventually(Duration::from_secs(30), || self.gives(path, &[], key, value))
    }

    /// Fails unless the answer is marked as stale, and gives the key this value.
    pub(super) fn still_gives(&self, path: &str, key: &str, value: &str) -> Result<()> {
        let reply = self.ask(path, &[])?.ok()?;
        ensure!(reply.headers.contains_key("x-confluo-stale"), "the answer is not marked as stale");
        same(property(&reply.json()?, key), &json!(value))
    }

    pub(super) fn refuses(&self, path: &str, headers: Pairs<'_>, status: u16, cause: &str) -> Result<()> {
        let reply = self.ask(path, headers)?;
        ensure!(
            reply.status == status && reply.text().contains(cause),
            "wanted {status} with `{cause}`, got {} {}",
            reply.status,
            reply.text()
        );
        Ok(())
    }

    /// Stops the server, and fails if the text is in its log or its data directory.
    pub(super) fn never_wrote(mut self, secret: &str) -> Result<()> {
        self.process.terminate()?;
        let found = Command::new("grep").args(["-rlF", "--", secret]).arg(self.confluo.data()).output()?;
        ensure!(found.status.code() == Some(1), "it is in {}", String::from_utf8_lossy(&found.stdout));
        ensure!(!self.confluo.data().join("records").exists(), "a copy was kept");
        ensure!(!self.process.log().contains(secret), "it is in the log");
        Ok(())
    }
}

/// Fails unless a new server with these settings answers 503 and names the cause.
pub(super) fn is_outage(binary: &Path, yaml: &str, cause: &str) -> Result<()> {
    Served::start(binary, yaml)?.refuses("shop/prod", &[], 503, cause)
}

fn ask(port: u16, path: &str, headers: Pairs<'_>) -> Result<Reply> {
    headers.iter().fold(get(port, &format!("/{path}")), |request, (name, value)| request.header(*name, *value)).ask()
}

pub(super) struct Both {
    pub(super) ours: Served,
    spring: u16,
    _theirs: (Process, TempDir),
}

impl Both {
    pub(super) fn start(binary: &Path, yaml: &str) -> Result<Self> {
        let (home, port) = (TempDir::new()?, free_port()?);
        let mut theirs =
            Process::spawn(confine(&mut spring::backend_server(QUICK_JVM, home.path(), port, yaml)?, &[]))?;
        let ours = Served::start(binary, yaml)?;
        theirs.wait_for(|| get(port, "/").ask())?;
        Ok(Self { ours, spring: port, _theirs: (theirs, home) })
    }

    /// Compares both forms of each `name/profiles[/label]`, and its merged JSON. The order of keys within a source does
    /// not count, as upstream keeps most in hash maps.
    pub(super) fn agree_on(&self, environments: &[&str], headers: Pairs<'_>) -> Result<()> {
        let mut keys = 0;
        for environment in environments {
            let parts: Vec<_> = environment.split('/').collect();
            let merged = format!(
                "{}{}-{}.json",
                parts.get(2).map(|it| format!("{it}/")).unwrap_or_default(),
                parts[0],
                parts[1]
            );
            for (path, accept) in [(*environment, "*/*"), (*environment, V2), (&merged, "*/*")] {
                let headers = [headers, &[("accept", accept)]].concat();
                let [theirs, ours] =
                    [self.spring, self.ours.confluo.port].map(|port| ask(port, path, &headers).and_then(normal));
                let (theirs, ours) = (theirs?, ours?);
                ensure!(theirs == ours, "{path} ({accept})\n  Spring:  {theirs}\n  Confluo: {ours}");
                keys += ours["propertySources"][0]["source"].as_object().map_or(0, serde_json::Map::len);
            }
        }
        ensure!(keys > 0, "every answer was empty");
        Ok(())
    }

    pub(super) fn agree_on_file(&self, path: &str, accept: &str) -> Result<()> {
        let [theirs, ours] = [self.spring, self.ours.confluo.port].map(|port| ask(port, path, &[("accept", accept)]));
        same(ours?.ok()?.body, theirs?.ok().context("Spring")?.body)
    }
}

/// An error is its status. Confluo numbers the sources that upstream gives one name.
fn normal(reply: Reply) -> Result<Value> {
    let mut answer = if reply.status == 200 { reply.json()? } else { json!({ "status": reply.status }) };
    for source in answer.get_mut("propertySources").and_then(Value::as_array_mut).into_iter().flatten() {
        source["name"] = source["name"].as_str().and_then(|name| name.split(" (label #").next()).into();
    }
    Ok(answer)
}
