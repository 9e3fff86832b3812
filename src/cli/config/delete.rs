//! `confluo delete`

use std::process::ExitCode;

use confluo_admin::wire::{Commit, Committed, Name};
use reqwest::Method;

use super::Place;
use crate::cli::client::Connection;
use crate::cli::error::CliError;
use crate::cli::output;

/// Delete stored configurations, all of them or none; their history stays
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo delete pay.yml pay-prod.yml\n  confluo delete pay.yml --gray beta")]
pub(crate) struct Delete {
    /// What to delete
    #[arg(required = true)]
    data_ids: Vec<String>,
    /// Only stop this gray release: beta, or tag_NAME
    #[arg(long, value_name = "NAME")]
    gray: Option<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    connection: Connection,
}

impl Delete {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        let (committed, done): (Committed, _) = match (&self.gray, self.data_ids.as_slice()) {
            (Some(name), [data_id]) => {
                let request = client.request(Method::DELETE, &self.place.path(data_id, &["grays", name]));
                (client.read(request)?, format!("Stopped {name} of {data_id}"))
            }
            (Some(_), _) => return Err(CliError::new("--gray takes one data id")),
            (None, data_ids) => {
                let names = data_ids.iter().map(|data_id| Name {
                    namespace: self.place.namespace.clone(),
                    group: self.place.group().to_owned(),
                    data_id: data_id.clone(),
                });
                let commit = Commit { delete: names.collect(), ..Commit::default() };
                (client.send(Method::POST, &["commits"], &commit)?, format!("Deleted {}", data_ids.join(", ")))
            }
        };
        output::outcome(self.connection.json, &committed, &format!("{done} at revision {}", committed.revision))?;
        Ok(ExitCode::SUCCESS)
    }
}
