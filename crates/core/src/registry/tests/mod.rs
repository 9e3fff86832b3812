//! The registry on a store in memory. A test that is about time starts with the clock paused.

mod ephemeral;
mod persistent;
mod restart;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use confluo_store::Store;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::*;
use crate::audit::Actor;

const LEASE: Lease = Lease { healthy_ms: 15_000, listed_ms: 30_000 };

/// A data directory and a store, on which registries come and go.
struct Home {
    store: Store,
    dir: TempDir,
    verdict: Arc<Mutex<Verdict>>,
}

struct Running {
    registry: Registry,
    upkeep: JoinHandle<()>,
}

impl Prober for Mutex<Verdict> {
    fn probe<'a>(&'a self, _: &'a Address, _: u16, _: &'a Check) -> Pin<Box<dyn Future<Output = Verdict> + Send + 'a>> {
        Box::pin(async { *self.lock() })
    }
}

impl Home {
    async fn new() -> Self {
        let verdict = Arc::new(Mutex::new(Verdict::Unchecked));
        Self { store: Store::in_memory().await.unwrap(), dir: TempDir::new().unwrap(), verdict }
    }

    async fn start(&self) -> Running {
        let registry = Registry::open(self.store.clone(), self.dir.path(), Settings::default()).await.unwrap();
        tokio::spawn(registry.clone().keep_checked(self.verdict.clone()));
        Running { upkeep: tokio::spawn(registry.clone().maintain()), registry }
    }
}

impl Running {
    /// A member that has registered `instance` in [`pay`].
    fn provider(&self, instance: Instance) -> Member {
        let mut member = self.registry.member();
        member.register(&pay(), vec![instance]).unwrap();
        member
    }

    /// The ports that consumers of [`pay`] see, with the unhealthy ones negative.
    fn ports(&self) -> Vec<i32> {
        let port = |instance: &Instance| i32::from(instance.address.port()) * if instance.healthy { 1 } else { -1 };
        self.registry.listing(&pay()).select(Selection::default()).instances.into_iter().map(port).collect()
    }

    async fn disable(&self, port: u16) {
        let disable = |change: &mut Override, _: &Instance| change.enabled = Some(false);
        self.registry.adjust(&pay(), &at(port).address, &Actor::server(), disable).await.unwrap();
    }

    /// Ends as a server does: the connections close after the stop.
    async fn stop(self, members: Vec<Member>) {
        self.registry.stop();
        drop(members);
        self.registry.save().await;
        self.upkeep.abort();
    }
}

#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Subscriber for Notes {
    fn address(&self) -> &str {
        "test"
    }

    fn changed(&self, service: &ServiceKey) {
        self.0.lock().push(format!("changed {}", service.name()));
    }

    fn presence(&self, service: &ServiceKey) {
        self.0.lock().push(format!("presence {}", service.name()));
    }
}

impl Notes {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

fn pay() -> ServiceKey {
    ServiceKey::new("", "", "pay").unwrap()
}

fn at(port: u16) -> Instance {
    Instance::at(Address::new("10.0.0.1", port.into(), "").unwrap())
}

fn named(port: u16, id: &str) -> Instance {
    Instance { metadata: std::collections::BTreeMap::from([(DECLARED_ID.into(), id.into())]).into(), ..at(port) }
}

async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
