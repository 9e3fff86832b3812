//! What a provider says about itself, and what an operator may change about it.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize, Serializer};

use super::RegistryError;
use super::error::{check_name, ensure};

/// The cluster that an empty one stands for.
pub const DEFAULT_CLUSTER: &str = "DEFAULT";
/// The metadata in which a process states the id that it also has in the fleet.
pub const DECLARED_ID: &str = "confluo.instance";

const MAX_HOST: usize = 128;
const MAX_CLUSTER: usize = 64;
const MAX_ID: usize = 1024;

/// Where an instance listens. Within a service, this names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    host: Box<str>,
    port: u16,
    cluster: Box<str>,
}

impl Address {
    /// Checks the parts. An empty cluster is the default one.
    pub fn new(host: &str, port: i64, cluster: &str) -> Result<Self, RegistryError> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_' | ':' | '[' | ']' | '%');
        check_name("ip", host, MAX_HOST, is_allowed, "is neither an IP address nor a host name")?;
        let port = port.try_into().map_err(|_| RegistryError::Invalid(format!("the port {port} is not 0 to 65535")))?;
        Ok(Self { host: host.into(), port, cluster: cluster_name(cluster)?.into() })
    }

    /// An IP address or a host name, as it was registered.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The host, if it is an IP address.
    pub fn ip(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok()
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The cluster, never empty.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }
}

/// `host:port`, as in a URL.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_brackets = self.host.contains(':') && !self.host.starts_with('[');
        let (open, close) = if needs_brackets { ("[", "]") } else { ("", "") };
        write!(out, "{open}{}{close}:{}", self.host, self.port)
    }
}

/// Checks a cluster's name, and spells the default one out.
pub fn cluster_name(name: &str) -> Result<&str, RegistryError> {
    let name = if name.is_empty() { DEFAULT_CLUSTER } else { name };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    check_name("cluster", name, MAX_CLUSTER, is_allowed, "may hold only A-Z, a-z, digits, `_` and `-`")?;
    Ok(name)
}

/// Pairs of text in the order of their names. A slice, as the smallest map would be larger than the whole instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct Metadata(Box<[(Box<str>, Box<str>)]>);

impl Metadata {
    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|(found, value)| (found == name).then_some(value))
    }

    /// The names with their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// A copy that can be changed.
    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub(super) fn check(&self, limit: usize) -> Result<(), RegistryError> {
        let length: usize = self.iter().map(|(name, value)| name.chars().count() + value.chars().count()).sum();
        ensure(length <= limit, || format!("the metadata has {length} characters, and the limit is {limit}"))
    }
}

impl From<BTreeMap<String, String>> for Metadata {
    fn from(map: BTreeMap<String, String>) -> Self {
        Self(map.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

/// One provider of a service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// Where it listens.
    pub address: Address,
    /// A name of the provider's choice, or nothing. It is only passed on.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub id: Box<str>,
    /// Its share of the requests, relative to the others.
    pub weight: f64,
    /// Consumers are told of an unhealthy instance, and avoid it.
    pub healthy: bool,
    /// Consumers are not told of a disabled instance.
    pub enabled: bool,
    /// Whatever else consumers should know.
    pub metadata: Metadata,
}

impl Instance {
    /// Healthy and enabled, with weight 1.
    pub fn at(address: Address) -> Self {
        Self { address, id: Box::default(), weight: 1.0, healthy: true, enabled: true, metadata: Metadata::default() }
    }

    /// The id that its process has in the fleet, if it says so.
    pub fn declared_id(&self) -> Option<&str> {
        self.metadata.get(DECLARED_ID).filter(|id| !id.is_empty())
    }

    pub(super) fn check(&self, max_metadata: usize) -> Result<(), RegistryError> {
        ensure(self.id.len() <= MAX_ID, || format!("the instance id is longer than {MAX_ID} bytes"))?;
        let weight = self.weight;
        ensure(weight == 0.0 || (0.01..=10_000.0).contains(&weight), || {
            format!("the weight {weight} is neither 0 nor 0.01 to 10000")
        })?;
        self.metadata.check(max_metadata)
    }
}

/// What an operator has set, in place of what an instance registers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Override {
    /// The weight.
    pub weight: Option<f64>,
    /// Whether consumers are told of it.
    pub enabled: Option<bool>,
    /// Metadata to set, or with `None` to take out.
    pub metadata: BTreeMap<String, Option<String>>,
}

impl Override {
    pub(super) fn apply(&self, instance: &mut Instance) {
        instance.weight = self.weight.unwrap_or(instance.weight);
        instance.enabled = self.enabled.unwrap_or(instance.enabled);
        let mut metadata = instance.metadata.to_map();
        for (name, value) in &self.metadata {
            match value {
                Some(value) => metadata.insert(name.clone(), value.clone()),
                None => metadata.remove(name),
            };
        }
        instance.metadata = metadata.into();
    }
}
