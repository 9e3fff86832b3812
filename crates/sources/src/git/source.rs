//! One repository as a [`Source`].

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use super::expansions::Admission;
use super::labels::{self, MAIN, MASTER};
use super::local::LocalRefs;
use super::mirror::Refs;
use super::repo::Repo;
use super::uri::{Scheme, Uri};
use super::{Context, snapshot};
use crate::freshness::{Freshness, Reading, Refresh, Schedule, blocking};
use crate::search::Search;
use crate::{Check, Coordinates, Head, Snapshot, Source, SourceError, State, watch};

/// How many labels' commits are remembered. Past it, all are looked up again.
const MAX_REMEMBERED_LABELS: usize = 1024;

pub(super) struct GitSource {
    repo: Arc<Repo>,
    freshness: Arc<Freshness>,
    /// Set if a request named this repository, which therefore need not exist.
    admission: Option<Admission>,
    tracking: Mutex<Tracking>,
    has_content: AtomicBool,
    /// By label, with the generation in which each was looked up.
    heads: RwLock<HashMap<String, (u64, Option<Head>)>>,
}

enum Tracking {
    Local(Box<LocalRefs>),
    /// The refs of the current generation.
    Remote(Option<Arc<Refs>>),
}

impl GitSource {
    pub(super) fn new(context: &Arc<Context>, uri: Uri, cache: PathBuf, admission: Option<Admission>) -> Arc<Self> {
        let is_local = uri.scheme == Scheme::File;
        let schedule = if is_local { Schedule::WhenInvalid } else { Schedule::at_rate(context.settings.refresh_rate) };
        let turns = admission.as_ref().filter(|_| !is_local).map(Admission::turns);
        let freshness = Freshness::new(&uri.name(), schedule, turns);
        let local = is_local.then(|| LocalRefs::new(freshness.clone(), context.settings.watch));
        Arc::new(Self {
            repo: Arc::new(Repo::new(context.clone(), uri, cache)),
            freshness,
            admission,
            tracking: Mutex::new(local.map(Box::new).map_or(Tracking::Remote(None), Tracking::Local)),
            has_content: AtomicBool::new(false),
            heads: RwLock::default(),
        })
    }

    fn catch_up(&self) -> Result<bool, SourceError> {
        match (&mut *self.tracking.lock(), &self.repo.mirror) {
            (Tracking::Local(refs), _) => refs.refresh(&self.repo),
            (Tracking::Remote(published), Some(mirror)) => {
                self.admission.iter().for_each(Admission::make_room);
                mirror.fetch(&self.repo.objects, None)?;
                let refs = mirror.refs();
                let moved = refs.as_ref().map(Arc::as_ptr) != published.as_ref().map(Arc::as_ptr);
                *published = refs;
                Ok(moved)
            }
            (Tracking::Remote(_), None) => Ok(false),
        }
    }

    fn head(&self, label: &str, state: State) -> Result<Option<Head>, SourceError> {
        // A mirror can answer during an outage. A local repository cannot, so what it last said stands.
        let is_gone = state.stale && self.repo.mirror.is_none();
        match self.heads.read().get(label) {
            Some((generation, head)) if *generation == state.generation || is_gone => return Ok(head.clone()),
            _ if is_gone => return Err(self.freshness.outage()),
            _ => {}
        }
        let head = labels::resolve(&self.repo, label)?.map(|(commit, exact)| Head {
            label: label.to_owned(),
            snapshot: snapshot::of(&self.repo, commit),
            exact,
        });
        let mut heads = self.heads.write();
        // Of the absent labels only `main` is worth remembering, as every request for `master` may pass it.
        if head.is_none() && label != MAIN {
            heads.remove(label);
            return Ok(None);
        }
        if heads.len() >= MAX_REMEMBERED_LABELS {
            heads.clear();
        }
        heads.insert(label.to_owned(), (state.generation, head.clone()));
        Ok(head)
    }
}

impl Refresh for GitSource {
    fn freshness(&self) -> &Arc<Freshness> {
        &self.freshness
    }

    fn refresh(self: Arc<Self>) -> Reading {
        blocking(self, |source| {
            let may_be_missing = || source.admission.is_some() && !source.has_content();
            let explain = |error| if may_be_missing() { error } else { source.repo.as_outage(error) };
            let moved = source.catch_up().map_err(explain)?;
            if !source.has_content.swap(true, Ordering::SeqCst) {
                source.admission.iter().for_each(Admission::refund);
            }
            Ok(moved)
        })
    }

    fn has_content(&self) -> bool {
        self.has_content.load(Ordering::SeqCst) || self.repo.mirror.as_ref().is_some_and(|it| it.refs().is_some())
    }
}

impl Source for GitSource {
    fn name(&self) -> &str {
        &self.repo.name
    }

    fn check(self: Arc<Self>) -> Check {
        if self.repo.mirror.is_none() {
            watch::deliver();
        }
        Freshness::check(self)
    }

    fn fetches(&self) -> bool {
        self.freshness.fetches()
    }

    fn glance(self: Arc<Self>) -> Check {
        if self.fetches() { Freshness::glance(self) } else { self.check() }
    }

    fn invalidate(&self) {
        self.freshness.invalidate();
    }

    fn heads(&self, at: &Coordinates) -> Result<Vec<Head>, SourceError> {
        if !self.has_content() {
            return Err(self.freshness.outage());
        }
        let settings = &self.repo.context.settings;
        let state = self.freshness.state();
        let mut labels: Vec<_> = at.labels().collect();
        if labels.is_empty() {
            labels.extend(settings.default_label.split(',').map(str::trim).filter(|label| !label.is_empty()));
        }
        let try_master = settings.try_master_branch && (labels.len() == 1 || settings.default_label == MAIN);
        let mut heads = Vec::with_capacity(labels.len());
        for &label in &labels {
            let head = match self.head(label, state)? {
                None if label == MAIN && try_master => self.head(MASTER, state)?,
                head => head,
            };
            match head {
                Some(head) => heads.push(head),
                // It may have been made since the source was last seen.
                None if state.stale => return Err(self.freshness.outage()),
                None if settings.continue_on_multiple_label_failure => {}
                None => return Err(SourceError::NoSuchLabel(label.to_owned())),
            }
        }
        if heads.is_empty() { Err(SourceError::NoSuchLabel(labels.join(","))) } else { Ok(heads) }
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        let commit = if labels::is_full_id(version) { self.repo.commit(version)? } else { None };
        Ok(commit.map(|commit| snapshot::of(&self.repo, commit)))
    }

    fn keeps_history(&self) -> bool {
        true
    }

    fn restore(&self, restoration: &crate::Restoration<'_>) -> Result<String, SourceError> {
        let restored = self.repo.restore(restoration);
        self.freshness.invalidate();
        restored.map_err(|cause| SourceError::unavailable(&self.repo.name, cause))
    }

    fn locations(&self, snapshot: &dyn Snapshot, at: &Coordinates, label: &str) -> Result<Vec<String>, SourceError> {
        let mut search = Search::new(snapshot);
        for path in &self.repo.context.search_paths {
            search.add("", path, at, label)?;
        }
        Ok(search.finish())
    }

    fn describe(&self, path: &str) -> String {
        format!("{}/{path}", self.repo.name)
    }
}
