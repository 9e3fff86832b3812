//! Reading objects from a repository on disk.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use git2::{Error, ObjectFormat, Oid, Repository, RepositoryOpenFlags};
use libdeflater::{DecompressionError, Decompressor};
use parking_lot::Mutex;

use super::packs::Packs;
use crate::walk::MAX_FILE_BYTES;

/// How long a look at the pack folder holds, so that reading many objects does not repeat it.
const PACKS_CHECKED_FOR: Duration = Duration::from_millis(1);

/// Opens the repository at exactly this path: a work tree, a linked one, or a bare repository.
pub(super) fn open(path: &Path) -> Result<Repository, Error> {
    let repository = Repository::open_ext(path, RepositoryOpenFlags::NO_SEARCH, [] as [&Path; 0])?;
    if repository.object_format() != ObjectFormat::Sha1 {
        return Err(Error::from_str("repositories with SHA-256 ids are not supported"));
    }
    Ok(repository)
}

/// A repository that is opened when first needed.
pub(super) struct Objects {
    path: PathBuf,
    opened: Mutex<Option<Opened>>,
    /// The `objects` folder, which is read without the lock.
    folder: ArcSwapOption<PathBuf>,
}

struct Opened {
    repository: Repository,
    packs: Packs,
    checked: Instant,
}

fn pack_folder(repository: &Repository) -> PathBuf {
    repository.commondir().join("objects/pack")
}

impl Objects {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, opened: Mutex::default(), folder: None.into() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Closes the repository while `change` runs, and has the next reader open it again.
    pub(super) fn replace<T>(&self, change: impl FnOnce() -> T) -> T {
        let mut opened = self.opened.lock();
        *opened = None;
        change()
    }

    /// For work that reads no objects.
    pub(super) fn with_refs<T>(&self, work: impl FnOnce(&Repository) -> Result<T, Error>) -> Result<T, Error> {
        work(self.opened(&mut self.opened.lock())?)
    }

    /// libgit2 keeps removed packs open for ever, and faults on a mapped one that was cut short, so the repository is
    /// opened again once a pack that it may know has changed.
    pub(super) fn with<T>(&self, work: impl FnOnce(&Repository) -> Result<T, Error>) -> Result<T, Error> {
        let mut slot = self.opened.lock();
        slot.take_if(|opened| {
            if opened.checked.elapsed() < PACKS_CHECKED_FOR {
                return false;
            }
            let earlier = std::mem::replace(&mut opened.packs, Packs::of(&pack_folder(&opened.repository)));
            opened.checked = Instant::now();
            !opened.packs.extends(&earlier)
        });
        work(self.opened(&mut slot)?)
    }

    fn opened<'a>(&self, slot: &'a mut Option<Opened>) -> Result<&'a Repository, Error> {
        let opened = match slot {
            Some(opened) => opened,
            None => {
                let repository = open(&self.path)?;
                self.folder.store(Some(Arc::new(repository.commondir().join("objects"))));
                let packs = Packs::of(&pack_folder(&repository));
                slot.insert(Opened { repository, packs, checked: Instant::now() })
            }
        };
        Ok(&opened.repository)
    }

    /// An object's kind and content, or `None` if it is larger than a file may be.
    pub(super) fn read(&self, id: Oid) -> Result<Option<Object>, Error> {
        if let Some(object) = self.folder.load().as_ref().and_then(|folder| read_loose(folder, id)) {
            return Ok(Some(object));
        }
        self.with(|repository| {
            let stored = repository.odb()?;
            if stored.read_header(id)?.0 > MAX_FILE_BYTES {
                return Ok(None);
            }
            let object = stored.read(id)?;
            Ok(Some(Object { kind: object.kind().str(), content: Bytes::copy_from_slice(object.data()) }))
        })
    }
}

pub(super) struct Object {
    pub(super) kind: &'static str,
    pub(super) content: Bytes,
}

/// A new commit's objects are loose, and inflating its trees is most of what the next read costs. This is much faster
/// than libgit2 at it. Whatever it cannot read is left to libgit2, which also names what is wrong.
fn read_loose(folder: &Path, id: Oid) -> Option<Object> {
    let name = hex::encode(id.as_bytes());
    let packed = read_bounded(&folder.join(&name[..2]).join(&name[2..])).ok()?;
    let mut decompressor = Decompressor::new();
    let mut room = 3 * packed.len() + 512;
    let inflated = loop {
        let mut inflated = vec![0; room.min(MAX_FILE_BYTES)];
        match decompressor.zlib_decompress(&packed, &mut inflated) {
            Ok(size) => {
                inflated.truncate(size);
                inflated.shrink_to_fit();
                break inflated;
            }
            Err(DecompressionError::InsufficientSpace) if room < MAX_FILE_BYTES => room *= 4,
            Err(_) => return None,
        }
    };
    let kind = ["blob", "tree", "commit", "tag"].into_iter().find(|kind| inflated.starts_with(kind.as_bytes()))?;
    let start = memchr::memchr(0, &inflated)? + 1;
    Some(Object { kind, content: Bytes::from(inflated).slice(start..) })
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let mut bytes = vec![0; (file.metadata()?.len() as usize).min(MAX_FILE_BYTES)];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
