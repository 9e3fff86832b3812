//! Notifies those who are owed a refresh until they have caught up or are stuck.
//!
//! One task plans and never waits for a client. Each call has a task of its own.

use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::instance::{Facts, Instance};
use super::{Destination, Digest, Fleet, Settings, State};

/// The least and the most time between two plans.
const BUSY_PAUSE: Duration = Duration::from_millis(50);
const IDLE_PAUSE: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// An instance that has just been sent half of a load is given this long to ask for the rest.
const MID_LOAD: Duration = Duration::from_secs(1);
/// A refresh of a whole application disturbs all of it, so one instance that lags causes no more than these.
const MAX_BROADCASTS: u32 = 3;
const MAX_QUEUED_BROADCASTS: usize = 10_000;
const BUS_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Reconciler {
    woken: Notify,
    /// The applications that are to be refreshed whole.
    broadcasts: Mutex<HashSet<CompactString>>,
}

impl Reconciler {
    pub(super) fn wake(&self) {
        self.woken.notify_one();
    }

    pub(super) fn broadcast(&self, application: &str) {
        let mut broadcasts = self.broadcasts.lock();
        if broadcasts.len() < MAX_QUEUED_BROADCASTS {
            broadcasts.insert(application.into());
        }
    }
}

/// The effort to bring one instance up to date.
#[derive(Default)]
pub(super) struct Repair {
    /// What it is owed.
    pub(super) target: Option<Digest>,
    pub(super) attempts: u32,
    /// When it was first and last notified, and when it may be again.
    times: Option<[Instant; 3]>,
    /// A call to its actuator is under way.
    pub(super) calling: bool,
    pub(super) stuck: bool,
    /// It showed no sign of life through a whole round of attempts.
    pub(super) silent: bool,
}

impl Repair {
    pub(super) fn owe(&mut self, target: Digest, afresh: bool) {
        if self.target != Some(target) || (afresh && self.stuck) {
            *self = Self { target: Some(target), calling: self.calling, silent: self.silent, ..Self::default() };
        }
    }

    pub(super) fn note_sent(&mut self, now: Instant, settings: &Settings) {
        let backoff = settings.retry.saturating_mul(1 << self.attempts.min(16)).min(MAX_BACKOFF.max(settings.retry));
        self.attempts += 1;
        self.times = Some([self.times.map_or(now, |[first, ..]| first), now, now + backoff]);
    }
}

/// How an instance can be told.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Actuator,
    Bus(Digest),
    Broadcast,
}

/// One application, in one plan.
#[derive(Default)]
struct Batch {
    size: usize,
    reloading: usize,
    due: Vec<(Arc<Instance>, Route, u32)>,
    /// All that are owed a refresh, whether or not their turn has come.
    owed: Vec<Arc<Instance>>,
}

impl Fleet {
    pub(super) async fn reconcile(self: &Arc<Self>) {
        let rate = f64::from(self.settings.rate);
        let (mut allowance, mut last) = (rate, Instant::now());
        loop {
            let now = Instant::now();
            (allowance, last) = ((allowance + (now - last).as_secs_f64() * rate).min(rate), now);
            let has_means = self.bus.get().is_some() || self.actuator.get().is_some();
            let is_busy = has_means && self.plan(now, &mut allowance);
            // Even over a huge fleet, planning takes no more than a small part of one core.
            sleep(BUSY_PAUSE.max(now.elapsed() * 10)).await;
            if !is_busy {
                _ = timeout(IDLE_PAUSE, self.reconciler.woken.notified()).await;
            }
        }
    }

    /// Starts what is due, and tells whether anyone still waits for a turn.
    fn plan(self: &Arc<Self>, now: Instant, allowance: &mut f64) -> bool {
        self.deliver();
        let mut batches = HashMap::<CompactString, Batch>::default();
        self.roster.each_reader(now, |instance, facts| {
            self.inspect_if_due(instance, facts, now);
            self.consider(instance, facts, now, batches.entry(instance.key.application.clone()).or_default());
        });
        let mut has_turn = || (*allowance >= 1.0).then(|| *allowance -= 1.0).is_some();
        let is_busy = batches.values().any(|batch| !batch.due.is_empty());

        let mut broadcasts = self.reconciler.broadcasts.lock();
        let is_broadcast = |batch: &Batch| batch.due.iter().any(|(_, route, _)| *route == Route::Broadcast);
        broadcasts.extend(batches.iter().filter(|(_, batch)| is_broadcast(batch)).map(|(name, _)| name.clone()));
        if self.bus.get().is_none() {
            broadcasts.clear();
        }
        for application in broadcasts.extract_if(|_| has_turn()) {
            for instance in batches.remove(&application).unwrap_or_default().owed {
                self.note_sent(&instance, now);
            }
            self.send(application, None);
        }

        for (application, mut batch) in batches.into_iter().filter(|(name, _)| !broadcasts.contains(name)) {
            let room = self.settings.batch.of(batch.size).saturating_sub(batch.reloading);
            // Those not yet tried go first, so that one that fails holds nobody up.
            batch.due.sort_unstable_by(|a, b| (a.2, &a.0.key).cmp(&(b.2, &b.0.key)));
            for (instance, route, _) in batch.due.into_iter().take(room).take_while(|_| has_turn()) {
                self.note_sent(&instance, now);
                match route {
                    Route::Bus(token) => self.send(application.clone(), Some(token)),
                    Route::Actuator | Route::Broadcast => self.call_refresh(instance),
                }
            }
        }
        is_busy || !broadcasts.is_empty()
    }

    fn consider(&self, instance: &Arc<Instance>, facts: &mut Facts, now: Instant, batch: &mut Batch) {
        let Some(repair) = facts.reader.as_ref().map(|reader| &reader.repair) else { return };
        batch.size += usize::from(!repair.silent);
        if repair.target.is_none() {
            return;
        }
        let Some(wanted) = facts.outlook().wanted else { return };
        let (is_behind, route) = (facts.state(Some(&wanted)) == State::Behind, self.route(instance, facts));
        let (heard, is_doubted) = (facts.heard, self.awaits_stamps(instance, facts));
        let Some(reader) = &mut facts.reader else { return };
        let is_mid_load = reader.opened.is_some_and(|opened| now - opened < MID_LOAD) && reader.parts[1].is_some();
        let repair = &mut reader.repair;
        // However slow it is, it keeps its place in the batch only until its first retry would be due.
        let is_recent = repair.times.is_some_and(|[_, last, _]| now - last < self.settings.retry);
        batch.reloading += usize::from(is_recent && !repair.silent && (is_behind || repair.calling));
        if !is_behind {
            // What was sent may not have arrived, so it stays owed until its stamps have been read.
            if !repair.calling && !is_doubted {
                *repair = Repair::default();
            }
            return;
        }
        if repair.stuck {
            return;
        }
        batch.owed.push(instance.clone());
        let Some(route) = route else { return };
        if repair.calling || is_mid_load || repair.times.is_some_and(|[.., next]| now < next) {
            return;
        }
        let limit = match (route, repair.silent) {
            (Route::Broadcast, true) => 0,
            (Route::Broadcast, false) => self.settings.attempts.min(MAX_BROADCASTS),
            (_, true) => 1,
            (_, false) => self.settings.attempts,
        };
        if repair.attempts < limit {
            return batch.due.push((instance.clone(), route, repair.attempts));
        }
        if !repair.silent {
            let (application, id) = (&*instance.key.application, &*instance.key.id);
            tracing::warn!(application, id, attempts = repair.attempts, "an instance is stuck behind");
        }
        (repair.stuck, repair.silent) = (true, repair.times.is_none_or(|[first, ..]| heard < first));
        self.changed(&instance.key);
    }

    /// The most direct way. With two, they take turns.
    fn route(&self, instance: &Instance, facts: &Facts) -> Option<Route> {
        let reader = facts.reader.as_ref()?;
        let actuator = self.contact(instance, facts).map(|_| Route::Actuator);
        let bus = self.bus.get().and(reader.token).map(Route::Bus);
        let direct = if reader.repair.attempts % 2 == 0 { bus.or(actuator) } else { actuator.or(bus) };
        direct.or(self.bus.get().map(|_| Route::Broadcast))
    }

    fn note_sent(&self, instance: &Instance, now: Instant) {
        if let Some(reader) = &mut instance.facts.lock().reader {
            reader.repair.note_sent(now, &self.settings);
        }
    }

    fn send(self: &Arc<Self>, application: CompactString, token: Option<Digest>) {
        let Some(bus) = self.bus.get().cloned() else { return };
        let (fleet, token) = (self.clone(), token.map(String::from));
        tokio::spawn(async move {
            // Spring's members answer to each of their names, so one will do.
            let name = application.rsplit(',').next().unwrap_or_default().trim();
            let to = token.as_deref().map_or(Destination::Application(name), Destination::Instance);
            let outcome = timeout(BUS_TIMEOUT, bus.refresh(to)).await;
            let outcome = outcome.unwrap_or_else(|_| Err("the broker did not answer".into()));
            fleet.counters.count_refresh("bus", outcome.is_ok());
            if let Err(cause) = outcome {
                tracing::warn!(application = &*application, cause, "a refresh could not be sent");
            }
        });
    }
}
