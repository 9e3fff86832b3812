//! Counts of the requests answered.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::Reply;

pub(crate) struct Metrics {
    by_status: Family<[(&'static str, u16); 1], Counter>,
    /// Held apart, because finding a counter in the family takes a lock.
    ok: Counter,
    pub(crate) cold_reads: Counter,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let by_status = Family::<_, Counter>::default();
        let ok = by_status.get_or_create(&[("status", 200)]).clone();
        let cold_reads = Counter::default();
        let registry = registry.sub_registry_with_prefix("spring");
        registry.register("requests", "Requests to Spring's routes", by_status.clone());
        registry.register("cold_reads", "Reads that found no current answer in the cache", cold_reads.clone());
        Self { by_status, ok, cold_reads }
    }

    pub(crate) fn count(&self, reply: Reply) -> Reply {
        match reply.status().as_u16() {
            200 => self.ok.inc(),
            status => self.by_status.get_or_create(&[("status", status)]).inc(),
        };
        reply
    }
}
