//! Spring's server and Confluo, running side by side with the same settings.

use std::path::Path;

use anyhow::{Result, ensure};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use tempfile::TempDir;

use super::differences::compare;
use super::scenario::Request;
use crate::support::confluo::Confluo;
use crate::support::net::{Ask, free_port, get, post};
use crate::support::process::Process;
use crate::support::spring;
use crate::support::toolchains::QUICK_JVM;

const DIFFERENCES_SHOWN: usize = 8;

pub(super) struct Pair {
    pub(super) spring: u16,
    pub(super) confluo: u16,
    _processes: [Process; 2],
    _homes: (TempDir, Confluo),
}

impl Pair {
    pub(super) fn start(binary: &Path, settings: &[String]) -> Result<Self> {
        let (home, port) = (TempDir::new()?, free_port()?);
        let mut theirs = Process::spawn(spring::server(QUICK_JVM, home.path(), port)?.args(settings))?;
        let confluo = Confluo::new(binary, [&["--no-auth".to_owned()], settings].concat())?;
        let ours = confluo.start()?;
        theirs.wait_for(|| get(port, "/").ask())?;
        Ok(Self { spring: port, confluo: confluo.port, _processes: [theirs, ours], _homes: (home, confluo) })
    }

    /// Sends each request to both servers, and fails on any difference that no rule allows.
    pub(super) fn agree_on(&self, requests: &[Request]) -> Result<()> {
        let mut differences = Vec::new();
        for request in requests {
            let ask = |port| get(port, &request.path).header(ACCEPT, &request.accept).ask();
            if let Err(difference) = compare(self, request, &ask(self.spring)?, &ask(self.confluo)?) {
                differences.push(format!("{} ({}): {difference:#}", request.path, request.accept));
            }
        }
        let count = differences.len();
        differences.truncate(DIFFERENCES_SHOWN);
        ensure!(count == 0, "{count} of {} answers differ\n{}", requests.len(), differences.join("\n"));
        Ok(())
    }

    /// What Java reads from a text in the format `yaml` or `properties`.
    pub(super) fn read_back(&self, format: &str, text: String) -> Result<Value> {
        let request =
            post(self.spring, &format!("/read-back/{format}")).header(CONTENT_TYPE, "text/plain;charset=UTF-8");
        request.body(text).ask()?.ok()?.json()
    }
}
