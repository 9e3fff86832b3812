//! `confluo check`: the gate and a lint, with no server.

mod changes;
mod finding;
mod lint;
mod tree;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use confluo_env::Charset;

use self::finding::{Finding, Severity};
use self::tree::{Reading, Tree};
use super::error::CliError;
use super::output;
use crate::settings::arguments::Arguments;
use crate::settings::{self, CONFIG_SERVER};

const AFTER_HELP: &str = "Secrets are decrypted if a key is set as for the server, and are never printed.

Examples:
  confluo check .
  ENCRYPT_KEY=... confluo check . --against origin/main --search-path '{application}'";

/// Check a directory as the server would; exits with 1 if it would hold anything back
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Check {
    /// The directory, usually a checkout
    dir: PathBuf,
    /// Also show how each application's values differ from those at this Git revision
    #[arg(long, value_name = "REF")]
    against: Option<String>,
    /// A folder that is searched besides the root [default: the server's git.search-paths]
    #[arg(long, value_name = "PATH")]
    search_path: Vec<String>,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    arguments: Arguments,
}

impl Check {
    pub(super) fn run(mut self, settings: Vec<String>) -> Result<ExitCode, CliError> {
        self.arguments.settings = settings;
        let dir = self.dir.canonicalize().map_err(CliError::file(&self.dir))?;
        let environment = self.arguments.environment(Some(&dir)).map_err(CliError::new)?;
        if self.search_path.is_empty() {
            self.search_path = environment.bind(&format!("{CONFIG_SERVER}.git.search-paths")).map_err(CliError::new)?;
        }
        let keys = Some(settings::keys(&environment).map_err(CliError::new)?).filter(|keys| keys.has_key());
        let charset =
            environment.bind::<Option<Charset>>("confluo.charset").map_err(CliError::new)?.unwrap_or_default();
        let reading = Reading { search_paths: self.search_path, keys: keys.map(Into::into), charset };

        let tree = Tree::read(&dir, &reading)?;
        let mut findings: BTreeSet<Finding> = tree.problems().collect();
        findings.extend(lint::run(&tree, charset)?);
        let changes = self.against.map(|revision| changes::since(&revision, &tree, &reading)).transpose()?;

        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        if self.json {
            output::json(&serde_json::json!({ "findings": findings, "changes": changes }))?;
        } else {
            findings.iter().try_for_each(|finding| output::text(&finding.render(&dir, charset)))?;
            changes.as_deref().map(changes::show).transpose()?;
            let (views, warnings) = (tree.views.len(), findings.len() - errors);
            output::text(&format!(
                "Checked {views} combinations of application and profile. Errors: {errors}. Warnings: {warnings}.\n"
            ))?;
        }
        Ok(if errors > 0 || self.strict && !findings.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
