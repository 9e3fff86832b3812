//! What instances should have, worked out once for all that make the same requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use confluo_sources::{Coordinates, SourceError};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{Content, Digest, Fleet};
use crate::release::Pin;
use crate::views::{Answer, Checks, Layer, View, ViewError};

/// Enough to tell since when an instance is behind, unless it has missed more changes than this.
const SUPERSEDED_KEPT: usize = 16;
/// A source that never holds still is served as it is after so many readings.
const MAX_READINGS: usize = 4;

/// Makes the body that watchers are sent for one view.
pub type Encoder = Arc<dyn Fn(&View<'_>, &[Layer<'_>]) -> Result<Bytes, ViewError> + Send + Sync>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TopicKey {
    /// Weakest first, and never none.
    pub(super) views: Vec<Coordinates>,
    pub(super) pin: Pin,
    pub(super) encoded: bool,
}

pub(super) struct Topic {
    pub(super) key: TopicKey,
    pub(super) encoder: Option<Encoder>,
    pub(super) outlook: watch::Sender<Outlook>,
    /// Its values have changed since readers known only by address were last told.
    pub(super) unannounced: AtomicBool,
    /// Held while it is read, so that an older reading never replaces a newer one.
    basis: tokio::sync::Mutex<Basis>,
}

#[derive(Default)]
struct Basis {
    checks: Checks,
    /// The gate's epoch, or `None` if the topic is to be read again whatever the sources say.
    epoch: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Outlook {
    /// The last reading that succeeded.
    pub(super) wanted: Option<Arc<Wanted>>,
    /// Why the last reading failed.
    pub(super) failure: Option<ViewError>,
}

/// What the instances of a topic should have.
pub struct Wanted {
    /// Of the values in effect.
    pub digest: Digest,
    /// For people.
    pub version: Arc<str>,
    pub(super) parts: Vec<Arc<Answer<Part>>>,
    /// Earlier digests, and when each ceased to be wanted. Oldest first.
    superseded: Vec<(Digest, Instant)>,
    first_read: Instant,
    message: OnceLock<Bytes>,
}

pub(super) struct Part {
    pub(super) content: Content,
    body: Bytes,
}

impl Wanted {
    /// The message for watchers, which the first to ask makes of the encoded views.
    pub fn message(&self, make: impl FnOnce(&[&[u8]]) -> Bytes) -> &Bytes {
        self.message.get_or_init(|| make(&self.parts.iter().map(|part| &*part.content.body).collect::<Vec<_>>()))
    }

    /// Since when an instance that has `held` is behind, at the least.
    pub(super) fn behind_since(&self, held: Option<Digest>) -> Instant {
        let exact = self.superseded.iter().rfind(|(digest, _)| Some(*digest) == held);
        exact.or(self.superseded.last()).map_or(self.first_read, |(_, since)| *since)
    }

    pub(super) fn part_digests(&self) -> impl Iterator<Item = Digest> {
        self.parts.iter().map(|part| part.content.content.digest)
    }
}

#[derive(Default)]
pub(super) struct Topics {
    all: Mutex<HashMap<TopicKey, Arc<Topic>>>,
    unread: Mutex<Vec<Arc<Topic>>>,
}

impl Topics {
    pub(super) fn all(&self) -> Vec<Arc<Topic>> {
        self.all.lock().values().cloned().collect()
    }

    pub(super) fn take_unread(&self) -> Vec<Arc<Topic>> {
        std::mem::take(&mut self.unread.lock())
    }

    /// Drops those that no instance has.
    pub(super) fn sweep(&self) {
        self.all.lock().retain(|_, topic| Arc::strong_count(topic) > 1);
    }
}

impl Topic {
    /// The request that says most about the instance.
    pub(super) fn main_view(&self) -> &Coordinates {
        self.key.views.last().expect("a topic has a view")
    }
}

impl Fleet {
    /// `None` if there are too many.
    pub(super) fn topic(
        &self,
        views: Vec<Coordinates>,
        pin: Pin,
        encoder: Option<&Encoder>,
        named: bool,
    ) -> Option<Arc<Topic>> {
        let key = TopicKey { views, pin, encoded: encoder.is_some() };
        let mut all = self.topics.all.lock();
        if let Some(topic) = all.get(&key) {
            return Some(topic.clone());
        }
        if all.len() >= self.settings.max_views / if named { 1 } else { 2 } {
            self.counters.untracked.inc();
            return None;
        }
        let topic = Arc::new(Topic {
            key: key.clone(),
            encoder: encoder.cloned(),
            outlook: watch::Sender::default(),
            unannounced: AtomicBool::new(false),
            basis: Default::default(),
        });
        all.insert(key, topic.clone());
        self.topics.unread.lock().push(topic.clone());
        self.new_topic.notify_one();
        Some(topic)
    }

    /// Reads the topic again if a source or the gate has moved. Fetches only what has never been fetched.
    pub(super) async fn update(self: &Arc<Self>, topic: &Arc<Topic>) {
        let mut basis = topic.basis.lock().await;
        let (mut next, mut reading) = (Basis { checks: basis.checks.clone(), epoch: basis.epoch }, None);
        // Looking again after each reading keeps a commit from falling between two of its views.
        for _ in 0..MAX_READINGS {
            let (mut checks, epoch) = (next.checks.glance().await, Some(self.views.steering().epoch()));
            if epoch == next.epoch && checks.same_as(&next.checks) {
                break;
            }
            let mut parts = self.read(topic, &mut checks).await;
            if parts.as_ref().is_err_and(is_outage) {
                checks = Checks::default();
                parts = self.read(topic, &mut checks).await;
            }
            let failed = parts.as_ref().is_err_and(is_outage);
            (next, reading) = (Basis { checks, epoch: epoch.filter(|_| !failed) }, Some(parts));
            if failed {
                break;
            }
        }
        let Some(parts) = reading else { return };
        self.feed(topic, &next.checks, &basis.checks);
        *basis = next;
        self.publish(topic, parts);
    }

    async fn read(self: &Arc<Self>, topic: &Topic, checks: &mut Checks) -> Result<Vec<Arc<Answer<Part>>>, ViewError> {
        let mut parts = Vec::new();
        for at in &topic.key.views {
            let (fleet, encoder) = (self.clone(), topic.encoder.clone());
            let encode = move |view: &mut View<'_>| {
                let layers = view.layers()?;
                let body = encoder.as_ref().map_or(Ok(Bytes::new()), |encode| encode(view, &layers))?;
                Ok::<_, ViewError>(Part { content: fleet.digester.content(view, &layers), body })
            };
            parts.push(self.views.read_pinned(at.clone(), topic.key.pin.clone(), None, checks, encode).await?);
        }
        Ok(parts)
    }

    fn publish(&self, topic: &Topic, parts: Result<Vec<Arc<Answer<Part>>>, ViewError>) {
        let parts = match parts {
            Ok(parts) => parts,
            Err(failure) => return topic.outlook.send_modify(|outlook| outlook.failure = Some(failure)),
        };
        let contents: Vec<_> = parts.iter().map(|part| &part.content.content).collect();
        let (Some(merged), Some(last)) = (self.digester.merge(&contents), contents.last()) else { return };
        let (digest, version, now) = (merged.digest, last.version.clone(), Instant::now());
        topic.outlook.send_if_modified(|outlook| {
            let before = outlook.wanted.take();
            let mut superseded = before.as_ref().map(|before| before.superseded.clone()).unwrap_or_default();
            if let Some(before) = before.as_ref().filter(|before| before.digest != digest) {
                superseded.drain(..superseded.len().saturating_sub(SUPERSEDED_KEPT));
                superseded.push((before.digest, now));
                topic.unannounced.store(true, Ordering::Release);
            }
            let first_read = before.as_ref().map_or(now, |before| before.first_read);
            outlook.wanted =
                Some(Arc::new(Wanted { digest, version, parts, superseded, first_read, message: OnceLock::new() }));
            // A commit that changes no value wakes nobody.
            outlook.failure.take().is_some() || before.is_none_or(|before| before.digest != digest)
        });
        self.reconciler.wake();
    }
}

/// Whether trying again might help, although the source has not changed.
fn is_outage(error: &ViewError) -> bool {
    matches!(error, ViewError::Source(SourceError::Unavailable { .. }) | ViewError::Interrupted)
}
