//! What the gate remembers: the recent versions of each label, and the version that each application last got.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use compact_str::CompactString;
use confluo_sources::{Coordinates, Snapshot, Source, SourceError};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::saved::Record;

/// The versions of a label that are candidates for an application that was not asked for in between.
const MAX_RECENT: usize = 16;
const MAX_PROFILE_LISTS: usize = 32;
const MAX_TRACKS: usize = 20_000;
const MAX_UNITS: usize = 100_000;

/// An application that is kept on an earlier version.
#[derive(Clone, Debug)]
pub struct Hold {
    /// The source's name.
    pub source: String,
    /// The branch, tag or folder.
    pub label: String,
    /// The application. `application` stands for all that have no files of their own.
    pub application: String,
    /// The version that it gets.
    pub served: String,
    /// The version that the label points at.
    pub rejected: String,
    /// The file, line and cause.
    pub problem: String,
    /// When the rejected version was first refused.
    pub since: SystemTime,
    /// A request that gets the unit judged again.
    pub(crate) request: Coordinates,
}

/// One label of one source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct TrackId {
    pub(super) source: CompactString,
    pub(super) label: CompactString,
}

/// Taken before a label is read, so that a slow request cannot pass off an old version as the newest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

/// A version that can be served again.
#[derive(Clone)]
pub(super) struct Kept {
    pub(super) version: Arc<str>,
    /// Only where the source does not keep it.
    snapshot: Option<Arc<dyn Snapshot>>,
    outlives_process: bool,
}

impl Kept {
    pub(super) fn new(source: &dyn Source, snapshot: &Arc<dyn Snapshot>) -> Self {
        Self {
            version: snapshot.version().into(),
            snapshot: (!source.keeps_recent()).then(|| snapshot.clone()),
            outlives_process: source.keeps_history() || source.keeps_copies(),
        }
    }

    pub(super) fn open(&self, source: &dyn Source) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        self.snapshot.clone().map_or_else(|| source.snapshot(&self.version), |snapshot| Ok(Some(snapshot)))
    }

    fn named(version: Arc<str>) -> Self {
        Self { version, snapshot: None, outlives_process: true }
    }

    fn outlives_process(&self) -> bool {
        self.outlives_process
    }
}

#[derive(Default)]
struct Track {
    /// Newest first.
    recent: VecDeque<Kept>,
    units: HashMap<CompactString, Unit>,
    used: Ticket,
    is_default: bool,
}

struct Unit {
    accepted: Kept,
    profiles: Vec<String>,
    /// The label's version that `accepted` and `hold` are the verdict on.
    judged: Option<Arc<str>>,
    hold: Option<Arc<Hold>>,
}

#[derive(Default)]
pub(super) struct Standing {
    pub(super) accepted: Option<Kept>,
    pub(super) profiles: Vec<String>,
    /// Set if this version has been judged, and then whether it is held back.
    pub(super) verdict: Option<Option<Arc<Hold>>>,
}

/// A track, or one of its units.
pub(super) type EntryId = (TrackId, Option<CompactString>);

#[derive(Default)]
struct Book {
    tracks: HashMap<TrackId, Track>,
    units: usize,
    applications: HashSet<CompactString>,
    unsaved: HashSet<EntryId>,
}

/// Only cold reads come here, so one lock will do.
#[derive(Default)]
pub(crate) struct Ledger {
    book: Mutex<Book>,
    tickets: AtomicU64,
    applications: AtomicU64,
    pub(super) changed: Notify,
}

impl Ledger {
    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(self.tickets.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(super) fn observe(&self, id: &TrackId, head: Kept, is_default: bool, ticket: Ticket) {
        let book = &mut *self.book.lock();
        if book.tracks.len() >= MAX_TRACKS && !book.tracks.contains_key(id) {
            book.evict();
        }
        let track = book.tracks.entry(id.clone()).or_default();
        track.is_default |= is_default;
        if ticket < track.used {
            return;
        }
        track.used = ticket;
        if track.recent.front().is_none_or(|newest| newest.version != head.version) {
            if head.outlives_process() {
                book.unsaved.insert((id.clone(), None));
                self.changed.notify_one();
            }
            track.recent.retain(|kept| kept.version != head.version);
            track.recent.push_front(head);
            track.recent.truncate(MAX_RECENT);
        }
    }

    pub(super) fn has_unit(&self, id: &TrackId, name: &str) -> bool {
        self.book.lock().unit(id, name).is_some()
    }

    pub(super) fn standing(&self, id: &TrackId, name: &str, head: &str) -> Standing {
        self.book.lock().unit(id, name).map_or_else(Standing::default, |unit| Standing {
            accepted: Some(unit.accepted.clone()),
            profiles: unit.profiles.clone(),
            verdict: (unit.judged.as_deref() == Some(head)).then(|| unit.hold.clone()),
        })
    }

    /// Newest first.
    pub(super) fn recent(&self, id: &TrackId) -> Vec<Arc<str>> {
        self.book.lock().tracks.get(id).iter().flat_map(|it| &it.recent).map(|kept| kept.version.clone()).collect()
    }

    /// [`Self::recent`], or nothing for a source that keeps neither a history nor copies.
    pub(crate) fn history(&self, source: &str, label: &str) -> Vec<Arc<str>> {
        let id = TrackId { source: source.into(), label: label.into() };
        let is_kept = self.book.lock().tracks.get(&id).is_some_and(|it| it.recent.iter().any(Kept::outlives_process));
        if is_kept { self.recent(&id) } else { Vec::new() }
    }

    /// The versions that were seen after `accepted` and before `head`, newest first.
    pub(super) fn between(&self, id: &TrackId, accepted: Option<&Kept>, head: &str) -> Vec<Kept> {
        let book = self.book.lock();
        let recent = book.tracks.get(id).into_iter().flat_map(|track| &track.recent);
        let newer = recent.take_while(|kept| accepted.is_none_or(|accepted| accepted.version != kept.version));
        newer.filter(|kept| *kept.version != *head).cloned().collect()
    }

    /// Records that a unit was served `served` while its label pointed at `head`.
    pub(super) fn accept(
        &self,
        id: &TrackId,
        name: &str,
        profiles: &str,
        head: &str,
        served: Kept,
        hold: Option<Arc<Hold>>,
    ) {
        let book = &mut *self.book.lock();
        let Some(track) = book.tracks.get_mut(id) else { return };
        let Some(newest) = track.recent.front().filter(|newest| *newest.version == *head) else { return };
        let is_new = !track.units.contains_key(name);
        if is_new {
            if book.units >= MAX_UNITS {
                return;
            }
            book.units += 1;
            if book.applications.insert(name.into()) {
                self.applications.fetch_add(1, Ordering::Release);
            }
        }
        let fresh = || Unit { accepted: served.clone(), profiles: Vec::new(), judged: None, hold: None };
        let unit = track.units.entry(name.into()).or_insert_with(fresh);
        let mut changed = is_new || unit.accepted.version != served.version;
        if unit.profiles.iter().all(|known| known != profiles) {
            // The last place takes the overflow, so that a flood cannot push out the profiles in real use.
            unit.profiles.truncate(MAX_PROFILE_LISTS - 1);
            unit.profiles.push(profiles.to_owned());
            changed = true;
        }
        if changed && served.outlives_process() {
            book.unsaved.insert((id.clone(), Some(name.into())));
            self.changed.notify_one();
        }
        log_change(unit.hold.as_deref(), hold.as_deref());
        (unit.accepted, unit.judged, unit.hold) = (served, Some(newest.version.clone()), hold);
    }

    /// Forgets a hold whose label is gone.
    pub(crate) fn forget(&self, hold: &Hold) {
        let id = TrackId { source: hold.source.as_str().into(), label: hold.label.as_str().into() };
        self.book.lock().remove(&id);
        self.changed.notify_one();
    }

    pub(crate) fn holds(&self) -> Vec<Arc<Hold>> {
        let book = self.book.lock();
        book.tracks.values().flat_map(|track| track.units.values()).filter_map(|unit| unit.hold.clone()).collect()
    }

    /// Whether this name has been served with files of its own.
    pub(crate) fn is_application(&self, name: &str) -> bool {
        self.book.lock().applications.contains(name)
    }

    /// Moves whenever [`Self::is_application`] may answer differently.
    pub(crate) fn applications_epoch(&self) -> u64 {
        self.applications.load(Ordering::Acquire)
    }

    pub(super) fn restore(&self, record: Record) {
        let book = &mut *self.book.lock();
        match record {
            Record::Track { source, label, recent } => {
                let track = book.tracks.entry(TrackId { source: source.into(), label: label.into() }).or_default();
                track.recent = recent.into_iter().map(Kept::named).collect();
            }
            Record::Unit { source, label, name, accepted, profiles } => {
                let track = book.tracks.entry(TrackId { source: source.into(), label: label.into() }).or_default();
                let unit = Unit { accepted: Kept::named(accepted), profiles, judged: None, hold: None };
                track.units.insert(name.as_str().into(), unit);
                book.units += 1;
                book.applications.insert(name.into());
            }
        }
    }

    /// What has changed since the last call. `None` is an entry that is gone.
    pub(super) fn take_unsaved(&self) -> Vec<(EntryId, Option<Record>)> {
        let mut book = self.book.lock();
        let unsaved = std::mem::take(&mut book.unsaved);
        unsaved.into_iter().map(|id| (id.clone(), book.record(&id))).collect()
    }

    pub(super) fn mark_unsaved(&self, ids: impl Iterator<Item = EntryId>) {
        self.book.lock().unsaved.extend(ids);
        self.changed.notify_one();
    }
}

impl Book {
    fn unit(&self, id: &TrackId, name: &str) -> Option<&Unit> {
        self.tracks.get(id)?.units.get(name)
    }

    fn record(&self, (id, name): &EntryId) -> Option<Record> {
        let (source, label) = (id.source.to_string(), id.label.to_string());
        let Some(name) = name else {
            let recent = self.tracks.get(id)?.recent.iter().map(|kept| kept.version.clone()).collect();
            return Some(Record::Track { source, label, recent });
        };
        let unit = self.unit(id, name)?;
        let (accepted, profiles) = (unit.accepted.version.clone(), unit.profiles.clone());
        Some(Record::Unit { source, label, name: name.to_string(), accepted, profiles })
    }

    /// Drops the tenth of the tracks that matters least: not holding anything back, not a default, long unused.
    fn evict(&mut self) {
        let worth =
            |track: &Track| (track.units.values().any(|unit| unit.hold.is_some()), track.is_default, track.used);
        let mut tracks: Vec<_> = self.tracks.iter().map(|(id, track)| (worth(track), id.clone())).collect();
        tracks.sort_unstable_by_key(|(worth, _)| *worth);
        for (_, id) in &tracks[..MAX_TRACKS / 10] {
            self.remove(id);
        }
    }

    fn remove(&mut self, id: &TrackId) {
        let Some(track) = self.tracks.remove(id) else { return };
        self.units -= track.units.len();
        if track.recent.iter().all(Kept::outlives_process) {
            let names = track.units.into_keys().map(Some).chain([None]);
            self.unsaved.extend(names.map(|name| (id.clone(), name)));
        }
    }
}

fn log_change(before: Option<&Hold>, now: Option<&Hold>) {
    match (before, now) {
        (_, Some(Hold { source, label, application, served, rejected, problem, .. }))
            if before.is_none_or(|before| before.rejected != *rejected) =>
        {
            tracing::warn!(source, label, application, served, rejected, problem, "a version is held back");
        }
        (Some(Hold { source, label, application, .. }), None) => {
            tracing::info!(source, label, application, "no longer held back");
        }
        _ => {}
    }
}
