//! What an operator has decided for a service as a whole.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::ensure;
use super::{Metadata, RegistryError, cluster_name};

const MAX_CLUSTERS: usize = 100;
/// For the path and the headers of a check, together.
const MAX_CHECK: usize = 2048;

/// A service's settings. A service that has them exists even with no instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// At or below this share of healthy instances, all are reported healthy, so that the rest are not overrun.
    pub protect_threshold: Option<f64>,
    /// Notes about the service.
    pub metadata: Metadata,
    /// By name. A cluster that is not here has the defaults.
    pub clusters: BTreeMap<String, Cluster>,
}

/// The settings of a part of a service's instances.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    /// How its persistent instances are checked.
    pub check: Check,
    /// Where they are checked, if not on their own port.
    pub check_port: Option<u16>,
    /// Notes about the cluster.
    pub metadata: Metadata,
}

/// How the server finds out whether a persistent instance is healthy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Check {
    /// It accepts a connection.
    #[default]
    Tcp,
    /// It answers a GET with the expected status.
    Http {
        /// Starts with a slash.
        path: String,
        /// Sent with the request.
        headers: BTreeMap<String, String>,
        /// The status that passes.
        status: u16,
    },
    /// An operator sets its health.
    None,
}

impl Policy {
    pub(super) fn check(&self, max_metadata: usize) -> Result<(), RegistryError> {
        ensure(self.protect_threshold.is_none_or(|share| (0.0..=1.0).contains(&share)), || {
            "the protection threshold is not 0 to 1".into()
        })?;
        ensure(self.clusters.len() <= MAX_CLUSTERS, || format!("at most {MAX_CLUSTERS} clusters can have settings"))?;
        self.metadata.check(max_metadata)?;
        self.clusters.iter().try_for_each(|(name, cluster)| {
            cluster_name(name)?;
            cluster.metadata.check(max_metadata)?;
            cluster.check.check()
        })
    }
}

impl Check {
    fn check(&self) -> Result<(), RegistryError> {
        let Self::Http { path, headers, status } = self else { return Ok(()) };
        let length = path.len() + headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        ensure(length <= MAX_CHECK, || format!("a check's path and headers have at most {MAX_CHECK} bytes"))?;
        ensure(path.starts_with('/') && path.bytes().all(|byte| byte.is_ascii_graphic()), || {
            format!("the check's path {path:?} must start with `/` and be percent-encoded")
        })?;
        ensure((100..600).contains(status), || format!("{status} is not an HTTP status"))?;
        headers.iter().try_for_each(|(name, value)| {
            let is_name =
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            ensure(is_name && !value.contains(char::is_control), || format!("the check's header {name:?} is not valid"))
        })
    }
}
