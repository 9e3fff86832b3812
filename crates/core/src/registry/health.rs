//! Checks of persistent instances, which have neither a connection nor heartbeats to show that they are alive.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::claim::{Claim, Keeper};
use super::{Address, Check, Registry, ServiceKey};

const PAUSE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_AT_ONCE: usize = 256;
/// So many results in a row change an instance's health.
const STREAK: u8 = 3;

/// What one check found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It passed.
    Passed,
    /// It failed in a way that may pass, such as a timeout.
    Failed,
    /// It failed beyond doubt, as with a refused connection.
    Down,
    /// Nothing was sent, as the address is not allowed or has no check.
    Unchecked,
}

/// Carries checks out. Providers choose their addresses, so it must contact only those that the operator allows.
pub trait Prober: Send + Sync + 'static {
    /// Checks the instance at `address` on `port`.
    fn probe<'a>(
        &'a self,
        address: &'a Address,
        port: u16,
        check: &'a Check,
    ) -> Pin<Box<dyn Future<Output = Verdict> + Send + 'a>>;
}

impl Claim {
    /// The first verdict counts at once: until then, the health is only what was registered.
    fn judge(&mut self, verdict: Verdict) {
        let Keeper::Store { doubts } = &mut self.keeper else { return };
        let passed = verdict == Verdict::Passed;
        *doubts = match *doubts {
            _ if verdict == Verdict::Unchecked => {
                self.healthy = self.instance.healthy;
                None
            }
            Some(count) if passed != self.healthy && verdict != Verdict::Down && count + 1 < STREAK => Some(count + 1),
            _ => {
                self.healthy = passed;
                Some(0)
            }
        };
    }
}

impl Registry {
    /// Checks every persistent instance every few seconds, for ever.
    pub async fn keep_checked(self, prober: Arc<dyn Prober>) {
        loop {
            let mut running = JoinSet::new();
            for (key, service) in self.0.all() {
                let (addresses, policy) = {
                    let state = service.state.lock();
                    let persistent = state.claims.iter().take_while(|claim| claim.is_persistent());
                    (persistent.map(|claim| claim.address().clone()).collect::<Vec<_>>(), state.policy.clone())
                };
                for address in addresses {
                    let cluster = policy.as_ref().and_then(|policy| policy.clusters.get(address.cluster()));
                    let port = cluster.and_then(|cluster| cluster.check_port).unwrap_or(address.port());
                    let check = cluster.map(|cluster| cluster.check.clone()).unwrap_or_default();
                    if running.len() == MAX_AT_ONCE {
                        running.join_next().await;
                    }
                    running.spawn(self.clone().check(prober.clone(), key.clone(), address, port, check));
                }
            }
            while running.join_next().await.is_some() {}
            sleep(PAUSE).await;
        }
    }

    async fn check(self, prober: Arc<dyn Prober>, service: ServiceKey, address: Address, port: u16, check: Check) {
        let verdict = match check {
            Check::None => Verdict::Unchecked,
            _ => timeout(TIMEOUT, prober.probe(&address, port, &check)).await.unwrap_or(Verdict::Failed),
        };
        self.edit_known(&service, |state| {
            let Some(claim) = state.claims_at(&address).last_mut() else { return };
            let was_healthy = claim.healthy;
            claim.judge(verdict);
            if claim.healthy != was_healthy {
                tracing::info!(%service, %address, healthy = claim.healthy, "an instance's health has changed");
                state.changed = true;
            }
        });
    }
}
