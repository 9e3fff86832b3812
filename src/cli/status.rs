//! `confluo status`.

use std::process::ExitCode;

use confluo_admin::wire;

use super::client::Connection;
use super::error::CliError;
use super::output;

/// Show what is held back or stale; exits with 1 if anything is
#[derive(clap::Args)]
pub(super) struct Status {
    /// Only this application
    application: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Status {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let status: wire::Status = self.connection.client()?.get(&["status"], &[("application", &self.application)])?;
        if self.connection.json {
            output::json(&status)?;
        } else {
            show(&status)?;
        }
        let is_well = status.held.is_empty()
            && status.mounts.is_empty()
            && status.sources.iter().all(|source| source.failure.is_none());
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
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
        return output::text(if status.mounts.is_empty() { "Nothing is held back.\n" } else { "" });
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

/// A commit id or digest, as people quote it.
pub(super) fn short(version: &str) -> String {
    version.chars().take(10).collect()
}
