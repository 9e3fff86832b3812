//! The pushes that a session is owed, from when they are raised until they are acked or given up.
//!
//! A push is kept as its subject, and worded when it is sent. So a slow client is owed one push for each subject
//! however often that changes, and a repeated push never says something stale.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use confluo_core::configs::Key;
use foldhash::HashMap;

use super::listens::Spelling;
use super::metrics::Metrics;

/// A client that is owed more is disconnected. It compares everything when it comes back.
const MAX_OWED: usize = 50_000;
/// About two minutes' worth. The session is kept, as Go never acks a key that it has cancelled.
const MAX_ATTEMPTS: u8 = 6;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    /// Whether the client is alive.
    Probe,
    /// A key that it listens to has changed.
    Change(Key, Spelling),
    /// A key that it watches has appeared or vanished.
    Presence(Key),
    /// One batch, from 0, of a pattern's differences.
    Batch(Arc<str>, usize),
    /// All of a pattern's first batches have been acked.
    Finished(Arc<str>),
    /// Something about services.
    Naming(super::naming::Topic),
}

struct Push {
    subject: Subject,
    attempts: u8,
    /// The ticks until it is sent again, or 0 while it is in the queue.
    wait: u8,
}

#[derive(Default)]
pub(super) struct Pushes {
    last_id: u64,
    by_id: HashMap<u64, Push>,
    by_subject: HashMap<Subject, u64>,
    /// May still name pushes that are no longer owed.
    unsent: VecDeque<u64>,
}

impl Pushes {
    /// The ack of an earlier push does not settle this one: the client may have fetched in between.
    pub(super) fn raise(&mut self, subject: Subject) {
        let id = self.last_id + 1;
        match self.by_subject.entry(subject.clone()) {
            Entry::Occupied(owed) if self.by_id.get(owed.get()).is_some_and(|push| push.attempts == 0) => return,
            Entry::Occupied(mut owed) => drop(self.by_id.remove(&owed.insert(id))),
            Entry::Vacant(free) => drop(free.insert(id)),
        }
        self.last_id = id;
        self.by_id.insert(id, Push { subject, attempts: 0, wait: 0 });
        self.unsent.push_back(id);
    }

    pub(super) fn withdraw(&mut self, subject: &Subject) {
        self.by_subject.remove(subject).and_then(|id| self.by_id.remove(&id));
    }

    /// Ends a push, and gives its subject if it was still owed.
    pub(super) fn settle(&mut self, id: u64) -> Option<Subject> {
        let subject = self.by_id.remove(&id)?.subject;
        self.by_subject.remove(&subject);
        Some(subject)
    }

    pub(super) fn is_owed(&self, subject: &Subject) -> bool {
        self.by_subject.contains_key(subject)
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.by_id.len().max(self.unsent.len()) > MAX_OWED
    }

    /// Takes one from the queue and counts it as sent. `None` may only mean that this one is no longer owed.
    pub(super) fn take(&mut self) -> Option<(u64, Subject)> {
        let id = self.unsent.pop_front()?;
        let push = self.by_id.get_mut(&id)?;
        push.attempts += 1;
        push.wait = push.attempts + 1;
        Some((id, push.subject.clone()))
    }

    /// Queues again what has waited long enough for its ack.
    pub(super) fn tick(&mut self, metrics: &Metrics) {
        self.by_id.retain(|&id, push| {
            let is_due = push.wait == 1;
            push.wait = push.wait.saturating_sub(1);
            if is_due && push.attempts == MAX_ATTEMPTS {
                metrics.pushes_abandoned.inc();
                self.by_subject.remove(&push.subject);
                return false;
            }
            if is_due {
                metrics.pushes_repeated.inc();
                self.unsent.push_back(id);
            }
            true
        });
        if self.by_id.is_empty() {
            // Gives back the room that a burst took.
            *self = Self { last_id: self.last_id, ..Self::default() };
        }
    }
}
