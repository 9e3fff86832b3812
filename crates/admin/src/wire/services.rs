//! Services and their instances.

use std::collections::BTreeMap;

pub use confluo_core::registry::{Liveness, Override};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::openapi::shapes;

/// The query of `GET /services` and `GET /prometheus/targets`. A `*` in the group or name stands for any text.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ServiceFilter {
    pub namespace: Option<String>,
    pub group: Option<String>,
    pub name: Option<String>,
}

/// A service in figures.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    pub namespace: String,
    pub group: String,
    pub name: String,
    pub persistent: bool,
    pub instances: usize,
    pub healthy: usize,
    pub disabled: usize,
    pub subscribers: usize,
    pub protect_threshold: Option<f64>,
    /// So few are healthy that consumers are told that all are.
    pub protected: bool,
    /// How many instances run each version of the configuration, of those whose version is known.
    pub versions: BTreeMap<String, usize>,
}

/// The answer of `GET /services/{namespace}/{group}/{name}`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServiceDetail {
    pub service: Service,
    pub instances: Vec<ServiceInstance>,
}

/// A registered instance, with its override applied.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServiceInstance {
    /// `host:port`.
    pub address: String,
    pub cluster: String,
    pub weight: f64,
    pub healthy: bool,
    pub enabled: bool,
    #[schemars(with = "shapes::Liveness")]
    pub liveness: Liveness,
    pub metadata: BTreeMap<String, String>,
    #[serde(rename = "override")]
    #[schemars(with = "Option<shapes::Override>")]
    pub change: Option<Override>,
    /// Its place in the fleet, if it can be told.
    pub runs: Option<Runs>,
}

/// What the fleet knows of a registered instance.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Runs {
    pub application: String,
    pub id: String,
    pub version: Option<String>,
    pub caught_up: bool,
}

/// The body of `PATCH /services/{namespace}/{group}/{name}/overrides/{address}`. What is absent stays as it is.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adjustment {
    pub weight: Option<f64>,
    pub enabled: Option<bool>,
}

/// An item of `GET /prometheus/targets`, in the format of Prometheus's HTTP service discovery.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TargetGroup {
    pub targets: Vec<String>,
    pub labels: BTreeMap<String, String>,
}
