//! The list of instances, and its bounds. Looking one up takes no lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use papaya::Equivalent;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::instance::{Facts, Instance};
use super::{Arrival, Fleet, InstanceKey, MAX_NAME, Protocol};
use crate::release::Pin;

/// How long an instance that is gone stays on show.
const KEEP_GONE: Duration = Duration::from_secs(10 * 60);
/// How long a polling client may take between two polls.
pub(super) const BETWEEN_POLLS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Roster {
    instances: papaya::HashMap<Arc<InstanceKey>, Arc<Instance>, foldhash::fast::RandomState>,
    unnamed: AtomicUsize,
}

/// Hashes as an [`InstanceKey`] does.
#[derive(Clone, Copy, Hash)]
pub(super) struct KeyRef<'a> {
    pub(super) application: &'a str,
    pub(super) id: &'a str,
    pub(super) protocol: Protocol,
}

impl Equivalent<Arc<InstanceKey>> for KeyRef<'_> {
    fn equivalent(&self, key: &Arc<InstanceKey>) -> bool {
        (self.application, self.id, self.protocol) == (&key.application, &key.id, key.protocol)
    }
}

impl<'a> From<&'a InstanceKey> for KeyRef<'a> {
    fn from(key: &'a InstanceKey) -> Self {
        Self { application: &key.application, id: &key.id, protocol: key.protocol }
    }
}

impl Roster {
    pub(super) fn get(&self, key: KeyRef<'_>) -> Option<Arc<Instance>> {
        self.instances.pin().get(&key).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Instance>> {
        self.instances.pin().values().cloned().collect()
    }

    pub(super) fn each(&self, mut visit: impl FnMut(&Arc<Instance>)) {
        self.instances.pin().values().for_each(&mut visit);
    }

    /// Visits the Spring instances that are not gone.
    pub(super) fn each_reader(&self, now: Instant, mut visit: impl FnMut(&Arc<Instance>, &mut Facts)) {
        for (_, instance) in self.instances.pin().iter().filter(|(key, _)| key.protocol == Protocol::Spring) {
            let mut facts = instance.facts.lock();
            if !facts.is_gone(now) {
                visit(instance, &mut facts);
            }
        }
    }

    pub(super) fn remove(&self, instance: &Instance) {
        let instances = self.instances.pin();
        let removed = instances.remove_if(&instance.key, |_, listed| std::ptr::eq(&**listed, instance));
        if matches!(removed, Ok(Some(_))) && !instance.named {
            self.unnamed.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Fleet {
    /// The instance with this key, which is added if it is new and there is room.
    pub(super) fn admit(&self, key: KeyRef<'_>, named: bool, about: impl FnOnce() -> Arrival) -> Option<Arc<Instance>> {
        if let Some(instance) = self.roster.get(key) {
            return Some(instance);
        }
        // However many nameless readers come, those that name themselves find room.
        let (instances, most) = (self.roster.instances.pin(), self.settings.max_instances);
        let is_full = instances.len() >= most || (!named && self.roster.unnamed.load(Ordering::Relaxed) >= most / 2);
        if is_full || key.application.len().max(key.id.len()) > MAX_NAME {
            self.counters.untracked.inc();
            return None;
        }
        let key =
            Arc::new(InstanceKey { application: key.application.into(), id: key.id.into(), protocol: key.protocol });
        let facts = Mutex::new(Facts::new(about()));
        let instance = Arc::new(Instance { key: key.clone(), named, facts, moved: Notify::new() });
        Some(match instances.try_insert(key, instance) {
            Ok(added) => {
                self.roster.unnamed.fetch_add(usize::from(!named), Ordering::Relaxed);
                added.clone()
            }
            Err(raced) => raced.current.clone(),
        })
    }

    /// Notes that a connection or a poll has ended.
    pub(super) fn leave(&self, instance: &Instance, polls: bool) {
        let (mut facts, now) = (instance.facts.lock(), Instant::now());
        facts.connections -= 1;
        (facts.heard, facts.gone_at) = (now, Some(if polls { now + BETWEEN_POLLS } else { now }));
        drop(facts);
        if !polls {
            self.changed(&instance.key);
        }
    }

    /// The one place that decides which versions an instance gets. Those without a name get the stable ones.
    pub fn pin(&self, application: &str, id: Option<&str>) -> Pin {
        id.map(|id| self.views.steering().pin(application, id)).unwrap_or_default()
    }

    /// Moves the instance to the topic of its present pin.
    pub(super) fn repin(&self, instance: &Instance, facts: &mut Facts) {
        let pin = self.pin(&instance.key.application, instance.named.then_some(&instance.key.id));
        if let Some(old) = facts.topic.as_ref().filter(|topic| topic.key.pin != pin)
            && let Some(new) = self.topic(old.key.views.clone(), pin, old.encoder.as_ref(), true)
        {
            facts.topic = Some(new);
            instance.moved.notify_waiters();
        }
    }

    /// Forgets those that are long gone or long silent. When room is short, the gone go at once.
    pub(super) fn sweep(&self) {
        let (now, most) = (Instant::now(), self.settings.max_instances);
        let is_crowded = self.roster.instances.len() >= most * 9 / 10
            || self.roster.unnamed.load(Ordering::Relaxed) >= most * 4 / 10;
        let keep_gone = if is_crowded { Duration::ZERO } else { KEEP_GONE };
        self.roster.each(|instance| {
            let mut facts = instance.facts.lock();
            if !facts.is_gone(now) {
                facts.listens.expire(now);
            }
            let is_over = match facts.gone_at {
                _ if facts.connections > 0 => false,
                Some(gone_at) => now >= gone_at + keep_gone,
                None => now - facts.heard >= self.settings.forget_after,
            };
            if is_over {
                self.roster.remove(instance);
                self.changed(&instance.key);
            }
        });
    }
}
