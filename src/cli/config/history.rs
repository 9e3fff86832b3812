//! `confluo history`

use std::process::ExitCode;

use confluo_admin::wire::Event;

use super::Place;
use super::get::gray_name;
use crate::cli::client::Connection;
use crate::cli::error::{Cause, CliError};
use crate::cli::output;

/// List the changes of a stored configuration, newest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples, the second to go back to revision 41:\n  confluo history pay.yml\n  confluo get pay.yml --revision 41 | confluo put - --as pay.yml"
)]
pub(crate) struct History {
    /// Whose changes to list
    data_id: String,
    /// The most changes to list
    #[arg(long, default_value = "50")]
    limit: std::num::NonZero<usize>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    connection: Connection,
}

impl History {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let path = self.place.path(&self.data_id, &["history"]);
        let events: Vec<Event> = self.connection.client()?.list(&path, &(), self.limit.get())?;
        if events.is_empty() {
            return Err(CliError::because(Cause::NotFound, format_args!("{} has no history here", self.data_id)));
        }
        if self.connection.json {
            output::json(&events)?;
        } else {
            output::table(["REVISION", "TIME", "AUTHOR", "CHANGE", "BYTES", "GRAY"], events.into_iter().map(row))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(event: Event) -> [String; 6] {
    let size = event.after.as_ref().map(|version| version.size.to_string()).unwrap_or_default();
    let gray = event.after.or(event.before).as_ref().map(gray_name).unwrap_or_default();
    [
        event.revision.to_string(),
        output::time(event.time_ms),
        event.author.unwrap_or_default(),
        event.operation,
        size,
        gray,
    ]
}
