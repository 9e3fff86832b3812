//! `confluo rollout`.

use std::process::ExitCode;

use clap::Subcommand;
use confluo_admin::wire::{Command, Progress, RolloutDetail, RolloutFilter, Steer};
use reqwest::Method;

use super::client::Connection;
use super::error::CliError;
use super::status::short;
use super::{instances, output};

/// Follow and steer staged changes
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  confluo rollout show catalog\n  confluo rollout promote catalog --if-version 3f2a9c1"
)]
pub(super) struct Rollout {
    #[command(subcommand)]
    action: Action,
    /// The branch, tag or namespace, where an application has several
    #[arg(long, global = true)]
    label: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Action {
    /// List everything that has a policy or a blocked version
    List { name: Option<String> },
    /// Show one rollout, its instances and its decisions
    Show { name: String },
    /// Go on to the next step whatever the evidence, or try a blocked version again
    Promote {
        #[command(flatten)]
        subject: Subject,
        /// Give it to every instance now
        #[arg(long)]
        all: bool,
    },
    /// Go no further; the canaries are still judged
    Pause(Subject),
    /// Go on after a pause
    Resume(Subject),
    /// Take the change back and block it
    Abort(Subject),
}

#[derive(clap::Args)]
struct Subject {
    /// An application, a data id, or namespace/group/data id
    name: String,
    /// Refuse if the newest version is not this one
    #[arg(long = "if-version", value_name = "VERSION")]
    version: Option<String>,
}

impl Rollout {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let (client, label, json) = (self.connection.client()?, self.label, self.connection.json);
        let (command, Subject { name, version }) = match self.action {
            Action::List { name } => {
                let all: Vec<Progress> = client.get(&["rollouts"], &RolloutFilter { name, label })?;
                return if json { output::json(&all) } else { table(&all) }.map(|()| ExitCode::SUCCESS);
            }
            Action::Show { name } => {
                let detail = client.get(&["rollout"], &RolloutFilter { name: Some(name), label })?;
                return if json { output::json(&detail) } else { show(&detail) }.map(|()| ExitCode::SUCCESS);
            }
            Action::Promote { subject, all } => (if all { Command::Finish } else { Command::Promote }, subject),
            Action::Pause(subject) => (Command::Pause, subject),
            Action::Resume(subject) => (Command::Resume, subject),
            Action::Abort(subject) => (Command::Abort, subject),
        };
        let after: Progress = client.send(Method::POST, &["rollout"], &Steer { name, label, command, version })?;
        if json { output::json(&after) } else { table(&[after]) }.map(|()| ExitCode::SUCCESS)
    }
}

pub(super) fn table(all: &[Progress]) -> Result<(), CliError> {
    let rows = all.iter().map(|Progress { line, waiting }| {
        let steps = line.policy.as_ref().map_or(&[][..], |policy| &policy.steps);
        let (version, state) = match (&line.run, &line.blocked) {
            (Some(run), _) => {
                let step = steps.get(run.step).map(|step| format!(" ({step})")).unwrap_or_default();
                let waiting = if run.paused { Some("it is paused") } else { waiting.as_deref() };
                let waiting = waiting.map(|waiting| format!(": {waiting}")).unwrap_or_default();
                (short(&run.candidate), format!("step {} of {}{step}{waiting}", run.step + 1, steps.len()))
            }
            (None, Some(blocked)) => (short(&blocked.version), format!("blocked: {}", blocked.reason)),
            (None, None) => (String::new(), "idle".to_owned()),
        };
        [line.unit.to_string(), short(&line.stable), version, state]
    });
    output::table(["ROLLOUT", "STABLE", "NEW", "STATE"], rows)
}

fn show(RolloutDetail { rollout, instances }: &RolloutDetail) -> Result<(), CliError> {
    table(std::slice::from_ref(rollout))?;
    output::text("\n")?;
    instances::table(instances, |it| rollout.line.run.as_ref().is_some_and(|run| run.cohort.contains(&it.key)))?;
    output::text("\n")?;
    let rows = rollout.line.decisions.iter().map(|it| {
        [output::time(it.time_ms), it.action.to_string(), short(&it.version), it.user.clone(), it.reason.clone()]
    });
    output::table(["TIME", "DECISION", "VERSION", "BY", "EVIDENCE"], rows)
}
