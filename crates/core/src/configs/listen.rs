//! Who is to be told of which changes.
//!
//! A listener registers and then compares, while a writer makes readable and then notifies, so one of the two always
//! sees the change. Listeners are called outside the lock.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::config::ConfigMap;
use super::{Client, Config, ConfigError, Configs, Key, Md5, Pattern, Version};
use crate::release::Release;

type Steered = Release<Arc<Version>>;

/// The most keys that one listener may listen to.
pub const MAX_LISTENS: usize = 10_000;
/// The most patterns that one listener may watch.
pub const MAX_PATTERNS: usize = 100;

/// A connection or a long poll. Writers wait for these calls, so they should only leave a mark and wake a task.
pub trait Listener: Send + Sync + 'static {
    /// Who it is, for gray releases.
    fn client(&self) -> Client<'_>;

    /// Reading `key` now gives this client other content than before.
    fn changed(&self, key: &Key);

    /// The formal version of a key that matches a watched pattern has appeared or vanished.
    fn presence(&self, _key: &Key, _exists: bool) {}
}

/// What one listener last said that it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listen {
    /// The configuration.
    pub key: Key,
    /// The listener's address.
    pub address: String,
    /// The checksum of its copy, if it has one.
    pub md5: Option<Md5>,
}

#[derive(Clone)]
struct Registration {
    listener: Weak<dyn Listener>,
    md5: Option<Md5>,
}

struct Watcher {
    listener: Weak<dyn Listener>,
    patterns: HashSet<Pattern>,
}

#[derive(Default)]
pub(super) struct Listeners {
    next_id: AtomicU64,
    by_key: Mutex<HashMap<Key, HashMap<u64, Registration>>>,
    watchers: Mutex<HashMap<u64, Watcher>>,
    /// What takes the place of the formal version, for the keys that rollouts govern.
    pub(super) steered: ArcSwap<imbl::HashMap<Key, Release<Arc<Version>>>>,
}

impl Listeners {
    /// Tells those for whom a change, which is already readable, makes a difference.
    pub(super) fn notify(&self, key: &Key, before: Option<&Config>, after: Option<&Config>) {
        let steered = self.steered.load();
        self.tell(key, [(before, steered.get(key)), (after, steered.get(key))]);
        let [existed, exists] = [before, after].map(|config| config.and_then(Config::formal).is_some());
        if existed != exists {
            let watchers = self.watchers.lock();
            let matching =
                watchers.values().filter(|watcher| watcher.patterns.iter().any(|pattern| pattern.matches(key)));
            let listeners: Vec<_> = matching.filter_map(|watcher| watcher.listener.upgrade()).collect();
            drop(watchers);
            listeners.iter().for_each(|listener| listener.presence(key, exists));
        }
    }

    /// Tells those who get other content from the second configuration and steering than from the first.
    pub(super) fn tell(&self, key: &Key, states: [(Option<&Config>, Option<&Steered>); 2]) {
        for listener in self.of(key).iter().filter_map(|registration| registration.listener.upgrade()) {
            let [before, after] =
                states.map(|(config, steered)| Some(select(config?, steered, listener.client())?.md5));
            if before != after {
                listener.changed(key);
            }
        }
    }

    /// The same, for a namespace that has been replaced whole.
    pub(super) fn notify_all(&self, before: &ConfigMap, after: &ConfigMap) {
        for (key, config) in after {
            let old = before.get(key);
            if !old.is_some_and(|old| Arc::ptr_eq(old, config)) {
                self.notify(key, old.map(|old| &**old), Some(config));
            }
        }
        for (key, old) in before.iter().filter(|(key, _)| !after.contains_key(*key)) {
            self.notify(key, Some(old), None);
        }
    }

    /// Tells those who hold a copy of something that `namespace` does not have. In an outage they could not learn it.
    pub(super) fn notify_absent(&self, namespace: &str, configs: &ConfigMap) {
        for key in self.keys().iter().filter(|key| key.namespace() == namespace && !configs.contains_key(*key)) {
            let holders = self.of(key).into_iter().filter(|registration| registration.md5.is_some());
            holders
                .filter_map(|registration| registration.listener.upgrade())
                .for_each(|listener| listener.changed(key));
        }
    }

    fn keys(&self) -> Vec<Key> {
        self.by_key.lock().keys().cloned().collect()
    }

    fn of(&self, key: &Key) -> Vec<Registration> {
        self.by_key.lock().get(key).map(|all| all.values().cloned().collect()).unwrap_or_default()
    }

    /// Returns the registry's own copy of the key, so that all its listeners share one.
    fn add(&self, key: &Key, id: u64, registration: Registration) -> Key {
        let mut by_key = self.by_key.lock();
        let entry = by_key.entry(key.clone());
        let shared = entry.key().clone();
        entry.or_default().insert(id, registration);
        shared
    }

    fn remove(&self, key: Key, id: u64) {
        if let Entry::Occupied(mut all) = self.by_key.lock().entry(key) {
            all.get_mut().remove(&id);
            if all.get().is_empty() {
                all.remove();
            }
        }
    }
}

/// A gray release comes first, then a rollout, and then the formal version.
pub(super) fn select<'a>(
    config: &'a Config,
    steered: Option<&'a Release<Arc<Version>>>,
    client: Client<'_>,
) -> Option<&'a Arc<Version>> {
    let own = config.release.select(&client)?;
    steered.filter(|_| own.gray.is_none()).map_or(Some(own), |steered| steered.select(&client))
}

/// One listener's registrations. Dropping it ends them all.
pub struct Listening {
    configs: Configs,
    id: u64,
    listener: Weak<dyn Listener>,
    /// Locked before the registry.
    keys: Mutex<HashSet<Key>>,
}

impl Listening {
    /// Listens to `key`, which need not exist, and says whether the client's content is already not `md5`.
    ///
    /// An empty `md5` means that it has none. After [`ConfigError::Unavailable`] it is listening all the same.
    pub fn listen(&self, key: &Key, md5: &str) -> Result<bool, ConfigError> {
        let mut keys = self.keys.lock();
        if keys.len() >= MAX_LISTENS && !keys.contains(key) {
            return Err(ConfigError::TooManyListens(format!(
                "one client may listen to at most {MAX_LISTENS} configurations"
            )));
        }
        let registration = Registration { listener: self.listener.clone(), md5: Md5::parse(md5) };
        keys.insert(self.configs.0.listeners.add(key, self.id, registration));
        drop(keys);

        let listener = self.listener.upgrade();
        let current =
            self.configs.read(key, listener.as_ref().map(|listener| listener.client()).unwrap_or_default())?;
        Ok(current.as_ref().map_or("", |version| version.md5.as_str()) != md5)
    }

    /// Stops listening to `key`.
    pub fn unlisten(&self, key: &Key) {
        let mut keys = self.keys.lock();
        if let Some(key) = keys.take(key) {
            self.configs.0.listeners.remove(key, self.id);
        }
    }

    /// The keys that it listens to.
    pub fn keys(&self) -> Vec<Key> {
        self.keys.lock().iter().cloned().collect()
    }

    /// Watches for keys that appear or vanish, and gives those that exist now.
    pub fn watch(&self, pattern: Pattern) -> Result<Vec<Key>, ConfigError> {
        let mut watchers = self.configs.0.listeners.watchers.lock();
        let new = || Watcher { listener: self.listener.clone(), patterns: HashSet::default() };
        let patterns = &mut watchers.entry(self.id).or_insert_with(new).patterns;
        if patterns.len() >= MAX_PATTERNS && !patterns.contains(&pattern) {
            return Err(ConfigError::TooManyListens(format!("one client may watch at most {MAX_PATTERNS} patterns")));
        }
        patterns.insert(pattern.clone());
        drop(watchers);
        Ok(self.configs.matching(&pattern)?.iter().map(|config| config.key.clone()).collect())
    }

    /// Stops watching `pattern`.
    pub fn unwatch(&self, pattern: &Pattern) {
        if let Some(watcher) = self.configs.0.listeners.watchers.lock().get_mut(&self.id) {
            watcher.patterns.remove(pattern);
        }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let listeners = &self.configs.0.listeners;
        self.keys.get_mut().drain().for_each(|key| listeners.remove(key, self.id));
        listeners.watchers.lock().remove(&self.id);
    }
}

impl Configs {
    /// Starts a listener's registrations. It is held weakly, so it may own the result.
    pub fn listening<L: Listener>(&self, listener: &Arc<L>) -> Listening {
        let id = self.0.listeners.next_id.fetch_add(1, Ordering::Relaxed);
        let listener: Weak<L> = Arc::downgrade(listener);
        Listening { configs: self.clone(), id, listener, keys: Mutex::default() }
    }

    /// Who listens to `key`, by address.
    pub fn listeners_of(&self, key: &Key) -> Vec<Listen> {
        let mut listens: Vec<_> = self.listens(key, |_| true).collect();
        listens.sort_by(|a, b| a.address.cmp(&b.address));
        listens
    }

    /// What the clients at `address` listen to, by key.
    pub fn listeners_at(&self, address: &str) -> Vec<Listen> {
        let mut keys = self.0.listeners.keys();
        keys.sort();
        keys.iter().flat_map(|key| self.listens(key, |other| other == address)).collect()
    }

    fn listens(&self, key: &Key, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Listen> {
        self.0.listeners.of(key).into_iter().filter_map(move |Registration { listener, md5 }| {
            let listener = listener.upgrade()?;
            let address = listener.client().address;
            wanted(address).then(|| Listen { key: key.clone(), address: address.to_owned(), md5 })
        })
    }
}
