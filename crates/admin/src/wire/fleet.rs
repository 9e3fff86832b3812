//! Instances, rollouts and rollback.

pub use confluo_core::fleet::{ApplicationSummary, Presence, Protocol, Standing, State, Summary};
pub use confluo_core::rollout::{Command, Progress, RolledBack, Unit};
use serde::{Deserialize, Serialize};

/// The query of `GET /instances`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InstanceFilter {
    pub application: Option<String>,
    pub state: Option<State>,
    /// Only those that are not gone and have not caught up.
    pub waiting: bool,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<usize>,
}

/// Part of the fleet. The counts are of all pages.
#[derive(Debug, Serialize, Deserialize)]
pub struct Instances {
    pub summary: Summary,
    /// At most a thousand, those that are waiting first.
    pub applications: Vec<ApplicationSummary>,
    pub instances: Vec<Standing>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

/// Chooses rollouts, in the query of `GET /rollouts` and in commands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RolloutFilter {
    /// An application, a data id, or `namespace/group/data id`.
    pub name: Option<String>,
    pub label: Option<String>,
}

/// The answer of `GET /rollout`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RolloutDetail {
    pub rollout: Progress,
    /// At most a thousand: the canaries first, and then those that have not caught up.
    pub instances: Vec<Standing>,
}

/// The body of `POST /rollout`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steer {
    pub name: String,
    pub label: Option<String>,
    pub command: Command,
    /// Refuse unless the newest version starts with this.
    pub version: Option<String>,
}

/// The body of `POST /rollback`.
#[derive(Debug, Serialize, Deserialize)]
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
