//! What the store gives back.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

/// A commit's place in the log: 1, 2, 3 and so on, with no gaps. 0 is the empty store.
pub type Revision = u64;

/// A key's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The key.
    pub key: String,
    /// The value.
    pub value: Bytes,
    /// The commit that wrote it.
    pub revision: Revision,
    /// When that was, in milliseconds since 1970.
    pub time_ms: u64,
}

/// What a commit does to one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The key.
    pub key: String,
    /// The new value, or `None` to delete.
    pub value: Option<Bytes>,
}

/// One entry of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// Its place in the log.
    pub revision: Revision,
    /// When it was made, in milliseconds since 1970.
    pub time_ms: u64,
    /// What its author said about it.
    pub note: Bytes,
    /// Its changes, which happened all at once.
    pub changes: Vec<Change>,
}

/// Records in the byte order of their keys, all as of one revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// The records.
    pub records: Vec<Record>,
    /// The revision that they were read at.
    pub revision: Revision,
    /// Whether more records follow.
    pub more: bool,
}

/// One change to a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// The commit that made it.
    pub revision: Revision,
    /// When that was, in milliseconds since 1970.
    pub time_ms: u64,
    /// The commit's note, which is empty once the commit is past the retention.
    pub note: Bytes,
    /// The value from then on, or `None` for a deletion.
    pub value: Option<Bytes>,
}

/// A part of a key's history.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Newest first.
    pub versions: Vec<Version>,
    /// How many versions are kept in all.
    pub total: usize,
}

/// The clock that commits are stamped with: milliseconds since 1970.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}
