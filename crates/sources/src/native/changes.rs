//! What the kernel has reported since the last scan, and which files are being written.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::freshness::Freshness;
use crate::watch::{self, Change, Listener};

/// Past this many changed paths, everything is scanned.
const MAX_PATHS: usize = 4096;
/// How long after its last write a file that is never closed is taken as it is.
const WRITE_GRACE: Duration = Duration::from_secs(10);

pub(super) struct Changes {
    freshness: Arc<Freshness>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// `None` when anything may have changed.
    paths: Option<BTreeSet<PathBuf>>,
    /// Files that were created or written and not yet closed.
    open: HashMap<PathBuf, (Change, Instant)>,
}

impl Changes {
    pub(super) fn new(freshness: Arc<Freshness>) -> Self {
        Self { freshness, notes: Mutex::default() }
    }

    /// The paths to look at again, or `None` for all of them.
    pub(super) fn take(&self) -> Option<BTreeSet<PathBuf>> {
        watch::deliver();
        let mut notes = self.notes.lock();
        let mut paths = notes.paths.replace(BTreeSet::new());
        for (path, _) in notes.open.extract_if(|_, (_, written)| written.elapsed() > WRITE_GRACE) {
            if let Some(paths) = &mut paths {
                paths.insert(path);
            }
        }
        paths
    }

    /// Whether a writer is known to be at work on the file, which holds `size` bytes.
    pub(super) fn is_being_written(&self, path: &Path, size: u64) -> bool {
        watch::deliver();
        // A new hard link is created with its content, and nobody closes it.
        self.notes.lock().open.get(path).is_some_and(|(change, _)| *change == Change::Written || size == 0)
    }

    /// Whether a writer may still be at work on the file, whatever it holds.
    pub(super) fn is_open(&self, path: &Path) -> bool {
        self.notes.lock().open.contains_key(path)
    }
}

impl Listener for Changes {
    fn changed(&self, path: &Path, change: Change) {
        let mut notes = self.notes.lock();
        match change {
            Change::Created | Change::Written if notes.open.len() < MAX_PATHS => {
                notes.open.insert(path.to_owned(), (change, Instant::now()));
            }
            Change::Settled => drop(notes.open.remove(path)),
            _ => {}
        }
        match &mut notes.paths {
            Some(paths) if paths.len() < MAX_PATHS => drop(paths.insert(path.to_owned())),
            paths => *paths = None,
        }
        self.freshness.invalidate();
    }

    fn reset(&self, events_lost: bool) {
        let mut notes = self.notes.lock();
        notes.paths = None;
        if events_lost {
            notes.open.clear();
        }
        self.freshness.invalidate();
    }
}
