//! The JSON of those types of the core that the API passes on as they are.
//!
//! Each refuses unknown fields, so the tests that hold real answers against the document fail if one falls behind.

#![expect(dead_code, reason = "only their schemas are used")]

use std::collections::BTreeMap;

use schemars::JsonSchema;

/// How far the wanted values have got.
#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Served,
    Loaded,
    Applied,
    Rejected,
    Behind,
}

/// Whether an instance still exists.
#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Presence {
    Live,
    Idle,
    Unknown,
    Gone,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Protocol {
    Spring,
    Nacos,
    Library,
}

#[derive(JsonSchema)]
struct InstanceKey {
    application: String,
    id: String,
    protocol: Protocol,
}

/// One instance, with the evidence of what it runs.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Instance {
    #[serde(flatten)]
    key: InstanceKey,
    named: bool,
    address: String,
    labels: BTreeMap<String, String>,
    profiles: Option<String>,
    label: Option<String>,
    state: State,
    caught_up: bool,
    presence: Presence,
    version: Option<String>,
    wanted: Option<String>,
    evidence_seconds_ago: u64,
    behind_seconds: Option<u64>,
    torn: bool,
    notified: u32,
    stuck: bool,
    acked_seconds_ago: Option<u64>,
    health: Option<bool>,
    reason: Option<String>,
    shadowed: Vec<Shadowed>,
    restart_needed: bool,
}

/// A served key that loses to a local source.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shadowed {
    key: String,
    by: String,
}

/// Counts of instances. Those that are gone count only in `presences`.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Summary {
    /// Absent from the counts of the whole fleet.
    application: Option<String>,
    total: usize,
    caught_up: usize,
    waiting: usize,
    waiting_unknown: usize,
    stuck: usize,
    states: BTreeMap<String, usize>,
    presences: BTreeMap<String, usize>,
}

/// What is released as one.
#[derive(JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Unit {
    Application { source: String, label: String, name: String },
    Config { key: String },
}

/// One unit's versions, and what its rollout is doing.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rollout {
    unit: Unit,
    stable: String,
    earlier: Vec<String>,
    offered: String,
    blocked: Option<Blocked>,
    run: Option<Run>,
    policy: Option<RolloutPolicy>,
    decisions: Vec<Decision>,
    waiting: Option<String>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Blocked {
    version: String,
    reason: String,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    candidate: String,
    /// From 0.
    step: usize,
    cohort: Vec<InstanceKey>,
    affected: BTreeMap<String, bool>,
    paused: bool,
    since_ms: u64,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct RolloutPolicy {
    steps: Vec<String>,
    bake: std::time::Duration,
    approval: bool,
    probe: String,
    interval: std::time::Duration,
    metrics: Vec<Metric>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Metric {
    query: String,
    max: Option<f64>,
    max_ratio: Option<f64>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Decision {
    number: u64,
    time_ms: u64,
    action: Action,
    version: String,
    reason: String,
    user: String,
    address: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    Step,
    Promote,
    Rollback,
    Withdraw,
    Pause,
    Resume,
}

/// `finish` gives the version to everybody.
#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Command {
    Promote,
    Finish,
    Pause,
    Resume,
    Abort,
}

/// What a rollback did.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RolledBack {
    unit: Unit,
    from: String,
    to: String,
    /// The commit or revision that puts the source right, if one was made.
    written: Option<String>,
    files: Vec<String>,
}

#[derive(JsonSchema)]
pub(crate) struct Explanation {
    version: Option<String>,
    keys: Vec<Explained>,
}

/// The value in effect, and those that lose, strongest first.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Explained {
    winner: Option<Candidate>,
    losers: Vec<Candidate>,
}

/// One place where a key is set. A secret has no value unless it was asked for.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Candidate {
    key: String,
    value: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    version: Option<String>,
}

/// What shows that a registered instance is alive.
#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Liveness {
    Connection,
    Heartbeat,
    Remembered,
    Checked,
    Unchecked,
}

/// What an operator has set, in place of what an instance registers.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Override {
    weight: Option<f64>,
    enabled: Option<bool>,
    metadata: BTreeMap<String, Option<String>>,
}
