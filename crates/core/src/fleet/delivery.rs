//! Decides which Spring instances are owed a refresh. A commit alone refreshes none, unless the operator says so.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use super::instance::{Facts, reason};
use super::{Call, Digest, Fleet, Shadowed, State};
use crate::access::wildcard_matches;

/// The source in which a Spring instance keeps what `busenv` set.
const MANAGER: &str = "manager";

/// Sends refreshes through a broker.
pub trait Bus: Send + Sync {
    /// Fails with the cause, for operators.
    fn refresh<'a>(&'a self, to: Destination<'a>) -> Call<'a, Result<(), String>>;
}

/// Who is to refresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination<'a> {
    /// Every instance of this application.
    Application(&'a str),
    /// The one whose Bus id ends in this token.
    Instance(&'a str),
}

/// What is known of an instance's place on the Bus.
#[derive(Clone, Copy, Debug)]
pub struct BusMember<'a> {
    /// Its application.
    pub application: &'a str,
    /// Its profiles.
    pub profiles: &'a str,
    /// The end of the id that it was served.
    pub token: Option<&'a str>,
    /// Its whole id, once it has acked.
    pub id: Option<&'a str>,
}

impl Fleet {
    /// Lets refreshes go through `bus`. Only the first call counts.
    pub fn attach_bus(&self, bus: Arc<dyn Bus>) {
        _ = self.bus.set(bus);
    }

    /// For a webhook: fetches, then has those refreshed whose values have changed, and gives their applications.
    ///
    /// `guessed` are the applications that the changed paths suggest, with `*` for all. They count only where the fleet
    /// knows no better.
    pub async fn announce(self: &Arc<Self>, guessed: &[String]) -> Vec<String> {
        self.fetch().await;
        let mut notified = self.owe(true, |_| true);
        let mut known = HashSet::<CompactString>::default();
        self.roster.each_reader(Instant::now(), |instance, facts| {
            known.extend(instance.key.application.split(',').filter(|_| facts.topic.is_some()).map(Into::into));
        });
        let is_unknown = |name: &&String| if *name == "*" { known.is_empty() } else { !known.contains(name.as_str()) };
        for name in guessed.iter().filter(is_unknown).filter(|_| self.bus.get().is_some()) {
            self.reconciler.broadcast(name);
            notified.insert(name.clone());
        }
        self.reconciler.wake();
        notified.into_iter().collect()
    }

    /// Notes a refresh that someone else has sent. Those it was meant for are repaired if they stay behind.
    pub fn refreshed(&self, matches: impl Fn(&BusMember<'_>) -> bool) {
        let now = Instant::now();
        self.roster.each_reader(now, |instance, facts| {
            let (Some(topic), Some(reader)) = (&facts.topic, &mut facts.reader) else { return };
            let member = BusMember {
                application: &instance.key.application,
                profiles: &topic.main_view().profiles,
                token: None,
                id: reader.bus_id.as_deref(),
            };
            let token = reader.token.map(String::from);
            if let Some(wanted) = &topic.outlook.borrow().wanted
                && matches(&BusMember { token: token.as_deref(), ..member })
            {
                reader.repair.owe(wanted.digest, true);
                reader.repair.note_sent(now, &self.settings);
            }
        });
        self.reconciler.wake();
    }

    /// Notes an ack, and the keys that the acknowledged event has overridden. False if the sender is not known.
    pub fn acked(&self, origin_service: &str, overridden: &[String]) -> bool {
        let Some(Ok(token)) = origin_service.rsplit(':').next().map(str::parse::<Digest>) else { return false };
        let (now, mut is_known) = (Instant::now(), false);
        self.roster.each_reader(now, |instance, facts| {
            let Some(reader) = facts.reader.as_mut().filter(|reader| reader.token == Some(token)) else { return };
            (reader.bus_id, reader.acked, is_known) = (Some(reason(origin_service)), Some(now), true);
            let is_served =
                |key: &&String| reader.merged.as_ref().is_some_and(|it| it.keys.contains(&self.digester.hash(key)));
            let mut shadowed = std::mem::take(&mut facts.shadowed);
            for key in overridden.iter().filter(is_served) {
                shadowed.retain(|known| known.key != *key);
                shadowed.push(Shadowed { key: key.clone(), by: MANAGER.into() });
            }
            facts.shadow(shadowed);
            facts.hear(now);
            self.changed(&instance.key);
        });
        is_known
    }

    /// Whether changes go to this application's Spring instances with no webhook.
    pub(super) fn delivers(&self, application: &str) -> bool {
        application.split(',').map(str::trim).any(|name| {
            self.settings.deliver.iter().any(|pattern| wildcard_matches(pattern, name))
                || self.views.steering().has_application(name)
        })
    }

    /// The same as a webhook, for the applications that need none.
    pub(super) fn deliver(&self) {
        let mut delivered = HashMap::<CompactString, bool>::default();
        self.owe(false, |application| {
            *delivered.entry(application.into()).or_insert_with(|| self.delivers(application))
        });
    }

    /// `afresh` also gives those that are stuck a new round of attempts.
    fn owe(&self, afresh: bool, mut chosen: impl FnMut(&str) -> bool) -> BTreeSet<String> {
        let mut applications = BTreeSet::new();
        self.roster.each_reader(Instant::now(), |instance, facts| {
            let application = instance.key.application.as_str();
            if !chosen(application) {
                return;
            }
            // One reader at an address that is up to date says nothing of the others there.
            let is_crowd = !instance.named && self.contact(instance, facts).is_none() && take_news(facts);
            if is_crowd {
                self.reconciler.broadcast(application);
            }
            let lacking = facts.outlook().wanted.filter(|wanted| facts.state(Some(wanted)) == State::Behind);
            if let (Some(wanted), Some(reader)) = (&lacking, &mut facts.reader) {
                reader.repair.owe(wanted.digest, afresh && !reader.repair.silent);
            }
            let is_stuck = facts.reader.as_ref().is_some_and(|reader| reader.repair.stuck);
            if (is_crowd || (lacking.is_some() && !is_stuck)) && !applications.contains(application) {
                applications.insert(application.to_owned());
            }
        });
        applications
    }
}

/// Whether anything that is read from this address has changed since it was last asked.
fn take_news(facts: &Facts) -> bool {
    let topics = facts.topic.iter().chain(facts.reader.iter().flat_map(|reader| &reader.neighbours));
    topics.filter(|topic| topic.unannounced.swap(false, Ordering::AcqRel)).count() > 0
}
