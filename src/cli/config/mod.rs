//! The commands that work on stored configurations.

mod delete;
mod diff;
mod get;
mod history;
mod put;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use confluo_admin::wire::{Config, Event, Version};
use confluo_core::configs::{DEFAULT_GROUP, DEFAULT_NAMESPACE, MAX_CONTENT_BYTES};
use confluo_env::{Charset, ParseError};

pub(crate) use self::delete::Delete;
pub(crate) use self::diff::Diff;
pub(crate) use self::get::Get;
pub(crate) use self::history::History;
pub(crate) use self::put::Put;
use super::client::Client;
use super::error::{Cause, CliError};

/// Where in the store a command works.
#[derive(clap::Args)]
struct Place {
    /// The namespace, which Spring clients know as the label
    #[arg(short, long, env = "CONFLUO_NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: String,
    /// The group [default: DEFAULT_GROUP, and in a list every group]
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    group: Option<String>,
}

impl Place {
    fn group(&self) -> &str {
        self.group.as_deref().unwrap_or(DEFAULT_GROUP)
    }

    /// The API's path for `data_id`, followed by `rest`.
    fn path<'a>(&'a self, data_id: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
        [&["configs", &self.namespace, self.group(), data_id], rest].concat()
    }

    /// What a commit wrote or, with no revision, what clients get now.
    fn version(&self, client: &Client, data_id: &str, revision: Option<u64>) -> Result<Version, CliError> {
        let (version, absence) = match revision {
            Some(revision) => (
                client.get::<Event>(&self.path(data_id, &["history", &revision.to_string()]), &())?.after,
                format!("revision {revision} deleted {data_id}: choose the one before it"),
            ),
            None => (
                client.get::<Config>(&self.path(data_id, &[]), &())?.formal,
                format!("{data_id} has only gray releases: choose one with `confluo get --gray`"),
            ),
        };
        version.ok_or_else(|| CliError::because(Cause::NotFound, absence))
    }
}

/// How local files become configurations.
#[derive(clap::Args)]
struct Local {
    /// The data id, if it is not the file's name
    #[arg(long = "as", value_name = "DATA_ID")]
    data_id: Option<String>,
    /// The encoding of files that have no byte order mark, such as GBK; they are stored as UTF-8
    #[arg(long, default_value_t)]
    charset: Charset,
}

impl Local {
    fn data_id(&self, file: &Path) -> Result<String, CliError> {
        let name = file.file_name().and_then(|name| name.to_str()).filter(|name| *name != "-");
        let data_id = self.data_id.as_deref().or(name).map(str::to_owned);
        data_id.ok_or_else(|| CliError::new(format_args!("give the data id of {} with --as", file.display())))
    }

    /// The text of `file`, or of standard input for `-`.
    fn read(&self, file: &Path) -> Result<String, CliError> {
        let failed = CliError::file(file);
        let input: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file).map_err(&failed)?) };
        let mut bytes = Vec::new();
        input.take(MAX_CONTENT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(&failed)?;
        if bytes.len() > MAX_CONTENT_BYTES {
            return Err(CliError::new(format_args!("{} is over {} MiB", file.display(), MAX_CONTENT_BYTES >> 20)));
        }
        let text = confluo_env::decode(&bytes, self.charset).map_err(|error| {
            let cause = "not text in the expected encoding; save the file as UTF-8, or give --charset".into();
            CliError::new(ParseError { cause, ..error }.in_file(&file.display().to_string()))
        })?;
        Ok(text.into_owned())
    }
}
