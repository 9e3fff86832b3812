//! The repositories that requests name through placeholders, kept within bounds.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::source::GitSource;
use super::uri::{Scheme, Uri};
use super::{Context, files};
use crate::SourceError;
use crate::freshness::Refresh;

const MAX_REPOSITORIES: usize = 1024;
/// How many of them may have given nothing yet. These are dropped first, so a flood of names spares the others.
const MAX_UNPROVEN: usize = 256;
/// New remotes are admitted at this rate, after a burst of `MAX_UNPROVEN`. One that exists does not count.
const ADMISSIONS_PER_SECOND: f64 = 10.0;
const MAX_CONCURRENT_FETCHES: usize = 8;

/// The repositories of one address with placeholders.
pub(super) struct Expansions {
    context: Arc<Context>,
    cache: PathBuf,
    turns: Arc<Semaphore>,
    started: Instant,
    /// By name. Replaced with `ledger` locked.
    slots: ArcSwap<HashMap<Arc<str>, Arc<Slot>>>,
    ledger: Mutex<Ledger>,
}

struct Slot {
    source: Arc<GitSource>,
    /// The second since `started` in which it was last asked for.
    used: AtomicU64,
}

struct Ledger {
    admissions: f64,
    counted: Instant,
    /// Evicted, but perhaps still at work in their folders. Such a one is taken back rather than made twice.
    evicted: HashMap<Arc<str>, Weak<GitSource>>,
}

impl Expansions {
    pub(super) fn new(context: Arc<Context>, cache: PathBuf) -> Arc<Self> {
        let started = Instant::now();
        let ledger = Mutex::new(Ledger { admissions: MAX_UNPROVEN as f64, counted: started, evicted: HashMap::new() });
        let turns = Arc::new(Semaphore::new(MAX_CONCURRENT_FETCHES));
        Arc::new(Self { context, cache, turns, started, slots: ArcSwap::default(), ledger })
    }

    pub(super) fn all(&self) -> Vec<Arc<GitSource>> {
        self.slots.load().values().map(|slot| slot.source.clone()).collect()
    }

    pub(super) fn get(self: &Arc<Self>, uri: Uri) -> Result<Arc<GitSource>, SourceError> {
        let name = uri.name();
        if let Some(source) = self.existing(&name) {
            return Ok(source);
        }
        let mut ledger = self.ledger.lock();
        if let Some(source) = self.existing(&name) {
            return Ok(source);
        }
        let source = match ledger.evicted.remove(name.as_str()).and_then(|source| source.upgrade()) {
            Some(source) => source,
            None if uri.scheme == Scheme::File || ledger.admit() => {
                let admission =
                    Admission { table: Arc::downgrade(self), turns: self.turns.clone(), is_new: true.into() };
                GitSource::new(&self.context, uri, self.cache.join(files::folder_name(&name)), Some(admission))
            }
            None => return Err(SourceError::unavailable(&name, "too many unknown repositories are being asked for")),
        };
        let mut slots = HashMap::clone(&self.slots.load());
        if let Some((name, slot)) = victim(&slots).and_then(|name| slots.remove_entry(&name)) {
            ledger.evicted.retain(|_, source| source.strong_count() > 0);
            ledger.evicted.insert(name, Arc::downgrade(&slot.source));
        }
        slots.insert(name.into(), Arc::new(Slot { source: source.clone(), used: self.now().into() }));
        self.slots.store(Arc::new(slots));
        Ok(source)
    }

    fn existing(&self, name: &str) -> Option<Arc<GitSource>> {
        let slots = self.slots.load();
        let slot = slots.get(name)?;
        slot.used.store(self.now(), Ordering::Relaxed);
        Some(slot.source.clone())
    }

    fn now(&self) -> u64 {
        self.started.elapsed().as_secs()
    }

    /// Removes folders of repositories that are no longer in use: those that hold nothing, and the oldest of too many.
    fn sweep(&self) {
        let mut names: Vec<_> = self.ledger.lock().evicted.keys().cloned().collect();
        names.extend(self.slots.load().keys().cloned());
        let in_use: HashSet<_> = names.iter().map(|name| self.cache.join(files::folder_name(name))).collect();
        let folders = std::fs::read_dir(&self.cache).into_iter().flatten().flatten().map(|entry| entry.path());
        let (used, idle): (Vec<_>, Vec<_>) = folders.partition(|folder| in_use.contains(folder));
        // Only an empty folder can be removed this way.
        let mut idle: Vec<_> = idle.into_iter().filter(|folder| std::fs::remove_dir(folder).is_err()).collect();
        let surplus = (used.len() + idle.len()).saturating_sub(MAX_REPOSITORIES + MAX_UNPROVEN);
        if surplus > 0 {
            idle.sort_by_cached_key(|folder| folder.join("repository").metadata().and_then(|it| it.modified()).ok());
            // What cannot be removed now is tried again at the next sweep.
            idle.iter().take(surplus).for_each(|folder| drop(files::remove_folder(folder)));
        }
    }
}

/// The repository to drop before another is added, if any.
fn victim(slots: &HashMap<Arc<str>, Arc<Slot>>) -> Option<Arc<str>> {
    let unproven = slots.values().filter(|slot| !slot.source.has_content()).count();
    if slots.len() < MAX_REPOSITORIES && unproven < MAX_UNPROVEN {
        return None;
    }
    let least = slots.iter().min_by_key(|(_, slot)| (slot.source.has_content(), slot.used.load(Ordering::Relaxed)));
    least.map(|(name, _)| name.clone())
}

impl Ledger {
    fn admit(&mut self) -> bool {
        let earned =
            std::mem::replace(&mut self.counted, Instant::now()).elapsed().as_secs_f64() * ADMISSIONS_PER_SECOND;
        self.admissions = (self.admissions + earned).min(MAX_UNPROVEN as f64);
        let admitted = self.admissions >= 1.0;
        self.admissions -= f64::from(admitted);
        admitted
    }
}

/// A repository's place among the [`Expansions`].
pub(super) struct Admission {
    table: Weak<Expansions>,
    turns: Arc<Semaphore>,
    is_new: AtomicBool,
}

impl Admission {
    pub(super) fn turns(&self) -> Arc<Semaphore> {
        self.turns.clone()
    }

    /// Call before a fetch. Blocks.
    pub(super) fn make_room(&self) {
        if self.is_new.swap(false, Ordering::Relaxed)
            && let Some(table) = self.table.upgrade()
        {
            table.sweep();
        }
    }

    /// The repository exists, so asking for it was no waste.
    pub(super) fn refund(&self) {
        if let Some(table) = self.table.upgrade() {
            table.ledger.lock().admissions += 1.0;
        }
    }
}
