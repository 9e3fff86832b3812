//! Applications, previews and nodes.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Standing, State};
use crate::openapi::shapes;

/// One application's instances, without those that are gone.
#[derive(Serialize, JsonSchema)]
pub struct Spread {
    pub application: String,
    pub total: usize,
    pub caught_up: usize,
    pub stuck: usize,
    pub unhealthy: usize,
    pub shares: Vec<Share>,
}

/// The instances that run one version in one state.
#[derive(Serialize, JsonSchema)]
pub struct Share {
    /// Absent for Nacos listeners, and for what is left over after eight shares.
    pub version: Option<String>,
    #[schemars(with = "shapes::State")]
    pub state: State,
    pub caught_up: bool,
    pub count: usize,
}

/// An application, as guessed from the names of the source's files.
#[derive(Serialize, JsonSchema)]
pub struct Listed {
    pub application: String,
    pub profiles: BTreeSet<String>,
}

/// Whether a commit would take a configuration.
#[derive(Serialize, JsonSchema)]
pub struct Verdict {
    /// Why not.
    pub problem: Option<String>,
    /// The line at fault, from 1.
    pub line: Option<u32>,
}

/// The instances that a change to one configuration reaches.
#[derive(Serialize, JsonSchema)]
pub struct Readers {
    pub total: usize,
    pub caught_up: usize,
    /// Those that have not caught up come first.
    #[schemars(with = "Vec<shapes::Instance>")]
    pub instances: Vec<Standing>,
}

#[derive(Serialize, JsonSchema)]
pub struct Cluster {
    pub nodes: Vec<Node>,
}

#[derive(Serialize, JsonSchema)]
pub struct Node {
    /// Where its admin port listens.
    pub address: String,
    pub version: String,
    pub started_ms: u64,
    pub ready: bool,
    /// The newest commit of the store that it has.
    pub revision: u64,
}
