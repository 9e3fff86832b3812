//! One rollout's task: keeps the cohort at its size, and takes the change further or back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::{Instant, sleep};

use super::evidence::Verdict;
use super::{Line, Rollouts, Run, Unit};
use crate::audit::Actor;
use crate::fleet::{InstanceKey, Presence, Protocol, Standing, State};
use crate::rules::{Policy, Step};

/// Reports are in memory, so they are looked at more often than instances are probed.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How long an instance may be away, as when it reconnects, before it counts as lost.
const AWAY: Duration = Duration::from_secs(10);
/// The same after the server's own start, when clients may be in their longest backoff.
const AWAY_AT_START: Duration = Duration::from_secs(45);
/// Canaries may vanish so many times as often as stable instances, and it still counts as churn.
const CHURN_RATIO: usize = 3;
const UNIDENTIFIED: &str = "no instance that it changes has named itself: set SPRING_CLOUD_CONFIG_HEADERS_X_CONFLUO_INSTANCE \
    to '${HOSTNAME}:${random.uuid}' on Spring instances, or promote it";

/// What has been seen of one candidate. A restart loses it, which only makes the step bake again.
struct Watch {
    candidate: Arc<str>,
    step: usize,
    baked: Duration,
    /// When the evidence was last complete, if it was at the last round.
    complete_at: Option<Instant>,
    judged_at: Option<Instant>,
    /// When each instance was last present, and whether it was a canary then.
    present: HashMap<InstanceKey, (Instant, bool)>,
    lost_canaries: usize,
    lost_others: usize,
}

enum Outcome {
    Wait(Option<String>),
    Cohort(BTreeSet<InstanceKey>),
    Advance(String),
    RollBack(String),
}

impl Rollouts {
    pub(super) async fn watch(self: Arc<Self>, unit: Unit) {
        let mut kept: Option<Watch> = None;
        while let Some(Line { run: Some(run), policy: Some(policy), .. }) = self.steering().line(&unit) {
            let mut watch = kept.take().filter(|it| it.candidate == run.candidate).unwrap_or_else(|| Watch::new(&run));
            if std::mem::replace(&mut watch.step, run.step) != run.step {
                (watch.baked, watch.complete_at) = (Duration::ZERO, None);
            }
            let began = Instant::now();
            let members = self.fleet.members(&unit);
            let pause = LOOK_EVERY.max(began.elapsed() * 10);
            let outcome = watch.round(&self, &run, &policy, &members).await;
            self.act(&unit, &run, outcome);
            kept = Some(watch);
            sleep(pause).await;
        }
        self.waiting.lock().remove(&unit);
    }

    fn act(&self, unit: &Unit, seen: &Run, outcome: Outcome) {
        if let Outcome::Wait(reason) = outcome {
            return self.waiting.lock().extend(reason.map(|reason| (unit.clone(), reason)));
        }
        let act = |line: &mut Line| {
            // A person or a commit may have come in between.
            let run = line.run.as_mut().filter(|run| run.candidate == seen.candidate)?;
            match outcome {
                Outcome::RollBack(reason) => {
                    line.roll_back(line.stable.clone(), reason, &Actor::server());
                    return Some(line.clone());
                }
                _ if run != seen => {}
                Outcome::Cohort(cohort) => run.cohort = cohort,
                Outcome::Advance(reason) => line.advance(reason, &Actor::server()),
                Outcome::Wait(_) => {}
            }
            None
        };
        // Going back need not wait for the store.
        self.steering().edit(unit, None, act).flatten().iter().for_each(|line| self.show(line));
    }
}

impl Watch {
    fn new(run: &Run) -> Self {
        let since = Instant::now() + (AWAY_AT_START - AWAY);
        Self {
            candidate: run.candidate.clone(),
            step: run.step,
            baked: Duration::ZERO,
            complete_at: None,
            judged_at: None,
            present: run.cohort.iter().map(|key| (key.clone(), (since, true))).collect(),
            lost_canaries: 0,
            lost_others: 0,
        }
    }

    async fn round(&mut self, rollouts: &Rollouts, run: &Run, policy: &Policy, members: &[Standing]) -> Outcome {
        let is_affected =
            |it: &&Standing| it.profiles.as_ref().is_none_or(|list| run.affected.get(list) == Some(&true));
        let is_identified = |it: &&Standing| it.named || it.key.protocol == Protocol::Nacos;
        let is_present = |it: &&Standing| matches!(it.presence, Presence::Live | Presence::Idle) && !it.stuck;
        let eligible: Vec<_> = members.iter().filter(is_affected).filter(is_identified).filter(is_present).collect();
        let (canaries, stable): (Vec<_>, Vec<_>) =
            eligible.iter().copied().partition(|it| run.cohort.contains(&it.key));

        let rejects =
            |it: &&Standing| it.state == State::Rejected && names(&it.wanted, run) && run.cohort.contains(&it.key);
        if let Some(Standing { key, reason, .. }) = members.iter().find(rejects) {
            return Outcome::RollBack(format!("{} has rejected it: {}", key.id, reason.as_deref().unwrap_or_default()));
        }
        let mut cohort = run.cohort.clone();
        if let Some(lost) = self.drop_lost(&mut cohort, run, members, &eligible) {
            return Outcome::RollBack(format!("{} has disappeared", lost.id));
        }
        let step = &policy.steps[run.step.min(policy.steps.len() - 1)];
        if !run.paused {
            fill(&mut cohort, step, &eligible);
        }
        let runs_it = |it: &&Standing| match it.key.protocol {
            Protocol::Nacos => names(&it.version, run),
            _ => it.caught_up && names(&it.wanted, run),
        };
        let running: Vec<_> = canaries.iter().copied().filter(runs_it).collect();
        let is_due = self.judged_at.is_none_or(|at| at.elapsed() >= policy.interval) && !running.is_empty();
        let verdict = if is_due { Some(rollouts.judge(policy, &running, &stable).await) } else { None };
        self.judged_at = is_due.then(Instant::now).or(self.judged_at);

        let has_label =
            |name: &str, value: &str| canaries.iter().any(|it| it.labels.get(name).is_some_and(|own| own == value));
        let missing = match (verdict, step) {
            (Some(Verdict::Failed(reason)), _) => return Outcome::RollBack(reason),
            _ if cohort != run.cohort => return Outcome::Cohort(cohort),
            _ if cohort.is_empty() && run.paused => "it is paused".to_owned(),
            (_, Step::Label(name, value)) if !has_label(name, value) => {
                format!("no instance has the label {name}={value}")
            }
            _ if cohort.is_empty() && run.affected.is_empty() => {
                "no client listens to it: promote it to go on".to_owned()
            }
            _ if cohort.is_empty() => UNIDENTIFIED.to_owned(),
            _ if running.is_empty() => "no canary has confirmed it yet".to_owned(),
            (None, _) => return Outcome::Wait(None),
            (Some(Verdict::Unknown(reason)), _) => reason,
            (Some(Verdict::Passed), _) => return self.bake(run, policy, running.len(), canaries.len()),
        };
        self.complete_at = None;
        Outcome::Wait(Some(missing))
    }

    /// Only the time between two rounds with full evidence counts. Those that are away are soon back or lost.
    fn bake(&mut self, run: &Run, policy: &Policy, running: usize, present: usize) -> Outcome {
        let now = Instant::now();
        if running < present {
            self.complete_at = None;
            return Outcome::Wait(Some(format!("{running} of {present} canaries have confirmed it")));
        }
        self.baked += self.complete_at.replace(now).map_or(Duration::ZERO, |before| now - before);
        let who = if running == 1 { "the canary was".to_owned() } else { format!("{running} canaries were") };
        let evidence = format!("{who} well for {} s", self.baked.as_secs());
        // One that is away may have crashed. In a large cohort some always are.
        let is_complete = 20 * (run.cohort.len() - present) <= run.cohort.len();
        Outcome::Wait(Some(match policy.bake.checked_sub(self.baked).filter(|left| !left.is_zero()) {
            _ if run.paused => format!("it is paused; {evidence}"),
            Some(left) => format!("it bakes for another {} s", left.as_secs() + 1),
            None if !is_complete => format!("only {present} of {} canaries can be reached", run.cohort.len()),
            None if policy.approval => format!("it awaits approval; {evidence}"),
            None => return Outcome::Advance(evidence),
        }))
    }

    /// Takes out those who have been away for too long, and gives one whose loss the change is to blame for.
    fn drop_lost(
        &mut self,
        cohort: &mut BTreeSet<InstanceKey>,
        run: &Run,
        members: &[Standing],
        eligible: &[&Standing],
    ) -> Option<InstanceKey> {
        let now = Instant::now();
        self.present.extend(eligible.iter().map(|it| (it.key.clone(), (now, run.cohort.contains(&it.key)))));
        cohort.iter().for_each(|key| self.present.entry(key.clone()).or_insert((now, true)).1 = true);
        let mut suspect = None;
        for (key, (_, was_canary)) in
            self.present.extract_if(|_, (seen, _)| now.saturating_duration_since(*seen) >= AWAY)
        {
            // What a listener has fetched shows only in its next listen, which a crash prevents.
            let is_untouched = |it: &Standing| key.protocol != Protocol::Nacos && it.state == State::Behind && !it.torn;
            let is_unaffected = |it: &Standing| it.presence != Presence::Gone && it.caught_up;
            let last = members.iter().find(|it| it.key == key);
            cohort.remove(&key);
            if !was_canary {
                self.lost_others += 1;
            } else if !last.is_some_and(|it| is_untouched(it) || is_unaffected(it)) {
                self.lost_canaries += 1;
                suspect = Some(key);
            }
        }
        let others = self.present.len() - cohort.len() + self.lost_others;
        suspect.filter(|_| self.lost_canaries * others >= CHURN_RATIO * self.lost_others * run.cohort.len())
    }
}

fn names(versions: &Option<String>, run: &Run) -> bool {
    versions.as_ref().is_some_and(|versions| versions.split(',').any(|version| *version == *run.candidate))
}

/// Adds what the step calls for. A count is spread over the lists of profiles, as each has other values.
fn fill(cohort: &mut BTreeSet<InstanceKey>, step: &Step, eligible: &[&Standing]) {
    let free = eligible.iter().filter(|it| !cohort.contains(&it.key));
    let chosen: Vec<_> = match step {
        Step::Label(name, value) => {
            free.filter(|it| it.labels.get(name.as_str()).is_some_and(|own| own == value)).collect()
        }
        Step::Share(share) => {
            let mut turns = BTreeMap::<_, usize>::new();
            let mut turn = |it: &Standing| *turns.entry(it.profiles.clone()).and_modify(|turn| *turn += 1).or_default();
            // One that is already failing or behind would say nothing about the change.
            let mut ranked: Vec<_> =
                free.filter(|it| it.health != Some(false)).map(|it| ((!it.caught_up, turn(it)), it)).collect();
            ranked.sort_by_key(|(rank, it)| (*rank, &it.key));
            ranked.into_iter().map(|(_, it)| it).take(share.of(eligible.len()).saturating_sub(cohort.len())).collect()
        }
    };
    cohort.extend(chosen.into_iter().map(|it| it.key.clone()));
}
