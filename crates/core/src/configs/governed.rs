//! The configurations that a rollout policy governs, and the steering that rollouts put in front of them.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use confluo_store::StoreError;

use super::config::ConfigMap;
use super::{Config, Configs, Key, Version, record, rules};
use crate::release::Release;
use crate::rollout::Rollouts;
use crate::rules::Policies;

/// One namespace, as rollouts see it.
pub(crate) struct Governed {
    pub(crate) namespace: String,
    /// Changes whenever the rest may have.
    pub(crate) version: String,
    pub(crate) policies: Arc<Policies>,
    configs: ConfigMap,
}

impl Governed {
    pub(crate) fn formal_versions(&self) -> impl Iterator<Item = (&Key, &Arc<Version>)> {
        let configs = self.configs.values().filter(|config| !rules::is_rule(&config.key));
        configs.filter_map(|config| Some((&config.key, config.formal()?)))
    }
}

impl Configs {
    pub(crate) fn attach(&self, rollouts: Weak<Rollouts>) {
        _ = self.0.rollouts.set(rollouts);
    }

    /// The namespaces that have policies, and those that `also` names. A mount that was never read is left out.
    pub(crate) fn governed(&self, also: impl Fn(&str) -> bool) -> Vec<Governed> {
        let state = self.0.catalog.state();
        let stored =
            state.spaces.iter().filter(|(name, _)| !self.0.mounts.contains_key(name.as_str())).map(|(name, space)| {
                (name.as_str(), space.revision.to_string(), rules::stored_policies(name, space), space.configs.clone())
            });
        let mounted = self.0.mounts.iter().filter_map(|(name, mounted)| {
            let content = mounted.content();
            Some((name.as_str(), content.version.clone()?, content.policies.clone(), content.all().ok()?))
        });
        let governed = |(namespace, version, policies, configs): (&str, _, Option<Arc<Policies>>, _)| {
            let policies = policies.or_else(|| also(namespace).then(Arc::default))?;
            Some(Governed { namespace: namespace.to_owned(), version, policies, configs })
        };
        stored.chain(mounted).filter_map(governed).collect()
    }

    pub(crate) fn is_mounted(&self, key: &Key) -> bool {
        self.0.mounts.contains_key(key.namespace())
    }

    /// Puts `release` in the place of the formal version, and tells those for whom that makes a difference.
    pub(crate) fn steer(&self, key: &Key, release: Option<Release<Arc<Version>>>) {
        let listeners = &self.0.listeners;
        let before = listeners.steered.rcu(|all| match &release {
            Some(release) => all.update(key.clone(), release.clone()),
            None => all.without(key),
        });
        let config = self.get(key).ok().flatten();
        listeners.tell(key, [(config.as_deref(), before.get(key)), (config.as_deref(), release.as_ref())]);
    }
}

impl Version {
    /// For the store.
    pub(crate) fn to_record(self: &Arc<Self>, key: &Key) -> Bytes {
        let mut config = Config::new(key.clone(), self.modified_ms);
        config.put(self.clone());
        record::encode_config(&config)
    }

    pub(crate) fn from_record(key: &Key, record: &Bytes) -> Result<Option<Arc<Self>>, StoreError> {
        Ok(record::decode_config(key, record, 0)?.formal().cloned())
    }
}
