//! What the files looked like when they were read, to tell later that they have changed.

use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::time::SystemTime;

/// Every path that a load tried, with what was there. Links are followed, so Kubernetes' swap of one shows too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamps(pub(super) Vec<(PathBuf, Option<Stamp>)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    is_file: bool,
    length: u64,
    modified: Option<SystemTime>,
    /// A copy that keeps its time, as `rsync` and image layers make them, still differs in these.
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl Stamp {
    pub(super) fn of(found: &Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            is_file: found.is_file(),
            length: found.len(),
            modified: found.modified().ok(),
            #[cfg(unix)]
            identity: (found.ino(), found.ctime(), found.ctime_nsec()),
        }
    }
}

impl Stamps {
    /// The same paths as they are now. A pipe or device keeps its stamp, as it cannot be read again.
    pub fn again(&self) -> Self {
        let stamp = |(path, before): &(PathBuf, Option<Stamp>)| match fs::metadata(path) {
            Ok(found) if !found.is_file() && !found.is_dir() => (path.clone(), *before),
            found => (path.clone(), found.ok().as_ref().map(Stamp::of)),
        };
        Self(self.0.iter().map(stamp).collect())
    }

    /// Whether the files that were read all had that content at one time.
    pub fn is_one_moment(&self) -> bool {
        self.0.iter().filter(|(_, stamp)| stamp.is_some()).count() <= 1 || self.again() == *self
    }

    /// The canonical path of every file that was read, whether or not a document in it is active.
    pub fn files(&self) -> Vec<PathBuf> {
        let read = self.0.iter().filter(|(_, stamp)| stamp.is_some_and(|stamp| stamp.is_file));
        read.filter_map(|(path, _)| path.canonicalize().ok()).collect()
    }
}
