//! Directories on the server's own file system: Spring's `native` back end.

mod changes;
mod copies;
mod file;
mod hidden;
mod location;
mod roots;
mod scan;
mod settings;
mod tree;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use self::changes::Changes;
use self::copies::Copies;
use self::hidden::Hidden;
#[cfg(feature = "git")]
pub(crate) use self::hidden::resolve;
use self::location::Location;
use self::roots::Roots;
pub use self::settings::NativeSettings;
use self::tree::Tree;
use crate::freshness::{Freshness, Reading, Refresh, Schedule, blocking};
use crate::search::Search;
use crate::walk::Files;
use crate::{Backend, Check, Coordinates, Head, SettingsError, Snapshot, Source, SourceError, SourceStatus, watch};

/// How many versions [`Source::snapshot`] can find.
const KEPT_VERSIONS: usize = 16;

/// Serves a set of directories as one source.
pub struct NativeBackend(Arc<Directories>);

impl NativeBackend {
    /// Checks the settings. Nothing at or beneath the `hidden` paths is ever served.
    pub fn new(settings: &NativeSettings, hidden: &[PathBuf]) -> Result<Self, SettingsError> {
        let hidden = Hidden::new(hidden);
        let locations = location::parse_all(&settings.search_locations, &hidden)?;
        let outermost = locations.iter().filter(|location| location.outermost);
        let name = outermost.map(|location| location.shown.trim_end_matches('/')).collect::<Vec<_>>().join(",");
        let freshness = Freshness::new(&name, Schedule::WhenInvalid, None);
        Ok(Self(Arc::new(Directories {
            name: name.into(),
            locations,
            settings: settings.clone(),
            roots: Mutex::new(Roots::new(Changes::new(freshness.clone()), hidden, settings.watch)),
            freshness,
            versions: Mutex::default(),
            copies: OnceLock::new(),
        })))
    }

    /// Keeps copies of recent versions in `folder`, so that they can be served after a restart.
    pub fn copied_to(self, folder: &Path) -> std::io::Result<Self> {
        let bases = self.0.locations.iter().map(|location| location.base.clone()).collect();
        _ = self.0.copies.set(Copies::start(folder, bases)?);
        Ok(self)
    }
}

impl Backend for NativeBackend {
    fn sources(&self, _: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError> {
        Ok(self.eager())
    }

    fn eager(&self) -> Vec<Arc<dyn Source>> {
        vec![self.0.clone()]
    }

    fn status(&self) -> Vec<SourceStatus> {
        vec![self.0.freshness.status()]
    }
}

struct Directories {
    name: Arc<str>,
    locations: Vec<Location>,
    settings: NativeSettings,
    freshness: Arc<Freshness>,
    roots: Mutex<Roots>,
    /// Newest first.
    versions: Mutex<VecDeque<Arc<dyn Snapshot>>>,
    copies: OnceLock<Copies>,
}

impl Refresh for Directories {
    fn freshness(&self) -> &Arc<Freshness> {
        &self.freshness
    }

    fn refresh(self: Arc<Self>) -> Reading {
        blocking(self, Self::scan)
    }

    fn has_content(&self) -> bool {
        !self.versions.lock().is_empty()
    }
}

impl Directories {
    fn scan(&self) -> Result<bool, SourceError> {
        let mut roots = self.roots.lock();
        let updated = roots.update(&self.locations);
        if !roots.is_settled() {
            self.freshness.invalidate();
        }
        updated.map_err(|error| SourceError::unavailable(&self.name, error))?;

        let version = hex::encode(roots.digest().0);
        let mut versions = self.versions.lock();
        if versions.front().is_some_and(|newest| newest.version() == version) {
            return Ok(false);
        }
        versions.truncate(KEPT_VERSIONS - 1);
        versions.push_front(Arc::new(Files(Tree {
            source: self.name.clone(),
            version,
            public_version: self.settings.version.as_deref().map(Arc::from),
            top: roots.top(&self.locations),
            roots: roots.scanned().to_vec(),
        })));
        self.copies.get().iter().for_each(|copies| copies.keep_soon(&versions[0]));
        Ok(true)
    }
}

impl Source for Directories {
    fn name(&self) -> &str {
        &self.name
    }

    fn check(self: Arc<Self>) -> Check {
        watch::deliver();
        Freshness::check(self)
    }

    fn heads(&self, at: &Coordinates) -> Result<Vec<Head>, SourceError> {
        let newest = self.versions.lock().front().cloned();
        let snapshot = newest.ok_or_else(|| self.freshness.outage())?;
        let labels = match at.label.as_deref() {
            Some(_) if self.settings.last_label_wins && at.labels().count() > 1 => at.labels().collect(),
            label => vec![label.unwrap_or(&self.settings.default_label)],
        };
        let head = |label: &str| Head { label: label.to_owned(), snapshot: snapshot.clone(), exact: false };
        Ok(labels.into_iter().map(head).collect())
    }

    fn labels_share_files(&self) -> bool {
        true
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        let versions = self.versions.lock().clone();
        let found = versions.iter().find(|snapshot| snapshot.version() == version);
        let (None, Some(copies), Some(newest)) = (found, self.copies.get(), versions.front()) else {
            return Ok(found.cloned());
        };
        let copy = copies.open(version, newest.clone()).unwrap_or_else(|error| {
            tracing::warn!(version, %error, "the copy of an earlier version is damaged");
            None
        });
        self.versions.lock().extend(copy.clone());
        Ok(copy)
    }

    fn keeps_copies(&self) -> bool {
        self.copies.get().is_some()
    }

    fn retain(&self, snapshot: &Arc<dyn Snapshot>) {
        self.copies.get().iter().for_each(|copies| copies.keep_now(&**snapshot));
    }

    fn locations(&self, snapshot: &dyn Snapshot, at: &Coordinates, label: &str) -> Result<Vec<String>, SourceError> {
        let mut search = Search::new(snapshot);
        for location in &self.locations {
            search.add(&location.base, &location.rest, at, label)?;
        }
        if self.settings.add_label_locations {
            for location in self.locations.iter().filter(|location| !location.rest.has_placeholder()) {
                // In a list that `heads` left whole, the earlier label wins.
                for label in label.rsplit(',').map(str::trim).filter(|label| !label.is_empty()) {
                    search.add(&location.base, &location.rest.join(label)?, at, label)?;
                }
            }
        }
        Ok(search.finish())
    }

    fn describe(&self, path: &str) -> String {
        let holders = self.locations.iter().filter(|location| path.starts_with(&location.base));
        match holders.min_by_key(|location| path.len() - location.base.len()) {
            Some(location) => format!("{}{}", location.shown, &path[location.base.len()..]),
            None => format!("file:{path}"),
        }
    }
}
