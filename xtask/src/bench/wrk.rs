//! HTTP load from `wrk`, and what it costs the server.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::support::net::url;
use crate::support::process::{Core, Process, output};
use crate::support::{workspace, write};

const CONNECTIONS: u32 = 64;

/// GET requests for a list of paths in turn, one in flight on each connection.
pub(super) struct Load {
    paths: NamedTempFile,
    headers: Vec<String>,
}

/// One stretch of load.
pub(super) struct Round {
    pub(super) per_second: f64,
    /// The server's CPU time for each request, in seconds.
    pub(super) cpu_each: f64,
    /// The mean size of a response, headers included.
    pub(super) bytes_each: f64,
}

impl Load {
    /// Headers are whole lines, such as `Accept: text/plain`.
    pub(super) fn new(paths: &[String], headers: Vec<String>) -> Result<Self> {
        let file = NamedTempFile::new()?;
        write(file.path(), paths.join("\n"))?;
        Ok(Self { paths: file, headers })
    }

    /// Fails on any error status or socket error.
    pub(super) fn run(&self, server: &Process, port: u16, length: Duration) -> Result<Round> {
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--timeout=60s", &format!("--connections={CONNECTIONS}")]);
        wrk.arg(format!("--duration={}s", length.as_secs())).arg("--script").arg(workspace("interop/wrk/paths.lua"));
        wrk.args(self.headers.iter().flat_map(|header| ["--header", header]));
        wrk.arg(url(port, "/")).arg("--").arg(self.paths.path());

        let before = server.cpu()?;
        let report = output(&mut Core::Load.pin(&wrk))?;
        let cpu = server.cpu()? - before;

        let totals = report.lines().last().context("wrk printed nothing")?;
        let [requests, microseconds, bytes, errors] =
            serde_json::from_str::<[f64; 4]>(totals).context(report.clone())?;
        ensure!(errors == 0.0 && requests > 0.0, "requests failed:\n{report}");
        Ok(Round {
            per_second: requests / microseconds * 1e6,
            cpu_each: cpu.as_secs_f64() / requests,
            bytes_each: bytes / requests,
        })
    }
}
