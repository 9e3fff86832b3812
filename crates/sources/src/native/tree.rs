//! The scanned directories as a persistent tree: a new version shares all that did not change.

use std::ops::Bound;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;

use super::file::File;
use crate::walk::{self, Kind, Layout};
use crate::{ContentId, SourceError};

#[derive(Clone)]
pub(super) enum Node {
    Folder(Folder),
    File(Arc<File>),
    Link(Arc<str>),
    Refused(Arc<str>),
}

impl Node {
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(a), Self::Folder(b)) => a == b,
            (Self::File(a), Self::File(b)) => Arc::ptr_eq(a, b),
            (Self::Link(a), Self::Link(b)) | (Self::Refused(a), Self::Refused(b)) => a == b,
            _ => false,
        }
    }

    /// Its share in the totals of the folder that calls it `name`.
    fn totals(&self, name: &str) -> Totals {
        let (kind, identity, entries, bytes): (u8, &[u8], _, _) = match self {
            Self::Folder(Folder(inner)) => (0, &inner.totals.digest, inner.totals.entries, inner.totals.bytes),
            Self::File(file) => (1, &file.id.0, 0, file.bytes_held()),
            Self::Link(target) => (2, target.as_bytes(), 0, 0),
            Self::Refused(cause) => (3, cause.as_bytes(), 0, 0),
        };
        Totals { digest: ContentId::of(&[name.as_bytes(), &[0, kind], identity]).0, entries: entries + 1, bytes }
    }
}

/// Sums over everything beneath a folder, which one change updates without visiting the rest.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    /// The exclusive or of the entries' digests.
    pub(super) digest: [u8; 20],
    pub(super) entries: usize,
    pub(super) bytes: usize,
}

impl Totals {
    fn toggle(&mut self, digest: [u8; 20]) {
        self.digest.iter_mut().zip(digest).for_each(|(sum, byte)| *sum ^= byte);
    }
}

#[derive(Clone)]
pub(super) struct Folder(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    path: Arc<Path>,
    entries: OrdMap<Arc<str>, Node>,
    totals: Totals,
}

impl PartialEq for Folder {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Folder {
    pub(super) fn new(path: &Path) -> Self {
        Self(Arc::new(Inner { path: path.into(), entries: OrdMap::new(), totals: Totals::default() }))
    }

    /// Where it is on disk, without links.
    pub(super) fn path(&self) -> &Path {
        &self.0.path
    }

    pub(super) fn totals(&self) -> Totals {
        self.0.totals
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.0.entries.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.entries.keys().map(|name| &**name)
    }

    /// Adds, replaces or removes an entry. Other holders of this folder keep what they had.
    pub(super) fn set(&mut self, name: &str, node: Option<Node>) {
        match (self.get(name), &node) {
            (None, None) => return,
            (Some(old), Some(new)) if old.is_same(new) => return,
            _ => {}
        }
        let Inner { entries, totals, .. } = Arc::make_mut(&mut self.0);
        let old = match node {
            Some(node) => {
                let added = node.totals(name);
                totals.toggle(added.digest);
                totals.entries += added.entries;
                totals.bytes += added.bytes;
                entries.insert(name.into(), node)
            }
            None => entries.remove(name),
        };
        if let Some(removed) = old.map(|old| old.totals(name)) {
            totals.toggle(removed.digest);
            totals.entries -= removed.entries;
            totals.bytes -= removed.bytes;
        }
    }
}

/// A scanned directory, and the configured path that leads to it.
#[derive(Clone)]
pub(super) struct Root {
    pub(super) configured: PathBuf,
    pub(super) folder: Folder,
}

/// All directories at one moment.
pub(super) struct Tree {
    pub(super) source: Arc<str>,
    pub(super) version: String,
    pub(super) public_version: Option<Arc<str>>,
    pub(super) top: Folder,
    pub(super) roots: Vec<Root>,
}

impl Layout for Tree {
    type Folder = Folder;
    type File = Arc<File>;

    fn version(&self) -> &str {
        &self.version
    }

    fn public_version(&self) -> Option<&str> {
        self.public_version.as_deref()
    }

    fn top(&self) -> Result<Folder, SourceError> {
        Ok(self.top.clone())
    }

    fn child(&self, folder: &Folder, name: &str) -> Result<Option<walk::Node<Self>>, SourceError> {
        Ok(folder.get(name).map(|node| match node {
            Node::Folder(folder) => walk::Node::Folder(folder.clone()),
            Node::File(file) => walk::Node::File(file.clone()),
            Node::Link(target) => walk::Node::Link(target.to_string()),
            Node::Refused(cause) => walk::Node::Refused(cause.to_string()),
        }))
    }

    fn children(&self, folder: &Folder, prefix: &str) -> Vec<(String, Kind)> {
        let from_prefix = folder.0.entries.range::<_, str>((Bound::Included(prefix), Bound::Unbounded));
        let kind = |node: &Node| match node {
            Node::Folder(_) => Kind::Folder,
            Node::Link(_) => Kind::Link,
            Node::File(_) | Node::Refused(_) => Kind::File,
        };
        let matching = from_prefix.take_while(|(name, _)| name.starts_with(prefix));
        matching.map(|(name, node)| (name.to_string(), kind(node))).collect()
    }

    fn reenter(&self, top: &Folder, target: &str) -> Option<(Folder, String)> {
        // The top's path has no links, so climbing out of it needs no look at the disk.
        let mut path = top.path().to_owned();
        let mut rest = Path::new(target).components().peekable();
        while rest.next_if_eq(&Component::ParentDir).is_some() {
            path.pop();
        }
        path.extend(rest);
        self.roots.iter().find_map(|root| {
            let rest = path.strip_prefix(root.folder.path()).or_else(|_| path.strip_prefix(&root.configured)).ok()?;
            Some((root.folder.clone(), rest.to_str()?.to_owned()))
        })
    }

    fn id(&self, file: &Arc<File>) -> ContentId {
        file.id
    }

    fn content(&self, file: &Arc<File>, path: &str) -> Result<Bytes, SourceError> {
        file.content().map_err(|error| SourceError::unavailable(&self.source, format!("{path}: {error}")))
    }
}
