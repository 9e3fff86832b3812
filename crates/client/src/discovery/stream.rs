//! A service's usable instances over time.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;

use futures_util::stream::{self, BoxStream, StreamExt};
use tower::discover::Change;

use super::{BoxFuture, Discovery, DiscoveryError, Instance};
use crate::backoff::Backoff;

/// Reads a service's list again and again.
pub(super) struct Follower<D> {
    discovery: D,
    service: String,
    changed: Option<BoxFuture<'static, ()>>,
}

impl<D: Discovery> Follower<D> {
    pub(super) fn new(discovery: D, service: &str) -> Self {
        Self { discovery, service: service.to_owned(), changed: None }
    }

    pub(super) async fn read(&mut self) -> Result<Vec<Instance>, DiscoveryError> {
        self.changed = Some(self.discovery.changed(&self.service));
        Ok(self.discovery.instances(&self.service).await?.into_iter().filter(Instance::is_usable).collect())
    }

    /// The next list. A failure gives none, so the last one stays in use.
    pub(super) async fn next(&mut self) -> Vec<Instance> {
        if let Some(changed) = self.changed.take() {
            changed.await;
        }
        let mut backoff = Backoff::default();
        loop {
            match self.read().await {
                Ok(instances) => return instances,
                Err(error) => tracing::warn!(service = self.service, %error, "the last known instances stay in use"),
            }
            tokio::time::sleep(backoff.pause()).await;
        }
    }
}

/// A [`tower::discover::Discover`] of a service's healthy instances, by URL, for tower's own balancers.
/// `connect` makes the service for one instance. Poll it on a tokio runtime.
pub fn discover<S: Send + 'static>(
    discovery: impl Discovery,
    service: &str,
    connect: impl Fn(&Instance) -> S + Send + 'static,
) -> BoxStream<'static, Result<Change<String, S>, Infallible>> {
    let start = (Follower::new(discovery, service), connect, BTreeSet::new(), VecDeque::new());
    let changes = stream::unfold(start, async |(mut follower, connect, mut known, mut queue)| {
        while queue.is_empty() {
            let instances = follower.next().await;
            let added = instances.iter().filter(|instance| known.insert(instance.url()));
            queue.extend(added.map(|instance| Change::Insert(instance.url(), connect(instance))));
            let present: BTreeSet<_> = instances.iter().map(Instance::url).collect();
            queue.extend(known.extract_if(.., |url| !present.contains(url)).map(Change::Remove));
        }
        Some((Ok(queue.pop_front()?), (follower, connect, known, queue)))
    });
    changes.boxed()
}
