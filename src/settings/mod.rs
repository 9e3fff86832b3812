//! The server's settings. Whatever Spring Cloud Config Server has a name for keeps that name; the rest is `confluo.*`.

pub(crate) mod arguments;
mod backend;
mod own;
mod private;
mod registry;
mod tls;

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use confluo_cipher::Keys;
use confluo_core::{access, views};
use confluo_env::import::Platform;
use confluo_env::{BindError, Environment, EnvironmentError, Origin};
use confluo_spring::{HealthSettings, MonitorSettings};
use indexmap::IndexMap;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(crate) use self::backend::{BackendKind, BackendSettings};
pub(crate) use self::own::{LogFormat, LogSettings, MountSettings, Own, RolloutSettings, Service};
use self::private::Private;

pub(crate) const CONFIG_SERVER: &str = "spring.cloud.config.server";

/// Read by the commands that talk to a server.
const CLIENT_VARIABLES: [&str; 5] =
    ["CONFLUO_SERVER", "CONFLUO_USER", "CONFLUO_PASSWORD", "CONFLUO_CA_FILE", "CONFLUO_NAMESPACE"];

/// Upstream's settings that change nothing here.
const MEANINGLESS: [&str; 9] = [
    "spring.cloud.config.server.bootstrap",
    "spring.cloud.config.server.default-application-name",
    "spring.cloud.config.server.default-label",
    "spring.cloud.config.server.default-profile",
    "spring.cloud.config.server.enabled",
    "spring.cloud.config.server.encrypt.prefix-invalid-properties",
    "spring.cloud.config.server.ignore-unresolvable-nested-placeholders",
    "spring.cloud.config.server.monitor.ignored-paths",
    "spring.cloud.config.server.monitor.max-paths",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error(transparent)]
    Environment(#[from] EnvironmentError),
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error(transparent)]
    Keys(#[from] confluo_cipher::LoadError),
    #[error(transparent)]
    Bus(#[from] confluo_bus::BusError),
    #[error("unknown setting: {}", .0.iter().map(Origin::to_string).collect::<Vec<_>>().join(", "))]
    Unknown(Vec<Origin>),
    #[error("{key}: {cause}")]
    Invalid { key: String, cause: String },
}

impl SettingsError {
    fn invalid(key: impl Into<String>, cause: impl ToString) -> Self {
        Self::Invalid { key: key.into(), cause: cause.to_string() }
    }
}

pub(crate) struct Settings {
    pub(crate) own: Own,
    pub(crate) address: IpAddr,
    pub(crate) port: u16,
    pub(crate) tls: Option<rustls::ServerConfig>,
    pub(crate) keys: Arc<Keys>,
    pub(crate) backend: BackendSettings,
    pub(crate) access: access::Settings,
    pub(crate) views: views::Settings,
    pub(crate) spring: confluo_spring::Settings,
    pub(crate) bus: Option<confluo_bus::Settings>,
    /// The server's own files, which are never served.
    pub(crate) private: Private,
    /// Settings that were accepted and mean nothing here.
    pub(crate) ignored: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default)]
struct ConfigServer {
    prefix: String,
    accept_empty: bool,
    strip_document_from_yaml: bool,
    reverse_location_order: bool,
    encrypt: Encrypt,
    health: HealthSettings,
    monitor: MonitorSettings,
}

impl Default for ConfigServer {
    fn default() -> Self {
        Self {
            prefix: String::new(),
            accept_empty: true,
            strip_document_from_yaml: true,
            reverse_location_order: false,
            encrypt: Encrypt::default(),
            health: HealthSettings::default(),
            monitor: MonitorSettings::default(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Encrypt {
    enabled: Option<bool>,
    plain_text_encrypt: bool,
}

impl Settings {
    /// `kind` is the back end that the command line names, if it names one.
    pub(crate) fn read(environment: &Environment, kind: Option<BackendKind>) -> Result<Self, SettingsError> {
        let own: Own = environment.bind("confluo")?;
        if let Some((key, rule)) = own.fleet.fault() {
            return Err(SettingsError::invalid(format!("confluo.fleet.{key}"), rule));
        }
        let mut server: ConfigServer = environment.bind(CONFIG_SERVER)?;
        server.monitor.prefix = path(environment.get("spring.cloud.config.monitor.endpoint.path")?.as_deref());
        let backend = BackendSettings::read(environment, kind, own.charset)?;
        let keys = Arc::new(keys(environment)?);
        let decrypt = server.encrypt.enabled.or(environment.bind("encrypt.enabled")?).unwrap_or(true);
        let (tls, tls_files) = tls::read(environment)?.unzip();

        let mut ignored = backend.ignored.clone();
        for key in MEANINGLESS {
            let is_for_s3 =
                key.ends_with("default-label") && matches!(backend.kind, BackendKind::S3 | BackendKind::Composite);
            ignored.extend(environment.origin(key).filter(|_| !is_for_s3).map(|_| key.to_owned()));
            environment.bind::<Option<IgnoredAny>>(key)?;
        }
        let private = Private::new(
            &environment.stamps().files(),
            &backend,
            keys.files(),
            &tls_files.unwrap_or_default(),
            &own.data_dir,
        );

        let cache_bytes = own.cache_size.0 / 2;
        let show_details: Option<String> = environment.bind("management.endpoint.health.show-details")?;
        let settings = Self {
            address: address(environment)?,
            port: environment.bind::<Option<_>>("server.port")?.unwrap_or(8888),
            access: own.access(client_user(environment)?)?,
            views: views::Settings {
                charset: own.charset,
                platform: Platform::detect(|name| std::env::var(name).ok()),
                keys: decrypt.then(|| keys.clone()),
                overrides: overrides(environment)?,
                cache_bytes,
                stored: backend.kind == BackendKind::Store,
            },
            spring: confluo_spring::Settings {
                context_path: path(environment.bind::<Option<String>>("server.servlet.context-path")?.as_deref()),
                prefix: path(Some(&server.prefix)),
                accept_empty: server.accept_empty,
                strip_document_from_yaml: server.strip_document_from_yaml,
                reverse_location_order: server.reverse_location_order,
                decrypt_files: decrypt && server.encrypt.plain_text_encrypt,
                charset: own.charset,
                health: server.health,
                health_details: show_details.is_some_and(|when| when.eq_ignore_ascii_case("always")),
                monitor: server.monitor,
                cache_bytes,
            },
            bus: confluo_bus::Settings::read(environment, "configserver")?,
            own,
            tls,
            keys,
            backend,
            private,
            ignored,
        };
        refuse_unknown(environment)?;
        Ok(settings)
    }
}

/// The current key and the previous ones.
pub(crate) fn keys(environment: &Environment) -> Result<Keys, SettingsError> {
    let previous: Vec<_> = environment.bind("confluo.encrypt.previous")?;
    Ok(Keys::load(&environment.bind("encrypt")?, &previous)?)
}

fn address(environment: &Environment) -> Result<IpAddr, SettingsError> {
    match environment.bind::<Option<String>>("server.address")?.as_deref() {
        None | Some("" | "localhost") => Ok(Ipv4Addr::LOCALHOST.into()),
        Some(text) => text.parse().map_err(|_| SettingsError::invalid("server.address", "expected an IP address")),
    }
}

fn client_user(environment: &Environment) -> Result<Option<(String, SecretString)>, SettingsError> {
    let name: Option<String> = environment.bind("spring.security.user.name")?;
    let password: Option<SecretString> = environment.bind("spring.security.user.password")?;
    match (name, password) {
        (name, Some(password)) => Ok(Some((name.unwrap_or_else(|| "user".to_owned()), password))),
        (Some(_), None) => Err(SettingsError::invalid("spring.security.user.name", "its password is not set")),
        (None, None) => Ok(None),
    }
}

/// `\${` and `\{` let a value through to the client unresolved.
fn overrides(environment: &Environment) -> Result<IndexMap<String, String>, SettingsError> {
    let overrides: IndexMap<String, String> = environment.bind_lenient(&format!("{CONFIG_SERVER}.overrides"))?;
    Ok(overrides.into_iter().map(|(key, value)| (key, value.replace(r"\${", "${").replace(r"\{", "{"))).collect())
}

/// Empty, or with a slash in front and none behind.
fn path(text: Option<&str>) -> String {
    text.map(|text| text.trim_matches('/'))
        .filter(|text| !text.is_empty())
        .map(|it| format!("/{it}"))
        .unwrap_or_default()
}

/// A misspelt setting must not leave a default in force unnoticed.
fn refuse_unknown(environment: &Environment) -> Result<(), SettingsError> {
    let unused = [CONFIG_SERVER, "confluo", "server.ssl"].into_iter().flat_map(|prefix| environment.unused(prefix));
    let unknown: Vec<_> = unused.filter(|key| !CLIENT_VARIABLES.contains(&key.key.as_str())).collect();
    if unknown.is_empty() { Ok(()) } else { Err(SettingsError::Unknown(unknown)) }
}
