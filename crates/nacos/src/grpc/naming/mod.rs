//! Service discovery on a session: its registrations, subscriptions and fuzzy watches.

mod requests;
mod subscriptions;
mod watches;

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use bytes::Bytes;
use compact_str::CompactString;
use confluo_core::registry::{Member, Registry, ServiceKey, Subscriber};
use parking_lot::Mutex;

pub(super) use self::requests::handle;
use self::subscriptions::Subscriptions;
use self::watches::Watches;
use super::pushes::{Pushes, Subject};

/// Made at a session's first request about services, so that the others do not pay for it.
pub(super) struct Naming {
    registry: Registry,
    member: Member,
    mailbox: Arc<Mailbox>,
    subscriptions: Subscriptions,
    watches: Watches,
}

/// What a push about services is about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    /// The instances of a service that the client subscribes to.
    Instances(ServiceKey),
    /// A service that it watches has appeared or vanished.
    Presence(ServiceKey),
    /// One batch, from 0, of a pattern's matches.
    Batch(Arc<str>, usize),
    /// All of a pattern's first batches have been acked.
    Finished(Arc<str>),
}

impl From<Topic> for Subject {
    fn from(topic: Topic) -> Self {
        Self::Naming(topic)
    }
}

/// The side of a session that the registry sees.
struct Mailbox {
    address: CompactString,
    notes: Mutex<Vec<Topic>>,
    waker: Waker,
}

impl Mailbox {
    fn leave(&self, note: Topic) {
        self.notes.lock().push(note);
        self.waker.wake_by_ref();
    }
}

impl Subscriber for Mailbox {
    fn address(&self) -> &str {
        &self.address
    }

    fn changed(&self, service: &ServiceKey) {
        self.leave(Topic::Instances(service.clone()));
    }

    fn presence(&self, service: &ServiceKey) {
        self.leave(Topic::Presence(service.clone()));
    }
}

impl Naming {
    pub(super) fn new(registry: &Registry, address: CompactString, waker: Waker) -> Self {
        Self {
            registry: registry.clone(),
            member: registry.member(),
            mailbox: Arc::new(Mailbox { address, notes: Mutex::default(), waker }),
            subscriptions: Subscriptions::default(),
            watches: Watches::default(),
        }
    }

    pub(super) fn read_mailbox(&mut self, pushes: &mut Pushes) {
        let notes = mem::take(&mut *self.mailbox.notes.lock());
        for note in notes {
            match note {
                Topic::Instances(service) => self.subscriptions.changed(service, pushes),
                Topic::Presence(service) if self.watches.show(&service) => {
                    pushes.raise(Topic::Presence(service).into())
                }
                _ => {}
            }
        }
    }

    /// Words a push, unless it has lost its point.
    pub(super) fn word(&mut self, topic: &Topic, request_id: &str) -> Option<Bytes> {
        match topic {
            Topic::Instances(service) => self.subscriptions.push(&self.registry, service),
            Topic::Presence(service) => self.watches.notice(&self.registry, service, request_id),
            Topic::Batch(pattern, number) => self.watches.batch(&self.registry, pattern, *number, request_id),
            Topic::Finished(pattern) => Some(Watches::finished(pattern, request_id)),
        }
    }

    /// Takes an ack, with the subject that its id has settled, if any.
    pub(super) fn acked(&mut self, request_id: &str, settled: Option<&Subject>, pushes: &mut Pushes) {
        match settled {
            Some(Subject::Naming(Topic::Batch(pattern, _))) => self.watches.batch_acked(pattern, pushes),
            Some(_) => {}
            None => self.subscriptions.acked(request_id, pushes),
        }
    }

    /// Catches up the subscribers who have their right back.
    pub(super) fn check_rights(&mut self, pushes: &mut Pushes) {
        self.subscriptions.resume(pushes);
    }
}
