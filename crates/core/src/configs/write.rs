//! Turns edits into one guarded commit.
//!
//! A write is planned from the view and guarded by what it saw there, so conditions and quotas are exact even among
//! several nodes. Local writers of the same thing take turns, only to spare each other the retries.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use bytes::Bytes;
use confluo_store::{Proposal, Revision, StoreError};
use foldhash::fast::RandomState;
use tokio::sync::{Mutex, MutexGuard};

use super::edit::{Action, Step};
use super::quota::Usage;
use super::{ConfigError, Configs, Edit, Key, Publish, record, rules};
use crate::audit::Actor;

/// More content than this is parsed and hashed off the async threads.
const INLINE_BYTES: usize = 64 << 10;
/// How often a write is planned before it gives way to other nodes' writers.
const MAX_ATTEMPTS: usize = 100;
/// Enough that unrelated writers seldom wait for each other.
const TURNS: usize = 2048;

/// Queues of writers, shared out by hash.
pub(super) struct Turns {
    queues: Box<[Mutex<()>]>,
    hasher: RandomState,
}

impl Turns {
    pub(super) fn new() -> Self {
        Self { queues: (0..TURNS).map(|_| Mutex::new(())).collect(), hasher: RandomState::default() }
    }

    /// Waits in ascending order, so that two writers never wait for each other.
    async fn take(&self, names: Vec<&str>) -> Vec<MutexGuard<'_, ()>> {
        let mut places: Vec<usize> =
            names.into_iter().map(|name| self.hasher.hash_one(name) as usize % TURNS).collect();
        places.sort_unstable();
        places.dedup();
        let mut turns = Vec::with_capacity(places.len());
        for place in places {
            turns.push(self.queues[place].lock().await);
        }
        turns
    }
}

impl Configs {
    /// Publishes one configuration. See [`Self::write`].
    pub async fn publish(&self, publish: Publish, actor: &Actor) -> Result<Revision, ConfigError> {
        self.write(vec![Edit::Publish(publish)], actor).await
    }

    /// Removes one configuration, if it exists. See [`Self::write`].
    pub async fn remove(&self, key: Key, actor: &Actor) -> Result<Revision, ConfigError> {
        self.write(vec![Edit::Remove(key)], actor).await
    }

    /// Makes all the edits, each to a different key, or none. On return they are durable, readable and notified.
    pub async fn write(&self, edits: Vec<Edit>, actor: &Actor) -> Result<Revision, ConfigError> {
        let steps = self.prepare(edits, actor).await?;
        let note = note(&steps, actor);
        let state = self.0.catalog.state();
        let is_ruled =
            |key: &Key| rules::is_rule(key) || state.spaces.get(key.namespace()).is_some_and(|it| rules::has_rules(it));
        let ruled: BTreeSet<_> =
            steps.iter().filter(|step| is_ruled(&step.key)).map(|step| step.key.namespace()).collect();
        drop(state);
        // What depends on other keys is decided by one writer at a time.
        let is_joint = |key: &Key| self.0.quotas.counts(key) || ruled.contains(key.namespace());
        let contended = steps.iter().map(|Step { key, .. }| if is_joint(key) { key.namespace() } else { key.as_str() });
        let _turns = self.0.turns.take(contended.collect()).await;
        if !ruled.is_empty() {
            Box::pin(self.pass_rules(&ruled, &steps)).await?;
        }
        let revision = self.commit(|| Ok(self.plan(&steps)?.note(note.clone()))).await?;
        for step in &steps {
            if let Action::Publish { version, .. } = &step.action
                && let Some(flaw) = &version.flaw
            {
                tracing::warn!("{} was stored although {flaw}", step.key);
            }
        }
        Ok(revision)
    }

    /// Fails as [`Self::publish`] would at this moment, and writes nothing.
    pub async fn rehearse(&self, publish: Publish, actor: &Actor) -> Result<(), ConfigError> {
        let namespace = publish.key.namespace().to_owned();
        let steps = self.prepare(vec![Edit::Publish(publish)], actor).await?;
        self.check_rules(&namespace, steps.clone()).await?;
        self.plan(&steps).map(drop)
    }

    async fn check_rules(&self, namespace: &str, steps: Vec<Step>) -> Result<(), ConfigError> {
        let (namespace, before) = (namespace.to_owned(), self.all_in(namespace)?);
        let check = move || rules::check_write(&namespace, &before, &steps.iter().collect::<Vec<_>>());
        tokio::task::spawn_blocking(check).await.map_err(|error| ConfigError::Unavailable(error.to_string()))?
    }

    /// Checks the schemas, and has what is out now noted as stable before anything replaces it.
    async fn pass_rules(&self, namespaces: &BTreeSet<&str>, steps: &[Step]) -> Result<(), ConfigError> {
        for &namespace in namespaces {
            let own: Vec<_> = steps.iter().filter(|step| step.key.namespace() == namespace).cloned().collect();
            self.check_rules(namespace, own).await?;
        }
        match self.0.rollouts.get().and_then(std::sync::Weak::upgrade) {
            Some(rollouts) => Ok(rollouts.settle().await?),
            None => Ok(()),
        }
    }

    /// Commits what `plan` proposes, and asks it again whenever another writer got in first.
    pub(super) async fn commit(
        &self,
        plan: impl Fn() -> Result<Proposal, ConfigError>,
    ) -> Result<Revision, ConfigError> {
        let mut attempts = 1;
        loop {
            match self.0.store.commit(plan()?).await {
                Err(StoreError::Conflict { .. }) if attempts < MAX_ATTEMPTS => attempts += 1,
                Err(StoreError::Invalid(cause)) => return Err(ConfigError::Invalid(cause)),
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn prepare(&self, edits: Vec<Edit>, actor: &Actor) -> Result<Vec<Step>, ConfigError> {
        let mut total = 0;
        for edit in &edits {
            let (key, size) = match edit {
                Edit::Publish(publish) => (&publish.key, publish.content.len()),
                Edit::Remove(key) | Edit::StopGray(key, _) => (key, 0),
            };
            self.check_writable(key.namespace())?;
            self.0.quotas.check_size(key, size)?;
            total += size;
        }
        let keys = self.0.keys.clone();
        let check = move |actor: &Actor| {
            edits.into_iter().map(|edit| Step::new(edit, actor, keys.as_deref())).collect::<Result<Vec<_>, _>>()
        };
        let mut steps = if total <= INLINE_BYTES {
            check(actor)?
        } else {
            let actor = actor.clone();
            let work = tokio::task::spawn_blocking(move || check(&actor));
            work.await.map_err(|error| ConfigError::Unavailable(error.to_string()))??
        };
        steps.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        match steps.windows(2).find(|pair| pair[0].key == pair[1].key) {
            Some(pair) => Err(ConfigError::Invalid(format!("{} is changed twice in one write", pair[0].key))),
            None if steps.is_empty() => Err(ConfigError::Invalid("there is nothing to write".into())),
            None => Ok(steps),
        }
    }

    fn plan(&self, steps: &[Step]) -> Result<Proposal, ConfigError> {
        let state = self.0.catalog.state();
        let mut proposal = Proposal::new();
        let mut growth = Vec::with_capacity(steps.len());
        // The namespaces whose fences to rewrite, and whether a quota depends on them.
        let mut fences = BTreeMap::<&str, bool>::new();
        for step in steps {
            let before = state.get(&step.key).map(|config| &**config);
            let stored_key = record::config_key(&step.key);
            proposal = proposal.expect(&stored_key, before.map(|config| config.revision));
            if step.is_moot(before) {
                continue;
            }
            let after = step.apply(before)?;
            growth.push((&step.key, Usage::of(after.as_ref()) - Usage::of(before)));
            let counted = self.0.quotas.counts(&step.key);
            if counted || after.is_none() {
                *fences.entry(step.key.namespace()).or_default() |= counted;
            }
            proposal = match after {
                Some(config) => proposal.put(stored_key, record::encode_config(&config)),
                None => proposal.delete(stored_key),
            };
        }
        self.0.quotas.check_growth(&state, &growth)?;
        for (namespace, counted) in fences {
            let fence = record::fence_key(namespace);
            if counted {
                proposal = proposal.expect(&fence, state.spaces.get(namespace).and_then(|space| space.fence));
            }
            proposal = proposal.put(fence, Bytes::new());
        }
        Ok(proposal)
    }
}

fn note(steps: &[Step], actor: &Actor) -> Bytes {
    let action = steps.iter().map(Step::name).reduce(|all, next| if all == next { all } else { "config.write" });
    let keys: Vec<&str> = steps.iter().map(|step| step.key.as_str()).collect();
    actor.note(action.unwrap_or_default(), &keys.join(" "))
}
