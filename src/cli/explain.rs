//! `confluo explain`.

use std::process::ExitCode;

use confluo_admin::wire::{self, Candidate, ExplainQuery};

use super::client::Connection;
use super::error::{Cause, CliError};
use super::output;
use super::status::short;

/// Show where each value comes from, and which values it overrides
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo explain catalog prod\n  confluo explain catalog prod,eu catalog.workers")]
pub(super) struct Explain {
    /// The application
    application: String,
    /// Its profiles, with commas between them
    profiles: String,
    /// Only this key and those beneath it, in any spelling
    key: Option<String>,
    /// A branch, tag or commit [default: the source's]
    #[arg(long)]
    label: Option<String>,
    /// Show decrypted values; takes the right to decrypt, and is audited
    #[arg(long)]
    reveal: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Explain {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let Self { application, profiles, key, label, reveal, connection } = self;
        let query = ExplainQuery { application, profiles, label, key, version: None, reveal };
        let answer: wire::Explain = connection.client()?.get(&["explain"], &query)?;
        let keys = &answer.explanation.keys;
        if connection.json {
            output::json(&answer)?;
        } else if !keys.is_empty() {
            let rows = keys.iter().flat_map(|key| {
                let winner = key.winner.iter().map(|winner| row(winner, "wins"));
                winner.chain(key.losers.iter().map(|loser| row(loser, "loses")))
            });
            output::table(["KEY", "VALUE", "RESULT", "FROM", "VERSION"], rows)?;
        }
        if let Some(held) = &answer.held {
            eprintln!("warning: version {} is held back: {}", short(&held.rejected), held.problem);
        }
        if answer.stale {
            eprintln!("warning: the source cannot be reached, so this is its last known content");
        }
        if keys.is_empty() {
            let what = query.key.map_or_else(|| "anything".to_owned(), |key| format!("`{key}`"));
            return Err(CliError::because(
                Cause::NotFound,
                format!("no file sets {what} for {} in {}", query.application, query.profiles),
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(candidate: &Candidate, result: &str) -> [String; 5] {
    let file = candidate.file.as_deref().unwrap_or("the server's overrides");
    [
        candidate.key.clone(),
        candidate.value.clone().unwrap_or_else(|| "(secret)".to_owned()),
        result.to_owned(),
        candidate.line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")),
        candidate.version.as_deref().map(short).unwrap_or_default(),
    ]
}
