//! `confluo status`.

use std::process::ExitCode;

use confluo_admin::wire;

use super::client::Connection;
use super::error::CliError;
use super::{instances, output, rollout};

/// Show who runs what, and what is held back or stale; exits with 1 if anything needs a person
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo status\n  git push && confluo status catalog --wait")]
pub(super) struct Status {
    /// Only this application, with each of its instances
    application: Option<String>,
    /// Wait until every instance has caught up and no rollout is under way
    #[arg(long)]
    wait: bool,
    /// Give up waiting after so long
    #[arg(long, default_value_t = 300, value_name = "SECONDS", requires = "wait")]
    timeout: u64,
    /// Do not wait for instances that have been silent for long, and may no longer exist
    #[arg(long, requires = "wait")]
    ignore_unknown: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Status {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        let is_settled = |status: &wire::Status| {
            let wire::Summary { waiting, waiting_unknown, .. } = status.fleet.summary;
            is_well(status)
                && status.rollouts.is_empty()
                && waiting == if self.ignore_unknown { waiting_unknown } else { 0 }
        };
        // What is held back or blocked stays so until there is another commit.
        let is_hopeless = |status: &wire::Status| !status.held.is_empty() || is_blocked(status);
        let ask = || client.get(&["status"], &[("application", &self.application)]);
        let status =
            instances::wait(if self.wait { self.timeout } else { 0 }, ask, |it| is_settled(it) || is_hopeless(it))?;
        if self.connection.json {
            output::json(&status)?;
        } else {
            show(&status)?;
            show_fleet(&status, self.application.is_none())?;
        }
        let is_good = if self.wait { is_settled(&status) } else { is_well(&status) && status.fleet.summary.stuck == 0 };
        Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn is_blocked(status: &wire::Status) -> bool {
    status.rollouts.iter().any(|rollout| rollout.line.blocked.is_some())
}

fn is_well(status: &wire::Status) -> bool {
    status.held.is_empty()
        && !is_blocked(status)
        && status.mounts.is_empty()
        && status.sources.iter().all(|source| source.failure.is_none())
        && status.fleet.summary.states.get(&wire::State::Rejected).is_none_or(|count| *count == 0)
}

fn show_fleet(wire::Status { rollouts, fleet, bus, .. }: &wire::Status, is_overview: bool) -> Result<(), CliError> {
    bus.iter().try_for_each(|problem| output::text(&format!("\nThe Bus is down: {}\n", output::printable(problem))))?;
    if !rollouts.is_empty() {
        output::text("\n")?;
        rollout::table(rollouts)?;
    }
    if is_overview && !fleet.applications.is_empty() {
        let rows = fleet.applications.iter().map(|wire::ApplicationSummary { application, summary: it }| {
            let [total, caught_up, waiting, stuck] =
                [it.total, it.caught_up, it.waiting, it.stuck].map(|count| count.to_string());
            [application.to_string(), total, caught_up, waiting, stuck]
        });
        output::text("\n")?;
        output::table(["APPLICATION", "INSTANCES", "CAUGHT UP", "WAITING", "STUCK"], rows)?;
    }
    if !fleet.instances.is_empty() {
        let cohorts = || rollouts.iter().flat_map(|it| &it.line.run).map(|run| &run.cohort);
        output::text("\n")?;
        instances::table(&fleet.instances, |it| cohorts().any(|cohort| cohort.contains(&it.key)))?;
    }
    let more = if fleet.next.is_some() { " GET /api/v1/instances lists the rest." } else { "" };
    output::text(&format!("\n{} of {} instances have caught up.{more}\n", fleet.summary.caught_up, fleet.summary.total))
}

fn show(status: &wire::Status) -> Result<(), CliError> {
    if !status.sources.is_empty() {
        let rows = status.sources.iter().map(|source| {
            let failure = source.failure.as_ref().zip(source.failing_since_ms);
            let state = failure.map(|(cause, since)| format!("stale since {}: {cause}", output::time(since)));
            [source.name.clone(), state.unwrap_or_else(|| "ok".to_owned())]
        });
        output::table(["SOURCE", "STATE"], rows)?;
        output::text("\n")?;
    }
    status.mounts.iter().try_for_each(|problem| output::text(&format!("{problem}\n")))?;
    if status.held.is_empty() {
        return output::text(if status.mounts.is_empty() && !is_blocked(status) {
            "Nothing is held back.\n"
        } else {
            ""
        });
    }
    let rows = status.held.iter().map(|held| {
        let (served, rejected) = (short(&held.served), short(&held.rejected));
        [
            held.application.clone(),
            held.label.clone(),
            served,
            rejected,
            output::time(held.since_ms),
            held.problem.clone(),
        ]
    });
    output::table(["HELD BACK", "LABEL", "SERVED", "REJECTED", "SINCE", "PROBLEM"], rows)
}

/// A commit id or digest, as people quote it. The store's `namespace@revision` stays whole.
pub(super) fn short(version: &str) -> String {
    if version.contains('@') { version.to_owned() } else { version.chars().take(10).collect() }
}
