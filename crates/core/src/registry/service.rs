//! One service: its registrations under a lock of its own, and the listing that is read without it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::claim::{Claim, Keeper, Life};
use super::{Address, Instance, Listing, MAX_PER_SERVICE, Override, Policy, RegistryError, ServiceKey, Subscriber};

#[derive(Default)]
pub(super) struct Service {
    pub(super) state: Mutex<State>,
    /// Empty from a change until the next read, so a burst of changes builds one listing.
    pub(super) listing: ArcSwapOption<Listing>,
}

#[derive(Default)]
pub(super) struct State {
    /// In the order of their addresses. Of several at one address the last is the newest, and the one that is listed.
    pub(super) claims: Vec<Claim>,
    pub(super) overrides: BTreeMap<Address, Overridden>,
    pub(super) policy: Option<Arc<Policy>>,
    pub(super) subscribers: HashMap<u64, Arc<dyn Subscriber>>,
    /// That of the last listing.
    pub(super) stamp: u64,
    /// Set by an edit that consumers can see.
    pub(super) changed: bool,
    /// It has left the registry's map, and whoever still holds it must look again.
    pub(super) retired: bool,
}

pub(super) struct Overridden {
    pub(super) life: Life,
    pub(super) change: Override,
    /// Since when its process has had no registration.
    pub(super) orphaned: Option<Instant>,
}

impl State {
    pub(super) fn exists(&self) -> bool {
        !self.claims.is_empty() || self.policy.is_some()
    }

    pub(super) fn is_persistent(&self) -> bool {
        self.claims.first().is_some_and(Claim::is_persistent)
    }

    fn at(&self, address: &Address) -> Range<usize> {
        let start = self.claims.partition_point(|claim| claim.address() < address);
        start..start + self.claims[start..].iter().take_while(|claim| claim.address() == address).count()
    }

    pub(super) fn claims_at(&mut self, address: &Address) -> &mut [Claim] {
        let range = self.at(address);
        &mut self.claims[range]
    }

    /// The newest claim of each address.
    pub(super) fn listed(&self) -> impl Iterator<Item = &Claim> {
        self.claims.chunk_by(|one, other| one.address() == other.address()).filter_map(<[_]>::last)
    }

    /// Refuses instances of the other kind, or more than there is room for.
    pub(super) fn admit<'a>(
        &self,
        key: &ServiceKey,
        persistent: bool,
        addresses: impl ExactSizeIterator<Item = &'a Address>,
    ) -> Result<(), RegistryError> {
        if addresses.len() > 0 && !self.claims.is_empty() && self.is_persistent() != persistent {
            let [has, refused] =
                if persistent { ["ephemeral", "a persistent"] } else { ["persistent", "an ephemeral"] };
            return Err(RegistryError::Invalid(format!(
                "service {key} has {has} instances, and cannot take {refused} one"
            )));
        }
        let room = MAX_PER_SERVICE.saturating_sub(self.claims.len());
        if addresses.len() > room && addresses.filter(|address| self.at(address).is_empty()).count() > room {
            return Err(RegistryError::Full(format!("service {key} may have {MAX_PER_SERVICE} instances")));
        }
        Ok(())
    }

    /// The life that a registration would have.
    pub(super) fn life_of(&self, instance: &Instance, keeper: Keeper) -> Life {
        let replaced = self.claims[self.at(&instance.address)].iter().find(|claim| claim.yields_to(keeper));
        Life::of(instance, replaced.filter(|claim| claim.lives_on_in(instance)).map(|claim| claim.life))
    }

    pub(super) fn register(&mut self, instance: Arc<Instance>, keeper: Keeper) {
        let life = self.life_of(&instance, keeper);
        self.put(Claim::new(instance, keeper, life));
    }

    pub(super) fn put(&mut self, claim: Claim) {
        let range = self.at(claim.address());
        let rivals = &mut self.claims[range.clone()];
        let is_repeat =
            |last: &Claim| last.instance == claim.instance && (last.life, last.healthy) == (claim.life, claim.healthy);
        self.changed |= !rivals.last().is_some_and(is_repeat);
        match rivals.iter().position(|rival| rival.yields_to(claim.keeper)) {
            Some(replaced) => {
                rivals[replaced] = claim;
                rivals[replaced..].rotate_left(1);
            }
            None => self.claims.insert(range.end, claim),
        }
    }

    /// Removes the claims at `address` whose keeper is `over`.
    pub(super) fn release(&mut self, address: &Address, over: impl Fn(Keeper) -> bool) {
        let range = self.at(address);
        self.changed |= self.claims.extract_if(range, |claim| over(claim.keeper)).count() > 0;
    }

    pub(super) fn override_of(&self, claim: &Claim) -> Option<&Override> {
        self.overrides.get(claim.address()).filter(|found| found.life == claim.life).map(|found| &found.change)
    }

    /// The instance as consumers see it.
    pub(super) fn effective(&self, claim: &Claim) -> Arc<Instance> {
        let change = self.override_of(claim);
        if change.is_none() && claim.healthy == claim.instance.healthy {
            return claim.instance.clone();
        }
        let mut instance = Instance { healthy: claim.healthy, ..Instance::clone(&claim.instance) };
        change.into_iter().for_each(|change| change.apply(&mut instance));
        Arc::new(instance)
    }
}
