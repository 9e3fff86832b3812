//! Schemathesis against the JSON API, on a server that has something of everything to answer with.

use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::stage::{Busy, PASSWORD};
use crate::interop::Checks;
use crate::support::net::url;
use crate::support::process::output;
use crate::support::toolchains::prepare;
use crate::support::workspace;

const REQUIREMENTS: &str = "requirements-api.txt";
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let venv = prepare("schemathesis", "python", &[REQUIREMENTS], |sources, venv| {
        output(Command::new("python3").args(["-m", "venv"]).arg(venv))?;
        output(Command::new(venv.join("bin/pip")).args(["install", "-r"]).arg(sources.join(REQUIREMENTS)))
    })?;
    let (busy, folder, seed) = (Busy::start(checks)?, TempDir::new()?, checks.seed.to_string());
    let document = url(busy.stage.confluo.admin_port, "/api/v1/openapi.json");
    // Reading comes first, while all is still there.
    for (what, choice) in [("reads", "--include-method=GET"), ("writes", "--exclude-method=GET")] {
        checks.check(&format!("schemathesis finds no 5xx and no mismatch with the document in {what}"), || {
            let mut command = Command::new(venv.join("bin/schemathesis"));
            command
                .current_dir(&folder)
                .env("no_proxy", "127.0.0.1")
                .arg("--config-file")
                .arg(workspace("interop/python/schemathesis.toml"));
            command.args([
                "run",
                &document,
                choice,
                "--checks",
                CHECKS,
                "--seed",
                &seed,
                "--auth",
                &format!("admin:{PASSWORD}"),
            ]);
            let done = command.output()?;
            let report = String::from_utf8_lossy(&done.stdout) + String::from_utf8_lossy(&done.stderr);
            ensure!(done.status.success(), "{report}");
            report.lines().filter(|line| line.contains(" generated, ")).for_each(|line| println!("      {line}"));
            Ok(())
        });
    }
    Ok(())
}
