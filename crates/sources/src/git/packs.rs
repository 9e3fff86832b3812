//! A repository's pack files: noticing that they changed, and keeping them few.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use git2::{Oid, Repository};

/// Each fetch that brings something adds a pack. Past this many, the small ones are merged.
const MAX_PACKS: usize = 16;

/// The size and time of every pack and index in a folder.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Packs(BTreeMap<OsString, (u64, Option<SystemTime>)>);

impl Packs {
    /// A folder that cannot be read has none.
    pub(super) fn of(folder: &Path) -> Self {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let packs = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"pack-"));
        let stamped = packs.filter_map(|entry| {
            entry.metadata().ok().map(|metadata| (entry.file_name(), (metadata.len(), metadata.modified().ok())))
        });
        Self(stamped.collect())
    }

    /// Whether every file of `earlier` is still here, untouched.
    pub(super) fn extends(&self, earlier: &Self) -> bool {
        earlier.0.iter().all(|(name, stamp)| self.0.get(name) == Some(stamp))
    }

    /// Makes the files that `earlier` lacks durable.
    pub(super) fn sync(&self, folder: &Path, earlier: &Self) -> io::Result<()> {
        let added = self.0.keys().filter(|name| !earlier.0.contains_key(*name)).map(|name| folder.join(name));
        added.chain([folder.to_owned()]).try_for_each(|path| fs::File::open(path)?.sync_all())
    }

    /// The packs to merge: none while there are few, and never one that dwarfs all smaller ones together, so that
    /// the work stays in proportion to what was fetched.
    fn surplus(&self) -> Vec<&Path> {
        let all = self.0.iter().map(|(name, (size, _))| (*size, Path::new(name)));
        let mut packs: Vec<_> = all.filter(|(_, name)| name.extension().is_some_and(|found| found == "pack")).collect();
        if packs.len() <= MAX_PACKS {
            return Vec::new();
        }
        packs.sort();
        while let [smaller @ .., (largest, _)] = &packs[..]
            && smaller.len() > MAX_PACKS / 2
            && *largest > 2 * smaller.iter().map(|(size, _)| size).sum::<u64>()
        {
            packs.pop();
        }
        packs.into_iter().map(|(_, name)| name).collect()
    }

    /// Merges surplus packs. Every object is kept, so a version that was force-pushed away can still be served.
    pub(super) fn merge(&self, repository: &Repository, folder: &Path) -> io::Result<()> {
        let surplus = self.surplus();
        if surplus.is_empty() {
            return Ok(());
        }
        let mut builder = repository.packbuilder().map_err(io::Error::other)?;
        for pack in &surplus {
            let index = fs::read(folder.join(pack).with_extension("idx"))?;
            for id in object_ids(&index).ok_or_else(|| io::Error::other("a pack index is damaged"))? {
                Oid::from_bytes(id).and_then(|id| builder.insert_object(id, None)).map_err(io::Error::other)?;
            }
        }
        builder.write(folder, 0).map_err(io::Error::other)?;
        let merged = format!("pack-{}.pack", builder.name().map_err(io::Error::other)?.unwrap_or_default());
        Self::of(folder).sync(folder, self)?;
        for pack in surplus.into_iter().filter(|pack| pack.as_os_str() != merged.as_str()) {
            fs::remove_file(folder.join(pack).with_extension("idx"))?;
            fs::remove_file(folder.join(pack))?;
        }
        Ok(())
    }
}

/// An index of version 2 has a header, 256 running counts, and then the ids.
fn object_ids(index: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let (counts, rest) = index.strip_prefix(b"\xfftOc\0\0\0\x02")?.split_first_chunk::<1024>()?;
    let total = u32::from_be_bytes(*counts.last_chunk()?) as usize;
    Some(rest.get(..total.checked_mul(20)?)?.chunks_exact(20))
}

/// Removes what an interrupted fetch or merge left: drafts, and a pack or an index without the other.
pub(super) fn remove_leftovers(folder: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !(path.with_extension("pack").exists() && path.with_extension("idx").exists()) {
            // What cannot be removed only takes room.
            let _ = fs::remove_file(path);
        }
    }
}
