//! The changes that go through the store: persistent instances, overrides and policies. Each is durable and audited.

use std::sync::Arc;

use confluo_store::Proposal;
use serde::Serialize;

use super::claim::{Claim, Keeper};
use super::error::ensure;
use super::record::{Place, StoredInstance, StoredOverride};
use super::{Address, Check, Instance, Override, Policy, Registry, RegistryError, ServiceKey};
use crate::audit::Actor;

impl Registry {
    /// Lists `instance` until it is removed. Repeating a registration writes nothing.
    pub async fn persist(&self, service: &ServiceKey, instance: Instance, actor: &Actor) -> Result<(), RegistryError> {
        instance.check(self.0.settings.max_metadata)?;
        self.check_room(service)?;
        let _turn = self.0.turn.lock().await;
        let life = self.edit(service, |state| {
            state.admit(service, true, [&instance.address].into_iter())?;
            let is_repeat = state.claims_at(&instance.address).iter().any(|claim| *claim.instance == instance);
            Ok::<_, RegistryError>((!is_repeat).then(|| state.life_of(&instance, Keeper::Store { doubts: None })))
        })?;
        let Some(life) = life else { return Ok(()) };
        self.put_instance(service, StoredInstance { life, instance: Arc::new(instance) }, actor, "register").await
    }

    /// Removes the persistent instance at `address`, if there is one, with its override.
    pub async fn remove(&self, service: &ServiceKey, address: &Address, actor: &Actor) -> Result<(), RegistryError> {
        let _turn = self.0.turn.lock().await;
        if !self.claim(service, address).is_ok_and(|(claim, _)| claim.is_persistent()) {
            return Ok(());
        }
        let places = [Place::Instance, Place::Override].map(|place| place(address.clone()).key(service));
        let proposal = places.into_iter().fold(Proposal::new(), Proposal::delete);
        self.commit(proposal, actor, "deregister", &format!("{service} {address}")).await
    }

    /// Sets the health of a persistent instance that the server does not check.
    pub async fn set_health(
        &self,
        service: &ServiceKey,
        address: &Address,
        healthy: bool,
        actor: &Actor,
    ) -> Result<(), RegistryError> {
        let _turn = self.0.turn.lock().await;
        let (claim, _) = self.claim(service, address)?;
        ensure(claim.is_persistent(), || format!("{address} is ephemeral, so it reports its own health"))?;
        let policy = self.summary(service)?.policy.unwrap_or_default();
        let has_no_check = policy.clusters.get(address.cluster()).is_some_and(|cluster| cluster.check == Check::None);
        ensure(has_no_check || claim.keeper == Keeper::Store { doubts: None }, || {
            format!("the server checks {address}: set its cluster's check to none first")
        })?;
        let instance = Arc::new(Instance { healthy, ..Instance::clone(&claim.instance) });
        self.put_instance(service, StoredInstance { life: claim.life, instance }, actor, "health").await
    }

    /// Lets `edit` change what overrides the process now at `address`. It is shown what that process registered.
    pub async fn adjust(
        &self,
        service: &ServiceKey,
        address: &Address,
        actor: &Actor,
        edit: impl FnOnce(&mut Override, &Instance),
    ) -> Result<(), RegistryError> {
        let _turn = self.0.turn.lock().await;
        let (claim, before) = self.claim(service, address)?;
        let mut change = before.clone();
        edit(&mut change, &claim.instance);
        change.metadata.retain(|name, value| value.is_some() || claim.instance.metadata.get(name).is_some());
        if change == before {
            return Ok(());
        }
        let mut result = Instance::clone(&claim.instance);
        change.apply(&mut result);
        result.check(self.0.settings.max_metadata)?;
        // After a crash, only the roster can say whose override this is.
        self.save().await;
        let key = Place::Override(address.clone()).key(service);
        let proposal = if change == Override::default() {
            Proposal::new().delete(key)
        } else {
            Proposal::new().put(key, json(&StoredOverride { life: claim.life, change }))
        };
        let detail = format!("{service} {address} weight={} enabled={}", result.weight, result.enabled);
        self.commit(proposal, actor, "override", &detail).await
    }

    /// Gives a policy to a service that has none.
    pub async fn declare(&self, service: &ServiceKey, policy: Policy, actor: &Actor) -> Result<(), RegistryError> {
        self.check_room_for_service(service)?;
        let _turn = self.0.turn.lock().await;
        if self.read(service, |state| state.policy.is_some()) == Some(true) {
            return Err(RegistryError::ServiceExists(service.clone()));
        }
        self.put_policy(service, &policy, actor).await
    }

    /// Lets `edit` change the policy of a service that exists.
    pub async fn configure(
        &self,
        service: &ServiceKey,
        actor: &Actor,
        edit: impl FnOnce(&mut Policy),
    ) -> Result<(), RegistryError> {
        let _turn = self.0.turn.lock().await;
        let mut policy = Arc::unwrap_or_clone(self.summary(service)?.policy.unwrap_or_default());
        edit(&mut policy);
        self.put_policy(service, &policy, actor).await
    }

    /// Deletes a service that has no instances.
    pub async fn delete(&self, service: &ServiceKey, actor: &Actor) -> Result<(), RegistryError> {
        let _turn = self.0.turn.lock().await;
        let count = self.summary(service)?.instances;
        ensure(count == 0, || format!("service {service} is not empty: deregister its instances ({count}) first"))?;
        self.commit(Proposal::new().delete(Place::Policy.key(service)), actor, "delete", &service.to_string()).await
    }

    /// The listed claim at `address`, and its override.
    fn claim(&self, service: &ServiceKey, address: &Address) -> Result<(Claim, Override), RegistryError> {
        let found = self.edit_known(service, |state| {
            let claim = state.claims_at(address).last()?.clone();
            let change = state.override_of(&claim).cloned().unwrap_or_default();
            Some((claim, change))
        });
        found.flatten().ok_or_else(|| RegistryError::NoSuchInstance(service.clone(), address.clone()))
    }

    async fn put_instance(
        &self,
        service: &ServiceKey,
        stored: StoredInstance,
        actor: &Actor,
        action: &str,
    ) -> Result<(), RegistryError> {
        let address = &stored.instance.address;
        let proposal = Proposal::new().put(Place::Instance(address.clone()).key(service), json(&stored));
        self.commit(proposal, actor, action, &format!("{service} {address}")).await
    }

    async fn put_policy(&self, service: &ServiceKey, policy: &Policy, actor: &Actor) -> Result<(), RegistryError> {
        policy.check(self.0.settings.max_metadata)?;
        let proposal = Proposal::new().put(Place::Policy.key(service), json(policy));
        self.commit(proposal, actor, "configure", &service.to_string()).await
    }

    async fn commit(&self, proposal: Proposal, actor: &Actor, action: &str, detail: &str) -> Result<(), RegistryError> {
        self.0.store.commit(proposal.note(actor.note(&format!("service.{action}"), detail))).await?;
        Ok(())
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the maps in a record have text for keys")
}
