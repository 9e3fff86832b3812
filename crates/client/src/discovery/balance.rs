//! Chooses among a service's healthy instances.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tower::{BoxError, Service, ServiceExt};

use super::stream::Follower;
use super::{BoxFuture, Discovery, DiscoveryError, Instance};
use crate::runtime::{self, Task};

/// 2^64 over the golden ratio. Its multiples fall evenly over the range, and never in runs.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// How an instance is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Each in turn.
    RoundRobin,
    /// In proportion to their weights.
    Weighted,
}

/// Follows one service and chooses among its healthy instances. Clones share their turn.
#[derive(Clone)]
pub struct Balancer(Arc<Shared>);

/// Each instance with the sum of the weights up to its own.
type Weighted = Vec<(Arc<Instance>, f64)>;

struct Shared {
    service: String,
    strategy: Strategy,
    instances: Arc<ArcSwap<Weighted>>,
    turn: AtomicU64,
    _following: Task,
}

fn summed(instances: Vec<Instance>) -> Arc<Vec<(Arc<Instance>, f64)>> {
    let add = |sum: &mut f64, instance: Instance| {
        *sum += instance.weight;
        Some((Arc::new(instance), *sum))
    };
    Arc::new(instances.into_iter().scan(0.0, add).collect())
}

impl Balancer {
    /// Fails if the first list cannot be had. After that, an outage leaves the last list in use.
    pub async fn new(discovery: impl Discovery, service: &str, strategy: Strategy) -> Result<Self, DiscoveryError> {
        let mut follower = Follower::new(discovery, service);
        let instances = Arc::new(ArcSwap::new(summed(follower.read().await?)));
        let kept = instances.clone();
        let following = runtime::spawn(async move {
            loop {
                kept.store(summed(follower.next().await));
            }
        });
        // So that a fleet that starts together does not start on one instance.
        let turn = AtomicU64::new(fastrand::u32(..).into());
        Ok(Self(Arc::new(Shared { service: service.to_owned(), strategy, instances, turn, _following: following })))
    }

    /// The instance for the next request. It takes no lock.
    pub fn pick(&self) -> Result<Arc<Instance>, DiscoveryError> {
        let instances = self.0.instances.load();
        let (_, total) = instances.last().ok_or_else(|| DiscoveryError::NoInstance(self.0.service.clone()))?;
        let turn = self.0.turn.fetch_add(1, Ordering::Relaxed);
        let index = match self.0.strategy {
            Strategy::RoundRobin => (turn % instances.len() as u64) as usize,
            Strategy::Weighted => {
                let point = turn.wrapping_mul(GOLDEN) as f64 / u64::MAX as f64 * total;
                instances.partition_point(|(_, sum)| *sum <= point).min(instances.len() - 1)
            }
        };
        Ok(instances[index].0.clone())
    }

    /// The healthy instances as they are known now.
    pub fn instances(&self) -> Vec<Arc<Instance>> {
        self.0.instances.load().iter().map(|(instance, _)| instance.clone()).collect()
    }

    /// A tower service that gives each request to the service that `connect` made for the chosen instance.
    ///
    /// For tonic, that is a lazy `Channel`. For hyper, it is the client behind [`Instance::aim`].
    pub fn service<S>(self, connect: impl Fn(Arc<Instance>) -> S + Send + Sync + 'static) -> Balanced<S> {
        Balanced { balancer: self, connect: Arc::new(connect), connected: Arc::default() }
    }
}

/// A [`Balancer`] as a tower service.
#[derive(Clone)]
pub struct Balanced<S> {
    balancer: Balancer,
    connect: Arc<dyn Fn(Arc<Instance>) -> S + Send + Sync>,
    /// By URL.
    connected: Arc<Mutex<HashMap<String, S>>>,
}

impl<S: Clone> Balanced<S> {
    fn choose(&self) -> Result<S, DiscoveryError> {
        let (instance, mut connected) = (self.balancer.pick()?, self.connected.lock());
        if let Some(service) = connected.get(&instance.url()) {
            return Ok(service.clone());
        }
        let present: std::collections::HashSet<_> = self.balancer.instances().iter().map(|it| it.url()).collect();
        connected.retain(|url, _| present.contains(url));
        Ok(connected.entry(instance.url()).or_insert_with(|| (self.connect)(instance)).clone())
    }
}

impl<S, R> Service<R> for Balanced<S>
where
    S: Service<R, Error: Into<BoxError>, Future: Send> + Clone + Send + 'static,
    R: Send + 'static,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    /// The instance is not chosen yet, so its readiness is awaited in the call.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> Self::Future {
        let chosen = self.choose();
        Box::pin(async move { chosen?.oneshot(request).await.map_err(Into::into) })
    }
}
