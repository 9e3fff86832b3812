//! How the registry lies in the store. Values are JSON, to which later releases may add fields.
//!
//! | Key | Holds |
//! |---|---|
//! | `registry/policy/SERVICE` | A service's settings |
//! | `registry/instance/HOST/PORT/CLUSTER/SERVICE` | A persistent instance |
//! | `registry/override/HOST/PORT/CLUSTER/SERVICE` | What an operator has set for one process at that address |

use std::sync::Arc;

use confluo_store::{Commit, Record, StoreError, View};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Keeper, Life};
use super::service::{Overridden, State};
use super::{Address, Instance, Override, ServiceKey, Shared};

pub(super) const PREFIX: &str = "registry/";

/// Which of a service's records a key names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Policy,
    Instance(Address),
    Override(Address),
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredInstance {
    pub(super) life: Life,
    pub(super) instance: Arc<Instance>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredOverride {
    pub(super) life: Life,
    pub(super) change: Override,
}

impl Place {
    pub(super) fn key(&self, service: &ServiceKey) -> String {
        let (kind, at) = match self {
            Self::Policy => return format!("{PREFIX}policy/{service}"),
            Self::Instance(at) => ("instance", at),
            Self::Override(at) => ("override", at),
        };
        format!("{PREFIX}{kind}/{}/{}/{}/{service}", at.host(), at.port(), at.cluster())
    }

    /// `None` for a kind of record that a later release has added.
    fn parse(key: &str) -> Option<(ServiceKey, Self)> {
        let (kind, rest) = key.strip_prefix(PREFIX)?.split_once('/')?;
        let place = match kind {
            "policy" => return Some((ServiceKey::parse(rest).ok()?, Self::Policy)),
            "instance" => Self::Instance,
            "override" => Self::Override,
            _ => return None,
        };
        let mut parts = rest.splitn(4, '/');
        let address = Address::new(parts.next()?, parts.next()?.parse().ok()?, parts.next()?).ok()?;
        Some((ServiceKey::parse(parts.next()?).ok()?, place(address)))
    }
}

impl State {
    fn places(&self) -> Vec<Place> {
        let instances = self.claims.iter().filter(|claim| claim.is_persistent());
        let instances = instances.map(|claim| Place::Instance(claim.address().clone()));
        let overrides = self.overrides.keys().cloned().map(Place::Override);
        instances.chain(overrides).chain(self.policy.iter().map(|_| Place::Policy)).collect()
    }

    fn take_in(&mut self, place: Place, value: Option<&[u8]>) -> serde_json::Result<()> {
        self.changed = true;
        match (place, value) {
            (Place::Policy, value) => self.policy = value.map(serde_json::from_slice).transpose()?,
            (Place::Instance(at), None) => self.release(&at, |keeper| matches!(keeper, Keeper::Store { .. })),
            (Place::Instance(_), Some(value)) => {
                let StoredInstance { life, instance } = serde_json::from_slice(value)?;
                self.put(Claim::new(instance, Keeper::Store { doubts: None }, life));
            }
            (Place::Override(at), None) => drop(self.overrides.remove(&at)),
            (Place::Override(at), Some(value)) => {
                let StoredOverride { life, change } = serde_json::from_slice(value)?;
                self.overrides.insert(at, Overridden { life, change, orphaned: None });
            }
        }
        Ok(())
    }
}

impl Shared {
    fn take_in(&self, key: &str, value: Option<&[u8]>) -> Result<(), StoreError> {
        let Some((service, place)) = Place::parse(key) else { return Ok(()) };
        let taken = self.edit(&service, |state| state.take_in(place, value));
        taken.map_err(|error| StoreError::Corrupt(format!("the record `{key}` cannot be read: {error}")))
    }
}

impl View for Shared {
    fn load(&self, records: Vec<Record>) -> Result<(), StoreError> {
        records.iter().try_for_each(|record| self.take_in(&record.key, Some(&record.value)))?;
        let kept: HashSet<_> = records.iter().map(|record| record.key.as_str()).collect();
        for (key, service) in self.all() {
            let places = service.state.lock().places();
            let mut gone = places.iter().map(|place| place.key(&key)).filter(|key| !kept.contains(key.as_str()));
            gone.try_for_each(|key| self.take_in(&key, None))?;
        }
        Ok(())
    }

    fn apply(&self, commit: &Commit) {
        for change in &commit.changes {
            if let Err(error) = self.take_in(&change.key, change.value.as_deref()) {
                tracing::error!(%error, "a change to the registry was skipped");
            }
        }
    }
}
