//! A service at one moment, as consumers see it, with the answers that have been encoded from it.

use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;
use parking_lot::Mutex;

use super::error::ensure;
use super::service::State;
use super::{Instance, RegistryError};

/// The most answers that a listing keeps. Callers choose the clusters, so there could be any number.
const MAX_ENCODED: usize = 16;
const MAX_CLUSTERS_TEXT: usize = 1024;

/// The enabled instances of a service. It never changes: the next change makes another.
pub struct Listing {
    /// Higher than that of any earlier listing of the service, across restarts too. Close to milliseconds since 1970.
    pub stamp: u64,
    /// Whether the instances are kept in the store.
    pub persistent: bool,
    instances: Box<[Arc<Instance>]>,
    protect_threshold: Option<f64>,
    encoded: Mutex<Vec<Encoded>>,
}

struct Encoded {
    form: u8,
    clusters: CompactString,
    healthy_only: bool,
    bytes: Bytes,
}

/// Which instances a consumer wants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    clusters: &'a str,
    healthy_only: bool,
}

/// The instances that a [`Selection`] finds.
pub struct Selected<'a> {
    /// In the order of their addresses.
    pub instances: Vec<&'a Instance>,
    /// Too few are healthy. All are here, and are to be reported as healthy.
    pub protected: bool,
}

impl<'a> Selection<'a> {
    /// `clusters` is a comma list, or empty for all.
    pub fn new(clusters: &'a str, healthy_only: bool) -> Result<Self, RegistryError> {
        ensure(clusters.len() <= MAX_CLUSTERS_TEXT, || {
            format!("the list of clusters is longer than {MAX_CLUSTERS_TEXT} bytes")
        })?;
        Ok(Self { clusters, healthy_only })
    }

    /// The list as it was given.
    pub fn clusters(&self) -> &'a str {
        self.clusters
    }

    fn wants(&self, instance: &Instance) -> bool {
        self.clusters.is_empty() || self.clusters.split(',').any(|name| name.trim() == instance.address.cluster())
    }
}

impl Listing {
    pub(super) fn of(state: &State, stamp: u64) -> Self {
        Self {
            stamp,
            persistent: state.is_persistent(),
            instances: state.listed().map(|claim| state.effective(claim)).filter(|found| found.enabled).collect(),
            protect_threshold: state.policy.as_ref().and_then(|policy| policy.protect_threshold),
            encoded: Mutex::default(),
        }
    }

    /// Applies a selection, and the protection threshold to the clusters that it names.
    pub fn select(&self, selection: Selection<'_>) -> Selected<'_> {
        let mut instances: Vec<_> = self.instances.iter().map(|it| &**it).filter(|it| selection.wants(it)).collect();
        let healthy = instances.iter().filter(|instance| instance.healthy).count();
        let protected = !instances.is_empty()
            && self.protect_threshold.is_some_and(|threshold| healthy as f64 / instances.len() as f64 <= threshold);
        instances.retain(|instance| instance.healthy || protected || !selection.healthy_only);
        Selected { instances, protected }
    }

    /// An adapter's answer, made once for each selection and `form`. Concurrent readers wait for the first.
    pub fn encoded(&self, form: u8, selection: Selection<'_>, make: impl FnOnce(Selected<'_>) -> Bytes) -> Bytes {
        let Selection { clusters, healthy_only } = selection;
        let mut kept = self.encoded.lock();
        let is_wanted = |it: &&Encoded| (it.form, it.healthy_only) == (form, healthy_only) && it.clusters == clusters;
        if let Some(found) = kept.iter().find(is_wanted) {
            return found.bytes.clone();
        }
        let bytes = make(self.select(selection));
        if kept.len() == MAX_ENCODED {
            kept.remove(0);
        }
        kept.push(Encoded { form, clusters: clusters.into(), healthy_only, bytes: bytes.clone() });
        bytes
    }
}
