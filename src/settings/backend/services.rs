//! The settings of databases and secret managers, some of which lie outside the back end's prefix.

use std::sync::Arc;

use confluo_sources::services::{
    CredHubSettings, DataSource, GcpSettings, JdbcSettings, MongoConnection, MongoSettings, OAuthClients,
    ParameterStoreSettings, RedisConnection, S3Settings, SecretsManagerSettings, VaultSettings,
};
use confluo_sources::{KeyedBackend, ReadingSettings, Surroundings};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{BackendKind, Opener, Reading};
use crate::settings::{CONFIG_SERVER, SettingsError};

/// Upstream's switches that would turn a failure into an empty answer, or that only choose Java classes.
const MEANINGLESS: [&str; 4] = ["fail-on-error", "enabled", "connection-timeout", "read-timeout"];

impl Reading<'_> {
    pub(super) fn service(&mut self, kind: BackendKind) -> Result<Option<Opener>, SettingsError> {
        for key in MEANINGLESS {
            let is_set = self.bind::<Option<IgnoredAny>>(&format!(".{key}"))?.is_some();
            self.ignored.extend(is_set.then(|| key.to_owned()));
        }
        match kind {
            BackendKind::Jdbc => {
                let (settings, source): (JdbcSettings, DataSource) =
                    (self.bind("")?, self.first_of(&["spring.datasource"])?);
                self.secret_files.extend(source.file());
                self.keyed(move |surroundings| settings.open(&source, surroundings))
            }
            BackendKind::Redis => {
                let connection: RedisConnection = self.first_of(&["spring.data.redis", "spring.redis"])?;
                self.keyed(move |surroundings| connection.open(surroundings))
            }
            BackendKind::MongoDb => {
                let settings: MongoSettings = self.bind("")?;
                let connection: MongoConnection = self.first_of(&["spring.mongodb", "spring.data.mongodb"])?;
                self.keyed(move |surroundings| settings.open(&connection, surroundings))
            }
            BackendKind::Vault => {
                let settings: VaultSettings = self.bind("")?;
                self.secret_files.extend(settings.secret_files());
                // Named before the settings of such a method are reported as unknown.
                settings.check().map_err(super::invalid(self.prefix))?;
                self.keyed(move |surroundings| settings.open(surroundings))
            }
            BackendKind::CredHub => {
                let settings: CredHubSettings = self.bind("")?;
                let clients: OAuthClients = self.first_of(&["spring.security.oauth2.client"])?;
                self.secret_files.extend(settings.secret_files());
                self.keyed(move |surroundings| settings.open(&clients, surroundings))
            }
            BackendKind::S3 => {
                let (settings, charset): (S3Settings, _) = (self.bind("")?, self.charset);
                let label =
                    self.environment.get(&format!("{CONFIG_SERVER}.default-label"))?.filter(|it| !it.is_empty());
                self.keyed(move |surroundings| settings.open(label.clone(), charset, surroundings))
            }
            BackendKind::ParameterStore => {
                let settings: ParameterStoreSettings = self.bind("")?;
                self.keyed(move |surroundings| settings.open(surroundings))
            }
            BackendKind::SecretsManager => {
                let settings: SecretsManagerSettings = self.bind("")?;
                self.keyed(move |surroundings| settings.open(surroundings))
            }
            BackendKind::Gcp => {
                let settings: GcpSettings = self.bind("")?;
                self.secret_files.extend(settings.secret_files());
                self.keyed(move |surroundings| settings.open(surroundings))
            }
            _ => Ok(None),
        }
    }

    /// Binds the first of these prefixes that is in use. Later ones are the names in earlier releases of Boot.
    fn first_of<T: DeserializeOwned>(&mut self, prefixes: &[&'static str]) -> Result<T, SettingsError> {
        self.connections.extend(prefixes);
        let used = prefixes.iter().find(|prefix| self.environment.origin(prefix).is_some());
        Ok(self.environment.bind(used.unwrap_or(&prefixes[0]))?)
    }

    fn keyed(
        &self,
        open: impl Fn(Surroundings) -> Result<KeyedBackend, confluo_sources::SettingsError> + Send + Sync + 'static,
    ) -> Result<Option<Opener>, SettingsError> {
        let reading: ReadingSettings = self.bind("")?;
        Ok(Some(Box::new(move |site| {
            let surroundings =
                Surroundings { folder: site.folder.join("records"), key: site.key, reading: reading.clone() };
            Ok(Arc::new(open(surroundings)?))
        })))
    }
}
