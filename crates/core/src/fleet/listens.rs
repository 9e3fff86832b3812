//! Instances that listen to configurations by key. The checksum in each listen says what they have loaded.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;
use tokio::time::Instant;

use super::instance::Instance;
use super::roster::{BETWEEN_POLLS, KeyRef};
use super::{Arrival, Fleet, MAX_NAME, Protocol};
use crate::configs::{Key, MAX_LISTENS, Md5};

/// The label by which a listener can declare its id.
const ID_LABEL: &str = crate::registry::DECLARED_ID;
/// What SDKs call an application that has no name.
pub const NAMELESS: &str = "unknown";

#[derive(Default)]
pub(super) struct Listens {
    pub(super) tag: Option<CompactString>,
    pub(super) keys: HashMap<Key, Listen>,
}

pub(super) struct Listen {
    pub(super) md5: Option<Md5>,
    pub(super) at: Instant,
    /// A poll never says that it has dropped a key, so its keys lapse unless they are repeated.
    until: Option<Instant>,
}

impl Listens {
    pub(super) fn expire(&mut self, now: Instant) {
        self.keys.retain(|_, listen| listen.until.is_none_or(|until| now < until));
    }
}

/// One connection or poll of a listening instance. Dropping it ends that.
pub struct Member {
    fleet: Arc<Fleet>,
    instance: Arc<Instance>,
    /// How long the poll may be held.
    hold: Option<Duration>,
}

impl Fleet {
    /// Adds a listener, if there is room. `hold` is set for a poll: all polls from one address are one instance, while
    /// each connection is its own.
    pub fn join(
        self: &Arc<Self>,
        application: &str,
        about: Arrival,
        tag: Option<&str>,
        hold: Option<Duration>,
    ) -> Option<Member> {
        static SERIAL: AtomicU64 = AtomicU64::new(2);
        let application = if application.is_empty() { NAMELESS } else { application };
        let declared = about.labels.iter().find(|(name, id)| name == ID_LABEL && !id.is_empty()).map(|(_, id)| id);
        let mut id = declared.unwrap_or(&about.address).clone();
        if about.address.len().max(tag.map_or(0, str::len)) > MAX_NAME {
            return None;
        }
        loop {
            let key = KeyRef { application, id: &id, protocol: Protocol::Nacos };
            let instance = self.admit(key, declared.is_some(), || about.clone())?;
            let mut facts = instance.facts.lock();
            if hold.is_none() && facts.connections > 0 {
                let base = declared.unwrap_or(&about.address);
                id = format_compact!("{base}#{}", SERIAL.fetch_add(1, Ordering::Relaxed));
                continue;
            }
            if hold.is_none() || facts.is_gone(Instant::now()) {
                facts.listens.keys.clear();
            }
            facts.listens.tag = tag.map(Into::into);
            facts.about.address.clone_from(&about.address);
            facts.connections += 1;
            facts.hear(Instant::now());
            drop(facts);
            return Some(Member { fleet: self.clone(), instance, hold });
        }
    }
}

impl Member {
    /// Who it is in the fleet.
    pub fn key(&self) -> &Arc<super::InstanceKey> {
        &self.instance.key
    }

    /// Notes the checksum of its copy of `key`, which is empty if it has none.
    pub fn holds(&self, key: &Key, md5: &str) {
        let (mut facts, now, md5) = (self.instance.facts.lock(), Instant::now(), Md5::parse(md5));
        facts.heard = now;
        if facts.listens.keys.len() >= MAX_LISTENS && !facts.listens.keys.contains_key(key) {
            return;
        }
        let listen = Listen { md5, at: now, until: self.hold.map(|hold| now + hold + BETWEEN_POLLS) };
        if facts.listens.keys.insert(key.clone(), listen).is_none_or(|before| before.md5 != md5) {
            facts.health = None;
            drop(facts);
            self.fleet.changed(&self.instance.key);
        }
    }

    /// Notes that it no longer listens to `key`.
    pub fn release(&self, key: &Key) {
        self.instance.facts.lock().listens.keys.remove(key);
        self.fleet.changed(&self.instance.key);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.fleet.leave(&self.instance, self.hold.is_some());
    }
}
