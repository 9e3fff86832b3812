//! Read-only namespaces whose configurations are the files of a source.
//!
//! The files are kept in memory and the source is polled, so reads cost what stored ones do.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use confluo_sources::{ContentId, Coordinates, RULES, Snapshot, Source, SourceError, State};
use confluo_store::now_ms;
use foldhash::HashMap;
use tokio::sync::mpsc;

use super::config::ConfigMap;
use super::key::namespace_id;
use super::listen::Listeners;
use super::{Config, ConfigError, DEFAULT_GROUP, Key, Kind, MAX_CONTENT_BYTES, Version, catalog, rules};
use crate::rules::{POLICY_FILE, Policies, SCHEMA_SUFFIX, Schema};

/// The most files in one mount.
const MAX_FILES: usize = 100_000;
/// The most bytes of content in one mount.
const MAX_BYTES: usize = 512 << 20;
/// How long the start waits for mounts. One that takes longer gives errors until it has been read.
const FIRST_WAIT: Duration = Duration::from_secs(5);

/// A namespace whose default group holds the files that a source has for every application.
#[derive(Clone)]
pub struct Mount {
    /// The namespace's id.
    pub namespace: String,
    /// Where the files are.
    pub source: Arc<dyn Source>,
    /// The branch or tag, or `None` for the source's default.
    pub label: Option<String>,
    /// The pause between two checks of the source.
    pub poll: Duration,
}

/// How a mount is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountStatus {
    /// The source's name.
    pub source: String,
    /// The version last read.
    pub version: Option<String>,
    /// Why it may not be the newest.
    pub failure: Option<String>,
    /// What is wrong with each file that is held at its last good content, or has none.
    pub held: Vec<String>,
}

/// What a mount serves.
#[derive(Clone, Default)]
pub(super) struct Content {
    configs: ConfigMap,
    /// The files that `configs` were made from, even where that failed.
    ids: Arc<HashMap<Key, ContentId>>,
    pub(super) version: Option<String>,
    failure: Option<String>,
    pub(super) policies: Option<Arc<Policies>>,
    /// What is wrong with its rules.
    problems: Vec<String>,
}

impl Content {
    pub(super) fn get(&self, key: &Key) -> Result<Option<&Arc<Config>>, ConfigError> {
        let config = self.configs.get(key);
        let cause = match config {
            Some(config) => config.problem.as_deref().filter(|_| config.formal().is_none()),
            None => self.failure.as_deref(),
        };
        cause.map_or(Ok(config), |cause| Err(ConfigError::Unavailable(cause.to_owned())))
    }

    pub(super) fn all(&self) -> Result<ConfigMap, ConfigError> {
        match &self.failure {
            Some(failure) if self.version.is_none() => Err(ConfigError::Unavailable(failure.clone())),
            _ => Ok(self.configs.clone()),
        }
    }
}

pub(super) struct Mounted {
    mount: Mount,
    content: ArcSwap<Content>,
    listeners: Arc<Listeners>,
}

/// Starts polling each mount, for as long as the result is kept.
pub(super) async fn start(
    mounts: Vec<Mount>,
    stored: &catalog::State,
    listeners: &Arc<Listeners>,
) -> Result<HashMap<String, Arc<Mounted>>, ConfigError> {
    let mut all = HashMap::default();
    // Nothing is ever sent: the channel closes once every mount has had its first try.
    let (trying, mut tried) = mpsc::channel::<()>(1);
    for mount in mounts {
        let namespace = namespace_id(&mount.namespace)?.to_owned();
        let refuse = |cause| Err(ConfigError::Invalid(format!("namespace `{namespace}` cannot be mounted: {cause}")));
        if all.contains_key(&namespace) {
            return refuse("it is mounted already");
        }
        if stored.spaces.get(namespace.as_str()).is_some_and(|space| !space.configs.is_empty()) {
            return refuse("that would hide the configurations stored in it");
        }
        if mount.poll.is_zero() {
            return refuse("its poll interval is zero");
        }
        let failure = Some(format!("{} has not been read yet", mount.source.name()));
        let content = ArcSwap::from_pointee(Content { failure, ..Content::default() });
        let mount = Mount { namespace: namespace.clone(), ..mount };
        let mounted = Arc::new(Mounted { mount, content, listeners: listeners.clone() });
        tokio::spawn(poll(Arc::downgrade(&mounted), trying.clone()));
        all.insert(namespace, mounted);
    }
    drop(trying);
    let _ = tokio::time::timeout(FIRST_WAIT, tried.recv()).await;
    Ok(all)
}

async fn poll(mounted: Weak<Mounted>, trying: mpsc::Sender<()>) {
    let mut trying = Some(trying);
    let mut seen = None;
    while let Some(mounted) = mounted.upgrade() {
        seen = match mounted.refresh(seen).await {
            Ok(state) => Some(state),
            Err(failure) => {
                mounted.replace(Content { failure: Some(failure.to_string()), ..Content::clone(&mounted.content()) });
                None
            }
        };
        let pause = mounted.mount.poll;
        drop((mounted, trying.take()));
        tokio::time::sleep(pause).await;
    }
}

impl Mounted {
    pub(super) fn content(&self) -> Guard<Arc<Content>> {
        self.content.load()
    }

    pub(super) fn status(&self) -> MountStatus {
        let content = self.content();
        let files = content.configs.values().filter_map(|config| config.problem.as_deref());
        MountStatus {
            source: self.mount.source.name().to_owned(),
            version: content.version.clone(),
            failure: content.failure.clone(),
            held: files.map(str::to_owned).chain(content.problems.iter().cloned()).collect(),
        }
    }

    async fn refresh(self: &Arc<Self>, seen: Option<State>) -> Result<State, SourceError> {
        let state = self.mount.source.clone().check().state().await?;
        if seen != Some(state) {
            let mounted = self.clone();
            let content = tokio::task::spawn_blocking(move || mounted.read())
                .await
                .map_err(|error| self.unavailable(error))??;
            let failure = state.stale.then(|| self.unavailable("it cannot be reached").to_string());
            self.replace(Content { failure, ..content });
        }
        Ok(state)
    }

    fn replace(&self, content: Content) {
        let after = Arc::new(content);
        let before = self.content.swap(after.clone());
        let namespace = &self.mount.namespace;
        self.listeners.notify_all(&before.configs, &after.configs);
        match &after.failure {
            Some(failure) if before.failure != after.failure => tracing::warn!(namespace, "{failure}"),
            None if before.failure.is_some() => self.listeners.notify_absent(namespace, &after.configs),
            _ => {}
        }
    }

    /// Reads the files that have changed. Blocks.
    fn read(&self) -> Result<Content, SourceError> {
        let Mount { namespace, source, label, .. } = &self.mount;
        let at = Coordinates::new("application", "default", label.clone());
        let head = source.heads(&at)?.pop().ok_or_else(|| self.unavailable("it has no label"))?;
        let snapshot = &*head.snapshot;
        let folders = source.locations(snapshot, &at, &head.label)?;
        if folders.is_empty() {
            return Err(self.unavailable("none of its folders exists"));
        }
        let mut paths = HashMap::default();
        for folder in &folders {
            for entry in snapshot.list(folder, "")?.into_iter().filter(|entry| !entry.is_folder) {
                // Nobody can ask for a file whose name is no data id.
                if let Ok(key) = Key::new(namespace, DEFAULT_GROUP, &entry.name) {
                    paths.insert(key, format!("{folder}{}", entry.name));
                }
            }
        }
        if paths.len() > MAX_FILES {
            return Err(self.unavailable(format!("it has more than {MAX_FILES} files")));
        }

        let before = self.content.load_full();
        let (mut configs, mut ids, mut size) = (ConfigMap::new(), HashMap::default(), 0);
        for (key, path) in paths {
            let id = match snapshot.find(&path) {
                Ok(None) => continue,
                Err(SourceError::Refused { .. }) => None,
                other => other?,
            };
            let config = match before.configs.get(&key) {
                Some(config) if id.is_some() && before.ids.get(&key) == id.as_ref() => config.clone(),
                old => Arc::new(self.read_file(snapshot, &key, &path, old)?),
            };
            size += config.size();
            if size > MAX_BYTES {
                return Err(self.unavailable(format!("it has more than {} MiB of files", MAX_BYTES >> 20)));
            }
            ids.extend(id.map(|id| (key.clone(), id)));
            configs.insert(key, config);
        }
        let version = Some(snapshot.version().to_owned());
        let mut content = Content { configs, ids: Arc::new(ids), version, ..Content::default() };
        self.apply_rules(snapshot, &folders, &before, &mut content)?;
        Ok(content)
    }

    /// Holds back the changed files of each application that has a new fault or a broken schema.
    fn apply_rules(
        &self,
        snapshot: &dyn Snapshot,
        folders: &[String],
        before: &Content,
        after: &mut Content,
    ) -> Result<(), SourceError> {
        let mut found = HashMap::default();
        for folder in std::iter::once("").chain(folders.iter().map(String::as_str)) {
            found.extend(snapshot.list_rules(folder)?.into_iter().map(|name| (name, folder)));
        }
        for (name, folder) in found {
            let (path, application) =
                (self.mount.source.describe(&format!("{folder}{RULES}/{name}")), name.strip_suffix(SCHEMA_SUFFIX));
            let read = || snapshot.read_rule(folder, &name).map(Option::unwrap_or_default);
            if name == POLICY_FILE {
                let parsed = Policies::parse(&read()?).map_err(|error| after.problems.push(error.in_file(&path)));
                after.policies = parsed.ok().map(Arc::new).or(before.policies.clone());
            }
            let Some(application) = application else { continue };
            let is_changed = |(key, config): &(&Key, &Arc<Config>)| {
                rules::concerns(key.data_id(), application)
                    && !before.configs.get(*key).is_some_and(|old| Arc::ptr_eq(old, config))
            };
            let changed: Vec<_> = after.configs.iter().filter(is_changed).map(|(key, _)| key.clone()).collect();
            let fault = match Schema::parse(&read()?) {
                Err(error) => Some(after.problems.push_mut(error.in_file(&path)).clone()),
                Ok(_) if changed.is_empty() => None,
                Ok(schema) => {
                    let prefix = format!("{}/{DEFAULT_GROUP}/", self.mount.namespace);
                    let [known, now] = [&before.configs, &after.configs]
                        .map(|configs| rules::Group { configs, prefix: prefix.clone() }.faults(application, &schema));
                    now.into_iter().find(|(subject, _)| !known.contains_key(subject)).map(|(_, fault)| fault)
                }
            };
            for (key, fault) in changed.iter().filter_map(|key| Some((key, fault.as_deref()?))) {
                tracing::warn!(namespace = self.mount.namespace, "a file is held back: {fault}");
                let old = before
                    .configs
                    .get(key)
                    .map_or_else(|| Config::new(key.clone(), now_ms()), |old| Config::clone(old));
                after.configs.insert(key.clone(), Arc::new(Config { problem: Some(fault.into()), ..old }));
                // So that it is tried again when the schema or another file changes.
                Arc::make_mut(&mut after.ids).remove(key);
            }
        }
        Ok(())
    }

    fn read_file(
        &self,
        snapshot: &dyn Snapshot,
        key: &Key,
        path: &str,
        old: Option<&Arc<Config>>,
    ) -> Result<Config, SourceError> {
        let kind = Kind::from_file_name(key.data_id());
        let checked = match snapshot.read(path) {
            Ok(Some(content)) => check_file(key, kind, &content).map(|()| content),
            Ok(None) => return Err(self.unavailable(format!("{path} vanished while it was being read"))),
            Err(SourceError::Refused { cause, .. }) => Err(cause),
            Err(outage) => return Err(outage),
        };
        let mut config = old.map_or_else(|| Config::new(key.clone(), now_ms()), |old| Config::clone(old));
        config.problem = match checked {
            Ok(content) => {
                config.put(Arc::new(Version::new(content, kind, now_ms())));
                None
            }
            Err(cause) => {
                let problem = format!("{}: {cause}", self.mount.source.describe(path));
                tracing::warn!(namespace = self.mount.namespace, "a file is held back: {problem}");
                Some(problem.into())
            }
        };
        Ok(config)
    }

    fn unavailable(&self, cause: impl ToString) -> SourceError {
        SourceError::Unavailable { name: self.mount.source.name().to_owned(), cause: cause.to_string() }
    }
}

fn check_file(key: &Key, kind: Kind, content: &[u8]) -> Result<(), String> {
    if content.len() > MAX_CONTENT_BYTES {
        return Err(format!("larger than the limit of {MAX_CONTENT_BYTES} bytes"));
    }
    let text = str::from_utf8(content).map_err(|_| "not UTF-8, the only encoding that its clients read")?;
    if key.is_encrypted() { Ok(()) } else { kind.check(text) }
}
