//! What the gRPC port counts. Every series exists from the start, so a request only adds to a number.

use confluo_protocol::nacos::code;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use super::answer::{Answer, Kind};

const OUTCOMES: [&str; 5] = ["ok", "not_found", "denied", "refused", "failed"];

/// Why a connection ended.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Closed,
    /// The client did not follow HTTP/2.
    Broken,
    /// It did not answer a probe, or never opened a session.
    Silent,
    /// It was owed too many pushes.
    Behind,
}

const ENDINGS: [&str; 4] = ["closed", "broken", "silent", "behind"];

pub(crate) struct Metrics {
    pub(super) connections: Gauge,
    pub(super) sessions: Gauge,
    pub(super) pushes: Counter,
    pub(super) pushes_repeated: Counter,
    pub(super) pushes_abandoned: Counter,
    requests: [[Counter; OUTCOMES.len()]; Kind::ALL.len()],
    endings: [Counter; ENDINGS.len()],
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let registry = registry.sub_registry_with_prefix("grpc");
        let requests: Family<[(&str, &str); 2], Counter> = new(registry, "requests", "Answered requests");
        let endings: Family<[(&str, &str); 1], Counter> = new(registry, "disconnects", "Connections that have ended");
        let count = |kind: Kind, outcome| requests.get_or_create_owned(&[("type", kind.name()), ("outcome", outcome)]);
        Self {
            connections: new(registry, "connections", "Open connections"),
            sessions: new(registry, "sessions", "Connections that have set up a session"),
            pushes: new(registry, "pushes", "Pushes sent, with repeats"),
            pushes_repeated: new(registry, "pushes_repeated", "Pushes repeated for want of an ack"),
            pushes_abandoned: new(registry, "pushes_abandoned", "Pushes that were never acked"),
            requests: Kind::ALL.map(|kind| OUTCOMES.map(|outcome| count(kind, outcome))),
            endings: ENDINGS.map(|cause| endings.get_or_create_owned(&[("cause", cause)])),
        }
    }

    pub(super) fn answered(&self, answer: &Answer) {
        let [ok, not_found, denied, refused, failed] = &self.requests[answer.kind as usize];
        let counter = match answer.code {
            0 => ok,
            code::NOT_FOUND => not_found,
            code::DENIED => denied,
            code::FAILED => failed,
            _ => refused,
        };
        counter.inc();
    }

    pub(super) fn ended(&self, ending: Ending) {
        self.endings[ending as usize].inc();
    }
}

/// Counts as one in a gauge for as long as it lives.
pub(super) struct Held(Gauge);

impl Held {
    pub(super) fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.dec();
    }
}
