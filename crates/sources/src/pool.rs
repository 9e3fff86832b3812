//! Sources that requests bring into being, within a bound.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

const MAX_SOURCES: usize = 10_000;
const SWEEP_EVERY: Duration = Duration::from_secs(300);

/// Whether a source has been checked since the last sweep.
#[derive(Default)]
pub(crate) struct Usage(AtomicBool);

impl Usage {
    pub(crate) fn note(&self) {
        // A read that finds it set leaves the cache line shared.
        if !self.0.load(Ordering::Relaxed) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
}

pub(crate) trait Pooled: Send + Sync + 'static {
    fn usage(&self) -> &Usage;

    /// Whether it is worth keeping while nobody asks for it.
    fn is_precious(&self) -> bool {
        false
    }
}

pub(crate) struct Pool<K, S>(Arc<Mutex<HashMap<K, Arc<S>>>>);

impl<K: Eq + Hash + Clone + Send + 'static, S: Pooled> Pool<K, S> {
    /// Call it inside the runtime.
    pub(crate) fn start() -> Self {
        let pool = Self(Arc::default());
        let sources = Arc::downgrade(&pool.0);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                let Some(sources) = sources.upgrade() else { return };
                sources.lock().retain(|_, it| it.usage().0.swap(false, Ordering::Relaxed) || it.is_precious());
            }
        });
        pool
    }

    pub(crate) fn get(&self, key: K, make: impl FnOnce(&K) -> S) -> Arc<S> {
        let mut sources = self.0.lock();
        if sources.len() >= MAX_SOURCES && !sources.contains_key(&key) {
            let worth = |source: &S| (source.is_precious(), source.usage().0.load(Ordering::Relaxed));
            let mut all: Vec<_> = sources.iter().map(|(key, source)| (worth(source), key.clone())).collect();
            all.sort_unstable_by_key(|(worth, _)| *worth);
            all[..MAX_SOURCES / 10].iter().for_each(|(_, key)| drop(sources.remove(key)));
        }
        let source = sources.entry(key).or_insert_with_key(|key| Arc::new(make(key)));
        source.usage().note();
        source.clone()
    }

    pub(crate) fn all(&self) -> Vec<Arc<S>> {
        self.0.lock().values().cloned().collect()
    }
}
