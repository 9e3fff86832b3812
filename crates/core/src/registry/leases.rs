//! Instances that have no connection, and are kept listed by heartbeats.

use std::sync::Arc;

use tokio::time::Instant;

use super::claim::{Claim, Keeper};
use super::{Address, Instance, Lease, Registry, RegistryError, ServiceKey};

impl Registry {
    /// Lists `instance` for as long as it sends heartbeats.
    pub fn lease(&self, service: &ServiceKey, instance: Instance, lease: Lease) -> Result<(), RegistryError> {
        instance.check(self.0.settings.max_metadata)?;
        self.check_room(service)?;
        self.edit(service, |state| {
            state.admit(service, false, [&instance.address].into_iter())?;
            state.register(Arc::new(instance), Keeper::Lease { lease, renewed: Instant::now(), beaten: false });
            Ok(())
        })
    }

    /// Takes a heartbeat. Gives what the instance registered, or `None` if it has to register again.
    pub fn beat(&self, service: &ServiceKey, address: &Address) -> Option<Arc<Instance>> {
        self.edit_known(service, |state| {
            let claim = state.claims_at(address).iter_mut().find(|claim| is_leased(claim.keeper))?;
            if let Keeper::Lease { renewed, beaten, .. } = &mut claim.keeper {
                *renewed = Instant::now();
                if !std::mem::replace(beaten, true) {
                    self.0.roster.touch();
                }
            }
            let (was_healthy, instance) = (std::mem::replace(&mut claim.healthy, true), claim.instance.clone());
            state.changed |= !was_healthy;
            Some(instance)
        })?
    }

    /// Ends the lease at `address`, if there is one. What a connection has registered is that connection's to remove.
    pub fn end_lease(&self, service: &ServiceKey, address: &Address) {
        self.edit_known(service, |state| state.release(address, |it| is_leased(it) || it == Keeper::Remembered));
    }
}

fn is_leased(keeper: Keeper) -> bool {
    matches!(keeper, Keeper::Lease { .. })
}

impl Claim {
    /// Marks a silent instance unhealthy. False if it has been silent for too long to stay listed.
    pub(super) fn survives(&mut self, now: Instant) -> bool {
        let Keeper::Lease { lease, renewed, .. } = self.keeper else { return true };
        self.healthy &= Lease::outlasts(lease.healthy_ms, now - renewed);
        Lease::outlasts(lease.listed_ms, now - renewed)
    }
}
