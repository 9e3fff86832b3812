//! Instances that hold a connection, are sent each change, and report what became of it.

use std::pin::pin;
use std::sync::Arc;

use confluo_sources::Coordinates;
use tokio::time::Instant;

use super::instance::{Facts, Instance, Mark, reason};
use super::roster::KeyRef;
use super::topic::{Outlook, Topic};
use super::{Arrival, Digest, Encoder, Fleet, MAX_LABELS, MAX_NAME, Protocol, Shadowed, State, Wanted};
use crate::access::Caller;
use crate::views::ViewError;

const MAX_VIEWS: usize = 8;
const MAX_VIEW_BYTES: usize = 2048;

/// Why an instance cannot watch.
#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    /// It may not read what it asks for, or there is no such thing.
    #[error(transparent)]
    View(#[from] ViewError),
    /// It has gone past a limit.
    #[error("{0}")]
    Invalid(String),
    /// There is no room.
    #[error("the fleet is full: see confluo.fleet.max-instances and max-views")]
    Full,
}

/// How far a configuration got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is in the environment.
    Loaded,
    /// The live objects use it.
    Applied,
    /// The instance keeps what it had.
    Rejected,
}

/// What became of one configuration.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    /// As it was sent.
    pub digest: Digest,
    /// As it was sent.
    pub version: &'a str,
    /// How far it got.
    pub outcome: Outcome,
    /// Why it was rejected or is unhealthy.
    pub reason: Option<&'a str>,
    /// The result of the application's own check.
    pub healthy: Option<bool>,
    /// The keys that lose to something local.
    pub shadowed: Vec<Shadowed>,
}

/// One connection or poll of an instance. Dropping it ends that.
pub struct Watcher {
    fleet: Arc<Fleet>,
    instance: Arc<Instance>,
    caller: Caller,
    polls: bool,
    sent: Option<Digest>,
    /// It has been told that there is nothing to serve.
    failing: bool,
}

impl Fleet {
    /// Adds the instance `id`, which reads `views`, weakest first.
    pub async fn watch(
        self: &Arc<Self>,
        caller: Caller,
        id: &str,
        about: Arrival,
        views: Vec<Coordinates>,
        encoder: &Encoder,
        polls: bool,
    ) -> Result<Watcher, WatchError> {
        check_limits(id, &about, &views).map_err(WatchError::Invalid)?;
        views.iter().try_for_each(|at| self.views.admit(&caller, at))?;
        for at in &views {
            self.views.check(at).await;
        }
        let pin = self.pin(views.last().map_or("", |at| &at.name), Some(id));
        let topic = self.topic(views, pin, Some(encoder), true).ok_or(WatchError::Full)?;
        self.update(&topic).await;
        self.permit(&caller, &topic)?;

        let key = KeyRef { application: &topic.main_view().name, id, protocol: Protocol::Library };
        let instance = self.admit(key, true, Arrival::default).ok_or(WatchError::Full)?;
        let mut facts = instance.facts.lock();
        // Whatever it still has, it says again in its reports.
        *facts = Facts { connections: facts.connections + 1, topic: Some(topic), ..Facts::new(about) };
        self.repin(&instance, &mut facts);
        drop(facts);
        instance.moved.notify_waiters();
        self.changed(&instance.key);
        Ok(Watcher { fleet: self.clone(), instance, caller, polls, sent: None, failing: false })
    }

    /// Whether `caller` may read all that the topic has.
    pub(super) fn permit(&self, caller: &Caller, topic: &Topic) -> Result<(), ViewError> {
        let wanted = topic.outlook.borrow().wanted.clone();
        match wanted {
            Some(wanted) => wanted.parts.iter().try_for_each(|part| self.views.permit(caller, part)),
            None => topic.key.views.iter().try_for_each(|at| self.views.admit(caller, at)),
        }
    }
}

fn check_limits(id: &str, about: &Arrival, views: &[Coordinates]) -> Result<(), String> {
    let size = |at: &Coordinates| at.name.len() + at.profiles.len() + at.label.as_ref().map_or(0, String::len);
    if id.is_empty() || id.len() > MAX_NAME || id.contains(char::is_control) {
        Err(format!("an instance's id is 1 to {MAX_NAME} bytes, with no control characters"))
    } else if !(1..=MAX_VIEWS).contains(&views.len()) || views.iter().any(|at| size(at) > MAX_VIEW_BYTES) {
        Err(format!("an instance watches 1 to {MAX_VIEWS} views, each of at most {MAX_VIEW_BYTES} bytes"))
    } else if views.iter().any(|at| at.names().next().is_none() || at.name.len() > MAX_NAME) {
        Err(format!("a view's name is 1 to {MAX_NAME} bytes"))
    } else if about.labels.len() > MAX_LABELS || about.labels.iter().any(|(a, b)| a.len().max(b.len()) > MAX_NAME) {
        Err(format!("an instance has at most {MAX_LABELS} labels, with names and values of at most {MAX_NAME} bytes"))
    } else {
        Ok(())
    }
}

impl Watcher {
    /// Takes in a report from before this connection, so that what it names is not sent again.
    pub fn recall(&mut self, report: Report<'_>) {
        self.sent = Some(report.digest);
        self.instance.facts.lock().sent = Some(mark(&report, None));
        self.report(report);
    }

    /// Takes in a report.
    pub fn report(&self, report: Report<'_>) {
        let mut facts = self.instance.facts.lock();
        let mark = mark(&report, facts.sent.as_ref());
        facts.hear(mark.at);
        if report.outcome == Outcome::Rejected {
            self.fleet.counters.rejections.inc();
            facts.rejected = Some((mark, reason(report.reason.unwrap_or("no reason was given"))));
        } else {
            let state = if report.outcome == Outcome::Applied { State::Applied } else { State::Loaded };
            facts.rejected.take_if(|(rejected, _)| rejected.digest == mark.digest);
            facts.confirmed = Some((state, mark));
            facts.health = report.healthy;
            facts.trouble = report.reason.filter(|_| report.healthy == Some(false)).map(reason);
            facts.shadow(report.shadowed);
        }
        drop(facts);
        self.fleet.changed(&self.instance.key);
    }

    /// Notes that it is still connected, and fails if the caller has lost the right to watch.
    pub fn heard(&self) -> Result<(), ViewError> {
        self.instance.facts.lock().hear(Instant::now());
        self.fleet.permit(&self.caller, &self.topic())
    }

    /// What is to be sent now, if anything. It counts as sent.
    pub fn take(&mut self) -> Option<Result<Arc<Wanted>, ViewError>> {
        let Outlook { wanted, failure } = self.topic().outlook.borrow().clone();
        let was_failing = std::mem::replace(&mut self.failing, failure.is_some());
        match failure {
            Some(_) if was_failing => return None,
            // The message can quote a file that this caller may not read.
            Some(ViewError::Broken(_)) if !self.caller.reads_every_application() => {
                return Some(Err(ViewError::Broken("a file is broken, and there is no good version to serve".into())));
            }
            Some(failure) => return Some(Err(failure)),
            None => {}
        }
        let wanted = wanted.filter(|wanted| Some(wanted.digest) != self.sent)?;
        if let Err(denied) = wanted.parts.iter().try_for_each(|part| self.fleet.views.permit(&self.caller, part)) {
            return Some(Err(denied));
        }
        self.sent = Some(wanted.digest);
        let sent = Mark { digest: wanted.digest, version: wanted.version.clone(), at: Instant::now() };
        self.instance.facts.lock().sent = Some(sent);
        self.fleet.counters.pushes.inc();
        Some(Ok(wanted))
    }

    /// Waits until there is something to [`Self::take`]. Nothing is lost if the wait is given up.
    pub async fn next(&mut self) -> Result<Arc<Wanted>, ViewError> {
        let instance = self.instance.clone();
        loop {
            let moved = pin!(instance.moved.notified());
            let topic = self.topic();
            let mut outlook = topic.outlook.subscribe();
            if let Some(next) = self.take() {
                return next;
            }
            tokio::select! { _ = outlook.changed() => {}, () = moved => {} }
        }
    }

    fn topic(&self) -> Arc<Topic> {
        self.instance.facts.lock().topic.clone().expect("a watching instance has a topic")
    }
}

/// Shares the text of the version with what was sent, where that is what the report is about.
fn mark(report: &Report<'_>, sent: Option<&Mark>) -> Mark {
    let version = sent.filter(|sent| sent.digest == report.digest).map(|sent| sent.version.clone());
    Mark {
        digest: report.digest,
        version: version.unwrap_or_else(|| reason(report.version).into()),
        at: Instant::now(),
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.fleet.leave(&self.instance, self.polls);
    }
}
