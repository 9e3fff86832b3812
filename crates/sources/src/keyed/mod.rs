//! Databases and secret managers, which answer for keys and have no version of their own.
//!
//! Each list of names, label and pass gets a source. It remembers every address that its requests have needed and reads
//! them together in each round, so both requests of a client's load see one version.

mod copies;
mod fault;
mod order;
mod service;
mod snapshot;
mod source;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use aws_lc_rs::hmac;
use confluo_env::Seconds;
use quick_cache::sync::Cache;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

pub(crate) use self::fault::Fault;
pub(crate) use self::order::{DEFAULT_PROFILE, Order, Place, SHARED, Wanted};
pub(crate) use self::service::{Address, Found, Nature, Outcome, Query, Service, each};
use self::source::{KeyedSource, Scope};
use crate::freshness::Schedule;
use crate::pool::Pool;
use crate::{Backend, ContentId, Coordinates, Source, SourceError, SourceStatus};

/// The rounds that one service is sent at a time.
const ROUNDS_AT_ONCE: usize = 16;
/// The contents that sources share rather than hold a copy of.
const SHARED_CONTENTS: usize = 256;

/// The settings that every service has.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct ReadingSettings {
    /// Seconds between readings. 0 reads for every request, and less never reads again.
    pub refresh_rate: i64,
    /// How long one reading may take.
    pub timeout: Seconds,
}

impl Default for ReadingSettings {
    fn default() -> Self {
        Self { refresh_rate: 0, timeout: Seconds(Duration::from_secs(5)) }
    }
}

/// What the server gives every service.
#[derive(Clone)]
pub struct Surroundings {
    /// Where last good copies may be kept.
    pub folder: PathBuf,
    /// Keys the versions, so that one cannot be used to test guesses at a secret.
    pub key: [u8; 16],
    /// When and for how long to read.
    pub reading: ReadingSettings,
}

/// Serves one database or secret manager.
pub struct KeyedBackend {
    shared: Arc<Shared>,
    pool: Pool<Scope, KeyedSource>,
}

/// What the sources of one service have in common.
struct Shared {
    service: Box<dyn Service>,
    schedule: Schedule,
    timeout: Duration,
    folder: Option<PathBuf>,
    key: hmac::Key,
    contents: Cache<ContentId, Arc<Found>>,
    turns: Arc<Semaphore>,
    rounds: AtomicU64,
    runtime: Handle,
}

impl KeyedBackend {
    /// Call it inside the runtime.
    pub(crate) fn new(service: impl Service, Surroundings { folder, key, reading }: Surroundings) -> Self {
        let shared = Shared {
            folder: (!service.nature().is_secret).then_some(folder),
            service: Box::new(service),
            schedule: Schedule::at_rate(reading.refresh_rate),
            timeout: reading.timeout.0,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            contents: Cache::new(SHARED_CONTENTS),
            turns: Arc::new(Semaphore::new(ROUNDS_AT_ONCE)),
            rounds: AtomicU64::new(0),
            runtime: Handle::current(),
        };
        Self { shared: Arc::new(shared), pool: Pool::start() }
    }
}

impl Shared {
    fn digest(&self, bytes: &[u8]) -> String {
        hex::encode(&hmac::sign(&self.key, bytes).as_ref()[..10])
    }
}

impl Backend for KeyedBackend {
    fn sources(&self, at: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError> {
        let service = &self.shared.service;
        let scope = Scope {
            names: at.name.clone(),
            label: at.label.clone().or_else(|| service.nature().default_label.clone()),
            pass: Arc::new(service.admit(&at.pass.clone().unwrap_or_default())?),
        };
        let source = self.pool.get(scope, |scope| KeyedSource::new(scope.clone(), self.shared.clone()));
        source.want(at)?;
        Ok(vec![source])
    }

    fn eager(&self) -> Vec<Arc<dyn Source>> {
        Vec::new()
    }

    fn status(&self) -> Vec<SourceStatus> {
        let failure = self.pool.all().iter().filter_map(|source| source.failure()).min_by_key(|(_, since)| *since);
        let refreshes = self.shared.rounds.load(Ordering::Relaxed);
        vec![SourceStatus { name: self.shared.service.nature().name.clone(), failure, refreshes }]
    }

    fn takes_passes(&self) -> bool {
        self.shared.service.nature().takes_passes
    }

    fn is_listable(&self) -> bool {
        false
    }
}
