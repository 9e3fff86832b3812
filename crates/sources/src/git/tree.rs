//! Git's tree objects, searched in their raw form, and a bounded cache of them.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use git2::Oid;
use parking_lot::Mutex;

/// The cache holds at most twice this.
const GENERATION_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    File,
    Folder,
    Link,
    Submodule,
}

pub(super) struct TreeEntry<'a> {
    pub(super) name: &'a [u8],
    pub(super) mode: Mode,
    pub(super) id: [u8; 20],
}

/// A run of `<mode> <name>\0<id>`, in Git's order: by name, where a folder's ends in `/`.
pub(super) struct Tree {
    raw: Bytes,
    /// Where each entry starts, and where its name ends.
    index: Vec<(u32, u32)>,
}

impl Tree {
    pub(super) fn parse(raw: Bytes) -> Option<Self> {
        let mut index = Vec::with_capacity(raw.len() / 32);
        let mut start = 0;
        while start < raw.len() {
            let end = start + memchr::memchr(0, &raw[start..])?;
            index.push((u32::try_from(start).ok()?, u32::try_from(end).ok()?));
            start = end + 21;
        }
        (start == raw.len()).then_some(Self { raw, index })
    }

    fn entry(&self, (start, end): (u32, u32)) -> TreeEntry<'_> {
        let (head, tail) = self.raw[start as usize..].split_at((end - start) as usize);
        let (mode, name) = head.split_at(head.iter().position(|byte| *byte == b' ').map_or(0, |space| space + 1));
        let mode = match mode {
            b"40000 " | b"040000 " => Mode::Folder,
            b"120000 " => Mode::Link,
            b"160000 " => Mode::Submodule,
            _ => Mode::File,
        };
        TreeEntry { name, mode, id: tail[1..].first_chunk().copied().unwrap_or_default() }
    }

    /// The entries from the first that does not sort before `key`.
    fn starting_at(&self, key: &[u8], key_suffix: &[u8]) -> impl Iterator<Item = TreeEntry<'_>> + use<'_> {
        let first = self.index.partition_point(|place| {
            let entry = self.entry(*place);
            let suffix: &[u8] = if entry.mode == Mode::Folder { b"/" } else { b"" };
            entry.name.iter().chain(suffix).cmp(key.iter().chain(key_suffix)) == Ordering::Less
        });
        self.index[first..].iter().map(|place| self.entry(*place))
    }

    pub(super) fn get(&self, name: &str) -> Option<TreeEntry<'_>> {
        let name = name.as_bytes();
        let first = self.starting_at(name, b"").next().filter(|entry| entry.name.starts_with(name))?;
        if first.name == name { Some(first) } else { self.starting_at(name, b"/").next().filter(|it| it.name == name) }
    }

    pub(super) fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = TreeEntry<'a>> {
        self.starting_at(prefix.as_bytes(), b"").take_while(|entry| entry.name.starts_with(prefix.as_bytes()))
    }

    fn bytes_held(&self) -> usize {
        self.raw.len() + self.index.capacity() * size_of::<(u32, u32)>() + 128
    }
}

/// Recently used trees. They are named by content, so versions and repositories share them.
#[derive(Default)]
pub(super) struct TreeCache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<Oid, Arc<Tree>>,
    young_bytes: usize,
    old: HashMap<Oid, Arc<Tree>>,
}

impl TreeCache {
    pub(super) fn get(&self, id: Oid) -> Option<Arc<Tree>> {
        let mut generations = self.0.lock();
        if let Some(tree) = generations.young.get(&id) {
            return Some(tree.clone());
        }
        let tree = generations.old.remove(&id)?;
        generations.insert(id, tree.clone());
        Some(tree)
    }

    pub(super) fn insert(&self, id: Oid, tree: Arc<Tree>) {
        self.0.lock().insert(id, tree);
    }
}

impl Generations {
    fn insert(&mut self, id: Oid, tree: Arc<Tree>) {
        if self.young_bytes + tree.bytes_held() > GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += tree.bytes_held();
        self.young.insert(id, tree);
    }
}
