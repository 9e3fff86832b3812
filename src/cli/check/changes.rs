//! How the values in effect differ from those of a Git revision.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use confluo_core::views::{Effective, Inspected};
use serde::Serialize;

use super::lint::is_sensitive;
use super::tree::{Reading, Tree};
use crate::cli::error::CliError;
use crate::cli::output;

#[derive(Serialize)]
pub(super) struct Change {
    application: String,
    profile: String,
    key: String,
    before: Option<String>,
    after: Option<String>,
}

pub(super) fn since(revision: &str, new: &Tree, reading: &Reading) -> Result<Vec<Change>, CliError> {
    let scratch = tempfile::tempdir().map_err(CliError::new)?;
    let target = scratch.path().canonicalize().map_err(CliError::new)?;
    let root = check_out(&new.root, revision, &target)
        .map_err(|error| CliError::new(format_args!("--against {revision}: {}", error.message())))?;
    std::fs::create_dir_all(&root).map_err(CliError::file(&root))?;
    let old = Tree::read(&root, reading)?;
    let mut changes = Vec::new();
    for (application, profile) in old.views.keys().chain(new.views.keys()).collect::<BTreeSet<_>>() {
        let (before, after) = (old.inspect(application, profile, false)?, new.inspect(application, profile, false)?);
        // A file that does not parse would look as if all its keys were gone.
        if after.values.is_empty() && !after.problems.is_empty() {
            continue;
        }
        for key in before.values.keys().chain(after.values.keys()).collect::<BTreeSet<_>>() {
            let values = [&before, &after].map(|it: &Inspected| it.values.get(key));
            let is_secret = values.iter().flatten().any(|it| it.is_secret || is_sensitive(key, &it.text));
            let shown = |it: &Effective| if is_secret { "******".to_owned() } else { it.text.clone() };
            if values[0].map(|it| &it.text) != values[1].map(|it| &it.text) {
                let [before, after] = values.map(|it| it.map(shown));
                changes.push(Change {
                    application: application.clone(),
                    profile: profile.clone(),
                    key: key.clone(),
                    before,
                    after,
                });
            }
        }
    }
    Ok(changes)
}

/// Writes the revision's files to `target`, and gives the folder there that corresponds to `dir`.
fn check_out(dir: &Path, revision: &str, target: &Path) -> Result<PathBuf, git2::Error> {
    let repository = git2::Repository::discover(dir)?;
    let mut options = git2::build::CheckoutBuilder::new();
    options.target_dir(target).update_index(false).force().recreate_missing(true);
    repository.checkout_tree(&repository.revparse_single(revision)?, Some(&mut options))?;
    let top = repository.workdir().and_then(|top| top.canonicalize().ok()).unwrap_or_default();
    Ok(target
        .join(dir.strip_prefix(top).map_err(|_| git2::Error::from_str("the directory is not in the work tree"))?)
        .components()
        .collect())
}

pub(super) fn show(changes: &[Change]) -> Result<(), CliError> {
    if changes.is_empty() {
        return output::text("No application's values change.\n\n");
    }
    let text = |value: &Option<String>| value.clone().unwrap_or_else(|| "(not set)".to_owned());
    let row =
        |it: &Change| [it.application.clone(), it.profile.clone(), it.key.clone(), text(&it.before), text(&it.after)];
    output::table(["APPLICATION", "PROFILE", "KEY", "BEFORE", "AFTER"], changes.iter().map(row))?;
    output::text("\n")
}
