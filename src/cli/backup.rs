//! `confluo backup` and `confluo restore`

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use confluo_store::{Store, StoreError};
use reqwest::Method;
use serde_json::json;

use super::client::Connection;
use super::error::{Cause, CliError};
use super::output;

/// The server copies the whole store before it answers.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// Save the store of a running server: configurations, history, users and the audit trail
#[derive(clap::Args)]
#[command(after_help = "Example:\n  confluo backup confluo.backup")]
pub(crate) struct Backup {
    /// The file to create; it holds password hashes and every stored secret
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

impl Backup {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        let size = output::save(&self.file, || client.run(client.request(Method::POST, &["backup"]).timeout(TIMEOUT)))?;
        output::outcome(
            self.connection.json,
            &json!({ "bytes": size }),
            &format!("Saved {} ({size} bytes)", self.file.display()),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Make a new data directory from a backup
#[derive(clap::Args)]
#[command(after_help = "Example:\n  confluo restore confluo.backup --data-dir restored")]
pub(crate) struct Restore {
    /// What `confluo backup` wrote
    file: PathBuf,
    /// The directory, which must not hold a store yet
    #[arg(long, env = "CONFLUO_DATA_DIR", default_value = "./confluo-data", value_name = "DIR")]
    data_dir: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Restore {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        File::open(&self.file).map_err(CliError::file(&self.file))?;
        let runtime = tokio::runtime::Runtime::new().map_err(CliError::new)?;
        let progress = output::spinner("Restoring");
        let revision = runtime.block_on(Store::restore(&self.file, &self.data_dir)).map_err(|error| match error {
            StoreError::NotEmpty { .. } | StoreError::Locked { .. } => CliError::because(Cause::Conflict, error),
            _ => CliError::new(error),
        })?;
        drop(progress);
        let dir = self.data_dir.display();
        let line =
            format!("Restored revision {revision}. Users keep their passwords. Next: confluo serve --data-dir {dir}");
        output::outcome(self.json, &json!({ "revision": revision }), &line)?;
        Ok(ExitCode::SUCCESS)
    }
}
