//! Paths and links in a tree of files. Every back end with folders gets its [`Snapshot`] from here.

use bytes::Bytes;

use crate::{ContentId, Entry, Snapshot, SourceError};

/// The most links followed for one path, as in Linux.
pub(crate) const MAX_LINKS: usize = 40;
/// The largest file that is served.
pub(crate) const MAX_FILE_BYTES: usize = 32 << 20;

pub(crate) fn too_large() -> String {
    format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)
}

/// The folder of schemas and policies.
pub const RULES: &str = ".confluo";

/// Names that no path of a snapshot leads through.
pub(crate) fn is_reserved(name: &str) -> bool {
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case(RULES)
}

/// Kubernetes keeps its volumes' versions under such names. Links may lead through them, requests may not.
fn is_internal(name: &str) -> bool {
    name.starts_with("..")
}

/// An immutable tree whose links are not yet followed.
pub(crate) trait Layout: Send + Sync {
    /// Equal only to itself among the folders on one path.
    type Folder: Clone + PartialEq;
    type File;

    fn version(&self) -> &str;

    fn public_version(&self) -> Option<&str>;

    fn top(&self) -> Result<Self::Folder, SourceError>;

    fn child(&self, folder: &Self::Folder, name: &str) -> Result<Option<Node<Self>>, SourceError>;

    /// The entries whose names start with `prefix`, in any order.
    fn children(&self, folder: &Self::Folder, prefix: &str) -> Vec<(String, Kind)>;

    /// Where a link that is absolute or climbs above `top` comes back in: a new top and the path from there.
    fn reenter(&self, _top: &Self::Folder, _target: &str) -> Option<(Self::Folder, String)> {
        None
    }

    fn id(&self, file: &Self::File) -> ContentId;

    fn content(&self, file: &Self::File, path: &str) -> Result<Bytes, SourceError>;
}

pub(crate) enum Node<L: Layout + ?Sized> {
    Folder(L::Folder),
    File(L::File),
    Link(String),
    /// There, but not to be read, for this reason.
    Refused(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Folder,
    File,
    Link,
}

/// The snapshot of a [`Layout`].
pub(crate) struct Files<L>(pub(crate) L);

enum Found<File> {
    Nothing,
    /// The last of the walk's folders.
    Folder,
    File(File),
}

struct Walk<'a, L: Layout> {
    layout: &'a L,
    /// The path that was asked for.
    path: &'a str,
    top: L::Folder,
    /// The folders entered beneath `top`.
    below: Vec<L::Folder>,
    links: usize,
    /// It is after a rule, so it may enter [`RULES`].
    for_rule: bool,
}

impl<L: Layout> Walk<'_, L> {
    fn here(&self) -> &L::Folder {
        self.below.last().unwrap_or(&self.top)
    }

    fn follow(&mut self, path: &str) -> Result<Found<L::File>, SourceError> {
        if path.starts_with('/') {
            return self.reenter(path);
        }
        let mut rest = path;
        while !rest.is_empty() {
            let (name, after) = rest.split_once('/').unwrap_or((rest, ""));
            let found = match name {
                "" | "." => Found::Folder,
                ".." if self.below.pop().is_some() => Found::Folder,
                ".." => return self.reenter(rest),
                RULES if self.for_rule => self.enter(name)?,
                _ if is_reserved(name) => Found::Nothing,
                _ => self.enter(name)?,
            };
            match found {
                Found::Folder => rest = after,
                Found::File(_) if name.len() == rest.len() => return Ok(found),
                _ => return Ok(Found::Nothing),
            }
        }
        Ok(Found::Folder)
    }

    fn enter(&mut self, name: &str) -> Result<Found<L::File>, SourceError> {
        match self.layout.child(self.here(), name)? {
            None => Ok(Found::Nothing),
            Some(Node::File(file)) => Ok(Found::File(file)),
            Some(Node::Folder(folder)) => {
                self.below.push(folder);
                Ok(Found::Folder)
            }
            Some(Node::Link(target)) => {
                self.count_link()?;
                self.follow(&target)
            }
            Some(Node::Refused(cause)) => Err(SourceError::refused(self.path, cause)),
        }
    }

    fn reenter(&mut self, target: &str) -> Result<Found<L::File>, SourceError> {
        self.count_link()?;
        let (top, rest) = (self.layout.reenter(&self.top, target))
            .ok_or_else(|| SourceError::refused(self.path, "a link leads out of the source"))?;
        self.top = top;
        self.below.clear();
        self.follow(&rest)
    }

    fn count_link(&mut self) -> Result<(), SourceError> {
        self.links += 1;
        if self.links > MAX_LINKS { Err(SourceError::refused(self.path, "its links form a loop")) } else { Ok(()) }
    }

    /// How the link `name` in this folder is listed: as a folder, as a file, or not at all.
    fn leads_to_folder(&self, name: &str) -> Result<Option<bool>, SourceError> {
        let mut link = Walk { top: self.top.clone(), below: self.below.clone(), ..*self };
        match link.enter(name) {
            Ok(Found::Nothing) => Ok(None),
            // A link to a folder above would make every recursive listing endless.
            Ok(Found::Folder) => Ok((*link.here() != self.top && !self.below.contains(link.here())).then_some(true)),
            // What is refused is listed, so that reading it gives the reason.
            Ok(Found::File(_)) | Err(SourceError::Refused { .. }) => Ok(Some(false)),
            Err(error) => Err(error),
        }
    }
}

impl<L: Layout> Files<L> {
    fn walk<'a>(&'a self, path: &'a str) -> Result<(Found<L::File>, Walk<'a, L>), SourceError> {
        self.walk_for(path, false)
    }

    fn walk_for<'a>(&'a self, path: &'a str, for_rule: bool) -> Result<(Found<L::File>, Walk<'a, L>), SourceError> {
        let mut walk = Walk { layout: &self.0, path, top: self.0.top()?, below: Vec::new(), links: 0, for_rule };
        let is_plain = !path.starts_with('/') && !path.split('/').any(is_internal);
        Ok((if is_plain { walk.follow(path)? } else { Found::Nothing }, walk))
    }

    fn rule(&self, path: &str) -> Result<Option<L::File>, SourceError> {
        Ok(if let (Found::File(file), _) = self.walk_for(path, true)? { Some(file) } else { None })
    }

    fn file(&self, path: &str) -> Result<Option<L::File>, SourceError> {
        Ok(if let (Found::File(file), _) = self.walk(path)? { Some(file) } else { None })
    }
}

impl<L: Layout> Snapshot for Files<L> {
    fn version(&self) -> &str {
        self.0.version()
    }

    fn public_version(&self) -> Option<&str> {
        self.0.public_version()
    }

    fn find(&self, path: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.file(path)?.map(|file| self.0.id(&file)))
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, SourceError> {
        self.file(path)?.map(|file| self.0.content(&file, path)).transpose()
    }

    fn list(&self, folder: &str, prefix: &str) -> Result<Vec<Entry>, SourceError> {
        let (Found::Folder, walk) = self.walk(folder)? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        for (name, kind) in self.0.children(walk.here(), prefix) {
            let is_folder = match kind {
                _ if is_reserved(&name) || is_internal(&name) => None,
                Kind::Link => walk.leads_to_folder(&name)?,
                kind => Some(kind == Kind::Folder),
            };
            entries.extend(is_folder.map(|is_folder| Entry { name, is_folder }));
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn find_rule(&self, folder: &str, name: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.rule(&format!("{folder}{RULES}/{name}"))?.map(|file| self.0.id(&file)))
    }

    fn read_rule(&self, folder: &str, name: &str) -> Result<Option<Bytes>, SourceError> {
        let path = format!("{folder}{RULES}/{name}");
        self.rule(&path)?.map(|file| self.0.content(&file, &path)).transpose()
    }

    fn list_rules(&self, folder: &str) -> Result<Vec<String>, SourceError> {
        let path = format!("{folder}{RULES}/");
        let (Found::Folder, walk) = self.walk_for(&path, true)? else { return Ok(Vec::new()) };
        Ok(self.0.children(walk.here(), "").into_iter().map(|(name, _)| name).collect())
    }

    fn has_folder(&self, folder: &str) -> Result<bool, SourceError> {
        Ok(matches!(self.walk(folder)?.0, Found::Folder))
    }
}
