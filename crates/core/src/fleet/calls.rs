//! Calls to the actuators of Spring instances: to refresh them, to read their stamps, and to ask after their health.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::instance::{Facts, Instance, Mark, reason};
use super::{Digest, Fleet, InstanceKey, Shadowed, State};

/// A client needs a moment to put a load into its environment.
const SETTLE: Duration = Duration::from_secs(1);
/// How often an instance is looked at for no other reason. Well within the default of `unknown-after`.
const INSPECT_EVERY: Duration = Duration::from_secs(120);
/// After so many failed looks, `served` is all that the instance is expected to show.
const PATIENCE: u32 = 4;
/// Bounds the sockets and the memory that environments take while they are read.
static INSPECTIONS: Semaphore = Semaphore::const_new(64);

/// The future of a call.
pub type Call<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Calls instances, within a time limit of its own and only at allowed addresses.
pub trait Actuator: Send + Sync {
    /// Has it load its configuration again. Success proves nothing about what it then has.
    fn refresh<'a>(&'a self, contact: &'a Contact) -> Call<'a, Result<(), CallError>>;

    /// Reads its environment.
    fn inspect<'a>(&'a self, contact: &'a Contact) -> Call<'a, Result<Inspection, CallError>>;

    /// Whether it says that it is well.
    fn health<'a>(&'a self, contact: &'a Contact) -> Call<'a, Result<bool, CallError>>;
}

/// What it takes to call one instance.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contact {
    /// Chooses the credentials, and the URL if it sent none.
    pub application: CompactString,
    /// Where its requests come from.
    pub address: CompactString,
    /// The URL that it sent.
    pub url: Option<Arc<str>>,
}

/// What an environment shows.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// The digest and the version of each answer that it holds for this application.
    pub stamps: Vec<(Digest, String)>,
    /// The served keys that lose to something local.
    pub shadowed: Vec<Shadowed>,
}

/// Why a call failed. No message holds a credential or anything of the reply's body.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// Its URL is not one that may be called.
    #[error("it may not be called: {0}")]
    Forbidden(String),
    /// Nothing listens there.
    #[error("it refuses connections")]
    Closed,
    /// It answered, but not as asked.
    #[error("it answered {0}")]
    Answered(String),
    /// Anything else.
    #[error("it could not be reached: {0}")]
    Failed(String),
}

/// The looks at one instance's environment.
#[derive(Default)]
pub(super) struct Inspections {
    due: Option<Instant>,
    running: bool,
    /// In a row.
    failures: u32,
    /// The last look showed other stamps than were sent.
    doubted: bool,
    /// Its actuator has answered at some time, so a refusal means that it has stopped rather than not yet started.
    pub(super) answered: bool,
    refusals: u32,
    forbidden: bool,
}

impl Inspections {
    pub(super) fn soon(&mut self, now: Instant) {
        (self.due, self.failures, self.doubted) = (Some(now + SETTLE), 0, false);
    }
}

impl Fleet {
    /// Lets instances be called through `actuator`. Only the first call counts.
    pub fn attach_actuator(&self, actuator: Arc<dyn Actuator>) {
        _ = self.actuator.set(actuator);
    }

    /// Asks an instance's actuator after its health, if it has one, and records the answer.
    pub(crate) async fn probe(&self, key: &InstanceKey) -> Option<Result<bool, String>> {
        let instance = self.roster.get(key.into())?;
        let contact = self.contact(&instance, &instance.facts.lock());
        let (contact, actuator) = contact.zip(self.actuator.get())?;
        let outcome = actuator.health(&contact).await;
        self.note_call(&instance, &mut instance.facts.lock(), outcome.as_ref().err());
        Some(outcome.inspect(|is_up| self.record_health(key, *is_up)).map_err(|error| error.to_string()))
    }

    /// Records the result of a check. A failure stands until the values change, as a refresh would hide it.
    pub fn record_health(&self, key: &InstanceKey, is_up: bool) {
        let Some(instance) = self.roster.get(key.into()) else { return };
        let mut facts = instance.facts.lock();
        let health = Some(is_up && facts.health != Some(false));
        if std::mem::replace(&mut facts.health, health) != health {
            self.changed(&instance.key);
        }
    }

    fn has_actuator(&self, instance: &Instance, facts: &Facts) -> bool {
        let has_template =
            || self.settings.actuator.endpoint(&instance.key.application).is_some_and(|it| it.url.is_some());
        self.actuator.get().is_some()
            && facts.reader.as_ref().is_some_and(|reader| !reader.inspections.forbidden)
            && (facts.about.actuator.is_some() || has_template())
    }

    pub(super) fn contact(&self, instance: &Instance, facts: &Facts) -> Option<Contact> {
        self.has_actuator(instance, facts).then(|| Contact {
            application: instance.key.application.clone(),
            address: facts.about.address.clone(),
            url: facts.about.actuator.clone(),
        })
    }

    /// Whether its environment may yet confirm or refute what it was sent.
    pub(super) fn awaits_stamps(&self, instance: &Instance, facts: &Facts) -> bool {
        instance.named
            && facts.confirmed.is_none()
            && facts.reader.as_ref().is_some_and(|reader| reader.inspections.failures < PATIENCE)
            && self.has_actuator(instance, facts)
    }

    /// Only one process can listen at an actuator's address, so whoever was there before has gone.
    pub(super) fn replace_predecessor(&self, instance: &Arc<Instance>) {
        let Some(contact) = self.contact(instance, &instance.facts.lock()) else { return };
        let Some(before) = self.occupants.lock().insert(contact, Arc::downgrade(instance)) else { return };
        let Some(before) = before.upgrade().filter(|before| !Arc::ptr_eq(before, instance)) else { return };
        let mut facts = before.facts.lock();
        if facts.reader.as_ref().is_some_and(|reader| reader.inspections.answered) {
            facts.gone_at.get_or_insert_with(Instant::now);
            self.changed(&before.key);
        }
    }

    pub(super) fn call_refresh(self: &Arc<Self>, instance: Arc<Instance>) {
        let mut facts = instance.facts.lock();
        let Some((contact, actuator)) = self.contact(&instance, &facts).zip(self.actuator.get().cloned()) else {
            return;
        };
        facts.reader.iter_mut().for_each(|reader| reader.repair.calling = true);
        drop(facts);
        let fleet = self.clone();
        tokio::spawn(async move {
            let outcome = actuator.refresh(&contact).await;
            fleet.counters.count_refresh("actuator", outcome.is_ok());
            let mut facts = instance.facts.lock();
            fleet.note_call(&instance, &mut facts, outcome.as_ref().err());
            if let Some(reader) = &mut facts.reader {
                reader.repair.calling = false;
                reader.inspections.due = Some(Instant::now());
            }
            fleet.reconciler.wake();
        });
    }

    pub(super) fn inspect_if_due(self: &Arc<Self>, instance: &Arc<Instance>, facts: &mut Facts, now: Instant) {
        let is_due = |it: &Inspections| !it.running && it.due.is_none_or(|due| due <= now);
        if facts.reader.as_ref().is_some_and(|reader| !reader.repair.calling && is_due(&reader.inspections))
            && let Some((contact, actuator)) = self.contact(instance, facts).zip(self.actuator.get().cloned())
            && let Ok(turn) = INSPECTIONS.try_acquire()
            && let Some(reader) = &mut facts.reader
        {
            (reader.inspections.running, reader.inspections.due) = (true, None);
            let (fleet, instance) = (self.clone(), instance.clone());
            tokio::spawn(async move {
                let outcome = actuator.inspect(&contact).await;
                drop(turn);
                fleet.note_inspection(&instance, outcome);
            });
        }
    }

    fn note_inspection(&self, instance: &Instance, outcome: Result<Inspection, CallError>) {
        let (facts, now) = (&mut *instance.facts.lock(), Instant::now());
        self.note_call(instance, facts, outcome.as_ref().err());
        let stamps = outcome.map(|Inspection { stamps, shadowed }| (facts.shadow(shadowed), stamps).1);
        let (Some(reader), Some(sent)) = (facts.reader.as_deref_mut(), &mut facts.sent) else { return };
        let parts = &reader.parts;
        let looks = &mut reader.inspections;
        looks.running = false;
        if looks.due.is_some() {
            // It has loaded again meanwhile, so these stamps may be old.
            return;
        }
        let mut pause = INSPECT_EVERY;
        match stamps {
            Ok(stamps) if stamps.is_empty() => looks.failures = PATIENCE,
            Ok(stamps)
                if parts
                    .iter()
                    .flatten()
                    .all(|part| part.is_empty() || stamps.iter().any(|stamp| stamp.0 == part.digest)) =>
            {
                (looks.failures, looks.doubted) = (0, false);
                facts.confirmed = Some((State::Loaded, Mark { at: now, ..sent.clone() }));
            }
            Ok(_) if !looks.doubted => (looks.doubted, pause) = (true, SETTLE),
            // An answer was lost on its way, or the client could not use it.
            Ok(stamps) => {
                let is_sent = |digest| parts.iter().flatten().any(|part| part.digest == digest);
                let version = stamps.iter().find(|stamp| !is_sent(stamp.0)).map_or("", |stamp| &stamp.1);
                *sent = Mark { digest: Digest::default(), version: reason(version).into(), at: now };
                facts.confirmed = None;
            }
            Err(CallError::Answered(_)) => looks.failures = PATIENCE,
            Err(_) => {
                pause = pause.min(SETTLE * (1 << looks.failures.min(8)));
                looks.failures += 1;
            }
        }
        looks.due = Some(now + pause);
        self.changed(&instance.key);
    }

    fn note_call(&self, instance: &Instance, facts: &mut Facts, error: Option<&CallError>) {
        let now = Instant::now();
        facts.trouble = error.map(|error| reason(&format!("its actuator: {error}")));
        let Some(looks) = facts.reader.as_mut().map(|reader| &mut reader.inspections) else { return };
        match error {
            None | Some(CallError::Answered(_)) => {
                (looks.answered, looks.refusals) = (true, 0);
                facts.hear(now);
            }
            Some(CallError::Forbidden(_)) => looks.forbidden = true,
            Some(CallError::Closed) => {
                looks.refusals += 1;
                if looks.answered && looks.refusals >= 2 {
                    facts.gone_at.get_or_insert(now);
                    self.changed(&instance.key);
                }
            }
            Some(CallError::Failed(_)) => {}
        }
    }
}
