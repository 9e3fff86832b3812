//! What time takes away: silent instances, those that did not come back after a restart, and overrides of the dead.

use std::sync::atomic::Ordering;
use std::time::Duration;

use confluo_store::Proposal;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep};

use super::claim::Keeper;
use super::record::Place;
use super::service::State;
use super::{Address, Registry};

const EVERY: Duration = Duration::from_secs(1);
/// How long an override waits for its process. Only one that declares an id can be recognised when it comes back.
const ORPHAN_WAIT: Duration = Duration::from_secs(600);

/// As of the last sweep.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) instances: Gauge,
    unhealthy: Gauge,
    remembered: Gauge,
    services: Gauge,
    subscriptions: Gauge,
}

impl State {
    fn expire(&mut self, now: Instant, forgets: bool) {
        let mut changed = false;
        self.claims.retain_mut(|claim| {
            let was_healthy = claim.healthy;
            let stays = claim.survives(now) && !(forgets && claim.keeper == Keeper::Remembered);
            changed |= !stays || claim.healthy != was_healthy;
            stays
        });
        self.changed |= changed;
        if self.claims.len() < self.claims.capacity() / 4 {
            self.claims.shrink_to_fit();
        }
    }

    /// The overrides that have waited long enough.
    fn orphans(&mut self, now: Instant) -> Vec<Address> {
        let mut overrides = std::mem::take(&mut self.overrides);
        for (address, found) in &mut overrides {
            let is_alive = self.claims_at(address).iter().any(|claim| claim.life == found.life);
            found.orphaned = (!is_alive).then(|| found.orphaned.unwrap_or(now));
        }
        self.overrides = overrides;
        let due = self.overrides.iter().filter(|(_, it)| it.orphaned.is_some_and(|since| now - since > ORPHAN_WAIT));
        due.map(|(address, _)| address.clone()).collect()
    }
}

impl Registry {
    /// Adds the registry's gauges to `metrics`.
    pub fn register_metrics(&self, metrics: &mut prometheus_client::registry::Registry) {
        let (metrics, totals) = (metrics.sub_registry_with_prefix("registry"), &self.0.totals);
        for (name, help, gauge) in [
            ("services", "Services that have instances or settings", &totals.services),
            ("instances", "Registered instances", &totals.instances),
            ("instances_unhealthy", "Registered instances that are unhealthy", &totals.unhealthy),
            ("instances_remembered", "Instances that have yet to come back after a restart", &totals.remembered),
            ("subscriptions", "Subscriptions to services", &totals.subscriptions),
        ] {
            metrics.register(name, help, gauge.clone());
        }
    }

    pub(super) async fn keep_swept(&self) {
        // Nobody could send a heartbeat before now.
        let started = Instant::now();
        for (_, service) in self.0.all() {
            for claim in &mut service.state.lock().claims {
                if let Keeper::Lease { renewed, .. } = &mut claim.keeper {
                    *renewed = started;
                }
            }
        }
        loop {
            if !self.0.stopping.load(Ordering::Acquire) {
                self.sweep(started.elapsed() >= self.0.settings.restart_grace);
            }
            self.drop_orphans().await;
            sleep(EVERY).await;
        }
    }

    fn sweep(&self, forgets: bool) {
        let now = Instant::now();
        let [mut services, mut instances, mut unhealthy, mut remembered, mut subscriptions] = [0; 5];
        for (key, service) in self.0.all() {
            let mut state = service.state.lock();
            self.0.apply(&key, &service, &mut state, |state| state.expire(now, forgets));
            services += usize::from(state.exists());
            instances += state.claims.len();
            unhealthy += state.claims.iter().filter(|claim| !claim.healthy).count();
            remembered += state.claims.iter().filter(|claim| claim.keeper == Keeper::Remembered).count();
            subscriptions += state.subscribers.len();
            if !state.exists() && state.subscribers.is_empty() && state.overrides.is_empty() {
                state.retired = true;
                self.0.floor_stamp.fetch_max(state.stamp, Ordering::AcqRel);
                self.0.services.pin().remove(&key);
            }
        }
        let totals = &self.0.totals;
        totals.services.set(services as i64);
        totals.instances.set(instances as i64);
        totals.unhealthy.set(unhealthy as i64);
        totals.remembered.set(remembered as i64);
        totals.subscriptions.set(subscriptions as i64);
    }

    async fn drop_orphans(&self) {
        // A write may be waiting for a store that hangs, and the next sweep must not.
        let Ok(_turn) = self.0.turn.try_lock() else { return };
        let (now, mut proposal) = (Instant::now(), Proposal::new());
        for (key, service) in self.0.all() {
            for address in service.state.lock().orphans(now) {
                proposal = proposal.delete(Place::Override(address).key(&key));
            }
        }
        proposal.changes.truncate(confluo_store::MAX_CHANGES);
        if !proposal.changes.is_empty()
            && let Ok(Err(error)) = tokio::time::timeout(EVERY, self.0.store.commit(proposal)).await
        {
            tracing::warn!(%error, "the overrides of instances that are gone could not be removed");
        }
    }
}
