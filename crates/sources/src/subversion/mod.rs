//! Subversion, through the `svn` program. Each revision that is served is exported to a folder that never changes.

mod client;
mod export;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use confluo_env::Seconds;
use parking_lot::Mutex;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::client::Client;
use self::export::{Exports, Revision};
use crate::freshness::{Freshness, Reading, Refresh, Schedule, blocking};
use crate::search::{Search, SearchPath};
use crate::walk::Files;
use crate::{Backend, Check, Coordinates, Head, SettingsError, Snapshot, Source, SourceError, SourceStatus};

const KEPT_REVISIONS: usize = 4;

/// The settings under `spring.cloud.config.server.svn`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct SubversionSettings {
    uri: String,
    username: Option<String>,
    password: Option<SecretString>,
    search_paths: Vec<String>,
    default_label: String,
    refresh_rate: i64,
    timeout: Seconds,
    /// Nothing is checked out, so this has no effect.
    basedir: Option<IgnoredAny>,
}

impl Default for SubversionSettings {
    fn default() -> Self {
        let (uri, username, password, search_paths, refresh_rate, basedir) = Default::default();
        let (default_label, timeout) = ("trunk".to_owned(), Seconds(Duration::from_secs(60)));
        Self { uri, username, password, search_paths, default_label, refresh_rate, timeout, basedir }
    }
}

/// Serves one repository.
pub struct SubversionBackend(Arc<Repository>);

struct Repository {
    client: Client,
    exports: Exports,
    search_paths: Vec<SearchPath>,
    default_label: String,
    freshness: Arc<Freshness>,
    /// The newest first, then by last use.
    revisions: Mutex<VecDeque<Arc<Files<Revision>>>>,
}

impl SubversionBackend {
    /// Checks the settings, and contacts nothing. Exports go beneath `cache`. Call it inside the runtime.
    pub fn new(settings: &SubversionSettings, cache: &Path) -> Result<Self, SettingsError> {
        let client = Client::new(settings)?;
        let paths = [""].into_iter().chain(settings.search_paths.iter().map(String::as_str)).map(SearchPath::parse);
        let search_paths =
            paths.collect::<Result<_, _>>().map_err(|cause| SettingsError::new("search-paths", cause))?;
        let (exports, last) = Exports::open(cache, &client.url).map_err(|error| SettingsError::new("uri", error))?;
        Ok(Self(Arc::new(Repository {
            freshness: Freshness::new(&client.url, Schedule::at_rate(settings.refresh_rate), None),
            client,
            exports,
            search_paths,
            default_label: settings.default_label.clone(),
            revisions: Mutex::new(last.map(|revision| Arc::new(Files(revision))).into_iter().collect()),
        })))
    }
}

impl Backend for SubversionBackend {
    fn sources(&self, _: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError> {
        Ok(vec![self.0.clone()])
    }

    fn eager(&self) -> Vec<Arc<dyn Source>> {
        Vec::new()
    }

    fn status(&self) -> Vec<SourceStatus> {
        vec![self.0.freshness.status()]
    }
}

impl Repository {
    fn catch_up(&self) -> Result<bool, SourceError> {
        let outage = |cause| SourceError::unavailable(&self.client.url, cause);
        let info = self.client.info("HEAD").map_err(outage)?;
        if self.revisions.lock().front().is_some_and(|newest| newest.0.is(&info)) {
            return Ok(false);
        }
        let revision = self.exports.of(&self.client, &info).map_err(outage)?;
        self.exports.mark_newest(&revision).map_err(|error| outage(error.to_string()))?;
        let mut revisions = self.revisions.lock();
        revisions.truncate(KEPT_REVISIONS - 1);
        revisions.push_front(Arc::new(Files(revision)));
        Ok(true)
    }

    /// The folder that a label names, if there is one.
    fn folder(snapshot: &dyn Snapshot, label: &str) -> Result<Option<String>, SourceError> {
        for folder in ["", "branches/", "tags/"].map(|parent| format!("{parent}{}/", label.trim_matches('/'))) {
            if folder == "/" || snapshot.has_folder(&folder)? {
                return Ok(Some(folder.trim_start_matches('/').to_owned()));
            }
        }
        Ok(None)
    }
}

impl Refresh for Repository {
    fn freshness(&self) -> &Arc<Freshness> {
        &self.freshness
    }

    fn refresh(self: Arc<Self>) -> Reading {
        blocking(self, Self::catch_up)
    }

    fn has_content(&self) -> bool {
        !self.revisions.lock().is_empty()
    }
}

impl Source for Repository {
    fn name(&self) -> &str {
        &self.client.url
    }

    fn check(self: Arc<Self>) -> Check {
        Freshness::check(self)
    }

    fn fetches(&self) -> bool {
        self.freshness.fetches()
    }

    fn glance(self: Arc<Self>) -> Check {
        Freshness::glance(self)
    }

    fn invalidate(&self) {
        self.freshness.invalidate();
    }

    fn heads(&self, at: &Coordinates) -> Result<Vec<Head>, SourceError> {
        let newest = self.revisions.lock().front().cloned();
        let snapshot = newest.ok_or_else(|| self.freshness.outage())?;
        let label = at.label.clone().unwrap_or_else(|| self.default_label.clone());
        match Self::folder(&*snapshot, &label)? {
            Some(_) => Ok(vec![Head { label, snapshot, exact: false }]),
            None if self.freshness.state().stale => Err(self.freshness.outage()),
            None => Err(SourceError::NoSuchLabel(label)),
        }
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        let known = self.revisions.lock().iter().find(|revision| revision.version() == version).cloned();
        if known.is_some() || version.parse::<u64>().is_err() {
            return Ok(known.map(|revision| revision as _));
        }
        let revision = match self.client.info(version).and_then(|info| self.exports.of(&self.client, &info)) {
            Ok(revision) => Arc::new(Files(revision)),
            Err(cause) if client::is_absence(&cause) => return Ok(None),
            Err(cause) => return Err(SourceError::unavailable(&self.client.url, cause)),
        };
        let mut revisions = self.revisions.lock();
        if !revisions.is_empty() {
            revisions.insert(1, revision.clone());
            revisions.truncate(4 * KEPT_REVISIONS);
        }
        Ok(Some(revision))
    }

    fn keeps_history(&self) -> bool {
        true
    }

    fn locations(&self, snapshot: &dyn Snapshot, at: &Coordinates, label: &str) -> Result<Vec<String>, SourceError> {
        let mut search = Search::new(snapshot);
        if let Some(folder) = Self::folder(snapshot, label)? {
            self.search_paths.iter().try_for_each(|path| search.add(&folder, path, at, label))?;
        }
        Ok(search.finish())
    }

    fn describe(&self, path: &str) -> String {
        format!("{}/{path}", self.client.url)
    }
}
