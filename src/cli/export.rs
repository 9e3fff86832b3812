//! `confluo export`

use std::path::PathBuf;
use std::process::ExitCode;

use confluo_core::configs::DEFAULT_NAMESPACE;
use reqwest::Method;
use serde_json::json;

use super::client::Connection;
use super::error::CliError;
use super::output;

/// Save a namespace as a zip that Nacos and `confluo import nacos` read
#[derive(clap::Args)]
#[command(after_help = "Example:\n  confluo export dev.zip -n dev")]
pub(crate) struct Export {
    /// The file to create
    file: PathBuf,
    /// The namespace
    #[arg(short, long, env = "CONFLUO_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// Only this group
    #[arg(short, long)]
    group: Option<String>,
    /// Nacos's export format; 1 is the older one, which has no types
    #[arg(long, default_value = "2", value_parser = ["1", "2"])]
    format: String,
    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        let query =
            [("namespace", Some(&self.namespace)), ("group", self.group.as_ref()), ("format", Some(&self.format))];
        let size = output::save(&self.file, || client.run(client.request(Method::POST, &["export"]).query(&query)))?;
        output::outcome(
            self.connection.json,
            &json!({ "bytes": size }),
            &format!("Saved {} ({size} bytes)", self.file.display()),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
