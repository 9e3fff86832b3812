//! Which back end Spring clients are served from, and which sources are mounted for Nacos clients.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use confluo_core::configs::Mount;
use confluo_core::views::shared_coordinates;
use confluo_env::Environment;
use confluo_sources::{Backend, GitBackend, GitSettings, NativeBackend, NativeSettings};

use super::{CONFIG_SERVER, MountSettings, Private, SettingsError};

const DEFAULT_POLL: Duration = Duration::from_secs(1);
/// The profiles by which upstream selects the back ends that are not here.
const OTHER_BACKENDS: [&str; 11] = [
    "awsparamstore",
    "awss3",
    "awssecretsmanager",
    "composite",
    "credhub",
    "jdbc",
    "mongodb",
    "redis",
    "secret-manager",
    "subversion",
    "vault",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BackendKind {
    Git,
    Native,
    Store,
}

pub(crate) struct BackendSettings {
    pub(crate) kind: BackendKind,
    git: GitSettings,
    native: NativeSettings,
}

impl BackendSettings {
    pub(super) fn read(environment: &Environment, kind: Option<BackendKind>) -> Result<Self, SettingsError> {
        let git: GitSettings = environment.bind(&format!("{CONFIG_SERVER}.git"))?;
        let native = environment.bind(&format!("{CONFIG_SERVER}.native"))?;
        let refuse = |cause: String| Err(SettingsError::invalid("spring.profiles.active", cause));
        let is_active = |name: &str| environment.profiles().iter().any(|profile| profile == name);
        let is_set = |name: &str| environment.origin(&format!("{CONFIG_SERVER}.{name}")).is_some();
        if let Some(other) = OTHER_BACKENDS.into_iter().find(|name| is_active(name)) {
            return refuse(format!("the back end `{other}` is not supported; there are `git` and `native`"));
        }
        let kind = match (kind, is_active("git"), is_active("native")) {
            (Some(kind), ..) => kind,
            (None, true, true) => return refuse("`git` and `native` cannot be combined".into()),
            (None, _, true) => BackendKind::Native,
            (None, true, _) => BackendKind::Git,
            _ if is_set("git") => BackendKind::Git,
            // Serving the empty store instead would give every client an empty answer.
            _ if is_set("native") => return refuse("search locations are set, but `native` is not active".into()),
            _ => BackendKind::Store,
        };
        Ok(Self { kind, git, native })
    }

    pub(super) fn ignored(&self) -> Vec<String> {
        let git = self.git.ignored().into_iter().map(|key| format!("{CONFIG_SERVER}.git.{key}"));
        git.chain(self.native.ignored().into_iter().map(|key| format!("{CONFIG_SERVER}.native.{key}"))).collect()
    }

    /// `None` stands for the built-in store.
    pub(crate) fn open(&self, data_dir: &Path, private: &Private) -> Result<Option<Arc<dyn Backend>>, SettingsError> {
        match self.kind {
            BackendKind::Git => git(&self.git, &data_dir.join("git"), private, CONFIG_SERVER).map(Some),
            BackendKind::Native => {
                let copied = native(&self.native, private, CONFIG_SERVER)?.copied_to(&data_dir.join("copies"));
                Ok(Some(Arc::new(copied.map_err(|error| SettingsError::invalid("confluo.data-dir", error))?)))
            }
            BackendKind::Store => Ok(None),
        }
    }
}

impl MountSettings {
    pub(crate) fn open(
        &self,
        namespace: &str,
        served: Option<&Arc<dyn Backend>>,
        data_dir: &Path,
        private: &Private,
    ) -> Result<Mount, SettingsError> {
        let key = format!("confluo.mounts.{namespace}");
        let backend = match (&self.git, &self.native, served) {
            (Some(_), Some(_), _) => return Err(SettingsError::invalid(key, "set `git` or `native`, not both")),
            (Some(settings), ..) => git(settings, &data_dir.join("mounts").join(namespace), private, &key)?,
            (_, Some(settings), _) => Arc::new(native(settings, private, &key)?),
            (None, None, Some(served)) => served.clone(),
            (None, None, None) => {
                return Err(SettingsError::invalid(key, "set `git.uri` or `native.search-locations`"));
            }
        };
        let sources = backend.sources(&shared_coordinates()).map_err(|error| SettingsError::invalid(&key, error))?;
        let source = sources.into_iter().next().ok_or_else(|| SettingsError::invalid(&key, "it has no source"))?;
        Ok(Mount {
            namespace: namespace.to_owned(),
            source,
            label: self.label.clone(),
            poll: self.poll.unwrap_or(DEFAULT_POLL),
        })
    }
}

fn git(
    settings: &GitSettings,
    cache: &Path,
    private: &Private,
    prefix: &str,
) -> Result<Arc<dyn Backend>, SettingsError> {
    let invalid = |error: confluo_sources::SettingsError| {
        SettingsError::invalid(format!("{prefix}.git.{}", error.key), error.cause)
    };
    Ok(Arc::new(GitBackend::new(settings, cache, &private.secrets).map_err(invalid)?))
}

fn native(settings: &NativeSettings, private: &Private, prefix: &str) -> Result<NativeBackend, SettingsError> {
    let invalid = |error: confluo_sources::SettingsError| {
        SettingsError::invalid(format!("{prefix}.native.{}", error.key), error.cause)
    };
    NativeBackend::new(settings, &private.files).map_err(invalid)
}
