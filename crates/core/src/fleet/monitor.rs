//! Notices changes without a request. Each source has a task of its own, so a slow one delays no other.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use confluo_sources::Source;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::Fleet;
use super::topic::Topic;
use crate::views::Checks;

/// A look at an unchanged source costs a microsecond, so this is as short as idle wake-ups allow.
const GLANCE_EVERY: Duration = Duration::from_millis(25);
/// With more sources than this, as a database has one for each application, they are looked at less often.
const QUICKLY_GLANCED: usize = 16;
/// The topics that are read at once, which leaves threads for requests.
const READERS: usize = 4;

/// By the address of the source, which the weak reference keeps from being reused.
#[derive(Default)]
pub(super) struct Feeds(Mutex<HashMap<usize, Arc<Feed>>>);

/// One source and the topics that read it.
struct Feed {
    source: Weak<dyn Source>,
    topics: Mutex<Vec<Weak<Topic>>>,
    /// A topic has joined, and may have been read just before the last change.
    grown: AtomicBool,
}

impl Feed {
    fn id(source: &Weak<dyn Source>) -> usize {
        source.as_ptr().cast::<()>().addr()
    }

    fn topics(&self) -> Vec<Arc<Topic>> {
        self.topics.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl Fleet {
    /// Brings what is wanted up to date with every change that finished before this call, as a request would.
    pub async fn catch_up(self: &Arc<Self>) {
        self.check_sources(false).await;
    }

    /// The same, but also reads the sources that are only polled.
    pub async fn fetch(self: &Arc<Self>) {
        self.views.invalidate_sources();
        self.check_sources(true).await;
    }

    async fn check_sources(self: &Arc<Self>, invalidate: bool) {
        let sources: Vec<_> = self.feeds.0.lock().values().filter_map(|feed| feed.source.upgrade()).collect();
        if invalidate {
            sources.iter().for_each(|source| source.invalidate());
        }
        sources.into_iter().map(|source| source.check().state()).collect::<JoinSet<_>>().join_all().await;
        self.update_all(self.topics.all()).await;
    }

    /// Has the topic follow the sources of `checks`, beyond those of `before`.
    pub(super) fn feed(self: &Arc<Self>, topic: &Arc<Topic>, checks: &Checks, before: &Checks) {
        let mut feeds = self.feeds.0.lock();
        for source in checks.sources().filter(|source| !before.sources().any(|known| known.ptr_eq(source))) {
            let feed = match feeds.entry(Feed::id(source)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let feed = Feed { source: source.clone(), topics: Mutex::default(), grown: AtomicBool::default() };
                    let feed = entry.insert(Arc::new(feed));
                    self.start_following(feed.clone());
                    feed
                }
            };
            feed.topics.lock().push(Arc::downgrade(topic));
            feed.grown.store(true, Ordering::Release);
        }
    }

    fn start_following(self: &Arc<Self>, feed: Arc<Feed>) {
        // Boxed, because following a source can start the following of another.
        let task: super::Call<'static, ()> = Box::pin(self.clone().follow(feed));
        tokio::spawn(task);
    }

    /// Ends when no topic reads the source, or the back end has let go of it.
    async fn follow(self: Arc<Self>, feed: Arc<Feed>) {
        let (mut last, mut polled) = (None, Instant::now());
        loop {
            let crowding = (self.feeds.0.lock().len() / QUICKLY_GLANCED).max(1) as u32;
            sleep((GLANCE_EVERY * crowding).min(self.settings.poll.max(GLANCE_EVERY))).await;
            let is_due = polled.elapsed() >= self.settings.poll;
            let Some(source) = feed.source.upgrade() else { break };
            if is_due {
                if self.retire(&feed) {
                    return;
                }
                if source.fetches() && feed.topics().iter().any(|topic| self.is_awaited(topic)) {
                    _ = source.clone().check().state().await;
                }
                polled = Instant::now();
            }
            let state = Some(source.glance().state().await);
            if feed.grown.swap(false, Ordering::AcqRel) || is_due || state != last {
                last = state;
                self.update_all(feed.topics()).await;
            }
        }
        self.feeds.0.lock().remove(&Feed::id(&feed.source));
        sleep(self.settings.poll).await;
        self.update_all(feed.topics().into_iter().filter(|topic| self.is_awaited(topic)).collect()).await;
    }

    fn retire(&self, feed: &Feed) -> bool {
        let mut feeds = self.feeds.0.lock();
        let mut topics = feed.topics.lock();
        topics.retain(|topic| topic.strong_count() > 0);
        topics.is_empty() && feeds.remove(&Feed::id(&feed.source)).is_some()
    }

    /// Whether a change would be sent to anyone unasked.
    fn is_awaited(&self, topic: &Topic) -> bool {
        topic.key.encoded || self.delivers(&topic.main_view().name)
    }

    async fn update_all(self: &Arc<Self>, mut topics: Vec<Arc<Topic>>) {
        // Taken from the end, so watchers come first.
        topics.sort_by_key(|topic| topic.key.encoded);
        let (readers, queue) = (0..topics.len().min(READERS), Arc::new(Mutex::new(topics)));
        let reader = |_| {
            let (fleet, queue) = (self.clone(), queue.clone());
            async move {
                let next = || queue.lock().pop();
                while let Some(topic) = next() {
                    fleet.update(&topic).await;
                }
            }
        };
        let mut readers: JoinSet<_> = readers.map(reader).collect();
        while readers.join_next().await.is_some() {}
    }

    pub(super) async fn read_new_topics(self: &Arc<Self>) {
        loop {
            self.new_topic.notified().await;
            let (fleet, topics) = (self.clone(), self.topics.take_unread());
            tokio::spawn(async move { fleet.update_all(topics).await });
            sleep(GLANCE_EVERY).await;
        }
    }

    /// Moves instances between topics, and reads the topics again, whenever a rollout or a rollback steers.
    pub(super) async fn follow_gate(self: &Arc<Self>) {
        let mut steered = self.views.steering().steered();
        loop {
            steered.mark_unchanged();
            for instance in self
                .roster
                .all()
                .iter()
                .filter(|instance| instance.named && instance.key.protocol != super::Protocol::Nacos)
            {
                self.repin(instance, &mut instance.facts.lock());
            }
            let fleet = self.clone();
            tokio::spawn(async move {
                fleet.update_all(fleet.topics.all()).await;
                fleet.reconciler.wake();
            });
            if steered.changed().await.is_err() {
                return;
            }
        }
    }
}
