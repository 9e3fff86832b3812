//! The last events on the Bus, each with its acks. It keeps the keys of an environment change, never the values.

use std::collections::VecDeque;

use confluo_bus::Event;
use serde::Serialize;

const MAX_EVENTS: usize = 500;
const MAX_ACKS: usize = 50_000;
const MAX_KEYS: usize = 100;

#[derive(Default)]
pub(crate) struct Trace {
    /// Newest first.
    entries: VecDeque<Entry>,
    acks: usize,
}

#[derive(Serialize)]
pub(crate) struct Entry {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    timestamp: u64,
    origin: String,
    destination: String,
    keys: Vec<String>,
    /// The members that have acknowledged it.
    acks: Vec<String>,
}

impl Trace {
    pub(crate) fn note(&mut self, event: &Event) {
        if self.entries.iter().all(|entry| entry.id != event.id) {
            self.entries.push_front(Entry {
                id: event.id.clone(),
                kind: event.kind.clone(),
                timestamp: event.timestamp,
                origin: event.origin_service.clone(),
                destination: event.destination().to_owned(),
                keys: event.values().take(MAX_KEYS).map(|(key, _)| key.chars().take(200).collect()).collect(),
                acks: Vec::new(),
            });
        }
        self.trim();
    }

    /// Gives the keys that the acknowledged event has set.
    pub(crate) fn note_ack(&mut self, id: &str, member: &str) -> Vec<String> {
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.id == id) else { return Vec::new() };
        entry.acks.push(member.to_owned());
        let keys = entry.keys.clone();
        self.acks += 1;
        self.trim();
        keys
    }

    fn trim(&mut self) {
        while (self.entries.len() > MAX_EVENTS || self.acks > MAX_ACKS)
            && let Some(oldest) = self.entries.pop_back()
        {
            self.acks -= oldest.acks.len();
        }
    }

    /// Those with this id, or else all.
    pub(crate) fn find(&self, id: Option<&str>) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| id.is_none_or(|id| entry.id == id)).collect()
    }
}
