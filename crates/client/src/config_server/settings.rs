//! What stands under `spring.cloud.config`, and in the import itself.

use std::collections::BTreeMap;
use std::time::Duration;

use confluo_env::{Request, SchemeError};
use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;

use crate::backoff::Backoff;
use crate::net::Tls;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub(super) enabled: Option<bool>,
    pub(super) uri: Vec<String>,
    pub(super) name: Option<String>,
    pub(super) profile: Option<String>,
    pub(super) label: Vec<String>,
    pub(super) send_all_labels: bool,
    pub(super) username: Option<String>,
    pub(super) password: Option<SecretString>,
    pub(super) token: Option<SecretString>,
    pub(super) headers: BTreeMap<String, SecretString>,
    pub(super) fail_fast: bool,
    pub(super) request_connect_timeout: Option<Duration>,
    pub(super) request_read_timeout: Option<Duration>,
    pub(super) multiple_uri_strategy: Strategy,
    pub(super) retry: Retry,
    pub(super) tls: Tls,
    pub(super) discovery: ByDiscovery,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) enum Strategy {
    #[default]
    Always,
    ConnectionTimeoutOnly,
}

#[derive(Default, Deserialize)]
pub(super) struct Retry {
    max_attempts: Option<u32>,
    initial_interval: Option<Duration>,
    multiplier: Option<f64>,
    max_interval: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ByDiscovery {
    pub(super) enabled: bool,
    #[cfg(feature = "discovery")]
    pub(super) service_id: Option<String>,
}

impl Settings {
    /// The import's URLs and parameters beat the settings.
    pub(super) fn read(request: &Request<'_>) -> Result<Self, SchemeError> {
        let environment = request.environment;
        let mut settings: Self = environment.bind("spring.cloud.config").map_err(SchemeError::invalid)?;
        if settings.name.is_none() {
            settings.name = environment.get("spring.application.name").map_err(SchemeError::invalid)?;
        }
        let mut uris = Vec::new();
        for part in request.location.split(',') {
            let (uri, parameters) = part.split_once('?').unwrap_or((part, ""));
            uris.extend(Some(uri.trim().to_owned()).filter(|uri| !uri.is_empty()));
            for (name, value) in parameters.split('&').filter_map(|pair| pair.split_once('=')) {
                let unfit = || SchemeError::Invalid(format!("the parameter `{name}` has a value that does not fit"));
                settings.set(name, value).ok_or_else(unfit)?;
            }
        }
        if !uris.is_empty() {
            settings.uri = uris;
        }
        Ok(settings)
    }

    fn set(&mut self, parameter: &str, value: &str) -> Option<()> {
        let milliseconds = || value.parse().ok().map(Duration::from_millis);
        match parameter {
            "fail-fast" => self.fail_fast = value.parse().ok()?,
            "max-attempts" => self.retry.max_attempts = Some(value.parse().ok()?),
            "multiplier" => self.retry.multiplier = Some(value.parse().ok()?),
            "initial-interval" => self.retry.initial_interval = Some(milliseconds()?),
            "max-interval" => self.retry.max_interval = Some(milliseconds()?),
            _ => {}
        }
        Some(())
    }

    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("application")
    }

    pub(super) fn urls(&self) -> Result<Vec<Url>, SchemeError> {
        let default = ["http://localhost:8888".to_owned()];
        let parse = |text: &String| Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let urls: Option<_> = if self.uri.is_empty() { &default[..] } else { &self.uri }.iter().map(parse).collect();
        urls.ok_or_else(|| SchemeError::invalid("a config server's URL must start with http:// or https://"))
    }

    /// The labels to try in turn.
    pub(super) fn labels(&self) -> Vec<Option<String>> {
        match &self.label[..] {
            [] => vec![None],
            all if self.send_all_labels => vec![Some(all.join(","))],
            each => each.iter().cloned().map(Some).collect(),
        }
    }

    /// The pauses between attempts at the start. There are none unless `fail-fast` or `max-attempts` is set.
    pub(super) fn pauses(&self) -> impl Iterator<Item = Duration> + use<> {
        let Retry { max_attempts, initial_interval, multiplier, max_interval } = self.retry;
        let mut backoff = Backoff {
            next: initial_interval.unwrap_or(Duration::from_secs(1)),
            multiplier: multiplier.unwrap_or(1.1),
            most: max_interval.unwrap_or(Duration::from_secs(2)),
        };
        (1..max_attempts.unwrap_or(if self.fail_fast { 6 } else { 1 })).map(move |_| backoff.pause())
    }
}
