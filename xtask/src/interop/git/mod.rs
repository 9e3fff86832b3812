//! Confluo against real Git servers on the loopback address.

pub(super) mod changes;
pub(super) mod outages;
pub(super) mod transports;

use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::same;
use crate::support::confluo::Confluo;
use crate::support::git::{Daemon, Repository};
use crate::support::net::{Ask, Reply, get};
use crate::support::spring::{property, setting};

/// A repository in a folder of its own, at edition 1.
struct Origin {
    home: TempDir,
    repository: Repository,
}

impl Origin {
    fn create() -> Result<Self> {
        let home = TempDir::new()?;
        let origin = Self { repository: Repository::create(&home.path().join("config"))?, home };
        origin.commit(1)?;
        Ok(origin)
    }

    /// Commits an edition, which two files state.
    fn commit(&self, edition: u32) -> Result<String> {
        self.repository
            .commit(&[("shop.yml", format!("edition: {edition}")), ("application.yml", format!("echo: {edition}"))])
    }

    /// Starts `git daemon` on it, and prepares a Confluo that reads from there.
    fn behind_daemon(&self, binary: &Path, settings: &[(&str, &str)]) -> Result<(Daemon, Confluo)> {
        let daemon = Daemon::start(self.home.path())?;
        let confluo = reading(binary, &daemon.uri("config"), settings)?;
        Ok((daemon, confluo))
    }
}

/// A Confluo for a repository, with settings named relative to `spring.cloud.config.server.git`.
fn reading(binary: &Path, uri: &str, settings: &[(&str, &str)]) -> Result<Confluo> {
    let settings = settings.iter().map(|(name, value)| setting(&format!("git.{name}"), value));
    Confluo::new(binary, settings.chain(["--no-auth".to_owned(), setting("git.uri", uri)]))
}

fn read(confluo: &Confluo, label: &str) -> Result<Reply> {
    get(confluo.port, &format!("/shop/default/{label}")).ask()
}

#[derive(Debug, PartialEq)]
enum Age {
    Fresh,
    Stale,
}

/// Fails unless the label is served at this edition, marked stale exactly if it is.
fn serves(confluo: &Confluo, label: &str, edition: u32, age: Age) -> Result<()> {
    let reply = read(confluo, label)?.ok()?;
    let marked = if reply.headers.contains_key("X-Confluo-Stale") { Age::Stale } else { Age::Fresh };
    same((property(&reply.json()?, "edition").as_u64(), marked), (Some(edition.into()), age))
}

/// An outage must not look like "not found", which would send a client to its next label.
fn fails_as_outage(confluo: &Confluo) -> Result<Reply> {
    let reply = read(confluo, "main")?;
    ensure!(reply.status >= 500, "status {}: {}", reply.status, reply.text());
    Ok(reply)
}
