//! A commit as a tree of files. It holds ids only, so keeping an old one costs almost nothing.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use git2::Oid;
use parking_lot::Mutex;

use super::repo::{Commit, Repo};
use super::tree::{Mode, Tree};
use super::{oid, submodules};
use crate::walk::{Files, Kind, Layout, Node};
use crate::{ContentId, Snapshot, SourceError};

/// The longest target of a link, as in Linux.
const MAX_LINK_BYTES: usize = 4096;

pub(super) fn of(repo: &Arc<Repo>, commit: Commit) -> Arc<dyn Snapshot> {
    let version = commit.id.to_string();
    Arc::new(Files(CommitLayout { repo: repo.clone(), root: commit.tree, version, submodules: Mutex::default() }))
}

struct CommitLayout {
    repo: Arc<Repo>,
    root: Oid,
    version: String,
    /// By the root tree that holds each, and its path from there.
    submodules: Mutex<HashMap<(Oid, String), Option<Pinned>>>,
}

/// A submodule's repository and root tree.
type Pinned = (Arc<Repo>, Oid);

impl CommitLayout {
    fn submodule(&self, parent: &Folder, path: String, commit: Oid) -> Result<Option<Pinned>, SourceError> {
        let key = (parent.root, path);
        if let Some(known) = self.submodules.lock().get(&key) {
            return Ok(known.clone());
        }
        let repo = submodules::find(&parent.repo, parent.root, &key.1, commit)?;
        let pinned = repo.map(|repo| repo.pinned(commit).map(|commit| (repo, commit.tree))).transpose()?;
        self.submodules.lock().insert(key, pinned.clone());
        Ok(pinned)
    }
}

#[derive(Clone)]
struct Folder {
    /// The repository or submodule that it belongs to, that one's root tree, and the path from there.
    repo: Arc<Repo>,
    root: Oid,
    path: String,
    id: Oid,
    tree: Arc<Tree>,
}

impl Folder {
    fn root(repo: Arc<Repo>, root: Oid) -> Result<Self, SourceError> {
        Ok(Self { tree: repo.tree(root)?, repo, root, path: String::new(), id: root })
    }
}

impl PartialEq for Folder {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Layout for CommitLayout {
    type Folder = Folder;
    type File = (Arc<Repo>, ContentId);

    fn version(&self) -> &str {
        &self.version
    }

    fn public_version(&self) -> Option<&str> {
        Some(&self.version)
    }

    fn top(&self) -> Result<Folder, SourceError> {
        Folder::root(self.repo.clone(), self.root)
    }

    fn child(&self, folder: &Folder, name: &str) -> Result<Option<Node<Self>>, SourceError> {
        let entry = folder.tree.get(name).filter(|entry| !folder.repo.hides(&folder.path, name, oid(entry.id)));
        let Some(entry) = entry else { return Ok(None) };
        let (repo, id) = (folder.repo.clone(), oid(entry.id));
        let path = || format!("{}{name}", folder.path);
        Ok(Some(match entry.mode {
            Mode::File => Node::File((repo, ContentId(entry.id))),
            Mode::Folder => {
                Node::Folder(Folder { tree: repo.tree(id)?, repo, root: folder.root, path: path() + "/", id })
            }
            Mode::Link => match str::from_utf8(&repo.blob(id, &path())?) {
                Ok(target) if target.len() <= MAX_LINK_BYTES => Node::Link(target.to_owned()),
                _ => Node::Refused("the link's target is not a path".to_owned()),
            },
            Mode::Submodule => {
                let Some((submodule, root)) = self.submodule(folder, path(), id)? else { return Ok(None) };
                Node::Folder(Folder::root(submodule, root)?)
            }
        }))
    }

    fn children(&self, folder: &Folder, prefix: &str) -> Vec<(String, Kind)> {
        let kind = |mode| match mode {
            Mode::File => Kind::File,
            Mode::Folder | Mode::Submodule => Kind::Folder,
            Mode::Link => Kind::Link,
        };
        let entries = folder.tree.with_prefix(prefix);
        let named = entries.filter_map(|entry| Some((str::from_utf8(entry.name).ok()?, entry)));
        let shown = named.filter(|(name, entry)| !folder.repo.hides(&folder.path, name, oid(entry.id)));
        shown.map(|(name, entry)| (name.to_owned(), kind(entry.mode))).collect()
    }

    fn id(&self, (_, id): &Self::File) -> ContentId {
        *id
    }

    fn content(&self, (repo, id): &Self::File, path: &str) -> Result<Bytes, SourceError> {
        repo.blob(oid(id.0), path)
    }
}
