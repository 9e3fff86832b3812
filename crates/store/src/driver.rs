//! What a storage engine supplies. Batching, views, retention and backup are written once, above this.

use std::pin::Pin;

use crate::{Commit, History, Page, Proposal, Revision, StoreError};

/// A page of records or commits ends once it holds this many bytes.
pub const PAGE_BYTES: usize = 8 << 20;

/// A key's history reaches back at most this many versions, which bounds the work of counting them.
pub const MAX_HISTORY: usize = 10_000;

/// A driver's answer.
pub type Reply<T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send>>;

/// Storage for the log. Several nodes may write to the same one.
///
/// Revisions become readable in order and without gaps, and each call sees one state of the log.
pub trait Driver: Send + Sync + 'static {
    /// Tries the proposals in order, each seeing those before it, and makes them durable before it answers.
    fn append(&self, batch: Vec<Proposal>) -> Reply<Appended>;

    /// Reads records in the byte order of their keys.
    fn range(&self, range: Range) -> Reply<Page>;

    /// Reads whole commits: at most `limit`, and fewer once they hold [`PAGE_BYTES`].
    fn commits(&self, from: Cursor, limit: usize) -> Reply<Vec<Commit>>;

    /// Reads the kept versions of a key, newest first: at most `limit`, and fewer once they hold [`PAGE_BYTES`].
    fn history(&self, key: String, skip: usize, limit: usize) -> Reply<History>;

    /// Says how far the log reaches.
    fn bounds(&self) -> Reply<Bounds>;

    /// Moves the compaction mark a small step over commits that are at most `up_to` or made before `before_ms`, and
    /// drops the values that they replaced. Returns whether it moved.
    fn compact(&self, up_to: Revision, before_ms: u64) -> Reply<bool>;

    /// Writes a part of a backup, keeping its revisions and times, into a log that nobody uses yet.
    /// The records as of `compacted` come first, each as a commit of one change; then later commits, in order.
    fn import(&self, compacted: Revision, commits: Vec<Commit>) -> Reply<()>;
}

/// The result of [`Driver::append`].
pub struct Appended {
    /// One for each proposal: its commit, or [`StoreError::Conflict`].
    pub outcomes: Vec<Result<Commit, StoreError>>,
    /// The newest revision afterwards, whoever made it.
    pub head: Revision,
}

/// Which records to read.
#[derive(Clone, Debug)]
pub struct Range {
    /// Only keys that start with this.
    pub prefix: String,
    /// Only keys after this one.
    pub after: Option<String>,
    /// As of this revision, or the newest.
    pub at: Option<Revision>,
    /// At most this many, and fewer once they hold [`PAGE_BYTES`].
    pub limit: usize,
}

/// Where to start reading commits, and which way.
#[derive(Clone, Copy, Debug)]
pub enum Cursor {
    /// Oldest first. It is [`StoreError::Compacted`] if any would be missing.
    After(Revision),
    /// Newest first, as far back as the compaction mark.
    Before(Revision),
}

/// How far the log reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The compaction mark: the state at this revision is kept, and every commit after it.
    pub compacted: Revision,
    /// The newest revision.
    pub head: Revision,
}

/// Runs blocking work off the async threads. It runs to its end even if the reply is dropped.
pub(crate) fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, StoreError> + Send + 'static) -> Reply<T> {
    let task = tokio::task::spawn_blocking(work);
    Box::pin(async { task.await.map_err(|error| StoreError::Unavailable(error.to_string()))? })
}
