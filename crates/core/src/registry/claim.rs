//! One registration: an instance, what keeps it listed, and which process it is taken to come from.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use tokio::time::Instant;

use super::{Address, Instance};

#[derive(Clone)]
pub(super) struct Claim {
    pub(super) instance: Arc<Instance>,
    pub(super) keeper: Keeper,
    pub(super) life: Life,
    /// What heartbeats or checks have found, or else what it registered.
    pub(super) healthy: bool,
}

/// What keeps a registration listed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keeper {
    /// The [`Member`](super::Member) with this number.
    Member(u64),
    /// A member had it before the server restarted, and has yet to come back.
    Remembered,
    Lease {
        lease: Lease,
        renewed: Instant,
        /// Whether it has had a heartbeat. One that never has may be kept up by registering again and again.
        beaten: bool,
    },
    Store {
        /// How many checks in a row have contradicted its health, or `None` while it is not checked.
        doubts: Option<u8>,
    },
}

/// How long an instance may go without a heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// Until it is unhealthy, in milliseconds.
    pub healthy_ms: u32,
    /// Until it is removed, in milliseconds.
    pub listed_ms: u32,
}

impl Lease {
    pub(super) fn outlasts(milliseconds: u32, silence: Duration) -> bool {
        silence <= Duration::from_millis(milliseconds.into())
    }
}

/// Stands for one process. An override names a life, so the next process on the address does not inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Life(u64);

impl Life {
    /// A declared id settles it. Otherwise `earlier` goes on, or a new life begins.
    pub(super) fn of(instance: &Instance, earlier: Option<Self>) -> Self {
        static NEXT: LazyLock<AtomicU64> =
            LazyLock::new(|| AtomicU64::new(getrandom::u64().unwrap_or_else(|_| confluo_store::now_ms() << 20)));
        let declared = instance.declared_id().map(|id| Self(SipHasher13::new().hash(id.as_bytes())));
        declared.or(earlier).unwrap_or_else(|| Self(NEXT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Claim {
    pub(super) fn new(instance: Arc<Instance>, keeper: Keeper, life: Life) -> Self {
        Self { healthy: instance.healthy, instance, keeper, life }
    }

    pub(super) fn address(&self) -> &Address {
        &self.instance.address
    }

    pub(super) fn is_persistent(&self) -> bool {
        matches!(self.keeper, Keeper::Store { .. })
    }

    /// Whether a registration by `keeper` at the same address takes this one's place, rather than standing beside it.
    pub(super) fn yields_to(&self, keeper: Keeper) -> bool {
        match (self.keeper, keeper) {
            (Keeper::Member(holder), Keeper::Member(member)) => holder == member,
            (Keeper::Remembered, _) => true,
            (Keeper::Lease { .. }, Keeper::Lease { .. }) | (Keeper::Store { .. }, Keeper::Store { .. }) => true,
            _ => false,
        }
    }

    /// Whether the registration that takes this one's place comes from the same process, as far as can be told.
    pub(super) fn lives_on_in(&self, instance: &Instance) -> bool {
        self.instance.declared_id().is_none()
            && match self.keeper {
                Keeper::Member(_) | Keeper::Store { .. } => true,
                // An SDK that reconnects repeats its last registration exactly.
                Keeper::Remembered => *self.instance == *instance,
                // An SDK that sends heartbeats registers only when it starts.
                Keeper::Lease { beaten, .. } => !beaten,
            }
    }
}
