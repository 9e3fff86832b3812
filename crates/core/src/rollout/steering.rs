//! All lines, and what of them readers are shown.
//!
//! A change that exposes more instances is shown only once it is stored, so that a crash cannot forget a canary.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use compact_str::CompactString;
use confluo_sources::Coordinates;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{Line, Offer, Unit};
use crate::fleet::InstanceKey;
use crate::gate::Ticket;
use crate::release::Pin;

/// By application, and then by id.
type Pins = HashMap<CompactString, HashMap<CompactString, Pin>>;

#[derive(Default)]
pub(crate) struct Steering {
    book: Mutex<Book>,
    pins: ArcSwap<Pins>,
    epoch: AtomicU64,
    steered: watch::Sender<()>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct Book {
    entries: BTreeMap<Unit, Entry>,
    /// How many lines each application has.
    applications: HashMap<CompactString, usize>,
    unsaved: BTreeSet<Unit>,
}

struct Entry {
    line: Line,
    shown: Shown,
    /// Of the last offer, so that a slow request cannot pass off an old version as the newest.
    ticket: Ticket,
}

/// Who gets what.
#[derive(Clone, PartialEq)]
pub(super) struct Shown {
    pub(super) stable: Arc<str>,
    pub(super) canaries: Option<(Arc<str>, BTreeSet<InstanceKey>)>,
}

impl Shown {
    fn of(line: &Line) -> Self {
        let run = line.run.as_ref().filter(|run| !run.cohort.is_empty());
        Self { stable: line.stable.clone(), canaries: run.map(|run| (run.candidate.clone(), run.cohort.clone())) }
    }
}

impl Steering {
    /// The versions that a canary gets. Takes no lock.
    pub(crate) fn pin(&self, application: &str, id: &str) -> Pin {
        self.pins.load().get(application).and_then(|pins| pins.get(id)).cloned().unwrap_or_default()
    }

    /// Moves whenever an application may get another version although its source has not changed.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub(crate) fn steered(&self) -> watch::Receiver<()> {
        self.steered.subscribe()
    }

    pub(crate) fn has_application(&self, names: &str) -> bool {
        let book = self.book.lock();
        names.split(',').any(|name| book.applications.contains_key(name))
    }

    pub(crate) fn line(&self, unit: &Unit) -> Option<Line> {
        self.book.lock().entries.get(unit).map(|entry| entry.line.clone())
    }

    pub(super) fn lines(&self, wanted: impl Fn(&Line) -> bool) -> Vec<Line> {
        self.book.lock().entries.values().map(|entry| &entry.line).filter(|line| wanted(line)).cloned().collect()
    }

    /// A request for each application that has a rollout under way or a blocked version.
    pub(crate) fn busy_applications(&self) -> Vec<Coordinates> {
        let request = |Line { unit, .. }| Some(Coordinates::new(unit.name(), "default", Some(unit.label()?.into())));
        self.lines(Line::is_busy).into_iter().filter_map(request).collect()
    }

    pub(super) fn shown(&self, unit: &Unit) -> Option<Shown> {
        self.book.lock().entries.get(unit).map(|entry| entry.shown.clone())
    }

    /// Takes an offer that was worked out against `seen`, and gives the stable version. `None` asks for it to be worked
    /// out again, as the line has moved.
    pub(crate) fn offer(&self, seen: Line, offer: Offer, ticket: Ticket) -> Option<Arc<str>> {
        let book = &mut *self.book.lock();
        let versions =
            |line: &Line| (line.stable.clone(), line.offered.clone(), line.run.is_some(), line.blocked.is_some());
        let (unit, seen_versions, is_new) =
            (seen.unit.clone(), versions(&seen), !book.entries.contains_key(&seen.unit));
        let entry = book.entry(seen);
        if ticket < entry.ticket {
            return Some(entry.shown.stable.clone());
        }
        if versions(&entry.line) != seen_versions {
            return None;
        }
        let before = entry.line.clone();
        entry.line.take(offer);
        entry.ticket = ticket;
        if !is_new && entry.line == before {
            return Some(entry.shown.stable.clone());
        }
        // What was cached for the unit is out of date anyway, so only canaries need to hear of it.
        let was = std::mem::replace(&mut entry.shown, Shown::of(&entry.line));
        let (stable, has_moved) = (entry.shown.stable.clone(), was.canaries != entry.shown.canaries);
        book.unsaved.insert(unit.clone());
        self.changed.notify_one();
        if has_moved {
            self.publish(book, &unit);
        }
        Some(stable)
    }

    /// Changes a line, which is `fresh` if there is none. Readers see it once it is saved or [shown](Self::show).
    pub(super) fn edit<T>(&self, unit: &Unit, fresh: Option<Line>, edit: impl FnOnce(&mut Line) -> T) -> Option<T> {
        let book = &mut *self.book.lock();
        let entry = match fresh {
            Some(fresh) => book.entry(fresh),
            None => book.entries.get_mut(unit)?,
        };
        let outcome = edit(&mut entry.line);
        book.unsaved.insert(unit.clone());
        self.changed.notify_one();
        Some(outcome)
    }

    /// Shows readers a line, unless it has changed again.
    pub(super) fn show(&self, line: &Line) {
        let book = &mut *self.book.lock();
        let Some(entry) = book.entries.get_mut(&line.unit).filter(|entry| entry.line == *line) else { return };
        let shown = Shown::of(line);
        if std::mem::replace(&mut entry.shown, shown.clone()) != shown {
            self.publish(book, &line.unit);
        }
        if line.is_idle() && !book.unsaved.contains(&line.unit) {
            book.entries.remove(&line.unit);
            for name in names(&line.unit) {
                book.applications.entry(name.into()).and_modify(|count| *count -= 1);
            }
            book.applications.retain(|_, count| *count > 0);
        }
    }

    pub(super) fn restore(&self, line: Line) {
        let book = &mut *self.book.lock();
        let unit = book.entry(line).line.unit.clone();
        self.publish(book, &unit);
    }

    pub(super) fn take_unsaved(&self) -> Option<Line> {
        let mut book = self.book.lock();
        let unit = book.unsaved.pop_first()?;
        book.entries.get(&unit).map(|entry| entry.line.clone())
    }

    fn publish(&self, book: &Book, changed: &Unit) {
        if changed.label().is_none() {
            return;
        }
        let mut versions = HashMap::<&InstanceKey, Vec<_>>::default();
        for (unit, entry) in &book.entries {
            let Some((label, (candidate, cohort))) = unit.label().zip(entry.shown.canaries.as_ref()) else { continue };
            cohort.iter().for_each(|key| versions.entry(key).or_default().push((label, &**candidate)));
        }
        let mut pins = Pins::default();
        for (key, versions) in versions {
            pins.entry(key.application.clone()).or_default().insert(key.id.clone(), Pin::of(versions));
        }
        self.pins.store(Arc::new(pins));
        self.stir();
    }

    /// Has everything read again.
    pub(super) fn stir(&self) {
        self.epoch.fetch_add(1, Ordering::AcqRel);
        self.steered.send_replace(());
    }
}

fn names(unit: &Unit) -> impl Iterator<Item = &str> {
    unit.name().split(',').filter(|_| unit.label().is_some())
}

impl Book {
    fn entry(&mut self, fresh: Line) -> &mut Entry {
        self.entries.entry(fresh.unit.clone()).or_insert_with(|| {
            names(&fresh.unit).for_each(|name| *self.applications.entry(name.into()).or_default() += 1);
            Entry { shown: Shown::of(&fresh), line: fresh, ticket: Ticket::default() }
        })
    }
}
