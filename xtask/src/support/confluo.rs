//! Building and starting the server under test.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::net::{Ask, connect, free_port, get, url};
use super::process::Process;
use super::workspace;

/// Cargo, as it runs from a shell.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, so passing on what `cargo run` set for us would rebuild their crates.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo
}

/// Cargo's build directory.
pub(crate) fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace("target"), PathBuf::from)
}

/// The binary that was given, or else one built with the Cargo profile `dev` or `release`.
pub(crate) fn binary(given: Option<&Path>, profile: &str) -> Result<PathBuf> {
    if let Some(given) = given {
        return Ok(given.canonicalize()?);
    }
    let mut cargo = cargo();
    cargo.current_dir(workspace("")).args(["build", "--package", "confluo", "--profile", profile]);
    ensure!(cargo.status()?.success(), "the build failed");
    Ok(target().join(if profile == "dev" { "debug" } else { profile }).join("confluo"))
}

/// One server's ports, data directory and command line. They outlast its processes, so it can be restarted.
pub(crate) struct Confluo {
    pub(crate) port: u16,
    pub(crate) nacos_port: u16,
    pub(crate) admin_port: u16,
    home: TempDir,
    binary: PathBuf,
    arguments: Vec<std::ffi::OsString>,
}

impl Confluo {
    /// `arguments` follow `serve`, the ports and the data directory.
    pub(crate) fn new(binary: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Self> {
        Ok(Self {
            port: free_port()?,
            nacos_port: free_port()?,
            admin_port: free_port()?,
            home: TempDir::new()?,
            binary: binary.to_owned(),
            arguments: arguments.into_iter().map(|argument| argument.as_ref().to_owned()).collect(),
        })
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// The command that serves. It runs in an empty home, so that nothing of the user's (`~/.ssh`) counts.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.current_dir(&self.home).env("HOME", self.home.path()).arg("serve");
        for (option, port) in
            [("--port", self.port), ("--nacos-port", self.nacos_port), ("--admin-port", self.admin_port)]
        {
            command.args([option, &port.to_string()]);
        }
        command.arg("--data-dir").arg(self.data()).args(&self.arguments);
        command
    }

    /// Runs a command against it as the administrator, and gives the JSON that it prints, whatever its exit status.
    pub(crate) fn cli(&self, arguments: &[&str]) -> Result<serde_json::Value> {
        let mut command = Command::new(&self.binary);
        command.args(arguments).args(["--json", "--server", &url(self.admin_port, ""), "--data-dir"]).arg(self.data());
        let password = self.arguments.iter().find_map(|it| it.to_str()?.strip_prefix("--confluo.admin.password="));
        let done = command.env_remove("CONFLUO_PASSWORD").envs(password.map(|it| ("CONFLUO_PASSWORD", it))).output()?;
        serde_json::from_slice(&done.stdout).with_context(|| String::from_utf8_lossy(&done.stderr).into_owned())
    }

    /// Starts a process and waits until it is ready.
    pub(crate) fn start(&self) -> Result<Process> {
        self.start_as(self.command())
    }

    /// Starts a process and waits only until it is live, for one that cannot reach its source.
    pub(crate) fn start_unready(&self) -> Result<Process> {
        let mut process = Process::spawn(&mut self.command())?;
        process.wait_for(|| get(self.admin_port, "/livez").ask()?.ok().and_then(|_| connect(self.port)))?;
        Ok(process)
    }

    /// Like [`Self::start`], with an altered [`Self::command`], such as a pinned one.
    pub(crate) fn start_as(&self, mut command: Command) -> Result<Process> {
        let mut process = Process::spawn(&mut command)?;
        process.wait_for(|| get(self.admin_port, "/readyz").ask()?.ok())?;
        Ok(process)
    }
}
