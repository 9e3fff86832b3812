//! The service registry: which instances provide which service.
//!
//! ```text
//! members ── connections ──┐                                 ┌──> queries
//! leases ─── heartbeats ───┼──> service ──> listing, encoded ┤
//! store ──── persistent ───┘      │  ^        once           └──> subscribers
//!            and overrides        v  │ after a restart
//!                                roster
//! ```
//!
//! Each service has a lock of its own, which only changes take. Rights are the caller's to check.

mod claim;
mod error;
mod health;
mod inspect;
mod instance;
mod key;
mod leases;
mod listing;
mod member;
mod policy;
mod record;
mod roster;
mod service;
mod sweep;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use confluo_store::{Store, StoreError, now_ms};
use foldhash::HashMap;
use parking_lot::RwLock;

pub use self::claim::Lease;
pub use self::error::RegistryError;
pub use self::health::{Prober, Verdict};
pub use self::inspect::{Entry, Liveness, Summary};
pub use self::instance::{Address, DECLARED_ID, DEFAULT_CLUSTER, Instance, Metadata, Override, cluster_name};
pub use self::key::{ServiceKey, ServicePattern};
pub use self::listing::{Listing, Selected, Selection};
pub use self::member::{MAX_PER_MEMBER, MAX_SUBSCRIPTIONS, Member, Subscriber};
pub use self::policy::{Check, Cluster, Policy};
use self::roster::Roster;
use self::service::{Service, State};
use self::sweep::Totals;

/// The most instances of one service. Its list must fit the 10 MiB that clients accept.
pub const MAX_PER_SERVICE: usize = 10_000;
/// The most services that have instances, settings or subscribers.
pub const MAX_SERVICES: usize = 200_000;
/// The most instances in all. It is checked against a count that can be a second old.
pub const MAX_INSTANCES: usize = 1_000_000;

/// What the operator decides.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How long after a start the instances from before it stay listed, while their providers reconnect.
    pub restart_grace: Duration,
    /// The most characters in the names and values of one set of metadata.
    pub max_metadata: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { restart_grace: Duration::from_secs(30), max_metadata: 1024 }
    }
}

/// The registry. Clones are cheap.
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    settings: Settings,
    store: Store,
    services: papaya::HashMap<ServiceKey, Arc<Service>, foldhash::fast::RandomState>,
    /// Those who hear of services appearing and vanishing. Taken under a service's lock, never the other way round.
    watchers: RwLock<HashMap<u64, Arc<dyn Subscriber>>>,
    /// Held from reading what the store has until the change to it is committed.
    turn: tokio::sync::Mutex<()>,
    roster: Roster,
    totals: Totals,
    /// The highest stamp of any listing.
    highest_stamp: AtomicU64,
    /// The highest that was given for a service that is not in the map, or before the restart.
    floor_stamp: AtomicU64,
    next_member: AtomicU64,
    stopping: AtomicBool,
}

impl Registry {
    /// Loads what the store has, and the instances that were registered when the server last ran in `data_dir`.
    pub async fn open(store: Store, data_dir: &Path, settings: Settings) -> Result<Self, StoreError> {
        let shared = Arc::new(Shared {
            settings,
            store: store.clone(),
            services: papaya::HashMap::default(),
            watchers: RwLock::default(),
            turn: tokio::sync::Mutex::default(),
            roster: Roster::new(data_dir),
            totals: Totals::default(),
            highest_stamp: AtomicU64::new(0),
            floor_stamp: AtomicU64::new(0),
            next_member: AtomicU64::new(0),
            stopping: AtomicBool::new(false),
        });
        shared.restore();
        store.follow(record::PREFIX, &shared).await?;
        Ok(Self(shared))
    }

    /// Expires and saves, for ever. Start it when providers can reach the server: the grace counts from then.
    pub async fn maintain(self) {
        tokio::join!(self.keep_swept(), self.keep_saved());
    }

    /// From now on, an instance outlives its connection. Call it before closing connections, and [`Self::save`] after.
    pub fn stop(&self) {
        self.0.stopping.store(true, Ordering::Release);
        self.0.roster.touch();
    }

    /// What consumers see of `service` now. An unknown service has no instances.
    pub fn listing(&self, service: &ServiceKey) -> Arc<Listing> {
        let services = self.0.services.pin();
        if let Some(listing) = services.get(service).and_then(|found| found.listing.load_full()) {
            return listing;
        }
        let now = now_ms();
        // Raised before the second look, so that a service which appears after that gets a higher stamp.
        let floor = self.0.floor_stamp.fetch_max(now, Ordering::AcqRel).max(now);
        let Some(found) = services.get(service) else { return Arc::new(Listing::of(&State::default(), floor)) };
        let mut state = found.state.lock();
        found.listing.load_full().unwrap_or_else(|| {
            let last = if state.stamp == 0 { self.0.floor_stamp.load(Ordering::Acquire) } else { state.stamp };
            state.stamp = now.max(last + 1);
            self.0.highest_stamp.fetch_max(state.stamp, Ordering::AcqRel);
            let listing = Arc::new(Listing::of(&state, state.stamp));
            found.listing.store(Some(listing.clone()));
            listing
        })
    }

    fn edit<T>(&self, service: &ServiceKey, edit: impl FnOnce(&mut State) -> T) -> T {
        self.0.edit(service, edit)
    }

    /// An edit that has nothing to do in a service that is unknown.
    fn edit_known<T>(&self, service: &ServiceKey, edit: impl FnOnce(&mut State) -> T) -> Option<T> {
        let services = self.0.services.pin();
        let found = services.get(service)?;
        Some(self.0.apply(service, found, &mut found.state.lock(), edit))
    }

    fn read<T>(&self, service: &ServiceKey, read: impl FnOnce(&State) -> T) -> Option<T> {
        self.0.services.pin().get(service).map(|found| read(&found.state.lock()))
    }

    fn check_room(&self, service: &ServiceKey) -> Result<(), RegistryError> {
        if self.0.totals.instances.get() >= MAX_INSTANCES as i64 {
            return Err(RegistryError::Full(format!("the registry may hold {MAX_INSTANCES} instances")));
        }
        self.check_room_for_service(service)
    }

    fn check_room_for_service(&self, service: &ServiceKey) -> Result<(), RegistryError> {
        if self.0.services.len() >= MAX_SERVICES && !self.0.services.pin().contains_key(service) {
            return Err(RegistryError::Full(format!("the registry may hold {MAX_SERVICES} services")));
        }
        Ok(())
    }
}

impl Shared {
    fn all(&self) -> Vec<(ServiceKey, Arc<Service>)> {
        self.services.pin().iter().map(|(key, service)| (key.clone(), service.clone())).collect()
    }

    /// Runs `edit` under the service's lock, creating the service if need be.
    fn edit<T>(&self, key: &ServiceKey, edit: impl FnOnce(&mut State) -> T) -> T {
        let services = self.services.pin();
        loop {
            let service = services.get(key).unwrap_or_else(|| services.get_or_insert_with(key.clone(), Arc::default));
            let mut state = service.state.lock();
            if !state.retired {
                return self.apply(key, service, &mut state, edit);
            }
        }
    }

    /// Runs `edit` on the locked `state`, and makes known what it changed.
    fn apply<T>(
        &self,
        key: &ServiceKey,
        service: &Service,
        state: &mut State,
        edit: impl FnOnce(&mut State) -> T,
    ) -> T {
        let existed = state.exists();
        let outcome = edit(state);
        if std::mem::take(&mut state.changed) {
            self.roster.touch();
            // With no listing, nobody has read since the subscribers were last told.
            if service.listing.load().is_some() {
                service.listing.store(None);
                state.subscribers.values().for_each(|subscriber| subscriber.changed(key));
            }
            if state.exists() != existed {
                self.watchers.read().values().for_each(|watcher| watcher.presence(key));
            }
        }
        outcome
    }
}
