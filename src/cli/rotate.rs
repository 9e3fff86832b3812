//! `confluo encrypt --rotate`: puts every secret in a directory under the current key.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use confluo_cipher::Keys;
use confluo_env::MAX_FILE_BYTES;
use serde::Serialize;
use walkdir::WalkDir;

use super::error::CliError;
use super::output;

#[derive(Serialize)]
struct Change {
    file: PathBuf,
    values: usize,
    #[serde(skip)]
    bytes: Vec<u8>,
}

/// Writes nothing unless every value in every file can be decrypted.
pub(super) fn run(folder: &Path, keys: &Keys, json: bool) -> Result<ExitCode, CliError> {
    if !keys.has_key() {
        return Err(CliError::new(
            "set the new key as `encrypt.key` and the old one as `confluo.encrypt.previous[0].key`",
        ));
    }
    let (mut changes, mut faults) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != ".git")
    {
        let entry = entry.map_err(CliError::new)?;
        // A link's target is met under its own name, and a larger file is never parsed for secrets.
        if !entry.file_type().is_file() || entry.metadata().map_err(CliError::new)?.len() > MAX_FILE_BYTES as u64 {
            continue;
        }
        let file = entry.into_path();
        match keys.rotate(&file.to_string_lossy(), &fs::read(&file).map_err(CliError::file(&file))?) {
            Err(fault) => faults.push(fault.to_string()),
            Ok(rotated) => {
                for line in rotated.comments {
                    eprintln!("warning: {}:{line}: cipher text that is not a value is left as it is", file.display());
                }
                changes.extend((rotated.values > 0).then_some(Change {
                    file,
                    values: rotated.values,
                    bytes: rotated.bytes,
                }));
            }
        }
    }
    if !faults.is_empty() {
        return Err(CliError::new(format!("no file was changed, because:\n{}", faults.join("\n"))));
    }
    for change in &changes {
        replace(&change.file, &change.bytes).map_err(CliError::file(&change.file))?;
    }
    if json {
        output::json(&changes)?;
    } else {
        let rows = changes.iter().map(|change| [change.file.display().to_string(), change.values.to_string()]);
        output::table(["FILE", "VALUES"], rows)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A crash leaves the old file or the new one, never part of either.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(fs::metadata(file)?.permissions())?;
    new.as_file().sync_all()?;
    new.persist(file)?;
    Ok(())
}
