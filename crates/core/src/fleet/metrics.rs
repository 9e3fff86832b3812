//! The fleet in numbers. Totals only: names come from clients, and would make the number of series unbounded.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use super::Fleet;
use super::survey::{PRESENCES, STATES, Tally};

#[derive(Default)]
pub(super) struct Counters {
    pub(super) pushes: Counter,
    pub(super) rejections: Counter,
    pub(super) untracked: Counter,
    refreshes: Family<[(&'static str, &'static str); 2], Counter>,
}

impl Counters {
    pub(super) fn count_refresh(&self, route: &'static str, sent: bool) {
        self.refreshes.get_or_create(&[("route", route), ("outcome", if sent { "sent" } else { "failed" })]).inc();
    }
}

impl Fleet {
    /// Adds the fleet's metrics.
    pub fn register(self: &Arc<Self>, registry: &mut Registry) {
        let (registry, counters) = (registry.sub_registry_with_prefix("fleet"), &self.counters);
        registry.register("pushes", "Configurations sent to watching instances", counters.pushes.clone());
        registry.register("rejections", "Reports of a rejected configuration", counters.rejections.clone());
        registry.register("untracked", "Instances left out for lack of room", counters.untracked.clone());
        registry.register("refreshes", "Refreshes of Spring instances", counters.refreshes.clone());
        registry.register_collector(Box::new(Gauges(self.clone())));
    }
}

struct Gauges(Arc<Fleet>);

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gauges")
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (fleet, now, mut tally) = (&self.0, Instant::now(), Tally::default());
        fleet.roster.each(|instance| tally.add(fleet.verdict(instance, &instance.facts.lock(), now)));
        let states = STATES.map(|state| format!("{state:?}").to_lowercase());
        let presences = PRESENCES.map(|presence| format!("{presence:?}").to_lowercase());
        for (name, help, label, values, counts) in [
            ("instances", "Instances that are not gone, by state.", "state", &states[..], &tally.states[..]),
            ("presence", "Instances, by whether they still exist.", "presence", &presences[..], &tally.presences[..]),
        ] {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (value, count) in values.iter().zip(counts) {
                family.encode_family(&[(label, value.as_str())])?.encode_gauge(&(*count as i64))?;
            }
        }
        for (name, help, count) in [
            ("waiting_instances", "Instances that have not caught up.", tally.waiting),
            ("stuck_instances", "Instances that notifications have not brought up to date.", tally.stuck),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(count as i64))?;
        }
        Ok(())
    }
}
