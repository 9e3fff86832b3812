//! Confluo or Spring on the server's core, serving the workload.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::ACCEPT;
use tempfile::TempDir;

use super::workload::{Layout, Workload, path};
use crate::bench::wrk::Load;
use crate::support::confluo::Confluo;
use crate::support::net::{Ask, Reply, connect, free_port, get};
use crate::support::process::{Core, Process};
use crate::support::spring::{self, PASSWORD, USER, V2, setting, user_settings};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backend {
    Directory,
    Git,
}

impl Backend {
    pub(super) const BOTH: [Self; 2] = [Self::Directory, Self::Git];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Directory => "directory",
            Self::Git => "Git",
        }
    }

    /// All that is set: freshness and everything else stay at their defaults.
    pub(super) fn settings(self, workload: &Workload) -> Vec<String> {
        let uri = workload.repository.uri();
        match (self, workload.layout) {
            (Self::Git, Layout::Flat) => vec![setting("git.uri", uri)],
            (Self::Git, Layout::Folders) => vec![setting("git.uri", uri), setting("git.search-paths", "{application}")],
            (Self::Directory, _) => {
                vec!["--spring.profiles.active=native".to_owned(), setting("native.search-locations", uri + "/")]
            }
        }
    }
}

pub(super) struct Server {
    pub(super) port: u16,
    pub(super) process: Process,
    /// From the start of the process to its first right answer.
    pub(super) ready_in: Duration,
}

impl Server {
    /// A Confluo with authentication on, not yet started.
    pub(super) fn prepare(binary: &Path, settings: Vec<String>) -> Result<Confluo> {
        Confluo::new(binary, [user_settings(), settings].concat())
    }

    pub(super) fn confluo(confluo: &Confluo, workload: &Workload) -> Result<Self> {
        Self::start(&confluo.command(), confluo.port, workload)
    }

    /// Spring with the JVM's default options and no authentication. It ignores the credentials that it is sent.
    pub(super) fn spring(backend: Backend, workload: &Workload, home: &TempDir) -> Result<Self> {
        let port = free_port()?;
        let mut command = spring::server(&[], home.path(), port)?;
        // Otherwise it logs a line for each file of each request.
        command.args(backend.settings(workload)).arg("--logging.level.root=WARN");
        // Tomcat would close a connection after 100 requests; neither of the others does.
        command.arg("--server.tomcat.max-keep-alive-requests=-1");
        Self::start(&command, port, workload)
    }

    fn start(command: &std::process::Command, port: u16, workload: &Workload) -> Result<Self> {
        let start = Instant::now();
        let mut process = Process::spawn(&mut Core::Server.pin(command))?;
        let reply = process.wait_for(|| connect(port).and_then(|_| read(port, 0)))?;
        let ready_in = start.elapsed();
        workload.verify(0, &reply.json()?)?;
        Ok(Self { port, process, ready_in })
    }

    /// Reads every application and checks each answer.
    pub(super) fn verify(&self, workload: &Workload) -> Result<()> {
        (0..workload.paths().len()).try_for_each(|number| workload.verify(number, &read(self.port, number)?.json()?))
    }
}

pub(super) fn read(port: u16, application: usize) -> Result<Reply> {
    get(port, &path(application)).header(ACCEPT, V2).basic_auth(USER, Some(PASSWORD)).ask()?.ok()
}

/// The header lines of a request, for load that does not go through `read`.
pub(super) fn headers() -> Vec<String> {
    let credentials = BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"));
    vec![format!("Accept: {V2}"), format!("Authorization: Basic {credentials}")]
}

pub(super) fn load(workload: &Workload) -> Result<Load> {
    Load::new(&workload.paths(), headers())
}
