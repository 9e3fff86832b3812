//! `confluo diff`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;
use similar::TextDiff;

use super::{Local, Place};
use crate::cli::client::Connection;
use crate::cli::error::{Cause, CliError};
use crate::cli::output;

/// After this long, a longer diff that is still right is settled for.
const SEARCH_TIME: Duration = Duration::from_secs(2);

/// Show what putting a file would change, or what changed between revisions; exits with 1 if anything
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo diff config/pay.yml\n  confluo diff pay.yml --from 41 --to 57")]
pub(crate) struct Diff {
    /// A local file or, with --from, a data id
    #[arg(value_name = "FILE|DATA_ID")]
    subject: PathBuf,
    /// The older revision
    #[arg(long, value_name = "REVISION")]
    from: Option<u64>,
    /// The newer revision [default: the present]
    #[arg(long, value_name = "REVISION", requires = "from")]
    to: Option<u64>,
    #[command(flatten)]
    local: Local,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    connection: Connection,
}

impl Diff {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        let data_id = self.local.data_id(&self.subject)?;
        let stored = |revision| {
            self.place.version(&client, &data_id, revision).map(|version| version.content.unwrap_or_default())
        };
        let title = |revision: Option<u64>| match revision {
            Some(revision) => format!("{data_id} (revision {revision})"),
            None => format!("{data_id} (stored)"),
        };
        let (new_title, new) = match self.from {
            Some(_) => (title(self.to), stored(self.to)?),
            None => (self.subject.display().to_string(), self.local.read(&self.subject)?),
        };
        let old = match stored(self.from) {
            Err(error) if error.cause == Cause::NotFound && self.from.is_none() => String::new(),
            outcome => outcome?,
        };
        let changes = TextDiff::configure().timeout(SEARCH_TIME).diff_lines(&old, &new);
        let diff = changes.unified_diff().header(&title(self.from), &new_title).to_string();
        if self.connection.json {
            output::json(&json!({ "differs": old != new, "diff": diff }))
        } else {
            output::text(&diff)
        }?;
        Ok(ExitCode::from(u8::from(old != new)))
    }
}
