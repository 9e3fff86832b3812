//! Exported revisions on disk. The newest stays, to be served after a restart with the repository down.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fs, io};

use bytes::Bytes;
use parking_lot::Mutex;

use super::client::{Client, Info};
use crate::walk::{Kind, Layout, MAX_FILE_BYTES, Node, too_large};
use crate::{ContentId, SourceError};

/// Holds the newest revision's number and the name of its folder.
const NEWEST: &str = "newest";

pub(super) struct Exports {
    folder: PathBuf,
    /// By the name of their folder. Held while one is made or removed.
    open: Mutex<HashMap<String, Weak<Export>>>,
}

struct Export {
    name: String,
    path: PathBuf,
}

pub(super) struct Revision {
    number: String,
    export: Arc<Export>,
}

impl Exports {
    /// Gives the revision that was the newest when the server last ran.
    pub(super) fn open(cache: &Path, url: &str) -> io::Result<(Self, Option<Revision>)> {
        let folder = std::path::absolute(cache)?.join(hex::encode(ContentId::of(&[url.as_bytes()]).0));
        fs::create_dir_all(&folder)?;
        let exports = Self { folder, open: Mutex::default() };
        let newest = fs::read_to_string(exports.folder.join(NEWEST)).unwrap_or_default();
        let newest = newest.split_once(' ').filter(|(_, name)| exports.folder.join(name).is_dir());
        let last = newest.map(|(number, name)| {
            let export = Arc::new(Export { name: name.to_owned(), path: exports.folder.join(name) });
            exports.open.lock().insert(name.to_owned(), Arc::downgrade(&export));
            Revision { number: number.to_owned(), export }
        });
        Ok((exports, last))
    }

    /// Revisions with the same content share a folder. Blocks.
    pub(super) fn of(&self, client: &Client, info: &Info) -> Result<Revision, String> {
        let (mut open, number) = (self.open.lock(), info.revision.to_string());
        if let Some(export) = open.get(&info.content).and_then(Weak::upgrade) {
            return Ok(Revision { number, export });
        }
        open.retain(|_, export| export.strong_count() > 0);
        let export = Arc::new(Export { name: info.content.clone(), path: self.folder.join(&info.content) });
        let is_unused = |entry: &fs::DirEntry| entry.file_name().to_str().is_none_or(|it| !open.contains_key(it));
        for unused in fs::read_dir(&self.folder).into_iter().flatten().flatten().filter(is_unused) {
            _ = fs::remove_dir_all(unused.path());
        }
        client.export(info.revision, &export.path)?;
        open.insert(info.content.clone(), Arc::downgrade(&export));
        Ok(Revision { number, export })
    }

    pub(super) fn mark_newest(&self, revision: &Revision) -> io::Result<()> {
        // The files must be on disk before anything says that they are.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(fs::File::open(&self.folder)?)?;
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&file, format!("{} {}", revision.number, revision.export.name))?;
        Ok(file.persist(self.folder.join(NEWEST)).map(drop)?)
    }
}

impl Revision {
    pub(super) fn is(&self, info: &Info) -> bool {
        self.number == info.revision.to_string() && self.export.name == info.content
    }

    fn outage(&self, error: io::Error) -> SourceError {
        SourceError::unavailable(&format!("the export of revision {}", self.number), error)
    }
}

impl Layout for Revision {
    type Folder = PathBuf;
    type File = Bytes;

    fn version(&self) -> &str {
        &self.number
    }

    fn public_version(&self) -> Option<&str> {
        Some(&self.number)
    }

    fn top(&self) -> Result<PathBuf, SourceError> {
        fs::metadata(&self.export.path).map(|_| self.export.path.clone()).map_err(|error| self.outage(error))
    }

    fn child(&self, folder: &PathBuf, name: &str) -> Result<Option<Node<Self>>, SourceError> {
        let path = folder.join(name);
        let node = fs::symlink_metadata(&path).and_then(|found| match found {
            _ if found.is_dir() => Ok(Node::Folder(path.clone())),
            _ if found.is_symlink() => Ok(Node::Link(fs::read_link(&path)?.to_string_lossy().into_owned())),
            _ if found.len() > MAX_FILE_BYTES as u64 => Ok(Node::Refused(too_large())),
            _ => Ok(Node::File(fs::read(&path)?.into())),
        });
        match node {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) => Ok(None),
            node => node.map(Some).map_err(|error| self.outage(error)),
        }
    }

    fn children(&self, folder: &PathBuf, prefix: &str) -> Vec<(String, Kind)> {
        let child = |entry: fs::DirEntry| {
            let (name, kind) = (entry.file_name().into_string().ok()?, entry.file_type().ok()?);
            let kind = if kind.is_symlink() {
                Kind::Link
            } else if kind.is_dir() {
                Kind::Folder
            } else {
                Kind::File
            };
            name.starts_with(prefix).then_some((name, kind))
        };
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(child).collect()
    }

    fn id(&self, file: &Bytes) -> ContentId {
        ContentId::of(&[file])
    }

    fn content(&self, file: &Bytes, _: &str) -> Result<Bytes, SourceError> {
        Ok(file.clone())
    }
}
