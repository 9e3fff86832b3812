//! Instances, rollouts and rollback.

pub use confluo_core::fleet::{ApplicationSummary, Presence, Protocol, Standing, State, Summary};
pub use confluo_core::rollout::{Command, Progress, RolledBack, Unit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::openapi::shapes;

/// The query of `GET /instances`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InstanceFilter {
    pub application: Option<String>,
    #[schemars(with = "Option<shapes::State>")]
    pub state: Option<State>,
    /// Only those that are not gone and have not caught up.
    pub waiting: bool,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<usize>,
}

/// Part of the fleet. The counts are of all pages.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Instances {
    #[schemars(with = "shapes::Summary")]
    pub summary: Summary,
    /// At most a thousand, those that are waiting first.
    #[schemars(with = "Vec<shapes::Summary>")]
    pub applications: Vec<ApplicationSummary>,
    #[schemars(with = "Vec<shapes::Instance>")]
    pub instances: Vec<Standing>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

/// Chooses rollouts, in the query of `GET /rollouts` and in commands.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RolloutFilter {
    /// An application, a data id, or `namespace/group/data id`.
    pub name: Option<String>,
    pub label: Option<String>,
}

/// The answer of `GET /rollout`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RolloutDetail {
    #[schemars(with = "shapes::Rollout")]
    pub rollout: Progress,
    /// At most a thousand: the canaries first, and then those that have not caught up.
    #[schemars(with = "Vec<shapes::Instance>")]
    pub instances: Vec<Standing>,
}

/// The body of `POST /rollout`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steer {
    pub name: String,
    pub label: Option<String>,
    #[schemars(with = "shapes::Command")]
    pub command: Command,
    /// Refuse unless the newest version starts with this.
    pub version: Option<String>,
}

/// The body of `POST /rollback`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// An application, or `namespace/group/data id` if `config` is set.
    pub name: String,
    #[serde(default)]
    pub config: bool,
    pub label: Option<String>,
    /// The version to go back to, or else the last with other values.
    pub to: Option<String>,
    /// Also push a commit that restores the files.
    #[serde(default)]
    pub revert: bool,
}
