//! What `confluo login` keeps: a token for each server, in a file that only its owner can read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::error::CliError;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saved {
    /// The server of the last login, which commands talk to unless they are told another.
    pub(super) current: Option<String>,
    /// By URL. A token is sent to no other.
    pub(super) servers: BTreeMap<String, Login>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) token: String,
    /// The token's name, if `login` made it, and so `logout` is to revoke it.
    pub(super) made: Option<String>,
}

impl Saved {
    pub(super) fn read() -> Result<Self, CliError> {
        let Some(path) = path() else { return Ok(Self::default()) };
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => serde_json::from_slice(&bytes.map_err(CliError::file(&path))?).map_err(|_| {
                CliError::new(format_args!("{} is damaged", path.display())).hint("Delete it, and run `confluo login`.")
            }),
        }
    }

    pub(super) fn write(&self) -> Result<PathBuf, CliError> {
        let path = path().ok_or_else(|| CliError::new("there is nowhere to keep a token").hint("Set HOME."))?;
        let folder = path.with_file_name("");
        let write = || {
            fs::create_dir_all(&folder)?;
            // A temporary file is readable by its owner alone.
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            serde_json::to_writer_pretty(&mut draft, self)?;
            draft.persist(&path)?;
            Ok(())
        };
        write().map_err(CliError::file(&path))?;
        Ok(path)
    }
}

fn path() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.join(".config")))?;
    Some(base.join("confluo/credentials.json"))
}
