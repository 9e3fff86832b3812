//! `confluo encrypt`.

use std::io::{IsTerminal, Read, stdin};
use std::path::PathBuf;
use std::process::ExitCode;

use confluo_admin::wire::Secret;
use confluo_cipher::MARKER;
use reqwest::Method;

use super::client::Connection;
use super::error::CliError;
use super::{output, rotate};
use crate::settings::{self, arguments::Arguments};

/// Encrypt a value, or every value in a directory again under the current key
#[derive(clap::Args)]
#[command(after_help = "The key comes from the same settings as the server's. With none there, the server encrypts.

Examples:
  confluo encrypt < password.txt
  ENCRYPT_KEY=new CONFLUO_ENCRYPT_PREVIOUS_0_KEY=old confluo encrypt --rotate .")]
pub(super) struct Encrypt {
    /// The value [default: standard input, less one line break at its end]
    text: Option<String>,
    /// Use this entry of the key store
    #[arg(long, value_name = "ALIAS")]
    alias: Option<String>,
    /// Re-encrypt every {cipher} value under DIR in place
    #[arg(long, value_name = "DIR", conflicts_with_all = ["text", "alias"])]
    rotate: Option<PathBuf>,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    connection: Connection,
}

impl Encrypt {
    pub(super) fn run(mut self, settings: Vec<String>) -> Result<ExitCode, CliError> {
        self.arguments.settings = settings;
        // This is mostly run inside a checkout, whose `application.yml` is for the applications.
        let environment = self.arguments.environment(Some(".".as_ref())).map_err(CliError::new)?;
        let keys = settings::keys(&environment).map_err(CliError::new)?;
        if let Some(folder) = &self.rotate {
            return rotate::run(folder, &keys, self.connection.json);
        }
        let alias = self.alias.map(|alias| format!("{{key:{alias}}}")).unwrap_or_default();
        let text = format!("{alias}{{plain}}{}", self.text.map_or_else(read_input, Ok)?);
        let encrypted = if keys.has_key() {
            Secret { text: format!("{MARKER}{}", keys.encrypt(&text).map_err(CliError::new)?) }
        } else {
            self.connection.client()?.send(Method::POST, &["encrypt"], &Secret { text })?
        };
        if self.connection.json { output::json(&encrypted) } else { output::text(&(encrypted.text + "\n")) }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read_input() -> Result<String, CliError> {
    if stdin().is_terminal() {
        eprintln!("Type the value, then Enter and Ctrl-D:");
    }
    let mut bytes = Vec::new();
    stdin().read_to_end(&mut bytes).map_err(CliError::new)?;
    let text = confluo_env::decode(&bytes, Default::default()).map_err(|_| CliError::new("the value is not UTF-8"))?;
    let text = text.strip_suffix('\n').map_or(&*text, |line| line.strip_suffix('\r').unwrap_or(line));
    if text.is_empty() { Err(CliError::new("there is no value to encrypt")) } else { Ok(text.to_owned()) }
}
