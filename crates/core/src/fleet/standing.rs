//! Compares what an instance is seen to have with what it should have, and claims no more than that shows.

use std::collections::BTreeMap;
use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::instance::{Facts, Instance};
use super::topic::Outlook;
use super::{Fleet, InstanceKey, Presence, Protocol, Shadowed, State, Wanted};
use crate::configs::{Client, Key, Md5};
use crate::release::Recipient;

/// One instance, as of one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    /// Who it is.
    #[serde(flatten)]
    pub key: InstanceKey,
    /// It declared its id.
    pub named: bool,
    /// Where its requests come from.
    pub address: CompactString,
    /// What rollouts can choose it by.
    pub labels: BTreeMap<CompactString, CompactString>,
    /// Its profiles. A listener has none.
    pub profiles: Option<String>,
    /// The label that it asks for, unless that is the default.
    pub label: Option<String>,
    /// How far the wanted values have got.
    pub state: State,
    /// They have got as far as this instance can ever show.
    pub caught_up: bool,
    /// Whether it still exists.
    pub presence: Presence,
    /// The version that it runs, or for a listener a checksum. It may differ from `wanted` while the values do not.
    pub version: Option<String>,
    /// The version that it would get now.
    pub wanted: Option<String>,
    /// The age of the evidence for `version`.
    pub evidence_seconds_ago: u64,
    /// For how long it has been behind, or has refused what is wanted.
    pub behind_seconds: Option<u64>,
    /// Its last load got only one of its two answers.
    pub torn: bool,
    /// How often it was told of the change that it lacks.
    pub notified: u32,
    /// It is no longer told, as that has not helped.
    pub stuck: bool,
    /// The age of its last ack on the Bus, which proves nothing about its values.
    pub acked_seconds_ago: Option<u64>,
    /// The result of its check, on the values that it runs.
    pub health: Option<bool>,
    /// Why it rejected, is unhealthy or cannot be reached, or what a listener lacks.
    pub reason: Option<String>,
    /// The served keys that lose to something local.
    pub shadowed: Vec<Shadowed>,
    /// Keys were removed while it ran. Before Boot 4, `@ConfigurationProperties` beans keep their values.
    pub restart_needed: bool,
}

impl Recipient for Standing {
    fn address(&self) -> &str {
        &self.address
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(CompactString::as_str)
    }
}

/// The part of a standing that takes no allocation.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub(super) state: State,
    pub(super) caught_up: bool,
    pub(super) presence: Presence,
    pub(super) stuck: bool,
}

/// A configuration of which a listener has another copy than it should.
struct Lack<'a> {
    key: &'a Key,
    held: Option<Md5>,
    wanted: Option<Md5>,
    since_ms: Option<u64>,
}

impl Facts {
    pub(super) fn outlook(&self) -> Outlook {
        self.topic.as_ref().map(|topic| topic.outlook.borrow().clone()).unwrap_or_default()
    }

    /// Whether its answers are of two versions, in a way that an unrelated commit does not explain.
    fn is_torn(&self, wanted: &Wanted) -> bool {
        self.reader
            .as_ref()
            .is_some_and(|it| it.is_mixed() && !it.parts().map(|it| it.digest).eq(wanted.part_digests()))
    }

    pub(super) fn state(&self, wanted: Option<&Wanted>) -> State {
        let Some(wanted) = wanted else {
            let unconfirmed = if self.sent.is_some() { State::Served } else { State::Behind };
            return self.confirmed.as_ref().map_or(unconfirmed, |(state, _)| *state);
        };
        match (&self.sent, &self.rejected, &self.confirmed) {
            (Some(sent), ..) if sent.digest != wanted.digest || self.is_torn(wanted) => State::Behind,
            (_, Some((mark, _)), _) if mark.digest == wanted.digest => State::Rejected,
            (.., Some((state, mark))) if mark.digest == wanted.digest => *state,
            (Some(_), ..) => State::Served,
            (None, ..) => State::Behind,
        }
    }
}

impl Fleet {
    pub(super) fn verdict(&self, instance: &Instance, facts: &Facts, now: Instant) -> Verdict {
        let (state, caught_up) = if instance.key.protocol == Protocol::Nacos {
            if self.lack(&instance.key, facts).is_some() { (State::Behind, false) } else { (State::Loaded, true) }
        } else {
            let outlook = facts.topic.as_ref().map(|topic| topic.outlook.borrow());
            let state = facts.state(outlook.as_ref().and_then(|outlook| outlook.wanted.as_deref()));
            let is_final = match state {
                State::Applied => true,
                State::Loaded => instance.key.protocol == Protocol::Spring,
                State::Served => instance.key.protocol == Protocol::Spring && !self.awaits_stamps(instance, facts),
                State::Rejected | State::Behind => false,
            };
            (state, is_final && outlook.is_some_and(|it| it.wanted.is_some() && it.failure.is_none()))
        };
        let repair = facts.reader.as_ref().map(|reader| &reader.repair);
        let presence = match facts.gone_at {
            _ if facts.is_gone(now) => Presence::Gone,
            Some(_) => Presence::Live,
            None if facts.connections > 0 => Presence::Live,
            None if repair.is_some_and(|repair| repair.silent) => Presence::Unknown,
            None if now - facts.heard >= self.settings.unknown_after => Presence::Unknown,
            None => Presence::Idle,
        };
        Verdict { state, caught_up, presence, stuck: state == State::Behind && repair.is_some_and(|it| it.stuck) }
    }

    pub(super) fn describe(&self, instance: &Instance, now: Instant) -> Standing {
        let facts = instance.facts.lock();
        let Verdict { state, caught_up, presence, stuck } = self.verdict(instance, &facts, now);
        let Outlook { wanted, failure } = facts.outlook();
        let (view, reader) = (facts.topic.as_ref().map(|topic| topic.main_view()), facts.reader.as_deref());
        let age = |at: Instant| (now - at).as_secs();
        // A watcher runs what it has reported, whatever is on its way.
        let held = facts.confirmed.as_ref().map(|(_, mark)| mark).or(facts.sent.as_ref().filter(|_| reader.is_some()));
        let is_lacking = matches!(state, State::Behind | State::Rejected);
        let reason = match (&facts.rejected, &facts.trouble) {
            (Some((_, reason)), _) if state == State::Rejected => Some(&**reason),
            _ if failure.is_some() => Some("its configuration cannot be read: `confluo explain` gives the cause"),
            _ if view.is_none() && reader.is_some() => Some("it is not followed: see confluo.fleet.max-views"),
            (_, trouble) => trouble.as_deref(),
        };
        let repair = reader.map(|it| &it.repair).filter(|it| it.target == wanted.as_ref().map(|wanted| wanted.digest));
        let mut standing = Standing {
            key: InstanceKey::clone(&instance.key),
            named: instance.named,
            address: facts.about.address.clone(),
            labels: facts.about.labels.iter().cloned().collect(),
            profiles: view.map(|view| view.profiles.clone()),
            label: view.and_then(|view| view.label.clone()),
            state,
            caught_up,
            presence,
            version: held.map(|mark| mark.version.to_string()),
            wanted: wanted.as_ref().map(|wanted| wanted.version.to_string()),
            evidence_seconds_ago: age(held.map_or(facts.heard, |mark| mark.at)),
            behind_seconds: wanted
                .as_ref()
                .filter(|_| is_lacking)
                .map(|it| age(it.behind_since(held.map(|it| it.digest)))),
            torn: wanted.is_some_and(|wanted| facts.is_torn(&wanted)),
            notified: repair.filter(|_| is_lacking).map_or(0, |repair| repair.attempts),
            stuck,
            acked_seconds_ago: reader.and_then(|reader| reader.acked).map(age),
            health: facts.health,
            reason: reason.map(str::to_owned),
            shadowed: facts.shadowed.clone(),
            restart_needed: reader.is_some_and(|reader| !reader.removed.is_empty()),
        };
        self.describe_listens(&facts, &mut standing, now);
        standing
    }

    /// A listener has a checksum for each key. The one that it lacks is shown, or else its only one.
    fn describe_listens(&self, facts: &Facts, standing: &mut Standing, now: Instant) {
        let (text, keys) = (|md5: Option<Md5>| md5.map(|md5| md5.to_string()), &facts.listens.keys);
        if let Some(oldest) = keys.values().min_by_key(|listen| listen.at) {
            standing.evidence_seconds_ago = (now - oldest.at).as_secs();
            standing.version = text(oldest.md5).filter(|_| keys.len() == 1);
            standing.wanted.clone_from(&standing.version);
        }
        if let Some(Lack { key, held, wanted, since_ms }) = self.lack(&standing.key, facts) {
            let age = |since: u64| Duration::from_millis(confluo_store::now_ms().saturating_sub(since)).as_secs();
            (standing.version, standing.wanted) = (text(held), text(wanted));
            (standing.behind_seconds, standing.reason) =
                (since_ms.map(age), Some(format!("it lacks a change to {key}")));
        }
    }

    fn lack<'a>(&self, key: &InstanceKey, facts: &'a Facts) -> Option<Lack<'a>> {
        let client = Client {
            address: &facts.about.address,
            tag: facts.listens.tag.as_deref(),
            instance: Some((&key.application, &key.id)),
        };
        facts.listens.keys.iter().find_map(|(key, listen)| {
            // While a mount is down, its clients are right to keep what they have.
            let version = self.configs.read(key, client).ok()?;
            let (wanted, since_ms) = version.map(|version| (version.md5, version.modified_ms)).unzip();
            (wanted != listen.md5).then_some(Lack { key, held: listen.md5, wanted, since_ms })
        })
    }
}
