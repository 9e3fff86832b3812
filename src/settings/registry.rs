//! What stands under `confluo.registry`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use confluo_core::registry::{self, Address, Instance, RegistryError, ServiceKey};
use serde::Deserialize;

use super::SettingsError;

/// The name that Spring's clients look for unless `spring.cloud.config.discovery.service-id` gives another.
const SERVICE: &str = "configserver";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RegistrySettings {
    restart_grace: Option<Duration>,
    max_metadata: Option<usize>,
    #[serde(rename = "self")]
    own: OwnInstance,
}

/// How the server lists its own port for Spring's routes.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnInstance {
    enabled: bool,
    namespace: String,
    group: String,
    service: Option<String>,
    cluster: String,
    host: Option<String>,
    port: Option<u16>,
}

impl RegistrySettings {
    pub(crate) fn core(&self) -> registry::Settings {
        let default = registry::Settings::default();
        registry::Settings {
            restart_grace: self.restart_grace.unwrap_or(default.restart_grace),
            max_metadata: self.max_metadata.unwrap_or(default.max_metadata),
        }
    }

    /// What the server registers, if it is to. Its metadata is what Spring's clients build their URL from.
    pub(crate) fn own_instance(
        &self,
        bound: SocketAddr,
        path: &str,
        is_secure: bool,
    ) -> Result<Option<(ServiceKey, Instance)>, SettingsError> {
        let own = &self.own;
        if !own.enabled {
            return Ok(None);
        }
        if own.host.is_none() && bound.ip().is_unspecified() {
            let cause = "the server listens on every address: name the one at which clients reach it";
            return Err(SettingsError::invalid("confluo.registry.self.host", cause));
        }
        let invalid = |error: RegistryError| SettingsError::invalid("confluo.registry.self", error);
        let service = ServiceKey::new(&own.namespace, &own.group, own.service.as_deref().unwrap_or(SERVICE));
        let host = own.host.clone().unwrap_or_else(|| bound.ip().to_string());
        let address = Address::new(&host, own.port.unwrap_or(bound.port()).into(), &own.cluster).map_err(invalid)?;
        let mut metadata = BTreeMap::from([("secure".to_owned(), is_secure.to_string())]);
        if !path.is_empty() {
            metadata.insert("configPath".to_owned(), path.to_owned());
        }
        Ok(Some((service.map_err(invalid)?, Instance { metadata: metadata.into(), ..Instance::at(address) })))
    }
}
