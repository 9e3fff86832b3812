//! What is known and decided about one unit's versions. It is stored, so every later release must read it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use confluo_store::now_ms;
use serde::{Deserialize, Serialize};

use crate::audit::Actor;
use crate::configs::Key;
use crate::fleet::InstanceKey;
use crate::rules::Policy;

const EARLIER_KEPT: usize = 5;
const DECISIONS_KEPT: usize = 30;

/// What is released as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Unit {
    /// What Spring clients and the library read for one application.
    Application {
        /// The source's name.
        source: CompactString,
        /// The branch, tag, folder or namespace.
        label: CompactString,
        /// The application.
        name: CompactString,
    },
    /// What Nacos clients read under one key. Its versions are checksums.
    Config {
        /// `namespace/group/data id`.
        #[serde(with = "key_text")]
        key: Key,
    },
}

impl Unit {
    /// The application, or the whole key.
    pub fn name(&self) -> &str {
        match self {
            Self::Application { name, .. } => name,
            Self::Config { key } => key.as_str(),
        }
    }

    /// An application's label.
    pub fn label(&self) -> Option<&str> {
        if let Self::Application { label, .. } = self { Some(label) } else { None }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.label().map_or(Ok(()), |label| write!(f, " on {label}"))
    }
}

mod key_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::configs::Key;

    pub(super) fn serialize<S: Serializer>(key: &Key, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(key.as_str())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Key, D::Error> {
        Key::parse(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}

/// One unit's versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Whose they are.
    pub unit: Unit,
    /// What everybody outside a rollout gets.
    pub stable: Arc<str>,
    /// The stable versions before it, newest first.
    pub earlier: Vec<Arc<str>>,
    /// The newest version that has passed the gate.
    pub offered: Arc<str>,
    /// What the source still has and nobody may get.
    pub blocked: Option<Blocked>,
    /// The rollout that is under way.
    pub run: Option<Run>,
    /// As of `offered`.
    pub policy: Option<Policy>,
    /// The last decisions, oldest first.
    pub decisions: Vec<Decision>,
}

/// A version that was taken back. Later ones with the same values take its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocked {
    /// The version.
    pub version: Arc<str>,
    /// Why.
    pub reason: String,
}

/// A rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// What the cohort gets.
    pub candidate: Arc<str>,
    /// The step, from 0.
    pub step: usize,
    /// The canaries.
    pub cohort: BTreeSet<InstanceKey>,
    /// By list of profiles, whether the candidate changes its values. Empty for a key, which changes for all.
    pub affected: BTreeMap<String, bool>,
    /// A person has stopped it from going further. It is still judged.
    pub paused: bool,
    /// When it began, in milliseconds since 1970.
    pub since_ms: u64,
}

/// One entry of a line's history, and of the audit trail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// Counts a line's decisions, from 1.
    pub number: u64,
    /// When, in milliseconds since 1970.
    pub time_ms: u64,
    /// What was decided.
    pub action: Action,
    /// The version that it is about.
    pub version: Arc<str>,
    /// The evidence.
    pub reason: String,
    /// Who decided it.
    pub user: String,
    /// From where.
    pub address: Option<std::net::IpAddr>,
}

/// What can be decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A version starts at the first step, in the place of any that was under way.
    Start,
    /// It goes on to its next step.
    Step,
    /// It becomes the stable one.
    Promote,
    /// It is taken back and blocked.
    Rollback,
    /// The source has gone back to the stable values.
    Withdraw,
    /// It goes no further for now.
    Pause,
    /// It goes on.
    Resume,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A version that has passed the gate, and whose values it has.
pub(crate) struct Offer {
    pub(crate) version: Arc<str>,
    pub(crate) policy: Option<Policy>,
    pub(crate) is_stable: bool,
    pub(crate) is_blocked: bool,
    pub(crate) is_candidate: bool,
    pub(crate) affected: BTreeMap<String, bool>,
}

impl Offer {
    pub(crate) fn new(version: Arc<str>) -> Self {
        Self {
            version,
            policy: None,
            is_stable: false,
            is_blocked: false,
            is_candidate: false,
            affected: BTreeMap::new(),
        }
    }
}

impl Line {
    pub(crate) fn new(unit: Unit, stable: Arc<str>) -> Self {
        let (earlier, decisions) = Default::default();
        Self { unit, offered: stable.clone(), stable, earlier, blocked: None, run: None, policy: None, decisions }
    }

    /// Whether it decides nothing, and so need not be kept.
    pub(super) fn is_idle(&self) -> bool {
        self.policy.is_none() && !self.is_busy()
    }

    /// Whether it keeps the newest version from anyone.
    pub fn is_busy(&self) -> bool {
        self.run.is_some() || self.blocked.is_some()
    }

    pub(super) fn take(&mut self, Offer { version, policy, is_stable, is_blocked, is_candidate, affected }: Offer) {
        let server = &Actor::server();
        let is_news = std::mem::replace(&mut self.offered, version.clone()) != version;
        self.policy = policy;
        match (&mut self.blocked, &mut self.run) {
            (_, Some(run)) if !is_news || is_candidate && !is_stable => {
                run.candidate = version;
                run.affected.extend(affected);
            }
            _ if !is_news => {}
            _ if is_stable => {
                if let Some(run) = self.run.take() {
                    self.decide(
                        Action::Withdraw,
                        run.candidate,
                        format!("{version} has the stable values again"),
                        server,
                    );
                }
                (self.stable, self.blocked) = (version, None);
            }
            (Some(blocked), _) if is_blocked => blocked.version = version,
            _ => {
                // One of those who had the last candidate goes first again, so that no more than need be are disturbed.
                let before = self.run.take();
                let paused = before.as_ref().is_some_and(|run| run.paused);
                let is_by_count =
                    self.policy.as_ref().is_some_and(|it| matches!(it.steps[0], crate::rules::Step::Share(_)));
                let cohort = before.iter().flat_map(|run| &run.cohort).take(is_by_count.into()).cloned().collect();
                let reason =
                    before.map_or("it has passed the gate".into(), |run| format!("it replaces {}", run.candidate));
                self.run =
                    Some(Run { candidate: version.clone(), step: 0, cohort, affected, paused, since_ms: now_ms() });
                self.blocked = None;
                self.decide(Action::Start, version, reason, server);
            }
        }
        if self.policy.is_none() {
            self.promote("it has no rollout policy".into(), server);
        }
    }

    /// Goes on to the next step, or after the last, to everybody.
    pub(super) fn advance(&mut self, reason: String, actor: &Actor) {
        let steps = self.policy.as_ref().map_or(0, |policy| policy.steps.len());
        let Some(run) = self.run.as_mut().filter(|run| run.step + 1 < steps) else {
            return self.promote(reason, actor);
        };
        run.step += 1;
        let (version, reason) = (run.candidate.clone(), format!("to step {} of {steps}: {reason}", run.step + 1));
        self.decide(Action::Step, version, reason, actor);
    }

    /// Gives everybody the candidate.
    pub(super) fn promote(&mut self, reason: String, actor: &Actor) {
        let Some(Run { candidate, .. }) = self.run.take() else { return };
        self.earlier.retain(|version| *version != candidate);
        self.earlier.insert(0, std::mem::replace(&mut self.stable, candidate.clone()));
        self.earlier.truncate(EARLIER_KEPT);
        self.decide(Action::Promote, candidate, reason, actor);
    }

    /// Gives everybody `target`, and blocks what the source has.
    pub(super) fn roll_back(&mut self, target: Arc<str>, reason: String, actor: &Actor) {
        if let Some(place) = self.earlier.iter().position(|version| *version == target) {
            self.earlier.drain(..=place);
        }
        self.blocked =
            (target != self.offered).then(|| Blocked { version: self.offered.clone(), reason: reason.clone() });
        (self.stable, self.run) = (target, None);
        self.decide(Action::Rollback, self.offered.clone(), format!("back to {}: {reason}", self.stable), actor);
    }

    pub(super) fn decide(&mut self, action: Action, version: Arc<str>, reason: String, actor: &Actor) {
        let number = self.decisions.last().map_or(0, |last| last.number) + 1;
        let Actor { user, address } = actor.clone();
        self.decisions.drain(..self.decisions.len().saturating_sub(DECISIONS_KEPT - 1));
        self.decisions.push(Decision { number, time_ms: now_ms(), action, version, reason, user, address });
    }
}
