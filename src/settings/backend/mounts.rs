//! The sources that are mounted for Nacos clients.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use confluo_core::configs::Mount;
use confluo_core::views::shared_coordinates;
use confluo_sources::{Backend, GitBackend, NativeBackend};

use super::invalid;
use crate::settings::{MountSettings, Private, SettingsError};

const DEFAULT_POLL: Duration = Duration::from_secs(1);

impl MountSettings {
    pub(crate) fn open(
        &self,
        namespace: &str,
        served: Option<&Arc<dyn Backend>>,
        data_dir: &Path,
        private: &Private,
    ) -> Result<Mount, SettingsError> {
        let key = format!("confluo.mounts.{namespace}");
        let backend: Arc<dyn Backend> = match (&self.git, &self.native, served) {
            (Some(_), Some(_), _) => return Err(SettingsError::invalid(key, "set `git` or `native`, not both")),
            (Some(settings), ..) => {
                let backend = GitBackend::new(settings, &data_dir.join("mounts").join(namespace), &private.secrets);
                Arc::new(backend.map_err(invalid(&format!("{key}.git")))?)
            }
            (_, Some(settings), _) => {
                Arc::new(NativeBackend::new(settings, &private.files).map_err(invalid(&format!("{key}.native")))?)
            }
            (None, None, Some(served)) if served.is_listable() => served.clone(),
            (None, None, _) => {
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
