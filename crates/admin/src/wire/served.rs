//! What applications are served, and why.

pub use confluo_core::views::{Candidate, Explained, Explanation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::openapi::shapes;

/// The query of `GET /explain`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainQuery {
    pub application: String,
    pub profiles: String,
    pub label: Option<String>,
    /// Only this key and those beneath it.
    pub key: Option<String>,
    /// One of `GET /versions`, in place of the one that is served.
    pub version: Option<String>,
    /// Show decrypted values. This is audited.
    #[serde(default)]
    pub reveal: bool,
}

/// The answer of `GET /explain`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Explain {
    #[serde(flatten)]
    #[schemars(with = "shapes::Explanation")]
    pub explanation: Explanation,
    pub held: Option<Held>,
    /// The source could not be reached, so this is its last known content.
    pub stale: bool,
}

/// The answer of `GET /status`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub sources: Vec<SourceState>,
    pub held: Vec<Held>,
    /// What is stale or held back in mounted namespaces.
    pub mounts: Vec<String>,
    /// Why the Bus does not work, if it does not.
    pub bus: Option<String>,
    /// Those that are under way or have a blocked version.
    #[schemars(with = "Vec<shapes::Rollout>")]
    pub rollouts: Vec<super::Progress>,
    /// It lists one application's instances, or else those that are waiting.
    pub fleet: super::Instances,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceState {
    pub name: String,
    /// Why it cannot be read, if it is stale.
    pub failure: Option<String>,
    pub failing_since_ms: Option<u64>,
}

/// An application that is kept on an earlier version.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub application: String,
    pub source: String,
    pub label: String,
    pub served: String,
    pub rejected: String,
    /// The file, line and cause.
    pub problem: String,
    pub since_ms: u64,
}

/// The body of `POST /encrypt`, and its answer.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub text: String,
}
