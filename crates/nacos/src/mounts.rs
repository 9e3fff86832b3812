//! Metrics of the mounted namespaces, since Nacos's protocols cannot tell a client that its content is stale.

use std::fmt;

use confluo_core::configs::Configs;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

pub(crate) struct Metrics(pub(crate) Configs);

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Metrics")
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mounts: Vec<_> = self.0.namespaces().into_iter().filter_map(|namespace| namespace.mount).collect();
        let stale = mounts.iter().filter(|mount| mount.failure.is_some()).count();
        let held = mounts.iter().map(|mount| mount.held.len()).sum();
        for (name, help, value) in [
            ("stale_mounts", "Mounts whose source could not be read at the last attempt.", stale),
            ("held_files", "Mounted files whose newest content is held back.", held),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(value as i64))?;
        }
        Ok(())
    }
}
