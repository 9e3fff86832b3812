//! What stands under `confluo.fleet`.

use std::time::Duration;

use indexmap::IndexMap;
use secrecy::SecretString;
use serde::Deserialize;

/// How the fleet is tracked and changes are delivered.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Patterns of the applications whose Spring instances are refreshed after any change, with no webhook.
    pub deliver: Vec<String>,
    /// Whether instances that name themselves are told which Bus id to take.
    pub serve_bus_id: bool,
    /// How often a source whose every check is a fetch is checked, while someone waits for its changes.
    pub poll: Duration,
    /// The wait before the second notification. It doubles from there.
    pub retry: Duration,
    /// The notifications after which an instance counts as stuck.
    pub attempts: u32,
    /// How many of an application's instances may reload at once.
    pub batch: Share,
    /// The most refreshes in a second, over all applications.
    pub rate: u32,
    /// The silence after which an instance without a connection is unknown.
    pub unknown_after: Duration,
    /// The silence after which it is forgotten.
    pub forget_after: Duration,
    /// The most instances. Readers known only by address may take half.
    pub max_instances: usize,
    /// The most distinct sets of requests whose results are followed. The same holds.
    pub max_views: usize,
    /// Where the actuators of Spring instances are.
    pub actuator: ActuatorSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            deliver: Vec::new(),
            serve_bus_id: false,
            poll: Duration::from_secs(5),
            retry: Duration::from_secs(2),
            attempts: 6,
            batch: Share::Percent(25),
            rate: 20,
            unknown_after: Duration::from_secs(10 * 60),
            forget_after: Duration::from_secs(7 * 24 * 3600),
            max_instances: 250_000,
            max_views: 20_000,
            actuator: ActuatorSettings::default(),
        }
    }
}

impl Settings {
    /// The first setting that is out of range, and its range.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        let is_sane = |time| (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&time);
        let rules = [
            ("poll", is_sane(self.poll), "must be from 100ms to 1h"),
            ("retry", is_sane(self.retry), "must be from 100ms to 1h"),
            ("attempts", self.attempts > 0, "must be at least 1"),
            ("rate", self.rate > 0, "must be at least 1"),
        ];
        rules.into_iter().find(|(_, holds, _)| !holds).map(|(key, _, rule)| (key, rule))
    }
}

/// A number of instances, or a part of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Share {
    /// So many.
    Count(usize),
    /// So many in a hundred, rounded up.
    Percent(usize),
}

impl Share {
    pub(crate) fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (total * percent).div_ceil(100),
        }
    }
}

impl TryFrom<String> for Share {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match (text.trim_end_matches('%').trim().parse(), text.ends_with('%')) {
            (Ok(percent @ 1..=100), true) => Ok(Self::Percent(percent)),
            (Ok(count @ 1..), false) => Ok(Self::Count(count)),
            _ => Err("expected a count such as 2, or a share from 1% to 100%"),
        }
    }
}

/// Where the actuators of Spring instances are.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ActuatorSettings {
    /// By application. The entry `default` serves those that have none.
    pub applications: IndexMap<String, Endpoint>,
}

impl ActuatorSettings {
    /// The entry for an application, or for one of a comma list of names.
    pub fn endpoint(&self, application: &str) -> Option<&Endpoint> {
        application.rsplit(',').chain(["default"]).find_map(|name| self.applications.get(name.trim()))
    }
}

/// How one application's actuators are reached.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Endpoint {
    /// For instances that send no URL. `{address}` stands for the instance's address.
    pub url: Option<String>,
    /// For Basic authentication.
    pub username: Option<String>,
    /// Goes with `username`.
    pub password: Option<SecretString>,
}
