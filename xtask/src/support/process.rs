//! Child processes: run to the end, or kept running, measured, and killed on drop.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{Signal, kill};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::eventually;

/// How long a process may take to start or stop. Generous, for JVMs that share a busy core.
const PATIENCE: Duration = Duration::from_secs(180);
const LOG_LINES_SHOWN: usize = 25;

/// Runs a command to its end and gives its trimmed output. A failure carries the end of what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let done = command.output().with_context(|| format!("starting {:?}", command.get_program()))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&done.stdout), String::from_utf8_lossy(&done.stderr));
    ensure!(
        done.status.success(),
        "{:?} ended with {}\n{}",
        command.get_program(),
        done.status,
        tail(&(stdout + stderr))
    );
    Ok(stdout.trim().to_owned())
}

/// Benchmarks keep the server and its load on different cores.
#[derive(Clone, Copy)]
pub(crate) enum Core {
    Server = 0,
    Load = 1,
}

impl Core {
    /// The same command, confined to this core from its first instruction, so that it sizes its pools for one core.
    pub(crate) fn pin(self, command: &Command) -> Command {
        let mut pinned = Command::new("taskset");
        pinned.args(["--cpu-list", &(self as u8).to_string()]).arg(command.get_program()).args(command.get_args());
        pinned.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if let Some(folder) = command.get_current_dir() {
            pinned.current_dir(folder);
        }
        pinned
    }
}

/// A running child. Dropping it kills it and its descendants. It stays in our process group, so Ctrl-C reaches it.
pub(crate) struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts the command with both of its outputs going to a log.
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_reading(command, Stdio::null())
    }

    /// The same, with an input.
    pub(crate) fn spawn_reading(command: &mut Command, input: Stdio) -> Result<Self> {
        let log = NamedTempFile::new()?;
        command.stdin(input).stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
        let child = command.spawn().with_context(|| format!("starting {:?}", command.get_program()))?;
        Ok(Self { child, log })
    }

    /// Waits until `probe` succeeds. Fails at once, showing the log, if the process ends first.
    pub(crate) fn wait_for<T>(&mut self, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
        let outcome = eventually(PATIENCE, || match self.child.try_wait()? {
            Some(status) => Ok(Err(anyhow!("it ended with {status}"))),
            None => probe().map(Ok),
        });
        outcome
            .flatten()
            .with_context(|| format!("the process did not get ready; its log ends:\n{}\n", tail(&self.log())))
    }

    /// The same, for a probe of what it has printed so far.
    pub(crate) fn wait_for_output<T>(&mut self, probe: impl Fn(&str) -> Result<T>) -> Result<T> {
        let log = self.log.path().to_owned();
        self.wait_for(|| probe(&String::from_utf8_lossy(&fs::read(&log)?)))
    }

    /// Sends SIGTERM and waits for the end.
    pub(crate) fn terminate(&mut self) -> Result<ExitStatus> {
        if self.child.try_wait()?.is_none() {
            kill(self.pid(), Signal::SIGTERM)?;
        }
        eventually(PATIENCE, || self.child.try_wait()?.context("the process ignores SIGTERM"))
    }

    /// Does something while the process is stopped.
    pub(crate) fn paused<T>(&self, meanwhile: impl FnOnce() -> T) -> Result<T> {
        kill(self.pid(), Signal::SIGSTOP)?;
        let outcome = meanwhile();
        kill(self.pid(), Signal::SIGCONT)?;
        Ok(outcome)
    }

    /// Everything it has printed so far.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap_or_default()).into_owned()
    }

    /// User and system time of all its threads, ended ones included. This is the counter behind `/proc/PID/stat`,
    /// without its rounding to 10 ms.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(self.pid())?.now()?.into())
    }

    /// Resident memory in bytes.
    pub(crate) fn resident(&self) -> Result<u64> {
        self.memory("VmRSS:")
    }

    /// The most that was ever resident, in bytes.
    pub(crate) fn peak_resident(&self) -> Result<u64> {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)).context("the process has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once the child is reaped, its id may belong to a stranger.
        if matches!(self.child.try_wait(), Ok(None)) {
            kill_tree(self.pid());
            let _ = self.child.wait();
        }
    }
}

fn kill_tree(root: Pid) {
    // Stopped, it can neither start nor reap a child while they are listed.
    let _ = kill(root, Signal::SIGSTOP);
    for thread in fs::read_dir(format!("/proc/{root}/task")).into_iter().flatten().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.split_whitespace().flat_map(str::parse).map(Pid::from_raw).for_each(kill_tree);
    }
    let _ = kill(root, Signal::SIGKILL);
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
}
