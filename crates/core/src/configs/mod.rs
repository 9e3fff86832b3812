//! Configurations addressed by namespace, group and data id: kept in the store, or mounted from a source.
//!
//! ```text
//! write ──> store ──> catalog ──┬──> read, search, and the back end that Spring clients read
//!           source ──> mount ───┴──> listeners
//! ```
//!
//! Rights are the caller's to check.

mod backend;
mod catalog;
mod config;
mod edit;
mod error;
mod export;
mod governed;
mod history;
pub(crate) mod key;
mod kind;
mod listen;
mod mount;
mod namespaces;
mod quota;
mod record;
mod rules;
mod search;
#[cfg(test)]
mod tests;
mod version;
mod write;

use std::sync::{Arc, OnceLock, Weak};

use confluo_store::Store;
use foldhash::HashMap;

use self::catalog::Catalog;
use self::config::ConfigMap;
pub use self::config::{Config, Metadata};
pub use self::edit::{Condition, Edit, MAX_CONTENT_BYTES, MAX_GRAYS, Publish};
pub use self::error::ConfigError;
pub(crate) use self::governed::Governed;
pub use self::history::{Event, Operation};
pub use self::key::{DEFAULT_GROUP, DEFAULT_NAMESPACE, Key, Pattern};
pub use self::kind::Kind;
use self::listen::Listeners;
pub use self::listen::{Listen, Listener, Listening, MAX_LISTENS, MAX_PATTERNS};
use self::mount::Mounted;
pub use self::mount::{Mount, MountStatus};
pub use self::namespaces::Namespace;
use self::quota::Quotas;
pub use self::quota::{MAX_CONFIGS, Quota};
pub use self::search::{Paged, Search};
pub use self::version::{Client, Gray, Md5, Version};
use self::write::Turns;

/// What the operator decides.
#[derive(Clone, Default)]
pub struct Settings {
    /// Limits on namespaces and groups.
    pub quotas: Vec<Quota>,
    /// Read-only namespaces.
    pub mounts: Vec<Mount>,
    /// The keys that stored `{cipher}` values must open under, if the server is to decrypt them for Spring clients.
    pub keys: Option<Arc<confluo_cipher::Keys>>,
}

/// All configurations. Clones are cheap.
#[derive(Clone)]
pub struct Configs(Arc<Shared>);

struct Shared {
    store: Store,
    catalog: Arc<Catalog>,
    mounts: HashMap<String, Arc<Mounted>>,
    listeners: Arc<Listeners>,
    quotas: Quotas,
    turns: Turns,
    keys: Option<Arc<confluo_cipher::Keys>>,
    rollouts: OnceLock<Weak<crate::rollout::Rollouts>>,
}

impl Configs {
    /// Loads what is stored, and gives each mount a short while for its first reading.
    pub async fn open(store: Store, settings: Settings) -> Result<Self, ConfigError> {
        let quotas = Quotas::new(settings.quotas)?;
        let listeners = Arc::new(Listeners::default());
        let catalog = Arc::new(Catalog::new(listeners.clone()));
        store.follow(record::PREFIX, &catalog).await?;
        let mounts = mount::start(settings.mounts, &catalog.state(), &listeners).await?;
        let (turns, keys, rollouts) = (Turns::new(), settings.keys, OnceLock::new());
        Ok(Self(Arc::new(Shared { store, catalog, mounts, listeners, quotas, turns, keys, rollouts })))
    }

    /// The version of `key` that `client` gets. Takes no lock.
    pub fn read(&self, key: &Key, client: Client<'_>) -> Result<Option<Arc<Version>>, ConfigError> {
        let steered = self.0.listeners.steered.load();
        let steered = if steered.is_empty() { None } else { steered.get(key) };
        self.inspect(key, |config| listen::select(config, steered, client).cloned())
    }

    /// Everything about `key`. Takes no lock.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<Config>>, ConfigError> {
        self.inspect(key, |config| Some(config.clone()))
    }

    fn inspect<T>(&self, key: &Key, take: impl FnOnce(&Arc<Config>) -> Option<T>) -> Result<Option<T>, ConfigError> {
        match self.0.mounts.get(key.namespace()) {
            Some(mounted) => Ok(mounted.content().get(key)?.and_then(take)),
            None => Ok(self.0.catalog.state().get(key).and_then(take)),
        }
    }

    /// All of a namespace, as of now.
    fn all_in(&self, namespace: &str) -> Result<ConfigMap, ConfigError> {
        match self.0.mounts.get(namespace) {
            Some(mounted) => mounted.content().all(),
            None => {
                Ok(self.0.catalog.state().spaces.get(namespace).map(|space| space.configs.clone()).unwrap_or_default())
            }
        }
    }

    /// Fails for a namespace that is mounted.
    pub fn check_writable(&self, namespace: &str) -> Result<(), ConfigError> {
        if self.0.mounts.contains_key(namespace) {
            return Err(ConfigError::ReadOnly { namespace: namespace.to_owned() });
        }
        Ok(())
    }
}
