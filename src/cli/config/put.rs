//! `confluo put`

use std::collections::HashMap;
use std::net::{AddrParseError, IpAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use confluo_admin::wire::{self, Commit, Committed, Gray};
use reqwest::Method;

use super::{Local, Place};
use crate::cli::client::Connection;
use crate::cli::error::CliError;
use crate::cli::output;

/// Store files as configurations, all of them or none
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo put pay.yml pay-prod.yml\n  confluo put pay.yml --if-revision 41\n  \
                        confluo put - --as pay.yml --beta 10.0.0.7 < draft.yml")]
pub(crate) struct Put {
    /// The files, or - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// What the content must parse as [default: the stored type, or else by the extension]
    #[arg(long, value_parser = ["text", "json", "xml", "yaml", "html", "properties", "toml"])]
    r#type: Option<String>,
    /// Write only if the configuration is still at this revision, or with 0 only if it is new
    #[arg(long, value_name = "REVISION")]
    if_revision: Option<u64>,
    /// Release only to the clients at these addresses
    #[arg(long, value_name = "ADDRESS,...", conflicts_with = "tag", value_parser = addresses)]
    beta: Option<String>,
    /// Release only to the clients with this tag
    #[arg(long)]
    tag: Option<String>,
    /// The application to file it under
    #[arg(long)]
    app: Option<String>,
    /// What it is for
    #[arg(long)]
    description: Option<String>,
    #[command(flatten)]
    local: Local,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    connection: Connection,
}

/// Addresses are matched as text, so a host name or a range would quietly reach nobody.
fn addresses(list: &str) -> Result<String, AddrParseError> {
    list.split(',').try_for_each(|address| address.trim().parse::<IpAddr>().map(drop))?;
    Ok(list.to_owned())
}

impl Put {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        if self.files.len() > 1 && self.if_revision.is_some_and(|revision| revision > 0) {
            return Err(CliError::new("a revision belongs to one configuration: give --if-revision with one file"));
        }
        let mut commit = Commit::default();
        let mut origins = HashMap::new();
        for file in &self.files {
            let data_id = self.local.data_id(file)?;
            if let Some(other) = origins.insert(data_id.clone(), file) {
                return Err(CliError::new(format_args!(
                    "{} and {} would both be {data_id}",
                    other.display(),
                    file.display()
                )));
            }
            commit.put.push(wire::Put {
                namespace: self.place.namespace.clone(),
                group: self.place.group().to_owned(),
                data_id,
                content: self.local.read(file)?,
                r#type: self.r#type.clone(),
                app: self.app.clone(),
                description: self.description.clone(),
                gray: self.beta.clone().map(Gray::Beta).or_else(|| self.tag.clone().map(Gray::Tag)),
                if_revision: self.if_revision,
                ..wire::Put::default()
            });
        }
        let committed: Committed = self.connection.client()?.send(Method::POST, &["commits"], &commit)?;
        let lines: Vec<_> =
            commit.put.iter().map(|put| format!("Stored {} at revision {}", put.title(), committed.revision)).collect();
        output::outcome(self.connection.json, &committed, &lines.join("\n"))?;
        Ok(ExitCode::SUCCESS)
    }
}
