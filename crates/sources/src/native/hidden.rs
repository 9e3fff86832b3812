//! The server's own files, which are never served even from beneath a search location.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) struct Hidden {
    configured: Vec<PathBuf>,
    /// Where the configured paths lead, and where they led before while something is still there.
    real: BTreeSet<PathBuf>,
    /// Their devices and inodes, which find them under a hard link or a second mount.
    identities: Vec<(u64, u64)>,
}

impl Hidden {
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let configured = paths.iter().filter_map(|path| std::path::absolute(path).ok()).collect();
        let mut hidden = Self { configured, real: BTreeSet::new(), identities: Vec::new() };
        hidden.update();
        hidden
    }

    /// Follows the configured paths again, and says whether any leads somewhere new.
    pub(super) fn update(&mut self) -> bool {
        let mut real: BTreeSet<_> = self.configured.iter().filter_map(|path| resolve(path)).collect();
        let found = real.iter().filter_map(|path| path.metadata().ok());
        self.identities = found.map(|metadata| (metadata.dev(), metadata.ino())).collect();
        let moved = !real.is_subset(&self.real);
        let former: Vec<_> = self.real.difference(&real).filter(|path| path.exists()).cloned().collect();
        real.extend(former);
        self.real = real;
        moved
    }

    /// Whether a path without links is one of them or lies in one.
    pub(super) fn covers(&self, path: &Path) -> bool {
        self.real.iter().any(|hidden| path.starts_with(hidden))
    }

    pub(super) fn has_identity(&self, identity: (u64, u64)) -> bool {
        self.identities.contains(&identity)
    }
}

/// The path without links, as far as it exists.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(resolve(path.parent()?)?.join(path.file_name()?)))
}
