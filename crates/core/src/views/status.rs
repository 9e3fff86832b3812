//! What is held back or stale, for operators and their monitoring.

use std::fmt;
use std::sync::Arc;

use confluo_sources::SourceStatus;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::{Hold, Views};

/// Everything that is not as it should be, and every source in use.
pub struct Status {
    /// The sources, by name.
    pub sources: Vec<SourceStatus>,
    /// The applications on an earlier version, by name.
    pub holds: Vec<Arc<Hold>>,
}

impl Views {
    /// The state now: what was held back is judged again first.
    pub async fn status(self: &Arc<Self>) -> Status {
        self.review().await;
        let mut status = Status { sources: self.backend.status(), holds: self.gate.ledger.holds() };
        status.sources.sort_by(|a, b| a.name.cmp(&b.name));
        status.holds.sort_by(|a, b| (&a.application, &a.label).cmp(&(&b.application, &b.label)));
        status
    }

    /// Adds the metrics of the sources and the gate.
    pub fn register(self: &Arc<Self>, registry: &mut Registry) {
        registry.register_collector(Box::new(Metrics(self.clone())));
    }
}

/// Totals only: names come from requests, and would make the number of series unbounded.
struct Metrics(Arc<Views>);

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Metrics")
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let sources = self.0.backend.status();
        let stale = sources.iter().filter(|source| source.failure.is_some()).count();
        for (name, help, value) in [
            ("held_applications", "Applications kept on an earlier version.", self.0.gate.ledger.holds().len()),
            ("sources", "Repositories and directories in use.", sources.len()),
            ("stale_sources", "Sources that could not be read at the last attempt.", stale),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(value as i64))?;
        }
        let refreshes: u64 = sources.iter().map(|source| source.refreshes).sum();
        let help = "Contacts with remotes and scans of directories, by the sources in use.";
        encoder
            .encode_descriptor("source_refreshes", help, None, MetricType::Counter)?
            .encode_counter::<prometheus_client::encoding::NoLabelSet, _, u64>(&refreshes, None)
    }
}
