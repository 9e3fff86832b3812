//! A commit that has not happened yet, and its limits.

use std::collections::HashSet;

use bytes::Bytes;

use crate::{Change, Revision, StoreError};

/// The longest key.
pub const MAX_KEY_BYTES: usize = 1024;
/// The most changes, and the most guards, in one commit.
pub const MAX_CHANGES: usize = 1 << 16;
/// The most bytes of keys, values and note in one commit.
pub const MAX_COMMIT_BYTES: usize = 128 << 20;

/// What must be true of a key for a commit to happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The key.
    pub key: String,
    /// The revision of its record, or `None` if it must have none.
    pub revision: Option<Revision>,
}

/// Changes that happen together, if every guard holds.
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    /// The conditions.
    pub guards: Vec<Guard>,
    /// At most one for each key. There may be none, to record only a note.
    pub changes: Vec<Change>,
    /// Who did this and why, in the author's own encoding.
    pub note: Bytes,
}

impl Proposal {
    /// An empty proposal.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires `key` to be at `revision`, or absent for `None`.
    pub fn expect(mut self, key: impl Into<String>, revision: Option<Revision>) -> Self {
        self.guards.push(Guard { key: key.into(), revision });
        self
    }

    /// Sets `key`.
    pub fn put(mut self, key: impl Into<String>, value: impl Into<Bytes>) -> Self {
        self.changes.push(Change { key: key.into(), value: Some(value.into()) });
        self
    }

    /// Deletes `key`.
    pub fn delete(mut self, key: impl Into<String>) -> Self {
        self.changes.push(Change { key: key.into(), value: None });
        self
    }

    /// Sets the note.
    pub fn note(mut self, note: impl Into<Bytes>) -> Self {
        self.note = note.into();
        self
    }

    pub(crate) fn check(&self) -> Result<(), StoreError> {
        let invalid = |cause| Err(StoreError::Invalid(cause));
        if self.changes.len().max(self.guards.len()) > MAX_CHANGES {
            return invalid(format!("a commit may touch at most {MAX_CHANGES} keys"));
        }
        if self.note.len() + self.changes.iter().map(Change::size).sum::<usize>() > MAX_COMMIT_BYTES {
            return invalid(format!("a commit may hold at most {} MiB", MAX_COMMIT_BYTES >> 20));
        }
        let mut keys = self.changes.iter().map(|change| change.key.as_str());
        if keys.clone().any(|key| key.is_empty() || key.len() > MAX_KEY_BYTES) {
            return invalid(format!("a key must have 1 to {MAX_KEY_BYTES} bytes"));
        }
        if self.changes.len() > 1 {
            let mut seen = HashSet::with_capacity(self.changes.len());
            if let Some(key) = keys.find(|key| !seen.insert(*key)) {
                return invalid(format!("`{key}` is changed twice in one commit"));
            }
        }
        Ok(())
    }
}

impl Change {
    pub(crate) fn size(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Bytes::len)
    }
}
