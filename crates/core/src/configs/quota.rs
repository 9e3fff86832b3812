//! Limits on how much a namespace or a group may hold.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Sub};

use confluo_env::DataSize;
use serde::Deserialize;

use super::catalog::State;
use super::key::{check_group, namespace_id};
use super::{Config, ConfigError, Key};

/// The most stored configurations in all. Unlike a quota, writes in flight can pass it slightly.
pub const MAX_CONFIGS: usize = 1_000_000;

const EACH: &str = "*";

/// Limits for a namespace, or for a group in it. Of the quotas that fit one, the most specific applies.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Quota {
    /// A namespace's id, or `*` for each one.
    pub namespace: String,
    /// A group, or `*` for each one. Without it, the limits are for the whole namespace.
    pub group: Option<String>,
    /// The most configurations.
    pub max_count: Option<u64>,
    /// The most bytes of content in all, gray releases included.
    pub max_bytes: Option<DataSize>,
    /// The most bytes in one content.
    pub max_size: Option<DataSize>,
}

/// An amount held, or a change in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Usage {
    pub(super) count: i64,
    bytes: i64,
}

impl Usage {
    pub(super) fn of(config: Option<&Config>) -> Self {
        config.map_or_else(Self::default, |config| Self { count: 1, bytes: config.size() as i64 })
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { count: self.count - other.count, bytes: self.bytes - other.bytes }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

pub(super) struct Quotas(Vec<Quota>);

impl Quotas {
    pub(super) fn new(mut quotas: Vec<Quota>) -> Result<Self, ConfigError> {
        for quota in &mut quotas {
            if quota.namespace != EACH {
                quota.namespace = namespace_id(&quota.namespace)?.to_owned();
            }
            quota.group.as_deref().filter(|group| *group != EACH).map(check_group).transpose()?;
        }
        quotas.sort_by_key(|quota| (quota.namespace == EACH, quota.group.as_deref() == Some(EACH)));
        Ok(Self(quotas))
    }

    fn find(&self, namespace: &str, group: Option<&str>) -> Option<&Quota> {
        let fits = |rule: &str, name: &str| rule == EACH || rule == name;
        self.0.iter().find(|quota| {
            fits(&quota.namespace, namespace)
                && quota.group.is_some() == group.is_some()
                && quota.group.as_deref().zip(group).is_none_or(|(rule, group)| fits(rule, group))
        })
    }

    fn over(&self, key: &Key) -> impl Iterator<Item = &Quota> {
        [None, Some(key.group())].map(|group| self.find(key.namespace(), group)).into_iter().flatten()
    }

    /// Whether writing `key` depends on what else its namespace holds.
    pub(super) fn counts(&self, key: &Key) -> bool {
        self.over(key).any(|quota| quota.max_count.is_some() || quota.max_bytes.is_some())
    }

    pub(super) fn check_size(&self, key: &Key, size: usize) -> Result<(), ConfigError> {
        match self.over(key).filter_map(|quota| quota.max_size).min() {
            Some(DataSize(limit)) if size as u64 > limit => Err(ConfigError::TooLarge { key: key.clone(), limit }),
            _ => Ok(()),
        }
    }

    /// Refuses growth past a limit. What is already past one, because the limit was lowered, may still shrink.
    pub(super) fn check_growth(&self, state: &State, changes: &[(&Key, Usage)]) -> Result<(), ConfigError> {
        let added: i64 = changes.iter().map(|(_, growth)| growth.count).sum();
        if added > 0 && state.count + added as usize > MAX_CONFIGS {
            return Err(ConfigError::OverQuota(format!("the server may hold at most {MAX_CONFIGS} configurations")));
        }
        let mut scopes = BTreeMap::<_, Usage>::new();
        for (key, growth) in changes.iter().filter(|(key, _)| self.counts(key)) {
            for group in [None, Some(key.group())] {
                *scopes.entry((key.namespace(), group)).or_default() += *growth;
            }
        }
        for ((namespace, group), growth) in scopes {
            let Some(quota) = self.find(namespace, group) else { continue };
            let space = state.spaces.get(namespace);
            let held = space.and_then(|space| group.map_or(Some(&space.usage), |group| space.groups.get(group)));
            let held = held.copied().unwrap_or_default();
            for (limit, held, growth, unit) in [
                (quota.max_count, held.count, growth.count, "configurations"),
                (quota.max_bytes.map(|size| size.0), held.bytes, growth.bytes, "bytes"),
            ] {
                if let Some(limit) = limit.filter(|limit| growth > 0 && (held + growth) as u64 > *limit) {
                    let group = group.map(|group| format!("group `{group}` of ")).unwrap_or_default();
                    return Err(ConfigError::OverQuota(format!(
                        "{group}namespace `{namespace}` may hold at most {limit} {unit}, and this would make {}",
                        held + growth
                    )));
                }
            }
        }
        Ok(())
    }
}
