//! What stands under `confluo.*`.

use std::path::PathBuf;
use std::time::Duration;

use confluo_core::access::{self, AllowList, Cidr, Network};
use confluo_core::configs::Quota;
use confluo_core::fleet;
use confluo_env::{Charset, DataSize};
use confluo_sources::{GitSettings, NativeSettings};
use confluo_store::Retention;
use indexmap::IndexMap;
use secrecy::SecretString;
use serde::Deserialize;

use super::SettingsError;
use super::registry::RegistrySettings;

#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct Own {
    pub(crate) data_dir: PathBuf,
    pub(crate) charset: Charset,
    pub(crate) cache_size: DataSize,
    pub(crate) admin: Admin,
    pub(crate) nacos: Nacos,
    pub(crate) log: LogSettings,
    pub(crate) quotas: Vec<Quota>,
    pub(crate) mounts: IndexMap<String, MountSettings>,
    pub(crate) registry: RegistrySettings,
    pub(crate) outbound: Outbound,
    pub(crate) fleet: fleet::Settings,
    pub(crate) rollout: RolloutSettings,
    pub(crate) sign_in: confluo_admin::SignInSettings,
    history: History,
    access: Access,
}

impl Default for Own {
    fn default() -> Self {
        Self {
            data_dir: "confluo-data".into(),
            charset: Charset::default(),
            cache_size: DataSize(256 << 20),
            admin: Admin::default(),
            nacos: Nacos::default(),
            log: LogSettings::default(),
            quotas: Vec::new(),
            mounts: IndexMap::new(),
            registry: RegistrySettings::default(),
            outbound: Outbound::default(),
            fleet: fleet::Settings::default(),
            rollout: RolloutSettings::default(),
            sign_in: confluo_admin::SignInSettings::default(),
            history: History::default(),
            access: Access::default(),
        }
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct Admin {
    port: Option<u16>,
    password: Option<SecretString>,
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Nacos {
    enabled: Option<bool>,
    port: Option<u16>,
    tls: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outbound {
    pub(crate) allow: AllowList,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RolloutSettings {
    pub(crate) prometheus: Service,
    pub(crate) webhook: Service,
}

/// Something that the operator has named, and so need not be in the allow-list.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Service {
    /// It may hold a user and a password.
    pub(crate) url: Option<WebUrl>,
    /// For `Authorization: Bearer`.
    pub(crate) token: Option<SecretString>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WebUrl(pub(crate) reqwest::Url);

impl TryFrom<String> for WebUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = reqwest::Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("expected an HTTP URL")
    }
}

impl Admin {
    pub(crate) fn port(&self) -> u16 {
        self.port.unwrap_or(8800)
    }
}

impl Nacos {
    /// `None` if Nacos's ports are to stay closed.
    pub(crate) fn port(&self) -> Option<u16> {
        self.enabled.unwrap_or(true).then(|| self.port.unwrap_or(8848))
    }

    /// Whether these ports use TLS when the others do.
    pub(crate) fn tls(&self) -> bool {
        self.tls.unwrap_or(true)
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct LogSettings {
    /// Text on a terminal and JSON elsewhere, unless it is set.
    pub(crate) format: Option<LogFormat>,
    #[serde(default)]
    pub(crate) level: LogLevel,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl From<LogLevel> for tracing::Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Error => Self::ERROR,
            LogLevel::Warn => Self::WARN,
            LogLevel::Info => Self::INFO,
            LogLevel::Debug => Self::DEBUG,
        }
    }
}

/// A read-only namespace. With neither `git` nor `native` it shows what Spring clients are served.
#[derive(Deserialize)]
pub(crate) struct MountSettings {
    pub(crate) git: Option<GitSettings>,
    pub(crate) native: Option<NativeSettings>,
    pub(crate) label: Option<String>,
    pub(crate) poll: Option<Duration>,
}

#[derive(Default, Deserialize)]
struct History {
    retention: Option<Duration>,
    max_commits: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Access {
    enabled: Option<bool>,
    token_lifetime: Option<Duration>,
    profiles: Option<Vec<String>>,
    allow: Vec<String>,
    trusted_proxies: Vec<String>,
}

impl Own {
    pub(crate) fn retention(&self) -> Retention {
        let default = Retention::default();
        Retention {
            age: self.history.retention.unwrap_or(default.age),
            commits: self.history.max_commits.unwrap_or(default.commits),
        }
    }

    pub(super) fn access(
        &self,
        client_user: Option<(String, SecretString)>,
    ) -> Result<access::Settings, SettingsError> {
        if let Some((key, rule)) = self.sign_in.fault() {
            return Err(SettingsError::invalid(format!("confluo.sign-in.{key}"), rule));
        }
        let ranges = |key: &str, texts: &[String]| {
            let parse = |text: &String| text.parse::<Cidr>().map_err(|error| SettingsError::invalid(key, error));
            texts.iter().map(parse).collect::<Result<Vec<_>, _>>()
        };
        let (set, default) = (&self.access, access::Settings::default());
        Ok(access::Settings {
            enabled: set.enabled.unwrap_or(default.enabled),
            admin_password: self.admin.password.clone(),
            client_user,
            token_lifetime: set.token_lifetime.unwrap_or(default.token_lifetime),
            profiles: set.profiles.clone().unwrap_or(default.profiles),
            network: Network {
                allow: ranges("confluo.access.allow", &set.allow)?,
                trusted_proxies: ranges("confluo.access.trusted-proxies", &set.trusted_proxies)?,
            },
        })
    }
}
