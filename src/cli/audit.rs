//! `confluo audit`

use std::process::ExitCode;

use confluo_core::audit::Entry;

use super::client::Connection;
use super::error::CliError;
use super::output;

/// List who changed what, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo audit --by pay\n  confluo audit --action access --limit 500")]
pub(crate) struct Audit {
    /// Only what this user did
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Only actions that start with this, such as config or access
    #[arg(long)]
    action: Option<String>,
    /// The most entries to list
    #[arg(long, default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    connection: Connection,
}

impl Audit {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let query = [("user", &self.by), ("action", &self.action)];
        let entries: Vec<Entry> = self.connection.client()?.list(&["audit"], &query, self.limit)?;
        if self.connection.json {
            output::json(&entries)?;
        } else {
            output::table(["REVISION", "TIME", "USER", "FROM", "ACTION", "DETAIL"], entries.into_iter().map(row))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(Entry { revision, time_ms, note }: Entry) -> [String; 6] {
    let address = note.address.map(|address| address.to_string()).unwrap_or_default();
    [revision.to_string(), output::time(time_ms), note.user, address, note.action, note.detail]
}
