//! What rollouts have decided, in the form that reads need.

use arc_swap::ArcSwap;
use compact_str::CompactString;
use foldhash::HashMap;
use tokio::sync::watch;

use super::Gate;
use crate::release::Pin;

#[derive(Default)]
pub(super) struct Steering {
    canaries: ArcSwap<HashMap<CompactString, Pin>>,
    changed: watch::Sender<u64>,
}

#[allow(dead_code)]
impl Gate {
    pub(crate) fn pin(&self, instance: &str) -> Pin {
        self.ledger.steering.canaries.load().get(instance).cloned().unwrap_or_default()
    }

    pub(crate) fn epoch(&self) -> u64 {
        0
    }

    pub(crate) fn steered(&self) -> watch::Receiver<u64> {
        self.ledger.steering.changed.subscribe()
    }

    pub(crate) fn is_rolled_out(&self, _application: &str) -> bool {
        false
    }

    pub(crate) fn release_pinned(
        &self,
        source: &dyn confluo_sources::Source,
        head: &confluo_sources::Head,
        at: &confluo_sources::Coordinates,
        ticket: super::Ticket,
        _pin: &Pin,
    ) -> Result<super::Release, crate::views::ViewError> {
        self.release(source, head, at, ticket)
    }
}
