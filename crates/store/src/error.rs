//! What can go wrong in the store.

use std::io;
use std::path::{Path, PathBuf};

use crate::Revision;

/// A failed store operation. It never holds a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// A guard did not hold, and nothing changed. Local views already show why.
    #[error("`{key}` was changed by another writer")]
    Conflict {
        /// The first key whose guard failed.
        key: String,
    },
    /// The log no longer reaches that far back.
    #[error("the log before revision {oldest} has been compacted")]
    Compacted {
        /// The oldest revision that can still be read at, or followed from.
        oldest: Revision,
    },
    /// There is no room, and nothing changed. Reads still work, and writes resume once there is room.
    #[error("the disk is full")]
    Full,
    /// The request is malformed or over a limit.
    #[error("{0}")]
    Invalid(String),
    /// Another process has the data directory.
    #[error("the data directory {} is in use by another process", dir.display())]
    Locked {
        /// The data directory.
        dir: PathBuf,
    },
    /// The data was written by a later release.
    #[error("{} has format version {found}, and this release reads up to {supported}: upgrade Confluo", dir.display())]
    NewerFormat {
        /// The data directory or backup file.
        dir: PathBuf,
        /// Its format version.
        found: u32,
        /// The newest that this release reads.
        supported: u32,
    },
    /// A restore would overwrite a store.
    #[error("{} already holds a store: restore into an empty directory", dir.display())]
    NotEmpty {
        /// The data directory.
        dir: PathBuf,
    },
    /// Stored data cannot be understood.
    #[error("damaged data: {0}")]
    Corrupt(String),
    /// Storage failed. A commit that ends this way may or may not have happened.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
}

impl StoreError {
    /// Names the file in an I/O error.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Unavailable(format!("{}: {error}", path.display())),
        }
    }
}
