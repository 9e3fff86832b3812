//! `.confluo/rollout.yml`: how each application's changes go out.

use std::fmt;
use std::time::Duration;

use confluo_env::{Charset, Environment, Format, ParseError, Source};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::access::wildcard_matches;
use crate::fleet::Share;

/// The name of the file.
pub const POLICY_FILE: &str = "rollout.yml";
const MAX_STEPS: usize = 20;

/// By application, or by a pattern in which `*` stands for any text.
#[derive(Debug, Default)]
pub struct Policies(IndexMap<String, Policy>);

/// How one application's changes go out. It is stored with a rollout, so every later release must read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Who has the change at each step. After the last, everybody has.
    pub steps: Vec<Step>,
    /// How long each step must look well.
    pub bake: Duration,
    /// Whether a person must approve each step's result.
    pub approval: bool,
    /// How an instance is asked whether it is well.
    pub probe: Probe,
    /// The pause between two rounds of probes and queries.
    pub interval: Duration,
    /// What Prometheus must say.
    pub metrics: Vec<Metric>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            steps: vec![Step::Share(Share::Count(1))],
            bake: Duration::from_secs(60),
            approval: false,
            probe: Probe::Actuator,
            interval: Duration::from_secs(1),
            metrics: Vec::new(),
        }
    }
}

/// `2`, `25%` or `zone=a`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Step {
    /// So many in all.
    Share(Share),
    /// Also all that have this label.
    Label(String, String),
}

/// `actuator`, `none`, or a URL in which `{address}` and `{any-label}` stand for the instance's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Probe {
    /// `/actuator/health`, where an instance has one.
    Actuator,
    /// No instance is called.
    None,
    /// A GET that must succeed.
    Url(String),
}

/// A query whose result is better when it is lower. `{addresses}` and `{ids}` stand for a pattern of instances.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// PromQL that gives one number.
    pub query: String,
    /// The canaries pass at or below this.
    pub max: Option<f64>,
    /// Or at or below this many times the stable instances' result.
    pub max_ratio: Option<f64>,
}

impl Policies {
    /// Fails with the line of the first fault. A key that means nothing is one.
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let documents = confluo_env::parse(Format::Yaml, bytes, Charset::default())?.into_documents();
        let environment = Environment::from_iter(documents.into_iter().rev().map(|it| Source::from_document("", it)));
        let fault = |key: &str, cause: &str| ParseError {
            position: environment.origin(key).and_then(|origin| origin.position),
            cause: format!("`{key}`: {cause}").into(),
        };
        let mut policies = IndexMap::new();
        // A name is taken as it is written, since binding would drop the `*` of a pattern.
        for origin in environment.sources().iter().flat_map(Source::origins) {
            let name = match origin.key.strip_prefix('[') {
                Some(rest) => rest.split(']').next(),
                None => origin.key.split('.').next(),
            };
            policies.entry(name.unwrap_or_default().to_owned()).or_insert_with(Vec::new).push(origin);
        }
        let policy = |(name, origins): (String, Vec<confluo_env::Origin>)| {
            let value = |key: &str| environment.sources().iter().find_map(|source| source.property(key)).cloned();
            let skipped = name.len() + if origins[0].key.starts_with('[') { 2 } else { 0 };
            let own = origins.iter().filter_map(|it| Some((format!("policy{}", &it.key[skipped..]), value(&it.key)?)));
            let own = Environment::from_iter([Source::from_document("", own.collect())]);
            let fault = |key: &str, cause: &str| ParseError {
                position: own.origin(key).and_then(|origin| origin.position),
                ..fault(&key.replacen("policy", &name, 1), cause)
            };
            let policy: Policy = own.bind("policy").map_err(|error| {
                error.problems().next().map_or_else(|| fault("policy", ""), |it| fault(it.key(), &it.cause()))
            })?;
            let unknown = own.unused("policy").into_iter().map(|origin| (origin.key, "there is no such setting"));
            unknown
                .chain(policy.fault())
                .next()
                .map_or(Ok((name.clone(), policy)), |(key, cause)| Err(fault(&key, cause)))
        };
        policies.into_iter().map(policy).collect::<Result<_, _>>().map(Self)
    }

    /// The policy of the first of `names` that has its own, or else of the first pattern that one of them fits.
    pub fn of<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Option<&Policy> {
        let fits = |pattern: &str| names.clone().any(|name| wildcard_matches(pattern, name));
        let own = names.clone().find_map(|name| self.0.get(name));
        own.or_else(|| self.0.iter().find(|(pattern, _)| fits(pattern)).map(|(_, policy)| policy))
    }

    pub(crate) fn names(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The policy for a configuration such as `pay-prod.yml`: its own, that of `pay-prod`, or that of `pay`.
    pub fn of_data_id(&self, data_id: &str) -> Option<&Policy> {
        let stem = data_id.rsplit_once('.').map_or(data_id, |(stem, _)| stem);
        self.of([data_id, stem].into_iter().chain(stem.rmatch_indices('-').map(|(at, _)| &stem[..at])))
    }
}

impl Policy {
    fn fault(&self) -> Option<(String, &'static str)> {
        let (least, most) = (Duration::from_millis(100), Duration::from_secs(3600));
        let is_bounded = |metric: &Metric| metric.max.is_some() || metric.max_ratio.is_some();
        let names_instances = |metric: &Metric| metric.query.contains("{addresses}") || metric.query.contains("{ids}");
        let rules = [
            ("steps", (1..=MAX_STEPS).contains(&self.steps.len()), "there must be 1 to 20"),
            ("interval", (least..=most).contains(&self.interval), "it must be from 100ms to 1h"),
            ("bake", self.bake >= self.interval, "it must be at least the interval; write seconds as 30s"),
            ("metrics", self.metrics.iter().all(is_bounded), "each needs `max` or `max-ratio`"),
            ("metrics", self.metrics.iter().all(names_instances), "each query needs {addresses} or {ids}"),
        ];
        rules.into_iter().find(|(_, holds, _)| !holds).map(|(key, _, cause)| (format!("policy.{key}"), cause))
    }
}

impl TryFrom<String> for Step {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once('=') {
            Some((name, value)) => Ok(Self::Label(name.trim().into(), value.trim().into())),
            None => text.try_into().map(Self::Share).map_err(|_| "expected a count, a share with %, or label=value"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Share(Share::Count(count)) => count.fmt(f),
            Self::Share(Share::Percent(percent)) => write!(f, "{percent}%"),
            Self::Label(name, value) => write!(f, "{name}={value}"),
        }
    }
}

impl From<Step> for String {
    fn from(step: Step) -> Self {
        step.to_string()
    }
}

impl TryFrom<String> for Probe {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_str() {
            "actuator" => Ok(Self::Actuator),
            "none" => Ok(Self::None),
            url if url.starts_with("http://") || url.starts_with("https://") => Ok(Self::Url(text)),
            _ => Err("expected `actuator`, `none` or an HTTP URL"),
        }
    }
}

impl From<Probe> for String {
    fn from(probe: Probe) -> Self {
        match probe {
            Probe::Actuator => "actuator".into(),
            Probe::None => "none".into(),
            Probe::Url(url) => url,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_beats_a_pattern_and_a_fault_has_its_line() {
        let text = "'*': {}\npay-*: {steps: [1, 25%, zone=a]}\npay-eu: {bake: 5m}\n'[db.yml]': {approval: true}";
        let policies = Policies::parse(text.as_bytes()).unwrap();
        assert_eq!(policies.of_data_id("pay-eu-prod.yml").unwrap().bake, Duration::from_secs(300));
        assert_eq!(policies.of(["pay-us"].into_iter()), Some(&Policy::default()));
        assert!(policies.of_data_id("db.yml").unwrap().approval);
        assert_eq!(policies.0["pay-*"].steps.iter().map(Step::to_string).collect::<Vec<_>>(), ["1", "25%", "zone=a"]);

        for (line, wanted) in [
            ("steps: [1, 0]", "`pay.steps[1]`: expected a count"),
            ("bake: 30", "`pay.bake`: it must be at least the interval"),
            ("bkae: 30s", "`pay.bkae`: there is no such setting"),
            ("metrics: [{query: up, max: 1}]", "each query needs"),
        ] {
            let error = Policies::parse(format!("pay:\n  {line}").as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with("line 2") && error.contains(wanted), "{error}");
        }
    }
}
