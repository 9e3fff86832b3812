//! The server's own secrets, which are never served even if they were committed.

use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid};

use crate::native::resolve;

pub(super) struct Hidden {
    /// Without links. They find every version of a file in a work tree that is read in place.
    paths: Vec<PathBuf>,
    /// They find a copy under any name, in any repository.
    blobs: Vec<Oid>,
}

impl Hidden {
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let contents = paths.iter().filter_map(|path| std::fs::read(path).ok()).filter(|bytes| !bytes.is_empty());
        let versions = contents.flat_map(|bytes| [without_crlf(&bytes), bytes]);
        Self {
            paths: paths.iter().filter_map(|path| real(path)).collect(),
            blobs: versions.filter_map(|bytes| Oid::hash_object(ObjectType::Blob, &bytes).ok()).collect(),
        }
    }

    pub(super) fn has_blob(&self, id: Oid) -> bool {
        self.blobs.contains(&id)
    }

    /// The paths that lie in a work tree, from its root.
    pub(super) fn within(&self, work_tree: &Path) -> Vec<String> {
        let Some(root) = real(work_tree) else { return Vec::new() };
        self.paths.iter().filter_map(|path| Some(path.strip_prefix(&root).ok()?.to_str()?.to_owned())).collect()
    }
}

fn real(path: &Path) -> Option<PathBuf> {
    resolve(&std::path::absolute(path).ok()?)
}

/// Text as Git stores it where it converts line ends.
fn without_crlf(bytes: &[u8]) -> Vec<u8> {
    let is_kept = |&(at, _): &(usize, &u8)| !bytes[at..].starts_with(b"\r\n");
    bytes.iter().enumerate().filter(is_kept).map(|(_, byte)| *byte).collect()
}
