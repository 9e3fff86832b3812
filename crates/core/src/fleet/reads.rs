//! Instances that only read. What they hold is known from what they were sent.
//!
//! A load is a request for the profile `default`, then one for the active profiles if there are any. The client keeps
//! both answers, and keeps the old one of either if its request fails.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use compact_str::ToCompactString;
use foldhash::fast::FixedState;
use tokio::time::Instant;

use super::calls::Inspections;
use super::content::Merged;
use super::instance::{Facts, Instance, Mark};
use super::reconciler::Repair;
use super::roster::KeyRef;
use super::topic::Topic;
use super::{Arrival, Content, Digest, Fleet, Protocol};
use crate::release::Pin;

/// The two requests of a load are no further apart than this.
const ONE_LOAD: Duration = Duration::from_secs(5);
const MAX_SOURCES: usize = 256;
const MAX_REMOVED: usize = 256;
const MAX_NEIGHBOURS: usize = 8;

/// What is known only of a Spring instance.
#[derive(Default)]
pub(super) struct Reader {
    /// The answers to its first and second request.
    pub(super) parts: [Option<Arc<Content>>; 2],
    /// When its first request came, until its second does.
    pub(super) opened: Option<Instant>,
    pub(super) merged: Option<Arc<Merged>>,
    /// The name of every source that it was ever sent.
    pub(super) sources: Vec<Arc<str>>,
    /// The hashes of the keys that it had and has no more.
    pub(super) removed: Vec<u64>,
    /// Other requests from its address, behind which there may be more instances than one.
    pub(super) neighbours: Vec<Arc<Topic>>,
    /// Set if it was served a Bus id when it was first seen.
    pub(super) token: Option<Digest>,
    pub(super) bus_id: Option<Box<str>>,
    pub(super) acked: Option<Instant>,
    pub(super) repair: Repair,
    pub(super) inspections: Inspections,
}

impl Reader {
    pub(super) fn parts(&self) -> impl Iterator<Item = &Arc<Content>> + Clone {
        self.parts.iter().flatten()
    }

    /// Whether its two answers are of different versions.
    pub(super) fn is_mixed(&self) -> bool {
        matches!(&self.parts, [Some(first), Some(second)] if first.version != second.version)
    }
}

/// What an answer to a named instance needs besides the cached body.
#[derive(Debug, Default)]
pub struct Extras {
    /// Sources that it holds and that no longer exist. They are to be sent empty.
    pub retracted: Vec<Arc<str>>,
    /// What its Bus id is to end in.
    pub bus_token: Option<Digest>,
}

/// The addresses that have lately been sent one cached answer, so that sending it again costs the fleet nothing.
#[derive(Default)]
pub struct Sightings([AtomicU64; 8]);

impl Fleet {
    /// Whether [`Self::served_to_address`] would learn anything. Takes no lock and, if not, writes nothing.
    pub fn is_news(&self, sightings: &Sightings, address: IpAddr) -> bool {
        let hash = FixedState::default().hash_one(address);
        let (slot, mark) = (&sightings.0[hash as usize % 8], hash ^ self.sweeps.load(Ordering::Relaxed));
        slot.load(Ordering::Relaxed) != mark && slot.swap(mark, Ordering::Relaxed) != mark
    }

    /// Notes an answer to a reader that has not named itself.
    pub fn served_to_address(&self, address: IpAddr, content: &Arc<Content>, about: impl FnOnce() -> Arrival) {
        let key =
            KeyRef { application: &content.at.name, id: &address.to_compact_string(), protocol: Protocol::Spring };
        if let Some(instance) = self.admit(key, false, about) {
            self.note_answer(&instance, &mut instance.facts.lock(), content);
        }
    }

    /// Notes an answer to an instance that has named itself. It fails with a pin if this is the second request of a
    /// load whose first got other versions: read again with that, and note the result with `pinned`.
    pub fn served(
        &self,
        id: &str,
        content: &Arc<Content>,
        pinned: bool,
        about: impl FnOnce() -> Arrival,
    ) -> Result<Extras, Pin> {
        let key = KeyRef { application: &content.at.name, id, protocol: Protocol::Spring };
        let Some(instance) = self.admit(key, true, about) else { return Ok(Extras::default()) };
        let mut facts = instance.facts.lock();
        if let Some(Reader { parts: [Some(first), _], opened: Some(opened), .. }) = facts.reader.as_deref()
            && !pinned
            && !is_first(content)
            && first.at.label == content.at.label
            && first.version != content.version
            && opened.elapsed() < ONE_LOAD
        {
            return Err(first.pin.clone());
        }
        let is_new = facts.reader.is_none();
        self.note_answer(&instance, &mut facts, content);
        let Some(reader) = facts.reader.as_deref() else { return Ok(Extras::default()) };
        // Only the last answer of a load may retract: an empty source in the first would hide a full one in the second.
        let is_last = !is_first(content) || reader.parts[1].is_none();
        let is_stale = |name: &&Arc<str>| is_last && !reader.parts().any(|part| part.has_source(name));
        let retracted = reader.sources.iter().filter(is_stale).cloned().collect();
        let extras = Extras { retracted, bus_token: reader.token.filter(|_| self.settings.serve_bus_id) };
        drop(facts);
        if is_new {
            self.replace_predecessor(&instance);
        }
        Ok(extras)
    }

    fn note_answer(&self, instance: &Instance, facts: &mut Facts, content: &Arc<Content>) {
        let now = Instant::now();
        let was_gone = facts.gone_at.is_some();
        facts.hear(now);
        let reader = facts.reader.get_or_insert_with(|| {
            let token = (instance.named && self.settings.serve_bus_id).then(|| self.digester.digest(&instance.key.id));
            Box::new(Reader { token, ..Reader::default() })
        });
        let place = usize::from(!is_first(content));
        reader.opened = (place == 0).then_some(now);
        let is_known = reader.parts[place].as_ref().is_some_and(|known| Arc::ptr_eq(known, content));
        if let Some(sent) = facts.sent.as_mut().filter(|sent| is_known && !was_gone && sent.digest != Digest::default())
        {
            sent.at = now;
            return;
        }
        reader.parts[1 - place].take_if(|other| other.at.label != content.at.label);
        reader.parts[place] = Some(content.clone());
        for print in content.prints().iter().filter(|_| instance.named) {
            if reader.sources.len() < MAX_SOURCES && !reader.sources.contains(&print.name) {
                reader.sources.push(print.name.clone());
            }
        }

        let merged = self.digester.merge(&reader.parts().map(|part| &**part).collect::<Vec<_>>());
        let digest = merged.as_ref().map_or_else(Digest::default, |merged| merged.digest);
        if let Some(merged) = merged {
            if let Some(before) = reader.merged.as_ref().filter(|before| instance.named && before.digest != digest) {
                reader.removed.extend(before.keys.difference(&merged.keys).take(MAX_REMOVED));
            }
            reader.removed.retain(|key| !merged.keys.contains(key));
            reader.removed.truncate(MAX_REMOVED);
            reader.merged = Some(merged);
        }
        if facts.sent.as_ref().is_none_or(|sent| sent.digest != digest) {
            (facts.confirmed, facts.health) = (None, None);
            reader.inspections.soon(now);
        }
        let version = reader.parts().last().unwrap_or(content).version.clone();
        facts.sent = Some(Mark { digest, version, at: now });
        self.subscribe(instance, facts);
        self.changed(&instance.key);
    }

    /// Gives a reader the topic of its requests.
    pub(super) fn subscribe(&self, instance: &Instance, facts: &mut Facts) {
        let Some(reader) = facts.reader.as_deref_mut() else { return };
        if facts.topic.as_ref().is_some_and(|topic| topic.key.views.iter().eq(reader.parts().map(|part| &part.at))) {
            return;
        }
        let views = reader.parts().map(|part| part.at.clone()).collect();
        let topic = self.topic(
            views,
            self.pin(&instance.key.application, instance.named.then_some(&instance.key.id)),
            None,
            instance.named,
        );
        let Some(old) = std::mem::replace(&mut facts.topic, topic) else { return };
        let was_half_a_load = reader.parts[1].is_some() && old.key.views.iter().all(|at| at.profiles == "default");
        if !instance.named && !was_half_a_load && !reader.neighbours.iter().any(|known| Arc::ptr_eq(known, &old)) {
            reader.neighbours.insert(0, old);
            reader.neighbours.truncate(MAX_NEIGHBOURS);
        }
    }
}

fn is_first(content: &Content) -> bool {
    content.at.profiles == "default"
}
