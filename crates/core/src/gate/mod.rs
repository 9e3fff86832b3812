//! Decides which version each application gets: the newest one that does not break it.
//!
//! The unit is an application on one label of one source, so both requests of a Spring client's load get the same
//! version. A unit is judged when it is first asked for after a change, which keeps the cost of a commit
//! independent of the number of applications.

mod documents;
mod files;
mod ledger;
mod reader;
mod rules;
mod saved;
mod steer;

use std::sync::Arc;
use std::time::SystemTime;

use confluo_env::import::{Files, Platform};
use confluo_sources::{Coordinates, Head, Shape, Snapshot, Source, SourceError};

pub(crate) use self::documents::{Choice, Documents};
pub(crate) use self::files::{ConfigFile, FileCache, FileHandle};
pub use self::ledger::Hold;
use self::ledger::{Kept, Standing, TrackId};
pub(crate) use self::ledger::{Ledger, Ticket};
pub(crate) use self::reader::{Folders, Part, Reader, SHARED};
pub(crate) use self::saved::Saver;
pub(crate) use self::steer::Past;
use crate::release::Pin;
use crate::rollout::{Steering, Unit};
use crate::rules::profile_of;
use crate::views::ViewError;

/// What one request gets from one label.
pub(crate) struct Release {
    pub(crate) label: String,
    pub(crate) snapshot: Arc<dyn Snapshot>,
    pub(crate) folders: Folders,
    /// An error here fails only the answers that need the documents.
    pub(crate) documents: Result<Documents, ViewError>,
    /// Set if `snapshot` is not what the label points at.
    pub(crate) hold: Option<Arc<Hold>>,
    /// Set if rollouts or a rollback decide the version.
    pub(crate) unit: Option<Unit>,
}

pub(crate) struct Gate {
    pub(crate) files: FileCache,
    pub(crate) ledger: Ledger,
    pub(crate) platform: Platform,
    /// Values that outrank every file.
    pub(crate) overrides: Option<FileHandle>,
    pub(crate) steering: Steering,
}

/// A check that a version fails: the profiles or the file that was tried, and what is wrong.
struct Failure {
    subject: String,
    problem: String,
}

impl Gate {
    /// Notes what a label points at, so that it can later serve as a last good version.
    pub(crate) fn observe(&self, source: &dyn Source, head: &Head, at: &Coordinates, ticket: Ticket) -> TrackId {
        let track = TrackId { source: source.name().into(), label: head.label.as_str().into() };
        self.ledger.observe(&track, Kept::new(source, &head.snapshot), at.label.is_none(), ticket);
        track
    }

    pub(crate) fn release(
        &self,
        source: &dyn Source,
        head: &Head,
        at: &Coordinates,
        pin: &Pin,
        ticket: Ticket,
    ) -> Result<Release, ViewError> {
        let judge = Judge { gate: self, source, head, at };
        if head.exact {
            return judge.read(head.snapshot.clone(), None);
        }
        let (_, unit, standing, good) = judge.good(ticket)?;
        let release = judge.pinned(judge.steer(&unit, &standing, good, ticket)?, pin)?;
        if release.snapshot.version() != head.snapshot.version() {
            source.retain(&release.snapshot);
        }
        Ok(release)
    }

    /// What it takes to return the application of `at` to the version `to`, or to the one before its last change.
    pub(crate) fn past(
        &self,
        source: &dyn Source,
        head: &Head,
        at: &Coordinates,
        to: Option<&str>,
    ) -> Result<Past, ViewError> {
        let (judge, ticket) = (Judge { gate: self, source, head, at }, self.ledger.ticket());
        let (track, unit, _, good) = judge.good(ticket)?;
        if unit != at.name || head.exact {
            let cause = format!("{} has no files of its own on a branch, tag or folder of that name", at.name);
            return Err(SourceError::BadRequest(cause).into());
        }
        judge.past(&track, &unit, &good, to)
    }
}

/// One request before the gate.
struct Judge<'a> {
    gate: &'a Gate,
    source: &'a dyn Source,
    head: &'a Head,
    at: &'a Coordinates,
}

impl Judge<'_> {
    fn reader<'a>(&'a self, snapshot: &'a dyn Snapshot) -> Reader<'a> {
        Reader { gate: self.gate, source: self.source, snapshot, label: &self.head.label }
    }

    /// The newest version that passes, with the unit and what was known of it before.
    fn good(&self, ticket: Ticket) -> Result<(TrackId, String, Standing, Release), ViewError> {
        let Self { gate, source, head, at } = *self;
        let newest = self.read(head.snapshot.clone(), None)?;
        // What the caller may not read now, no earlier version may give it.
        if let Err(refusal @ ViewError::Source(SourceError::TokenRefused { .. })) = newest.documents {
            return Err(refusal);
        }
        let track = gate.observe(source, head, at, ticket);
        let unit = self.unit(&track, &newest.folders)?;
        let standing = gate.ledger.standing(&track, &unit, head.snapshot.version());
        let release = self.choose(&track, &unit, &standing, newest)?;
        if release.documents.is_ok() {
            let served = Kept::new(source, &release.snapshot);
            gate.ledger.accept(&track, &unit, &at.profiles, head.snapshot.version(), served, release.hold.clone());
        }
        Ok((track, unit, standing, release))
    }

    fn read(&self, snapshot: Arc<dyn Snapshot>, hold: Option<Arc<Hold>>) -> Result<Release, ViewError> {
        let reader = self.reader(&*snapshot);
        let (folders, documents) = match reader.folders(self.at) {
            Ok(folders) => {
                let documents = reader.passed(self.at, &folders);
                (folders, documents)
            }
            Err(broken @ ViewError::Broken(_)) => (Folders::default(), Err(broken)),
            Err(other) => return Err(other),
        };
        Ok(Release { label: self.head.label.clone(), snapshot, folders, documents, hold, unit: None })
    }

    /// The requested names that have files or rules of their own. All other names share one unit, so that a flood of
    /// invented ones leaves no trace.
    fn unit(&self, track: &TrackId, folders: &Folders) -> Result<String, ViewError> {
        let reader = self.reader(&*self.head.snapshot);
        let mut own = Vec::new();
        for name in self.at.names().filter(|name| *name != SHARED) {
            if self.gate.ledger.has_unit(track, name)
                || reader.has_own(name, folders)?
                || reader.has_rules(name, folders)
            {
                own.push(name);
            }
        }
        Ok(if own.is_empty() { SHARED.to_owned() } else { own.join(",") })
    }

    fn choose(&self, track: &TrackId, unit: &str, standing: &Standing, newest: Release) -> Result<Release, ViewError> {
        let Standing { accepted, profiles, verdict } = standing;
        let open_accepted =
            || Ok::<_, ViewError>(accepted.as_ref().map(|kept| kept.open(self.source)).transpose()?.flatten());
        match verdict {
            Some(None) => return Ok(newest),
            Some(Some(hold)) => {
                if let Some(snapshot) = open_accepted()? {
                    return self.read(snapshot, Some(hold.clone()));
                }
            }
            None => {}
        }
        let mut failures = self.failures(&newest, unit, profiles)?;
        if failures.is_empty() {
            return Ok(newest);
        }
        // What was already broken in the version being served cannot hold the application back: no version would do.
        let current = open_accepted()?.map(|snapshot| self.read(snapshot, None)).transpose()?;
        let tolerated = current.as_ref().map_or(Ok(Vec::new()), |release| self.failures(release, unit, profiles))?;
        let is_new = |failure: &Failure| tolerated.iter().all(|old| old.subject != failure.subject);
        failures.retain(is_new);
        let Some(failure) = failures.into_iter().next() else { return Ok(newest) };

        let mut fallback = current;
        for kept in self.gate.ledger.between(track, accepted.as_ref(), self.head.snapshot.version()) {
            let Some(snapshot) = kept.open(self.source)? else { continue };
            let release = self.read(snapshot, None)?;
            // A version from before the application existed would hand it the shared files alone.
            if (fallback.is_some() || self.exists(&release, unit)?)
                && !self.failures(&release, unit, profiles)?.iter().any(is_new)
            {
                fallback = Some(release);
                break;
            }
        }
        let Some(release) = fallback else { return Ok(newest) };
        let hold = Hold {
            source: self.source.name().to_owned(),
            label: self.head.label.clone(),
            application: unit.to_owned(),
            served: release.snapshot.version().to_owned(),
            rejected: self.head.snapshot.version().to_owned(),
            problem: failure.problem,
            since: SystemTime::now(),
            request: self.at.clone(),
        };
        Ok(Release { hold: Some(Arc::new(hold)), ..release })
    }

    fn exists(&self, release: &Release, unit: &str) -> Result<bool, ViewError> {
        let lacks_files = |snapshot, name| Ok::<_, ViewError>(!self.reader(snapshot).has_own(name, &release.folders)?);
        for name in unit.split(',').filter(|name| *name != SHARED) {
            // One that has only rules lives on the shared files in every version.
            let has_only_rules = || {
                Ok::<_, ViewError>(
                    self.reader(&*self.head.snapshot).has_rules(name, &release.folders)
                        && lacks_files(&*self.head.snapshot, name)?,
                )
            };
            if lacks_files(&*release.snapshot, name)? && !has_only_rules()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tries this request, every list of profiles that the unit was served with, and the syntax of all its own
    /// files. Secrets count only where they are read: another environment's may be under another key.
    fn failures(&self, release: &Release, unit: &str, profiles: &[String]) -> Result<Vec<Failure>, ViewError> {
        let reader = self.reader(&*release.snapshot);
        let mut failures = Vec::new();
        let mut note = |subject: &str, error: Option<ViewError>| match error {
            Some(ViewError::Broken(problem)) => {
                failures.push(Failure { subject: subject.to_owned(), problem });
                Ok(())
            }
            // A service may let some profiles be read and not others. Only a request for those fails.
            Some(ViewError::Source(_)) if !matches!(release.snapshot.shape(), Shape::Files) => Ok(()),
            Some(outage) => Err(outage),
            None => Ok(()),
        };
        note(&self.at.profiles, release.documents.as_ref().err().cloned())?;
        for profiles in profiles.iter().filter(|profiles| **profiles != self.at.profiles) {
            let at = self.at.with(unit, profiles);
            note(profiles, reader.folders(&at).and_then(|folders| reader.passed(&at, &folders)).err())?;
        }
        let mut guessed = std::collections::BTreeSet::new();
        for Part { reader, folders, .. } in reader.parts(&release.folders) {
            for name in unit.split(',').filter(|name| *name != SHARED) {
                for file in reader.own_files(name, folders)?.iter().filter(|it| !self.is_claimed(name, &it.stem)) {
                    note(&reader.source.describe(&file.path), reader.load(&file.path, file.format).err())?;
                    guessed.extend(profile_of(&file.stem, name).or(profile_of(&file.stem, SHARED)).map(str::to_owned));
                }
            }
        }
        if reader.has_schema(unit, &release.folders) {
            // Nobody has asked for these yet. One of several may be meant to be combined, and so lack keys.
            guessed.insert("default".to_owned());
            let is_whole = guessed.len() == 1 && profiles.iter().chain([&self.at.profiles]).all(|it| it == "default");
            for profiles in guessed {
                let at = self.at.with(unit, profiles);
                let check = |folders: Folders| reader.violations(&at, &folders, &reader.documents(&at, &folders)?);
                for violation in reader.folders(&at).and_then(check).unwrap_or_default() {
                    let subject = format!("{} {}", at.profiles, violation.key);
                    let counts = is_whole || !violation.is_absence;
                    failures.extend(counts.then(|| Failure { subject, problem: rules::describe(&violation, &at) }));
                }
            }
        }
        Ok(failures)
    }

    /// Whether a file such as `pay-gateway-dev` belongs to a known application with a longer name than `pay`.
    fn is_claimed(&self, name: &str, stem: &str) -> bool {
        let ends = stem.match_indices('-').map(|(end, _)| end).chain([stem.len()]);
        stem.starts_with(name)
            && ends.filter(|end| *end > name.len()).any(|end| self.gate.ledger.is_application(&stem[..end]))
    }
}
