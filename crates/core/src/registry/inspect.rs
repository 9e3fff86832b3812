//! The registry as operators see it: disabled instances too, and why each is listed.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::claim::Keeper;
use super::service::State;
use super::{Address, Instance, Listing, Override, Policy, Registry, RegistryError, Selection, ServiceKey};

/// A service in figures.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Its name.
    pub key: ServiceKey,
    /// Its settings, if it has been given any.
    pub policy: Option<Arc<Policy>>,
    /// Whether its instances are kept in the store.
    pub persistent: bool,
    /// The clusters that have instances or settings.
    pub clusters: BTreeSet<String>,
    /// How many instances it has.
    pub instances: usize,
    /// How many of them are healthy.
    pub healthy: usize,
    /// How many of them are disabled.
    pub disabled: usize,
    /// Whether so few are healthy that consumers are told that all are.
    pub protected: bool,
    /// How many connections subscribe to it.
    pub subscribers: usize,
}

/// An instance, and how it comes to be listed.
#[derive(Clone, Debug)]
pub struct Entry {
    /// With its override and its present health.
    pub instance: Arc<Instance>,
    /// What shows that it is alive.
    pub liveness: Liveness,
    /// What an operator has set.
    pub change: Option<Override>,
}

/// What shows that an instance is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    /// Its open connection.
    Connection,
    /// Its heartbeats.
    Heartbeat,
    /// Nothing yet: it had a connection before the server restarted.
    Remembered,
    /// It is persistent, and the server checks it.
    Checked,
    /// Nothing: it is persistent, and has no check or an address that the server may not contact.
    Unchecked,
}

impl Liveness {
    /// Whether the instance is kept in the store.
    pub fn is_persistent(self) -> bool {
        matches!(self, Self::Checked | Self::Unchecked)
    }
}

impl State {
    fn entries(&self) -> Vec<Entry> {
        let entries = self.listed().map(|claim| {
            let liveness = match claim.keeper {
                Keeper::Member(_) => Liveness::Connection,
                Keeper::Remembered => Liveness::Remembered,
                Keeper::Lease { .. } => Liveness::Heartbeat,
                Keeper::Store { doubts: Some(_) } => Liveness::Checked,
                Keeper::Store { doubts: None } => Liveness::Unchecked,
            };
            Entry { instance: self.effective(claim), liveness, change: self.override_of(claim).cloned() }
        });
        entries.collect()
    }

    fn summary(&self, key: &ServiceKey) -> Summary {
        let instances: Vec<_> = self.listed().map(|claim| self.effective(claim)).collect();
        let mut clusters: BTreeSet<_> = instances.iter().map(|instance| instance.address.cluster()).collect();
        clusters.extend(self.policy.iter().flat_map(|policy| policy.clusters.keys().map(String::as_str)));
        Summary {
            key: key.clone(),
            policy: self.policy.clone(),
            persistent: self.is_persistent(),
            clusters: clusters.into_iter().map(str::to_owned).collect(),
            instances: instances.len(),
            healthy: instances.iter().filter(|instance| instance.healthy).count(),
            disabled: instances.iter().filter(|instance| !instance.enabled).count(),
            protected: Listing::of(self, 0).select(Selection::default()).protected,
            subscribers: self.subscribers.len(),
        }
    }
}

impl Registry {
    /// Whether the service has instances or a policy.
    pub fn exists(&self, service: &ServiceKey) -> bool {
        self.read(service, State::exists) == Some(true)
    }

    /// The services that exist and are `wanted`, in order.
    pub fn services(&self, wanted: impl Fn(&ServiceKey) -> bool) -> Vec<ServiceKey> {
        let services = self.0.services.pin();
        let found = services.iter().filter(|(key, service)| wanted(key) && service.state.lock().exists());
        let mut keys: Vec<_> = found.map(|(key, _)| key.clone()).collect();
        keys.sort_unstable();
        keys
    }

    /// A service in figures.
    pub fn summary(&self, service: &ServiceKey) -> Result<Summary, RegistryError> {
        let summary = self.read(service, |state| state.exists().then(|| state.summary(service)));
        summary.flatten().ok_or_else(|| RegistryError::NoSuchService(service.clone()))
    }

    /// A service's instances, in the order of their addresses.
    pub fn entries(&self, service: &ServiceKey) -> Vec<Entry> {
        self.read(service, State::entries).unwrap_or_default()
    }

    /// The instance at `address`.
    pub fn entry(&self, service: &ServiceKey, address: &Address) -> Result<Entry, RegistryError> {
        let found = self.entries(service).into_iter().find(|entry| entry.instance.address == *address);
        found.ok_or_else(|| RegistryError::NoSuchInstance(service.clone(), address.clone()))
    }

    /// The addresses of a service's subscribers, in order.
    pub fn subscribers(&self, service: &ServiceKey) -> Vec<String> {
        let addresses = |state: &State| state.subscribers.values().map(|it| it.address().to_owned()).collect();
        let mut addresses: Vec<_> = self.read(service, addresses).unwrap_or_default();
        addresses.sort_unstable();
        addresses
    }
}
