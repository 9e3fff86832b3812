//! The read-only interface that every back end has.

use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

use aws_lc_rs::digest;
use bytes::Bytes;

use crate::{Coordinates, Shape, SourceError};

/// All that one kind of back end serves: for Git, every repository in the settings.
pub trait Backend: Send + Sync {
    /// The sources to try for a request, in order. Only [`SourceError::NoSuchRepository`] moves on to the next.
    /// Does no I/O.
    fn sources(&self, at: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError>;

    /// The sources that are to be read before the server is ready.
    fn eager(&self) -> Vec<Arc<dyn Source>>;

    /// How each source in use is doing.
    fn status(&self) -> Vec<SourceStatus>;

    /// Whether answers depend on [`Coordinates::pass`].
    fn takes_passes(&self) -> bool {
        false
    }

    /// Whether its snapshots are trees of files that can be listed.
    fn is_listable(&self) -> bool {
        true
    }
}

/// One repository, one set of directories, or what a service holds for one application.
pub trait Source: Send + Sync {
    /// A name that is the same on every node and after a restart, with no credentials and no trailing slash.
    fn name(&self) -> &str;

    /// Catches up with every change that finished before this call, unless the source is polled or down.
    /// Every warm read calls this, so it takes no lock and allocates nothing while a local source is unchanged.
    fn check(self: Arc<Self>) -> Check;

    /// Whether every check is a fetch.
    fn fetches(&self) -> bool {
        false
    }

    /// Like [`Self::check`], but without such a fetch. For those who only keep an eye on the source.
    fn glance(self: Arc<Self>) -> Check {
        self.check()
    }

    /// Makes the next check read the source even if it is polled, for when a webhook says that it has changed.
    fn invalidate(&self) {}

    /// What the request's labels point at, in request order, as of the last check or later. Blocks.
    fn heads(&self, at: &Coordinates) -> Result<Vec<Head>, SourceError>;

    /// An earlier version, if the source still has it. Blocks.
    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError>;

    /// Whether [`Self::snapshot`] finds earlier versions, also after a restart, so that callers need not hold them.
    fn keeps_history(&self) -> bool {
        false
    }

    /// Whether it finds those that are in use or recent, so that callers need not hold them either.
    fn keeps_recent(&self) -> bool {
        self.keeps_history()
    }

    /// Whether it keeps copies of its recent versions, so that [`Self::snapshot`] finds those after a restart too.
    fn keeps_copies(&self) -> bool {
        false
    }

    /// Says that an earlier version is being served, so that its copy must stay.
    fn retain(&self, _snapshot: &Arc<dyn Snapshot>) {}

    /// Makes a new version on a label, in which some files are as they were before, and gives its name. Blocks.
    fn restore(&self, _restoration: &Restoration<'_>) -> Result<String, SourceError> {
        Err(SourceError::BadRequest(format!("{} cannot be written to", self.name())))
    }

    /// Whether labels are folders of one version, so that several can lead to one file. It is then served once, at its
    /// weakest place.
    fn labels_share_files(&self) -> bool {
        false
    }

    /// The folders of `snapshot` to search, weakest first. Each ends in `/`, except the root, which is empty. Blocks.
    fn locations(&self, snapshot: &dyn Snapshot, at: &Coordinates, label: &str) -> Result<Vec<String>, SourceError>;

    /// What clients call a file of this source.
    fn describe(&self, path: &str) -> String;
}

/// What [`Source::restore`] is to do.
pub struct Restoration<'a> {
    /// The branch.
    pub label: &'a str,
    /// What it must still point at.
    pub head: &'a str,
    /// The version to take the files from. One that it lacks is removed.
    pub from: &'a str,
    /// The files.
    pub paths: &'a [String],
    /// Who asks for it.
    pub author: &'a str,
    /// Why.
    pub message: &'a str,
}

/// The outcome of [`Source::check`]. An error means that there is nothing at all to serve.
pub enum Check {
    /// Known without waiting.
    Done(State),
    /// Known after a scan or a fetch, which concurrent callers share.
    Pending(Pin<Box<dyn Future<Output = Result<State, SourceError>> + Send>>),
}

impl Check {
    /// Waits, if there is anything to wait for.
    pub async fn state(self) -> Result<State, SourceError> {
        match self {
            Self::Done(state) => Ok(state),
            Self::Pending(work) => work.await,
        }
    }
}

/// While two checks give equal states, whatever was derived from the source still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// Changes whenever a label may point somewhere new.
    pub generation: u64,
    /// The source could not be reached, so this is its last known content.
    pub stale: bool,
}

/// What one label points at.
#[derive(Clone)]
pub struct Head {
    /// The label that answered, which for the default is the source's choice.
    pub label: String,
    /// Its content now.
    pub snapshot: Arc<dyn Snapshot>,
    /// The label is a commit id, so nothing else may be served for it.
    pub exact: bool,
}

/// A source's content at one version. It never changes, and its methods may block.
///
/// Paths are relative, with `/` between segments and no `.` or `..`. Links are followed while they stay inside the
/// source. `.git`, `.confluo` and the server's own files do not exist here.
pub trait Snapshot: Send + Sync {
    /// Names this content among the versions of its source: a commit id or a digest.
    fn version(&self) -> &str;

    /// The version that clients are told. Spring has none for a directory, unless one is set.
    fn public_version(&self) -> Option<&str>;

    /// How a request's documents are found in it.
    fn shape(&self) -> Shape<'_> {
        Shape::Files
    }

    /// The identity of the file at `path`, or `None` if there is no file.
    fn find(&self, path: &str) -> Result<Option<ContentId>, SourceError>;

    /// The content of the file at `path`, or `None` if there is no file.
    fn read(&self, path: &str) -> Result<Option<Bytes>, SourceError>;

    /// The entries of `folder` (empty, or ending in `/`) whose names start with `prefix`, sorted by name.
    fn list(&self, folder: &str, prefix: &str) -> Result<Vec<Entry>, SourceError>;

    /// Like [`Self::find`], for a schema or policy in the `.confluo` of `folder`. These are never to be served.
    fn find_rule(&self, folder: &str, name: &str) -> Result<Option<ContentId>, SourceError>;

    /// The content of what [`Self::find_rule`] finds.
    fn read_rule(&self, folder: &str, name: &str) -> Result<Option<Bytes>, SourceError>;

    /// The names in the `.confluo` of `folder`, in any order.
    fn list_rules(&self, folder: &str) -> Result<Vec<String>, SourceError>;

    /// Whether `folder` (empty, or ending in `/`) exists.
    fn has_folder(&self, folder: &str) -> Result<bool, SourceError> {
        let Some(path) = folder.strip_suffix('/') else { return Ok(true) };
        let (parent, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        Ok(self.list(parent, name)?.iter().any(|entry| entry.is_folder && entry.name == name))
    }
}

/// A digest of a file's bytes: equal ids mean equal content, across versions and sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContentId(pub [u8; 20]);

impl ContentId {
    /// The first 20 bytes of the SHA-256 of `parts`, joined.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut context = digest::Context::new(&digest::SHA256);
        parts.iter().for_each(|part| context.update(part));
        let mut id = [0; 20];
        id.copy_from_slice(&context.finish().as_ref()[..20]);
        Self(id)
    }
}

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name alone.
    pub name: String,
    /// Whether it is a folder, or a link to one.
    pub is_folder: bool,
}

/// How a source is doing, for operators.
#[derive(Clone, Debug)]
pub struct SourceStatus {
    /// See [`Source::name`].
    pub name: String,
    /// Why the last attempt to read it failed, and since when attempts have been failing.
    pub failure: Option<(String, SystemTime)>,
    /// How often the remote was contacted or the directory scanned.
    pub refreshes: u64,
}
