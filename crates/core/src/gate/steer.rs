//! Between the gate and a request: a good version may still have to wait for its rollout, or be blocked.

use std::collections::BTreeSet;
use std::sync::Arc;

use confluo_env::Value;
use confluo_sources::{Snapshot, SourceError};
use foldhash::HashMap;

use super::ledger::{Standing, TrackId};
use super::{Judge, Release, Ticket};
use crate::release::Pin;
use crate::rollout::{Line, Offer, Unit};
use crate::views::ViewError;

/// What a manual rollback needs to know of an application.
pub(crate) struct Past {
    pub(crate) unit: Unit,
    /// What its label points at, and what of that passes the gate.
    pub(crate) head: Arc<str>,
    pub(crate) good: Arc<str>,
    /// The version to go back to.
    pub(crate) target: Arc<dyn Snapshot>,
    /// The files that it reads and that differ between the head and the target.
    pub(crate) paths: Vec<String>,
}

impl Judge<'_> {
    fn unit_id(&self, name: &str) -> Unit {
        Unit::Application {
            source: self.source.name().into(),
            label: self.head.label.as_str().into(),
            name: name.into(),
        }
    }

    /// Offers `good` to the application's line, if it has or needs one, and gives what the line lets through.
    pub(super) fn steer(
        &self,
        name: &str,
        before: &Standing,
        good: Release,
        ticket: Ticket,
    ) -> Result<Release, ViewError> {
        let steering = &self.gate.steering;
        let policy = self.reader(&*good.snapshot).policy(name, &good.folders);
        if matches!(policy, Ok(None)) && !steering.has_application(name) {
            return Ok(good);
        }
        let (unit, version) = (self.unit_id(name), Arc::<str>::from(good.snapshot.version()));
        let stable = loop {
            let line = steering.line(&unit).or_else(|| {
                let last = before.accepted.as_ref().map_or(&version, |kept| &kept.version);
                matches!(policy, Ok(Some(_))).then(|| Line::new(unit.clone(), last.clone()))
            });
            let Some(line) = line else { return Ok(good) };
            // With broken rules there is no telling how it is to go out.
            let Ok(policy) = policy.clone() else { break line.stable };
            let offer = self.offer(&line, &good, &before.profiles)?;
            if let Some(stable) = steering.offer(line, Offer { policy, ..offer }, ticket) {
                break stable;
            }
        };
        Ok(Release { unit: Some(unit), ..self.instead(good, &stable)? })
    }

    /// The release of another version, if the source still has that.
    pub(super) fn instead(&self, release: Release, version: &str) -> Result<Release, ViewError> {
        if release.snapshot.version() == version {
            return Ok(release);
        }
        let Some(snapshot) = self.source.snapshot(version)? else { return Ok(release) };
        Ok(Release { unit: release.unit, ..self.read(snapshot, release.hold)? })
    }

    pub(super) fn pinned(&self, release: Release, pin: &Pin) -> Result<Release, ViewError> {
        match pin.version(&self.head.label) {
            Some(version) => self.instead(release, version),
            None => Ok(release),
        }
    }

    fn offer(&self, line: &Line, good: &Release, known: &[String]) -> Result<Offer, ViewError> {
        let (name, version) = (line.unit.name(), good.snapshot.version());
        let mut offer = Offer::new(version.into());
        let is_news = *line.offered != *version;
        let lacks_profiles = line.run.as_ref().is_some_and(|run| !run.affected.contains_key(&self.at.profiles));
        if !is_news && !lacks_profiles {
            return Ok(offer);
        }
        let differing = |other: &str, lists: &[String]| self.differing(name, &*good.snapshot, other, lists);
        // A list of profiles that nobody had before has nobody to be careful with.
        let compared = if known.is_empty() { std::slice::from_ref(&self.at.profiles) } else { known };
        let equals = |other: Option<&Arc<str>>| match other.filter(|_| is_news) {
            Some(other) => Ok::<_, ViewError>(differing(other, compared)?.is_some_and(|lists| lists.is_empty())),
            None => Ok(false),
        };
        offer.is_blocked = equals(line.blocked.as_ref().map(|blocked| &blocked.version))?;
        offer.is_candidate = equals(line.run.as_ref().map(|run| &run.candidate))?;
        let all: Vec<_> = known.iter().chain([&self.at.profiles]).cloned().collect();
        // A stable version that the source has lost cannot be kept.
        let changed = differing(&line.stable, &all)?.unwrap_or_default();
        offer.is_stable = !compared.iter().any(|profiles| changed.contains(profiles));
        offer.affected = all.into_iter().map(|profiles| (profiles.clone(), changed.contains(&profiles))).collect();
        Ok(offer)
    }

    /// Those of `lists` that get other values from the version `other`, unless that is gone.
    fn differing(
        &self,
        name: &str,
        snapshot: &dyn Snapshot,
        other: &str,
        lists: &[String],
    ) -> Result<Option<BTreeSet<String>>, ViewError> {
        let Some(other) = self.source.snapshot(other)? else { return Ok(None) };
        let mut differing = BTreeSet::new();
        for profiles in lists {
            if self.values(name, profiles, snapshot)?.0 != self.values(name, profiles, &*other)?.0 {
                differing.insert(profiles.clone());
            }
        }
        Ok(Some(differing))
    }

    /// The values in effect, unless the files are broken, and the files that they come from.
    fn values(
        &self,
        name: &str,
        profiles: &str,
        snapshot: &dyn Snapshot,
    ) -> Result<(Option<Values>, Vec<String>), ViewError> {
        let at = self.at.with(name, profiles);
        let reader = self.reader(snapshot);
        let documents = match reader.folders(&at).and_then(|folders| reader.documents(&at, &folders)) {
            Err(ViewError::Broken(_) | ViewError::Source(SourceError::TokenRefused { .. })) => {
                return Ok((None, Vec::new()));
            }
            documents => documents?,
        };
        let mut values = Values::default();
        for source in &documents.sources {
            for (key, property) in source.document().iter() {
                // A client takes a list whole from one file, so it matters which an item is in.
                let owner = if key.contains('[') { source.path.as_str() } else { "" };
                values
                    .entry(key.to_owned())
                    .or_insert_with(|| (property.value.to_text().as_ref().into(), owner.into()));
            }
        }
        Ok((Some(values), documents.sources.iter().map(|source| source.path.to_string()).collect()))
    }

    /// Finds the version `to`, or else the last one in which the application had other values than it has.
    pub(super) fn past(
        &self,
        track: &TrackId,
        name: &str,
        good: &Release,
        to: Option<&str>,
    ) -> Result<Past, ViewError> {
        let (unit, head) = (self.unit_id(name), self.head.snapshot.version());
        let (line, lists) = (self.gate.steering.line(&unit), self.gate.ledger.standing(track, name, head).profiles);
        let refuse = |cause: String| ViewError::from(SourceError::BadRequest(cause));
        let mut earlier = Vec::new();
        let mut now = good.snapshot.clone();
        if let Some(line) = &line {
            // During a rollout, to go back is to end it.
            earlier.extend(line.run.is_some().then(|| line.stable.clone()));
            earlier.extend(line.earlier.iter().cloned());
            now = self.source.snapshot(&line.stable)?.filter(|_| line.run.is_none()).unwrap_or(now);
        }
        let recent = self.gate.ledger.recent(track);
        let older = recent.iter().skip_while(|version| ***version != *now.version());
        earlier.extend(older.filter(|_| line.as_ref().is_none_or(|line| line.earlier.is_empty())).cloned());
        let mut target = None;
        for version in to.map_or(earlier, |to| {
            let known = recent.iter().chain(line.iter().flat_map(|line| &line.earlier)).find(|it| it.starts_with(to));
            vec![known.cloned().unwrap_or_else(|| to.into())]
        }) {
            let Some(snapshot) = self.source.snapshot(&version)? else { continue };
            let release = self.read(snapshot, None)?;
            let failure = self.failures(&release, name, &lists)?.into_iter().next();
            if let Some(failure) = failure.as_ref().filter(|_| to.is_some()) {
                return Err(refuse(format!("{version} does not pass the gate: {}", failure.problem)));
            }
            let differs = self.differing(name, &*now, &version, &lists)?.is_some_and(|lists| !lists.is_empty());
            if to.is_some() || failure.is_none() && differs && self.exists(&release, name)? {
                target = Some(release.snapshot);
                break;
            }
        }
        let target = target.ok_or_else(|| match to {
            Some(to) => refuse(format!("there is no version {to}; give a commit id in full")),
            None => refuse(format!("no earlier version of {name} with other values is known; name one with --to")),
        })?;
        self.source.retain(&target);

        let mut paths = BTreeSet::new();
        for (snapshot, profiles) in
            [&good.snapshot, &target].into_iter().flat_map(|it| lists.iter().map(move |list| (it, list)))
        {
            for path in self.values(name, profiles, &**snapshot)?.1 {
                if self.head.snapshot.find(&path)? != target.find(&path)? {
                    paths.insert(path);
                }
            }
        }
        Ok(Past {
            unit,
            head: head.into(),
            good: good.snapshot.version().into(),
            target,
            paths: paths.into_iter().collect(),
        })
    }
}

/// By key: the value's text, and for an item of a list, its file.
type Values = HashMap<String, (Value, String)>;
