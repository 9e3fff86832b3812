//! One instance: who it is, and the evidence of what it runs.

use std::sync::Arc;

use compact_str::CompactString;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Digest;
use super::listens::Listens;
use super::reads::Reader;
use super::topic::Topic;

/// The longest id, application, address or label, in bytes.
pub const MAX_NAME: usize = 200;
/// The most labels of an instance.
pub const MAX_LABELS: usize = 16;
const MAX_REASON_CHARS: usize = 500;
const MAX_SHADOWED: usize = 32;

/// How an instance gets its configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// It reads when it starts or is refreshed.
    Spring,
    /// It listens to configurations by key.
    Nacos,
    /// It watches and reports.
    Library,
}

/// Names an instance. The application is part of it, so rights on one give no say about another's instances.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstanceKey {
    /// As the instance spells it, which may be a comma list.
    pub application: CompactString,
    /// The id that it declared, or else its address.
    pub id: CompactString,
    /// How it gets its configuration.
    pub protocol: Protocol,
}

impl InstanceKey {
    /// Whether `application` is its name, or one of its names.
    pub fn belongs_to(&self, application: &str) -> bool {
        self.application == application || self.application.split(',').any(|name| name.trim() == application)
    }
}

/// How far the wanted values have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// They were sent.
    Served,
    /// They are in its environment.
    Loaded,
    /// Its live objects use them.
    Applied,
    /// It has refused them.
    Rejected,
    /// It has other values.
    Behind,
}

/// Whether an instance still exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// It holds a connection.
    Live,
    /// It holds none, as is its way, and has lately shown signs of life.
    Idle,
    /// It has been silent for long, or through every notification.
    Unknown,
    /// Its connection has closed, or its actuator has.
    Gone,
}

/// A served key that has no effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shadowed {
    /// As it was served.
    pub key: String,
    /// The source that wins.
    pub by: String,
}

/// What an instance says of itself.
#[derive(Clone, Debug, Default)]
pub struct Arrival {
    /// Its address.
    pub address: CompactString,
    /// What rollouts can choose it by.
    pub labels: Vec<(CompactString, CompactString)>,
    /// The URL of its actuator.
    pub actuator: Option<Arc<str>>,
}

pub(super) struct Instance {
    pub(super) key: Arc<InstanceKey>,
    /// It declared its id.
    pub(super) named: bool,
    /// Locked before the topics.
    pub(super) facts: Mutex<Facts>,
    /// It has another topic now.
    pub(super) moved: Notify,
}

/// Certain values, at a certain time.
#[derive(Clone)]
pub(super) struct Mark {
    pub(super) digest: Digest,
    pub(super) version: Arc<str>,
    pub(super) at: Instant,
}

pub(super) struct Facts {
    pub(super) about: Arrival,
    /// Its last sign of life.
    pub(super) heard: Instant,
    pub(super) connections: u32,
    /// When it went, or will have gone unless it polls again.
    pub(super) gone_at: Option<Instant>,
    pub(super) topic: Option<Arc<Topic>>,
    pub(super) sent: Option<Mark>,
    pub(super) confirmed: Option<(State, Mark)>,
    pub(super) rejected: Option<(Mark, Box<str>)>,
    /// On the values that it runs now.
    pub(super) health: Option<bool>,
    /// Why it is unhealthy or cannot be called.
    pub(super) trouble: Option<Box<str>>,
    pub(super) shadowed: Vec<Shadowed>,
    pub(super) reader: Option<Box<Reader>>,
    pub(super) listens: Listens,
}

impl Facts {
    pub(super) fn new(mut about: Arrival) -> Self {
        about.labels.retain(|(name, value)| name.len().max(value.len()) <= MAX_NAME);
        about.labels.truncate(MAX_LABELS);
        about.labels.shrink_to_fit();
        Self {
            about,
            heard: Instant::now(),
            connections: 0,
            gone_at: None,
            topic: None,
            sent: None,
            confirmed: None,
            rejected: None,
            health: None,
            trouble: None,
            shadowed: Vec::new(),
            reader: None,
            listens: Listens::default(),
        }
    }

    pub(super) fn hear(&mut self, now: Instant) {
        (self.heard, self.gone_at) = (now, None);
        if let Some(reader) = &mut self.reader {
            reader.repair.silent = false;
        }
    }

    pub(super) fn is_gone(&self, now: Instant) -> bool {
        self.connections == 0 && self.gone_at.is_some_and(|at| at <= now)
    }

    pub(super) fn shadow(&mut self, keys: impl IntoIterator<Item = Shadowed>) {
        let short = |it: &Shadowed| it.key.len().max(it.by.len()) <= MAX_NAME;
        self.shadowed = keys.into_iter().filter(short).take(MAX_SHADOWED).collect();
    }
}

/// A client's words, cut to a size that is safe to keep.
pub(super) fn reason(text: &str) -> Box<str> {
    text.chars().take(MAX_REASON_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
