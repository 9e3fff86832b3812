//! What one service holds for one application, read in rounds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::snapshot::{Holdings, KeyedSnapshot};
use super::{Address, Fault, Found, Outcome, Query, Shared, copies};
use crate::freshness::{Freshness, Reading, Refresh, Schedule};
use crate::pace::Pace;
use crate::pool::{Pooled, Usage};
use crate::{Check, Coordinates, Head, Pass, Snapshot, Source, SourceError};

const KEPT_VERSIONS: usize = 16;
const MAX_SHARED_BYTES: usize = 256 << 10;
/// The most that one request may look for, and the most empty addresses that a source goes on reading.
const MAX_ADDRESSES: usize = 512;
/// The label of a request that names none, where the service has no default.
const NO_LABEL: &str = "(default)";

/// What the requests that share a source have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub(super) names: String,
    pub(super) label: Option<String>,
    pub(super) pass: Arc<Pass>,
}

pub(super) struct KeyedSource {
    name: String,
    pub(super) scope: Scope,
    pub(super) shared: Arc<Shared>,
    freshness: Arc<Freshness>,
    memory: Mutex<Memory>,
    /// Held during a reading, so that an older one never replaces a newer one. It says whether the copy was opened.
    turn: tokio::sync::Mutex<bool>,
    /// Held while the copy is written.
    saving: Mutex<()>,
    usage: Usage,
}

#[derive(Default)]
struct Memory {
    /// Addresses for the next round to add.
    wanted: BTreeSet<Address>,
    /// The application that each address is for.
    owners: BTreeMap<Address, String>,
    /// The newest first, then by last use.
    versions: VecDeque<Arc<KeyedSnapshot>>,
}

impl KeyedSource {
    pub(super) fn new(mut scope: Scope, shared: Arc<Shared>) -> Self {
        scope.label.take_if(|label| label == NO_LABEL);
        let service = &shared.service.nature().name;
        let Pass { token, project, prefix } = &*scope.pass;
        let mut name = format!("{service} for {}", scope.names);
        if *scope.pass != Pass::default() {
            name += &format!(" as {}", shared.digest(format!("{token:?}{project:?}{prefix:?}").as_bytes()));
        }
        // Only the service can say whether a caller's token is still good.
        let schedule = if token.is_some() { Schedule::EveryCheck } else { shared.schedule };
        let freshness = Freshness::paced(service, schedule, Pace::QUERIES, Some(shared.turns.clone()));
        let (memory, turn, saving, usage) = Default::default();
        Self { name, scope, shared, freshness, memory, turn, saving, usage }
    }

    fn is_callers(&self) -> bool {
        self.scope.pass.token.is_some()
    }

    pub(super) fn error(&self, fault: &Fault) -> SourceError {
        fault.for_request(&self.shared.service.nature().name, self.is_callers())
    }

    pub(super) fn failure(&self) -> Option<(String, SystemTime)> {
        self.freshness.status().failure.filter(|_| !self.is_callers() && self.is_watched())
    }

    /// One that has nothing is not read again unasked, so its failure says nothing once requests have stopped.
    fn is_watched(&self) -> bool {
        self.has_content() || self.freshness.failed_lately()
    }

    pub(super) fn plan(&self, at: &Coordinates) -> Result<Vec<super::Wanted>, SourceError> {
        let at = Coordinates { label: self.scope.label.clone(), pass: Some(self.scope.pass.clone()), ..at.clone() };
        let plan = self.shared.service.plan(&at);
        if plan.len() > MAX_ADDRESSES {
            let cause = format!("these names, profiles and labels need more than {MAX_ADDRESSES} lookups");
            return Err(SourceError::BadRequest(cause));
        }
        Ok(plan)
    }

    /// Has the next round read what `at` needs.
    pub(super) fn want(&self, at: &Coordinates) -> Result<(), SourceError> {
        let plan = self.plan(at)?;
        let memory = &mut *self.memory.lock();
        for wanted in plan {
            let is_known = memory.versions.front().is_some_and(|it| it.holdings.contains_key(&wanted.address));
            if !is_known && memory.wanted.len() < MAX_ADDRESSES {
                memory.wanted.insert(wanted.address.clone());
            }
            if let Some((owner, _)) = wanted.chosen_by.filter(|_| is_known || memory.wanted.contains(&wanted.address)) {
                memory.owners.entry(wanted.address).or_insert(owner);
            }
        }
        Ok(())
    }

    pub(super) fn owns(&self, holdings: &Holdings, is_owner: impl Fn(&str) -> bool) -> bool {
        let is_present = |address| matches!(holdings.get(address), Some(Ok(Some(_))));
        self.memory.lock().owners.iter().any(|(address, owner)| is_owner(owner) && is_present(address))
    }

    fn newest(&self) -> Option<Arc<KeyedSnapshot>> {
        self.memory.lock().versions.front().cloned()
    }

    /// What is at these addresses now, for a snapshot that lacks them. Blocks.
    pub(super) fn learn(self: &Arc<Self>, addresses: &[Address]) -> Result<Holdings, SourceError> {
        let known = || {
            let newest = self.newest()?;
            addresses.iter().map(|it| Some((it.clone(), newest.holdings.get(it)?.clone()))).collect::<Option<_>>()
        };
        known().map(Ok).unwrap_or_else(|| {
            if self.freshness.state().stale {
                return Err(self.freshness.outage());
            }
            self.shared.runtime.block_on(async {
                let _turn = self.turn.lock().await;
                let mut holdings = self.newest().map(|it| it.holdings.clone()).unwrap_or_default();
                let lacking: BTreeSet<_> = addresses.iter().filter(|it| !holdings.contains_key(it)).collect();
                let queries: Vec<_> =
                    lacking.into_iter().map(|it| Query { address: it.clone(), known: None }).collect();
                let outcomes = self.read(&queries).await.map_err(|fault| {
                    // The next request then finds the failure in a round, which is shared and remembered.
                    self.freshness.invalidate();
                    self.error(&fault)
                })?;
                holdings.extend(queries.into_iter().map(|query| query.address).zip(outcomes));
                if self.publish(holdings.clone()) {
                    self.freshness.advance();
                }
                Ok(holdings)
            })
        })
    }

    /// Only a missing right concerns one address alone.
    async fn read(&self, queries: &[Query]) -> Result<Vec<Outcome>, Fault> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let Shared { service, timeout, rounds, contents, .. } = &*self.shared;
        rounds.fetch_add(1, Ordering::Relaxed);
        let reading = tokio::time::timeout(*timeout, service.read(queries, &self.scope.pass));
        let outcomes = reading.await.map_err(|_| Fault::Timeout(timeout.as_secs()))??;
        let share = |found: Arc<Found>| match contents.get(&found.id) {
            Some(same) if (&same.version, &same.tag) == (&found.version, &found.tag) => same,
            _ if found.bytes.len() > MAX_SHARED_BYTES => found,
            _ => {
                contents.insert(found.id, found.clone());
                found
            }
        };
        let settle = |outcome: Outcome| match outcome {
            Err(denied @ Fault::Denied(_)) => Ok(Err(denied)),
            outcome => Ok(Ok(outcome?.map(share))),
        };
        outcomes.into_iter().map(settle).collect()
    }

    async fn round(self: Arc<Self>) -> Result<bool, SourceError> {
        let mut has_opened = self.turn.lock().await;
        if !std::mem::replace(&mut *has_opened, true) {
            self.open_copy().await;
        }
        let before = self.newest();
        let before = before.as_ref().map(|it| &it.holdings);
        let queries = self.queries(before);
        let outcomes = self.read(&queries).await.map_err(|fault| {
            if self.is_callers() {
                self.memory.lock().versions.clear();
            }
            self.error(&fault)
        })?;
        // Losing the right to something that was being served is an outage, and what is still readable stays fresh.
        let lost = queries.iter().zip(&outcomes).find(|(query, it)| query.known.is_some() && it.is_err());
        let lost = lost.and_then(|(_, outcome)| outcome.clone().err()).filter(|_| !self.is_callers());
        let holdings = queries.into_iter().zip(outcomes).map(|(Query { address, .. }, outcome)| {
            let old = before.and_then(|it| it.get(&address)).filter(|_| lost.is_some() && outcome.is_err());
            (address, old.cloned().unwrap_or(outcome))
        });
        let changed = self.publish(holdings.collect());
        let Some(fault) = lost else { return Ok(changed) };
        if changed {
            self.freshness.advance();
        }
        Err(self.error(&fault))
    }

    /// All that was read before and all that is newly wanted. Invented profiles cannot make that grow without end.
    fn queries(&self, before: Option<&Holdings>) -> Vec<Query> {
        let known = before.into_iter().flatten().map(|(address, it)| (address.clone(), it.clone().ok().flatten()));
        let mut all: BTreeMap<_, _> = known.collect();
        let memory = &mut *self.memory.lock();
        if all.values().filter(|found| found.is_none()).count() > MAX_ADDRESSES {
            all.retain(|_, found| found.is_some());
            memory.owners.retain(|address, _| all.contains_key(address) || memory.wanted.contains(address));
        }
        memory.wanted.iter().for_each(|address| _ = all.entry(address.clone()).or_default());
        all.into_iter().map(|(address, known)| Query { address, known }).collect()
    }

    /// Says whether anything differs.
    fn publish(self: &Arc<Self>, holdings: Holdings) -> bool {
        let mut memory = self.memory.lock();
        memory.wanted.retain(|address| !holdings.contains_key(address));
        if memory.versions.front().is_some_and(|newest| newest.holds(&holdings)) {
            return false;
        }
        let snapshot = KeyedSnapshot::new(self, holdings);
        memory.versions.retain(|kept| kept.version() != snapshot.version());
        memory.versions.truncate(KEPT_VERSIONS - 1);
        memory.versions.push_front(snapshot);
        drop(memory);
        if self.keeps_copies() {
            let source = self.clone();
            self.shared.runtime.spawn_blocking(move || source.save_copy());
        }
        true
    }

    fn copy_path(&self) -> Option<std::path::PathBuf> {
        let name = self.shared.digest(format!("{}\0{:?}", self.name, self.scope.label).as_bytes());
        Some(self.shared.folder.as_ref()?.join(name + ".json"))
    }

    fn save_copy(&self) {
        let Some(path) = self.copy_path() else { return };
        let _saving = self.saving.lock();
        let versions = self.memory.lock().versions.clone();
        if let Err(error) = copies::save(&path, versions.iter().map(|snapshot| &snapshot.holdings)) {
            tracing::warn!(source = self.name, %error, "no copy is kept, so a restart would forget this version");
        }
    }

    async fn open_copy(self: &Arc<Self>) {
        let Some(path) = self.copy_path() else { return };
        match tokio::task::spawn_blocking(move || copies::open(&path)).await.unwrap_or_else(|it| Err(it.into())) {
            Ok(versions) => {
                self.memory.lock().versions = versions.into_iter().map(|it| KeyedSnapshot::new(self, it)).collect();
            }
            Err(error) => tracing::warn!(source = self.name, %error, "the last good copy is damaged"),
        }
    }

    fn has_own(&self) -> bool {
        self.newest().is_some_and(|newest| self.owns(&newest.holdings, |owner| owner != super::SHARED))
    }
}

impl Pooled for KeyedSource {
    fn usage(&self) -> &Usage {
        &self.usage
    }

    fn is_precious(&self) -> bool {
        !self.is_callers() && self.has_own()
    }
}

impl Refresh for KeyedSource {
    fn freshness(&self) -> &Arc<Freshness> {
        &self.freshness
    }

    fn refresh(self: Arc<Self>) -> Reading {
        Box::pin(self.round())
    }

    fn has_content(&self) -> bool {
        !self.memory.lock().versions.is_empty()
    }

    fn may_be_stale(&self) -> bool {
        !self.is_callers() && self.has_content()
    }
}

impl Source for KeyedSource {
    fn name(&self) -> &str {
        &self.name
    }

    fn check(self: Arc<Self>) -> Check {
        self.usage.note();
        Freshness::check(self)
    }

    fn fetches(&self) -> bool {
        self.freshness.fetches()
    }

    fn glance(self: Arc<Self>) -> Check {
        self.usage.note();
        Freshness::glance(self)
    }

    fn invalidate(&self) {
        self.freshness.invalidate();
    }

    fn heads(&self, _: &Coordinates) -> Result<Vec<Head>, SourceError> {
        let snapshot = self.newest().ok_or_else(|| self.freshness.outage())?;
        Ok(vec![Head { label: self.scope.label.as_deref().unwrap_or(NO_LABEL).to_owned(), snapshot, exact: false }])
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        Ok(self.memory.lock().versions.iter().find(|kept| kept.version() == version).map(|kept| kept.clone() as _))
    }

    fn keeps_recent(&self) -> bool {
        true
    }

    /// Not for a name with nothing of its own, as anyone can invent those.
    fn keeps_copies(&self) -> bool {
        self.shared.folder.is_some() && (self.has_own() || self.copy_path().is_some_and(|path| path.exists()))
    }

    fn retain(&self, snapshot: &Arc<dyn Snapshot>) {
        let versions = &mut self.memory.lock().versions;
        if let Some(place @ 2..) = versions.iter().position(|kept| kept.version() == snapshot.version()) {
            versions.make_contiguous()[1..=place].rotate_right(1);
        }
    }

    fn locations(&self, _: &dyn Snapshot, _: &Coordinates, _: &str) -> Result<Vec<String>, SourceError> {
        Ok(vec![String::new()])
    }

    fn describe(&self, path: &str) -> String {
        path.to_owned()
    }
}
