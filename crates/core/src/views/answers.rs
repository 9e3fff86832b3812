//! Views encoded once, and served until their source changes.

use std::hash::Hash;
use std::sync::Arc;

use confluo_sources::Coordinates;
use parking_lot::Mutex;
use quick_cache::Equivalent;

use super::checks::Checks;
use super::reads::Reads;
use super::{View, ViewError, Views};
use crate::access::Caller;
use crate::cache::{self, Cache, Weigh};
use crate::gate::Hold;
use crate::release::Pin;

/// An adapter's encoding of a view, with what it takes to serve it again.
pub struct Answer<T> {
    /// What the adapter made of the view.
    pub content: T,
    /// Set if the gate is keeping the application on an earlier version.
    pub hold: Option<Arc<Hold>>,
    /// The source could not be reached, so this is its last known content.
    pub stale: bool,
    /// The ranks, from 0, of the members of a composite that failed and are left out.
    pub missing: Vec<usize>,
    pub(super) at: Coordinates,
    pub(super) basis: Checks,
    /// How far rollouts had steered.
    pub(super) epoch: u64,
    pub(super) reads: Reads,
    /// The last caller found to have the right, and the state of the rules then. An answer mostly has one.
    pub(super) permitted: Mutex<Option<[u64; 3]>>,
}

impl<T: Weigh> Weigh for Arc<Answer<T>> {
    fn weight(&self) -> usize {
        self.content.weight() + self.reads.weight()
    }
}

/// A bounded cache of answers, by whatever key an adapter can form most cheaply.
pub struct Answers<K, T> {
    views: Arc<Views>,
    cache: Arc<Cache<K, Arc<Answer<T>>>>,
}

impl<K, T> Answers<K, T>
where
    K: Eq + Hash + Clone + Send + Sync + 'static,
    T: Weigh + Send + Sync + 'static,
{
    /// An empty cache of at most `bytes`.
    pub fn new(views: Arc<Views>, bytes: u64) -> Self {
        Self { views, cache: Arc::new(cache::bounded(bytes)) }
    }

    /// The warm path: the cached answer, if the caller may have it and its source has not changed.
    /// Otherwise go on with [`Self::build`], passing it the checks.
    pub async fn get<Q>(&self, key: &Q, caller: &Caller) -> Result<Arc<Answer<T>>, Checks>
    where
        Q: Hash + Equivalent<K>,
    {
        match self.cache.get(key) {
            Some(answer)
                if answer.epoch == self.views.steering().epoch() && self.views.permit(caller, &answer).is_ok() =>
            {
                answer.basis.repeat().await.map(|()| answer)
            }
            _ => Err(Checks::default()),
        }
    }

    /// Reads the view, has `encode` make the answer on a blocking thread, and caches it. The key must
    /// tell pins apart.
    pub async fn build<E>(
        &self,
        key: K,
        (at, pin): (Coordinates, Pin),
        caller: &Caller,
        mut checks: Checks,
        encode: impl Fn(&mut View<'_>) -> Result<T, E> + Send + Sync + 'static,
    ) -> Result<Arc<Answer<T>>, E>
    where
        E: From<ViewError> + Send + 'static,
    {
        let cache = self.cache.clone();
        let job = move |views: &Views, attempt: super::Attempt<'_>| {
            // After a change many ask at once; all but the first few find the work done.
            if let Some(answer) = cache
                .peek(&key)
                .filter(|answer| answer.epoch == views.steering().epoch() && answer.basis.same_as(attempt.checks))
            {
                return Ok(Some(answer));
            }
            let answer = views.answer(attempt, &encode)?;
            Ok(answer.inspect(|answer| cache.insert(key.clone(), answer.clone())))
        };
        self.views.run(at, pin, Some(caller), &mut checks, job).await
    }
}
