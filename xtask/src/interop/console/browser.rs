//! Runs the scripts of `interop/node/console/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::stage::PASSWORD;
use crate::interop::Checks;
use crate::support::confluo::Confluo;
use crate::support::net::url;
use crate::support::toolchains::node;
use crate::support::{workspace, write};

#[derive(Deserialize)]
struct Outcome {
    name: String,
    error: Option<String>,
}

/// The command for one of them. They are copied to where the packages are installed.
pub(super) fn script(name: &str) -> Result<Command> {
    let beside = node("package.json")?.get_args().next().map(PathBuf::from).context("node has no script")?;
    let folder = beside.with_file_name("console");
    for file in fs::read_dir(workspace("interop/node/console"))? {
        let file = file?;
        write(&folder.join(file.file_name()), fs::read(file.path())?)?;
    }
    let mut command = Command::new("node");
    command.arg(folder.join(name));
    Ok(command)
}

/// Counts each check that the script prints.
pub(super) fn run(checks: &mut Checks, confluo: &Confluo, name: &str, arguments: &[&str]) -> Result<()> {
    let done = script(name)?.args([&url(confluo.admin_port, "/"), PASSWORD]).args(arguments).output()?;
    for line in String::from_utf8_lossy(&done.stdout).lines() {
        let Outcome { name, error } = serde_json::from_str(line)?;
        checks.check(&name, || error.map_or(Ok(()), |error| Err(anyhow!(error))));
    }
    ensure!(done.status.success() && !done.stdout.is_empty(), "{name}: {}", String::from_utf8_lossy(&done.stderr));
    Ok(())
}
