//! The stored configurations as a source: a namespace is a label, and its default group's data ids are the files.

use std::sync::Arc;

use bytes::Bytes;
use confluo_sources::{
    Backend, Check, ContentId, Coordinates, Entry, Head, RULES, Snapshot, Source, SourceError, SourceStatus, State,
};
use confluo_store::{Revision, StoreError};
use tokio::runtime::Handle;

use super::catalog::{self, Space};
use super::config::starting_with;
use super::key::namespace_id;
use super::{Configs, DEFAULT_GROUP, DEFAULT_NAMESPACE, Version, record};

const NAME: &str = "store";

impl Configs {
    /// The formal versions of stored configurations, for clients that ask by application, profile and label.
    /// Call it inside the runtime.
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(StoreBackend(Arc::new(StoreSource { configs: self.clone(), runtime: Handle::current() })))
    }
}

struct StoreBackend(Arc<StoreSource>);

impl Backend for StoreBackend {
    fn sources(&self, _: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError> {
        Ok(self.eager())
    }

    fn eager(&self) -> Vec<Arc<dyn Source>> {
        vec![self.0.clone()]
    }

    fn status(&self) -> Vec<SourceStatus> {
        vec![SourceStatus { name: NAME.into(), failure: None, refreshes: 0 }]
    }
}

struct StoreSource {
    configs: Configs,
    runtime: Handle,
}

impl StoreSource {
    /// A namespace as commit `revision` left it, unless the log has been compacted past its next change.
    async fn recall(&self, namespace: &str, revision: Revision) -> Result<Option<Arc<Space>>, StoreError> {
        let mut at = revision;
        let page = loop {
            match self.configs.0.store.scan_at(&record::namespace_prefix(namespace), at).await {
                Err(StoreError::Compacted { oldest }) => at = oldest,
                Err(StoreError::Invalid(_)) => return Ok(None),
                other => break other?,
            }
        };
        let space = catalog::State::from_records(page.records)?.spaces.remove(namespace).unwrap_or_default();
        Ok((space.revision == revision).then_some(space))
    }
}

impl Source for StoreSource {
    fn name(&self) -> &str {
        NAME
    }

    fn check(self: Arc<Self>) -> Check {
        Check::Done(State { generation: self.configs.0.catalog.state().generation, stale: false })
    }

    fn heads(&self, at: &Coordinates) -> Result<Vec<Head>, SourceError> {
        let state = self.configs.0.catalog.state();
        let default = at.labels().next().is_none().then_some(DEFAULT_NAMESPACE);
        let head = |label: &str| {
            let space = state.spaces.get(label).cloned().unwrap_or_default();
            let exists = label == DEFAULT_NAMESPACE || space.declaration.is_some() || !space.configs.is_empty();
            if !exists || self.configs.0.mounts.contains_key(label) {
                return Err(SourceError::NoSuchLabel(label.to_owned()));
            }
            Ok(Head { label: label.to_owned(), snapshot: StoreSnapshot::of(label, space), exact: false })
        };
        at.labels().chain(default).map(head).collect()
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        let Some((namespace, revision)) = version.split_once('@') else { return Ok(None) };
        let (Ok(namespace), Ok(revision)) = (namespace_id(namespace), revision.parse()) else { return Ok(None) };
        let current = self.configs.0.catalog.state().spaces.get(namespace).cloned();
        let space = match current.filter(|space| space.revision == revision) {
            Some(space) => Some(space),
            None => self
                .runtime
                .block_on(self.recall(namespace, revision))
                .map_err(|error| SourceError::Unavailable { name: NAME.into(), cause: error.to_string() })?,
        };
        Ok(space.map(|space| StoreSnapshot::of(namespace, space)))
    }

    fn keeps_history(&self) -> bool {
        true
    }

    fn locations(&self, _: &dyn Snapshot, _: &Coordinates, _: &str) -> Result<Vec<String>, SourceError> {
        Ok(vec![String::new()])
    }

    fn describe(&self, path: &str) -> String {
        format!("{NAME}/{path}")
    }
}

struct StoreSnapshot {
    /// `namespace@revision`.
    version: String,
    /// What the keys of its files start with.
    folder: String,
    space: Arc<Space>,
}

impl StoreSnapshot {
    fn of(namespace: &str, space: Arc<Space>) -> Arc<dyn Snapshot> {
        let (version, folder) = (format!("{namespace}@{}", space.revision), format!("{namespace}/{DEFAULT_GROUP}/"));
        Arc::new(Self { version, folder, space })
    }

    fn rules(&self) -> String {
        format!("{}/{RULES}/", self.folder.split('/').next().unwrap_or_default())
    }

    fn rule(&self, name: &str) -> Option<&Arc<Version>> {
        self.space.configs.get((self.rules() + name).as_str())?.formal()
    }

    fn file(&self, path: &str) -> Option<&Arc<Version>> {
        self.space.configs.get([&self.folder, path].concat().as_str())?.formal()
    }
}

impl Snapshot for StoreSnapshot {
    fn version(&self) -> &str {
        &self.version
    }

    fn public_version(&self) -> Option<&str> {
        Some(&self.version)
    }

    /// Not the MD5: a writer could make two files share that, and ids key caches that all applications use.
    fn find(&self, path: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.file(path).map(|version| *version.encoded(|| ContentId::of(&[&version.content]))))
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(self.file(path).map(|version| version.content.clone()))
    }

    fn find_rule(&self, _: &str, name: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.rule(name).map(|version| *version.encoded(|| ContentId::of(&[&version.content]))))
    }

    fn read_rule(&self, _: &str, name: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(self.rule(name).map(|version| version.content.clone()))
    }

    fn list_rules(&self, _: &str) -> Result<Vec<String>, SourceError> {
        Ok(starting_with(&self.space.configs, &self.rules()).map(|config| config.key.data_id().to_owned()).collect())
    }

    fn list(&self, folder: &str, prefix: &str) -> Result<Vec<Entry>, SourceError> {
        // No data id holds a slash, so any folder but the root is empty.
        let start = [&self.folder, folder, prefix].concat();
        let files = starting_with(&self.space.configs, &start).filter(|config| config.formal().is_some());
        Ok(files.map(|config| Entry { name: config.key.data_id().to_owned(), is_folder: false }).collect())
    }
}
