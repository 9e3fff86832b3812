//! One SDK in a process of its own, driven by lines of text.
//!
//! A driver takes the arguments `ADDRESS NAMESPACE USER PASSWORD`, works in `DEFAULT_GROUP`, and answers each line of
//! its input with one of these, or with `> error CAUSE`. Whatever else it prints is the SDK's log.
//!
//! | Input                     | Output                                            |
//! |---------------------------|---------------------------------------------------|
//! | `get DATA_ID`             | `> ok CONTENT`, which is empty if there is none   |
//! | `publish DATA_ID CONTENT` | `> ok true` or `> ok false`                       |
//! | `remove DATA_ID`          | `> ok true` or `> ok false`                       |
//! | `listen DATA_ID`          | `> ok true`, and `> heard CONTENT` at each change |
//! | `register SERVICE PORT`   | `> ok true`                                       |
//! | `find SERVICE`            | `> ok PORT,PORT` from its subscription, any order |

use std::fs;
use std::io::{PipeWriter, Write, pipe};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{PASSWORD, USER, jvm_options};
use crate::support::confluo::{cargo, target};
use crate::support::net::free_port;
use crate::support::process::{Process, output};
use crate::support::toolchains::{Java, node, prepare, python};

/// Builds a driver if need be, and gives the command that runs it.
pub(super) type Program = fn() -> Result<Command>;

pub(super) const SDKS: &[(&str, Program)] = &[
    ("java-3", || java("3.2.1")),
    ("java-2", || java("2.5.1")),
    ("java-1", || java("1.4.8")),
    ("go", go),
    ("python", || python("nacos_client.py")),
    ("node", || node("nacos-client.js")),
    ("rust", rust),
];

fn java(version: &str) -> Result<Command> {
    Ok(Java::build("nacos-client", &[&format!("nacos.version={version}")])?.command(&jvm_options(), "interop.Main"))
}

fn go() -> Result<Command> {
    let built = prepare("nacos-go", "go", &["."], |sources, built| {
        output(
            Command::new("go").current_dir(sources).args(["build", "-buildvcs=false", "-o"]).arg(built.join("driver")),
        )
    })?;
    Ok(Command::new(built.join("driver")))
}

fn rust() -> Result<Command> {
    let built = prepare("nacos-rust", "rust", &["Cargo.toml", "Cargo.lock", "src", "no-address"], |sources, built| {
        let log = output(cargo().current_dir(sources).args(["build", "--locked", "--target-dir"]).arg(target()))?;
        fs::copy(target().join("debug/nacos-client"), built.join("driver"))?;
        Ok(log)
    })?;
    Ok(Command::new(built.join("driver")))
}

pub(super) struct Driver {
    process: Process,
    input: PipeWriter,
    answered: usize,
    _home: TempDir,
}

impl Driver {
    pub(super) fn start(mut command: Command, address: &str, namespace: &str) -> Result<Self> {
        let (home, (reader, input)) = (TempDir::new()?, pipe()?);
        command.args([address, namespace, USER, PASSWORD]).current_dir(&home).env("HOME", home.path());
        // The Node SDK elects a leader among the processes that share this port.
        command.env("NODE_CLUSTER_CLIENT_PORT", free_port()?.to_string()).env("no_proxy", "127.0.0.1");
        Ok(Self { process: Process::spawn_reading(&mut command, reader.into())?, input, answered: 0, _home: home })
    }

    /// Sends a line and gives the answer, such as `ok true`.
    pub(super) fn ask(&mut self, line: &str) -> Result<String> {
        writeln!(self.input, "{line}").with_context(|| format!("the driver has ended:\n{}", self.process.log()))?;
        let earlier = self.answered;
        self.answered += 1;
        self.process.wait_for_output(|log| {
            let mut answers = said(log).filter(|line| !line.starts_with("heard "));
            answers.nth(earlier).map(str::to_owned).with_context(|| format!("no answer to `{line}`"))
        })
    }

    /// Waits until the last thing that its listener has heard is `content`.
    pub(super) fn hears(&mut self, content: &str) -> Result<()> {
        self.process.wait_for_output(|log| {
            ensure!(heard(log) == Some(content), "heard {:?}, wanted {content:?}", heard(log));
            Ok(())
        })
    }

    pub(super) fn last_heard(&self) -> Option<String> {
        heard(&self.process.log()).map(str::to_owned)
    }
}

fn heard(log: &str) -> Option<&str> {
    said(log).filter_map(|line| line.strip_prefix("heard ")).last()
}

fn said(log: &str) -> impl Iterator<Item = &str> {
    log.split_inclusive('\n').filter_map(|line| line.strip_prefix("> ")?.strip_suffix('\n'))
}
