//! The in-memory view of what is stored. Each commit replaces it whole, so readers see all of a commit or none.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use compact_str::CompactString;
use confluo_store::{Commit, Record, Revision, StoreError, View};
use imbl::OrdMap;

use super::config::ConfigMap;
use super::listen::Listeners;
use super::quota::Usage;
use super::record::{self, Declaration, Entry};
use super::{Config, Key};

/// Everything stored, at one revision.
#[derive(Clone, Default)]
pub(super) struct State {
    /// Rises with every change.
    pub(super) generation: u64,
    pub(super) count: usize,
    pub(super) spaces: OrdMap<CompactString, Arc<Space>>,
}

/// One namespace.
#[derive(Clone, Default)]
pub(super) struct Space {
    pub(super) configs: ConfigMap,
    pub(super) declaration: Option<Arc<Declaration>>,
    /// The last commit that changed a configuration in it.
    pub(super) revision: Revision,
    pub(super) fence: Option<Revision>,
    pub(super) usage: Usage,
    pub(super) groups: OrdMap<CompactString, Usage>,
}

/// A configuration before and after a change.
type Transition = (Key, Option<Arc<Config>>, Option<Arc<Config>>);

impl State {
    pub(super) fn from_records(records: Vec<Record>) -> Result<Self, StoreError> {
        let mut state = Self::default();
        for Record { key, value, revision, .. } in records {
            let (namespace, entry) = record::decode(&key, Some(&value), revision)?;
            state.take_in(namespace, entry, revision);
        }
        Ok(state)
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Config>> {
        self.spaces.get(key.namespace())?.configs.get(key)
    }

    fn take_in(&mut self, namespace: &str, entry: Entry, revision: Revision) -> Option<Transition> {
        let space = Arc::make_mut(self.spaces.entry(namespace.into()).or_default());
        match entry {
            Entry::Declaration(declaration) => {
                space.declaration = declaration.map(Arc::new);
                None
            }
            Entry::Fence => {
                space.fence = Some(revision);
                space.revision = space.revision.max(revision);
                None
            }
            Entry::Config(key, after) => {
                let before = space.replace(&key, after.clone());
                space.revision = space.revision.max(revision);
                self.count = self.count + usize::from(after.is_some()) - usize::from(before.is_some());
                Some((key, before, after))
            }
        }
    }
}

impl Space {
    fn replace(&mut self, key: &Key, after: Option<Arc<Config>>) -> Option<Arc<Config>> {
        let added = Usage::of(after.as_deref());
        let before = match after {
            Some(config) => self.configs.insert(key.clone(), config),
            None => self.configs.remove(key),
        };
        let growth = added - Usage::of(before.as_deref());
        if growth != Usage::default() {
            self.usage += growth;
            let group = self.groups.entry(key.group().into()).or_default();
            *group += growth;
            if group.count == 0 {
                self.groups.remove(key.group());
            }
        }
        before
    }
}

pub(super) struct Catalog {
    state: ArcSwap<State>,
    listeners: Arc<Listeners>,
}

impl Catalog {
    pub(super) fn new(listeners: Arc<Listeners>) -> Self {
        Self { state: ArcSwap::default(), listeners }
    }

    pub(super) fn state(&self) -> Guard<Arc<State>> {
        self.state.load()
    }
}

impl View for Catalog {
    fn load(&self, records: Vec<Record>) -> Result<(), StoreError> {
        let after = Arc::new(State { generation: self.state().generation + 1, ..State::from_records(records)? });
        let before = self.state.swap(after.clone());
        let nothing = Arc::default();
        for (namespace, space) in &after.spaces {
            self.listeners.notify_all(&before.spaces.get(namespace).unwrap_or(&nothing).configs, &space.configs);
        }
        Ok(())
    }

    fn apply(&self, commit: &Commit) {
        let mut state = State::clone(&self.state());
        state.generation += 1;
        let mut transitions = Vec::with_capacity(commit.changes.len());
        for change in &commit.changes {
            match record::decode(&change.key, change.value.as_ref(), commit.revision) {
                Ok((namespace, entry)) => transitions.extend(state.take_in(namespace, entry, commit.revision)),
                Err(error) => tracing::error!(%error, "a stored configuration stays at its previous version"),
            }
        }
        self.state.store(Arc::new(state));
        for (key, before, after) in transitions {
            self.listeners.notify(&key, before.as_deref(), after.as_deref());
        }
    }
}
