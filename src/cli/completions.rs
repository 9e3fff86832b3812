//! `confluo completions`

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::error::CliError;
use super::{Cli, output};

/// Print the script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(confluo completions bash)
  confluo completions fish > ~/.config/fish/completions/confluo.fish")]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "confluo", &mut script);
        output::text(&String::from_utf8_lossy(&script))?;
        Ok(ExitCode::SUCCESS)
    }
}
