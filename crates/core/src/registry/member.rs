//! What one connection has registered and subscribed to. It all ends when the handle is dropped.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashSet};

use super::claim::Keeper;
use super::{Address, Instance, Listing, Registry, RegistryError, ServiceKey};

/// The most instances that one connection may register, over all services.
pub const MAX_PER_MEMBER: usize = 10_000;
/// The most services that one connection may subscribe to.
pub const MAX_SUBSCRIPTIONS: usize = 10_000;

/// Hears of changes. It is called under a service's lock, so it must only take a note.
pub trait Subscriber: Send + Sync + 'static {
    /// Where it is, for people who ask.
    fn address(&self) -> &str;

    /// The service has changed. Further changes may go unreported until its listing has been read again.
    fn changed(&self, service: &ServiceKey);

    /// The service has appeared or vanished. See [`Member::watch_presence`].
    fn presence(&self, service: &ServiceKey);
}

/// A connection's part in the registry. Rights are the caller's to check.
pub struct Member {
    registry: Registry,
    id: u64,
    registered: HashMap<ServiceKey, Vec<Arc<Instance>>>,
    /// The instances in `registered`.
    count: usize,
    subscribed: HashSet<ServiceKey>,
    is_watching: bool,
}

impl Registry {
    /// A handle for a new connection.
    pub fn member(&self) -> Member {
        let id = self.0.next_member.fetch_add(1, Ordering::Relaxed);
        let (registered, subscribed) = Default::default();
        Member { registry: self.clone(), id, registered, count: 0, subscribed, is_watching: false }
    }
}

impl Member {
    /// Makes `instances` all that this member has in `service`, in one step.
    pub fn register(&mut self, service: &ServiceKey, instances: Vec<Instance>) -> Result<(), RegistryError> {
        let earlier = self.registered.get(service).map_or(&[][..], Vec::as_slice);
        let others = self.count - earlier.len();
        if others + instances.len() > MAX_PER_MEMBER {
            return Err(RegistryError::Full(format!("a connection may register {MAX_PER_MEMBER} instances")));
        }
        instances.iter().try_for_each(|instance| instance.check(self.registry.0.settings.max_metadata))?;
        if instances.len() > earlier.len() {
            self.registry.check_room(service)?;
        }
        let mut instances: Vec<_> = instances.into_iter().map(Arc::new).collect();
        instances.sort_by(|one, other| one.address.cmp(&other.address));
        let keeper = Keeper::Member(self.id);
        self.registry.edit(service, |state| {
            state.admit(service, false, instances.iter().map(|instance| &instance.address))?;
            for old in earlier {
                if instances.binary_search_by(|new| new.address.cmp(&old.address)).is_err() {
                    state.release(&old.address, |holder| holder == keeper);
                }
            }
            instances.iter().for_each(|instance| state.register(instance.clone(), keeper));
            Ok::<_, RegistryError>(())
        })?;
        self.count = others + instances.len();
        if instances.is_empty() {
            self.registered.remove(service);
        } else {
            self.registered.insert(service.clone(), instances);
        }
        Ok(())
    }

    /// Removes all that this member has in `service`, and what is remembered at `address` from before a restart.
    pub fn deregister(&mut self, service: &ServiceKey, address: Option<&Address>) {
        let instances = self.registered.remove(service).unwrap_or_default();
        self.count -= instances.len();
        self.registry.edit_known(service, |state| {
            // From the end, so that little has to move up.
            for instance in instances.iter().rev() {
                state.release(&instance.address, |holder| holder == Keeper::Member(self.id));
            }
            address.into_iter().for_each(|address| state.release(address, |holder| holder == Keeper::Remembered));
        });
    }

    /// Tells `subscriber` of every change after the listing that this returns.
    pub fn subscribe(
        &mut self,
        service: &ServiceKey,
        subscriber: Arc<dyn Subscriber>,
    ) -> Result<Arc<Listing>, RegistryError> {
        if self.subscribed.len() == MAX_SUBSCRIPTIONS && !self.subscribed.contains(service) {
            return Err(RegistryError::Full(format!("a connection may subscribe to {MAX_SUBSCRIPTIONS} services")));
        }
        self.registry.check_room_for_service(service)?;
        self.registry.edit(service, |state| state.subscribers.insert(self.id, subscriber));
        self.subscribed.insert(service.clone());
        Ok(self.registry.listing(service))
    }

    /// Ends a subscription, if there is one.
    pub fn unsubscribe(&mut self, service: &ServiceKey) {
        self.subscribed.remove(service);
        self.registry.edit_known(service, |state| state.subscribers.remove(&self.id));
    }

    /// Tells `subscriber` of every service that appears or vanishes, in any namespace. `None` ends that.
    pub fn watch_presence(&mut self, subscriber: Option<Arc<dyn Subscriber>>) {
        self.is_watching = subscriber.is_some();
        let mut watchers = self.registry.0.watchers.write();
        match subscriber {
            Some(subscriber) => watchers.insert(self.id, subscriber),
            None => watchers.remove(&self.id),
        };
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if self.is_watching {
            self.watch_presence(None);
        }
        for service in std::mem::take(&mut self.subscribed) {
            self.unsubscribe(&service);
        }
        // A server that is stopping ends the connections itself, and their providers are as alive as before.
        if !self.registry.0.stopping.load(Ordering::Acquire) {
            for service in self.registered.keys().cloned().collect::<Vec<_>>() {
                self.deregister(&service, None);
            }
        }
    }
}
