//! Lists and counts of instances.

mod overview;

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::instance::{Facts, Instance};
use super::standing::Verdict;
use super::{Fleet, InstanceKey, NAMELESS, Presence, Standing, State, Wanted};
use crate::access::{Caller, Right};
use crate::configs::Key;
use crate::rollout::Unit;

const MAX_APPLICATIONS: usize = 1000;
pub(super) const STATES: [State; 5] = [State::Served, State::Loaded, State::Applied, State::Rejected, State::Behind];
pub(super) const PRESENCES: [Presence; 4] = [Presence::Live, Presence::Idle, Presence::Unknown, Presence::Gone];

/// Which instances to list. The counts heed only `application`.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Only this application's.
    pub application: Option<String>,
    /// Only those in this state.
    pub state: Option<State>,
    /// Only those that are not gone and have not caught up.
    pub waiting: bool,
    /// Only those that sort after this one.
    pub after: Option<InstanceKey>,
    /// The most to list.
    pub limit: usize,
}

/// The answer to a [`Query`].
#[derive(Debug)]
pub struct Survey {
    /// All applications together.
    pub summary: Summary,
    /// The first thousand, those that are waiting first.
    pub applications: Vec<ApplicationSummary>,
    /// In the order of their keys.
    pub instances: Vec<Standing>,
    /// There are instances beyond the limit.
    pub more: bool,
}

/// Counts of instances. Those that are gone count only in `presences`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// All.
    pub total: usize,
    /// Those that have what is wanted, as far as they can show.
    pub caught_up: usize,
    /// The others.
    pub waiting: usize,
    /// Those of the others that may no longer exist.
    pub waiting_unknown: usize,
    /// Those that are no longer notified.
    pub stuck: usize,
    /// By state.
    pub states: BTreeMap<State, usize>,
    /// By presence.
    pub presences: BTreeMap<Presence, usize>,
}

/// The counts of one application.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApplicationSummary {
    /// Its name.
    pub application: CompactString,
    /// Its counts.
    #[serde(flatten)]
    pub summary: Summary,
}

/// See [`Fleet::directory`].
#[derive(Default)]
pub struct Directory {
    by_id: HashMap<CompactString, Vec<Arc<InstanceKey>>>,
    by_address: HashMap<CompactString, Vec<Arc<InstanceKey>>>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) states: [usize; STATES.len()],
    pub(super) presences: [usize; PRESENCES.len()],
    pub(super) waiting: usize,
    pub(super) stuck: usize,
    waiting_unknown: usize,
}

impl Tally {
    pub(super) fn add(&mut self, Verdict { state, caught_up, presence, stuck }: Verdict) {
        self.presences[presence as usize] += 1;
        if presence != Presence::Gone {
            self.states[state as usize] += 1;
            self.waiting += usize::from(!caught_up);
            self.waiting_unknown += usize::from(!caught_up && presence == Presence::Unknown);
            self.stuck += usize::from(stuck);
        }
    }

    fn summary(&self) -> Summary {
        let (total, &Self { waiting, waiting_unknown, stuck, .. }) = (self.states.iter().sum(), self);
        let states = STATES.into_iter().zip(self.states).collect();
        let presences = PRESENCES.into_iter().zip(self.presences).collect();
        Summary { total, caught_up: total - waiting, waiting, waiting_unknown, stuck, states, presences }
    }
}

impl Fleet {
    /// Counts and lists the instances whose configuration `caller` may read. Call [`Self::catch_up`] first.
    pub fn survey(&self, caller: &Caller, query: &Query) -> Survey {
        let (now, mut all, mut listed) = (Instant::now(), Tally::default(), Vec::new());
        let (mut tallies, mut permitted) = (HashMap::<CompactString, Tally>::default(), HashMap::default());
        self.roster.each(|instance| {
            let key = &*instance.key;
            if query.application.as_ref().is_some_and(|application| !key.belongs_to(application)) {
                return;
            }
            let facts = instance.facts.lock();
            if !self.may_see(caller, &facts, &mut permitted) {
                return;
            }
            let verdict = self.verdict(instance, &facts, now);
            all.add(verdict);
            tallies.entry(key.application.clone()).or_default().add(verdict);
            if query.state.is_none_or(|state| state == verdict.state)
                && !(query.waiting && (verdict.caught_up || verdict.presence == Presence::Gone))
                && query.after.as_ref().is_none_or(|after| key > after)
            {
                listed.push(instance.clone());
            }
        });
        let more = listed.len() > query.limit;
        if more {
            listed.select_nth_unstable_by(query.limit, |a, b| a.key.cmp(&b.key));
            listed.truncate(query.limit);
        }
        let mut tallies = Vec::from_iter(tallies);
        tallies.sort_unstable_by(|a, b| (a.1.waiting == 0, &a.0).cmp(&(b.1.waiting == 0, &b.0)));
        let applications = tallies.into_iter().take(MAX_APPLICATIONS);
        Survey {
            summary: all.summary(),
            applications: applications
                .map(|(application, it)| ApplicationSummary { application, summary: it.summary() })
                .collect(),
            instances: self.describe_all(listed),
            more,
        }
    }

    /// The instances that get their version from a unit. A listener's `version` is its checksum of that one key.
    pub(crate) fn members(&self, unit: &Unit) -> Vec<Standing> {
        let Unit::Config { key } = unit else {
            let reads =
                |wanted: &Arc<Wanted>| wanted.parts.iter().any(|part| part.content.content.units.contains(unit));
            return self.select(|instance| instance.facts.lock().outlook().wanted.as_ref().is_some_and(reads));
        };
        let (now, mut members) = (Instant::now(), Vec::new());
        self.roster.each(|instance| {
            let held = instance.facts.lock().listens.keys.get(key).map(|listen| listen.md5.map(|md5| md5.to_string()));
            members.extend(held.map(|version| Standing { version, ..self.describe(instance, now) }));
        });
        members
    }

    /// The instances that are not gone, by id and by address, for joining them to a registry's.
    pub fn directory(&self, caller: &Caller) -> Directory {
        let (mut directory, mut permitted, now) = (Directory::default(), HashMap::default(), Instant::now());
        self.roster.each(|instance| {
            let facts = instance.facts.lock();
            if !facts.is_gone(now) && self.may_see(caller, &facts, &mut permitted) {
                directory.by_address.entry(facts.about.address.clone()).or_default().push(instance.key.clone());
                directory.by_id.entry(instance.key.id.clone()).or_default().push(instance.key.clone());
            }
        });
        directory
    }

    /// The instance that provides `service`: by the id that it declared, or else by its address. What is ambiguous
    /// stays unjoined.
    pub fn provider(&self, directory: &Directory, service: &str, id: Option<&str>, host: &str) -> Option<Standing> {
        let found = id.map_or_else(|| directory.by_address.get(host), |id| directory.by_id.get(id))?;
        let mut named = found.iter().filter(|key| key.belongs_to(service));
        let key = match (named.next(), named.next(), &found[..]) {
            (Some(only), None, _) => only,
            (None, _, [only]) if id.is_some() || only.application == NAMELESS => only,
            _ => return None,
        };
        self.roster.get((&**key).into()).map(|instance| self.describe(&instance, Instant::now()))
    }

    /// `permitted` remembers the answer for each topic.
    fn may_see(&self, caller: &Caller, facts: &Facts, permitted: &mut HashMap<usize, bool>) -> bool {
        let may_read = |key: &Key| caller.may(Right::Read, key.namespace(), key.group(), key.data_id());
        match &facts.topic {
            Some(_) if caller.reads_every_application() => true,
            Some(it) => *permitted.entry(Arc::as_ptr(it).addr()).or_insert_with(|| self.permit(caller, it).is_ok()),
            None if facts.listens.keys.is_empty() => caller.is_administrator(),
            None => facts.listens.keys.keys().all(may_read),
        }
    }

    fn select(&self, wanted: impl Fn(&Instance) -> bool) -> Vec<Standing> {
        let mut found = Vec::new();
        self.roster.each(|instance| found.extend(wanted(instance).then(|| instance.clone())));
        self.describe_all(found)
    }

    fn describe_all(&self, mut instances: Vec<Arc<Instance>>) -> Vec<Standing> {
        instances.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let now = Instant::now();
        instances.iter().map(|instance| self.describe(instance, now)).collect()
    }
}
