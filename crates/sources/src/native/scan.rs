//! Reads directories into a tree. Everything is opened relative to its folder and no link is followed, so a link
//! swapped in during a scan cannot lead it outside.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::changes::Changes;
use super::file::{self, File, Stamp};
use super::hidden::Hidden;
use super::tree::{Folder, Node};
use crate::walk::{MAX_FILE_BYTES, RULES, is_reserved, too_large};
use crate::watch::Watch;

const MAX_ENTRIES: usize = 200_000;
const MAX_HELD_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 64;
/// How often a file that changes while it is read is read again.
const READ_ATTEMPTS: usize = 4;
/// A truncation shows in the file slightly before its event is queued, so an empty file gets a second look.
const SECOND_LOOK: Duration = Duration::from_millis(10);
const MAX_SECOND_LOOKS: usize = 8;

pub(super) fn check_limits(entries: usize, bytes: usize) -> io::Result<()> {
    if entries > MAX_ENTRIES {
        Err(io::Error::other(format!("there are more than {MAX_ENTRIES} files and folders")))
    } else if bytes > MAX_HELD_BYTES {
        Err(io::Error::other(format!("the files to hold in memory exceed {} MiB", MAX_HELD_BYTES >> 20)))
    } else {
        Ok(())
    }
}

/// One pass over the disk.
pub(super) struct Scan<'a> {
    watch: &'a mut Watch,
    changes: &'a Changes,
    hidden: &'a Hidden,
    /// Files that were left as they were, because they are being written.
    pub(super) postponed: BTreeSet<PathBuf>,
    entries: usize,
    bytes: usize,
    second_looks: usize,
}

impl<'a> Scan<'a> {
    pub(super) fn new(watch: &'a mut Watch, changes: &'a Changes, hidden: &'a Hidden) -> Self {
        Self { watch, changes, hidden, postponed: BTreeSet::new(), entries: 0, bytes: 0, second_looks: 0 }
    }

    /// Reads everything beneath a root again.
    pub(super) fn all(&mut self, root: &Folder) -> io::Result<Folder> {
        self.folder(&open_folder(CWD, root.path())?, root, 0)
    }

    /// Reads those of `paths` again that lie beneath a root.
    pub(super) fn some(&mut self, root: &Folder, paths: &BTreeSet<PathBuf>) -> io::Result<Folder> {
        let opened = open_folder(CWD, root.path())?;
        let mut beneath = paths.iter().filter_map(|path| path.strip_prefix(root.path()).ok()?.to_str());
        beneath.try_fold(root.clone(), |folder, path| self.path(&opened, folder, path, 0))
    }

    fn path(&mut self, opened: &OwnedFd, mut folder: Folder, path: &str, depth: usize) -> io::Result<Folder> {
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let node = match folder.get(name) {
            Some(Node::Folder(inner))
                if !rest.is_empty()
                    && let Ok(opened) = open_folder(opened, Path::new(name)) =>
            {
                Some(Node::Folder(self.path(&opened, inner.clone(), rest, depth + 1)?))
            }
            _ => self.entry(opened, &folder, name, depth)?,
        };
        folder.set(name, node);
        Ok(folder)
    }

    fn folder(&mut self, opened: &OwnedFd, old: &Folder, depth: usize) -> io::Result<Folder> {
        self.watch.folder(old.path());
        let mut names = HashSet::new();
        for entry in Dir::read_from(opened)? {
            if let Some(name) = entry?.file_name().to_str().ok().filter(|name| !matches!(*name, "." | "..")) {
                names.insert(name.to_owned());
                self.entries += 1;
                check_limits(self.entries, self.bytes)?;
            }
        }
        let mut folder = old.clone();
        old.names().filter(|name| !names.contains(*name)).for_each(|name| folder.set(name, None));
        for name in names {
            folder.set(&name, self.entry(opened, old, &name, depth)?);
        }
        Ok(folder)
    }

    fn entry(&mut self, opened: &OwnedFd, parent: &Folder, name: &str, depth: usize) -> io::Result<Option<Node>> {
        let path = parent.path().join(name);
        if (is_reserved(name) && name != RULES) || self.hidden.covers(&path) {
            return Ok(None);
        }
        let old = parent.get(name);
        for _ in 0..READ_ATTEMPTS {
            let error = match self.node(opened, name, &path, old, depth) {
                Ok(node) => return Ok(node),
                Err(error) => error,
            };
            match Errno::from_io_error(&error) {
                Some(Errno::NOENT) => return Ok(None),
                Some(Errno::ACCESS | Errno::PERM) => return Ok(refused("the server may not read it")),
                // It changed, or became another kind of entry, while it was read.
                Some(Errno::AGAIN | Errno::LOOP | Errno::NOTDIR | Errno::INVAL) => {}
                Some(_) => return Err(io::Error::other(format!("{}: {error}", path.display()))),
                None => return Err(error),
            }
        }
        Ok(self.postpone(&path, old))
    }

    fn node(
        &mut self,
        opened: &OwnedFd,
        name: &str,
        path: &Path,
        old: Option<&Node>,
        depth: usize,
    ) -> io::Result<Option<Node>> {
        let stat = rustix::fs::statat(opened, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let stamp = Stamp::from(&stat);
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            _ if self.hidden.has_identity(stamp.identity) => None,
            FileType::Directory if depth >= MAX_DEPTH => refused(&format!("it is more than {MAX_DEPTH} folders deep")),
            FileType::Directory => {
                let old = if let Some(Node::Folder(old)) = old { old.clone() } else { Folder::new(path) };
                Some(Node::Folder(self.folder(&open_folder(opened, Path::new(name))?, &old, depth + 1)?))
            }
            FileType::Symlink => match rustix::fs::readlinkat(opened, name, Vec::new())?.to_str() {
                Ok(target) => Some(Node::Link(target.into())),
                Err(_) => refused("the link's target is not UTF-8"),
            },
            FileType::RegularFile if stamp.size > MAX_FILE_BYTES as u64 => refused(&too_large()),
            FileType::RegularFile => {
                if self.watch.is_exact() && is_reachable_elsewhere(opened, &stat)? {
                    self.watch.file(path);
                }
                match old {
                    Some(Node::File(file)) if file.is_current(stamp) => old.cloned(),
                    _ => self.file(&file::open(opened, Path::new(name))?, path, stamp, old)?,
                }
            }
            _ => refused("it is not a regular file"),
        })
    }

    fn file(
        &mut self,
        opened: &std::fs::File,
        path: &Path,
        stamp: Stamp,
        old: Option<&Node>,
    ) -> io::Result<Option<Node>> {
        let file = File::load(opened, path, stamp)?;
        if matches!(old, Some(Node::File(old)) if old.is_confirmed_by(&file)) {
            return Ok(old.cloned());
        }
        if stamp.size == 0
            && self.second_looks < MAX_SECOND_LOOKS
            && !self.changes.is_open(path)
            && file::is_recent(&opened.metadata()?)
        {
            self.second_looks += 1;
            std::thread::sleep(SECOND_LOOK);
        }
        if self.changes.is_being_written(path, stamp.size) {
            return Ok(self.postpone(path, old));
        }
        if Stamp::of(opened)? != stamp {
            return Err(Errno::AGAIN.into());
        }
        self.bytes += file.bytes_held();
        check_limits(self.entries, self.bytes)?;
        Ok(Some(Node::File(Arc::new(file))))
    }

    fn postpone(&mut self, path: &Path, old: Option<&Node>) -> Option<Node> {
        self.postponed.insert(path.to_owned());
        old.cloned()
    }
}

/// Whether a file has other names, or is mounted on its own as container engines do.
fn is_reachable_elsewhere(folder: &OwnedFd, file: &Stat) -> io::Result<bool> {
    Ok(file.st_nlink > 1 || file.st_dev != rustix::fs::fstat(folder)?.st_dev)
}

fn open_folder(parent: impl AsFd, name: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

fn refused(cause: &str) -> Option<Node> {
    Some(Node::Refused(cause.into()))
}
