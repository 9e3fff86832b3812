//! `confluo get`

use std::process::ExitCode;

use confluo_admin::wire::{Config, Version};

use super::Place;
use crate::cli::client::{Client, Connection};
use crate::cli::error::{Cause, CliError};
use crate::cli::output;

/// Print a stored configuration, or list them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  confluo get pay.yml\n  confluo get pay.yml --revision 41\n  confluo get 'pay*' -n dev"
)]
pub(crate) struct Get {
    /// What to print; with a * or left out, what matches is listed
    data_id: Option<String>,
    /// Print what this revision wrote
    #[arg(long, requires = "data_id")]
    revision: Option<u64>,
    /// Print a gray release: beta, or tag_NAME
    #[arg(long, value_name = "NAME", requires = "data_id", conflicts_with = "revision")]
    gray: Option<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    connection: Connection,
}

impl Get {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        match self.data_id.as_deref().unwrap_or("*") {
            pattern if pattern.contains('*') => self.list(&client, pattern),
            data_id => self.print(&client, data_id),
        }?;
        Ok(ExitCode::SUCCESS)
    }

    fn print(&self, client: &Client, data_id: &str) -> Result<(), CliError> {
        let config = || client.get::<Config>(&self.place.path(data_id, &[]), &());
        let version = match &self.gray {
            Some(name) => config()?.grays.into_iter().find(|version| gray_name(version) == *name).ok_or_else(|| {
                CliError::because(Cause::NotFound, format_args!("{data_id} has no gray release {name}"))
            })?,
            None if self.connection.json && self.revision.is_none() => return output::json(&config()?),
            None => self.place.version(client, data_id, self.revision)?,
        };
        if self.connection.json { output::json(&version) } else { output::text(&version.content.unwrap_or_default()) }
    }

    fn list(&self, client: &Client, pattern: &str) -> Result<(), CliError> {
        if self.revision.is_some() || self.gray.is_some() {
            return Err(CliError::new("--revision and --gray take one data id, not a pattern"));
        }
        let group = self.place.group.as_deref().unwrap_or_default();
        let query = [("namespace", self.place.namespace.as_str()), ("group", group), ("data_id", pattern)];
        let configs: Vec<Config> = client.list(&["configs"], &query, usize::MAX)?;
        if self.connection.json {
            return output::json(&configs);
        }
        let rows = configs.into_iter().filter_map(|config| {
            let formal = config.formal?;
            let grays = config.grays.iter().map(gray_name).collect::<Vec<_>>().join(",");
            let (revision, modified) = (config.revision.to_string(), output::time(formal.modified_ms));
            Some([config.group, config.data_id, formal.r#type, formal.size.to_string(), revision, modified, grays])
        });
        output::table(["GROUP", "DATA ID", "TYPE", "BYTES", "REVISION", "MODIFIED", "GRAY"], rows)
    }
}

pub(super) fn gray_name(version: &Version) -> String {
    version.gray.as_ref().map(ToString::to_string).unwrap_or_default()
}
