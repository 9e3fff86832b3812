//! Why a request to the registry failed.

use confluo_store::StoreError;

use super::{Address, ServiceKey};
use crate::configs::ConfigError;

/// Why a request failed. A refused change leaves everything as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    /// A bad name, port, weight or metadata, or a change that does not fit the service.
    #[error("{0}")]
    Invalid(String),
    /// The caller has no right to the service.
    #[error("{0}")]
    Denied(String),
    /// A connection, a service or the registry is full.
    #[error("{0}")]
    Full(String),
    /// The service has neither instances nor settings.
    #[error("there is no service {0}")]
    NoSuchService(ServiceKey),
    /// The service has been declared already.
    #[error("service {0} already exists")]
    ServiceExists(ServiceKey),
    /// Nothing is registered at the address.
    #[error("service {0} has no instance at {1}")]
    NoSuchInstance(ServiceKey, Address),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Services share their namespaces and groups with configurations, and so the checks of those names.
impl From<ConfigError> for RegistryError {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// Refuses with `cause` unless `is_valid`.
pub(super) fn ensure(is_valid: bool, cause: impl FnOnce() -> String) -> Result<(), RegistryError> {
    if is_valid { Ok(()) } else { Err(RegistryError::Invalid(cause())) }
}

/// Refuses a field that is empty, longer than `limit` bytes, or holds a character that `rule` does not describe.
pub(super) fn check_name(
    field: &str,
    name: &str,
    limit: usize,
    is_allowed: impl Fn(char) -> bool,
    rule: &str,
) -> Result<(), RegistryError> {
    ensure(!name.is_empty(), || format!("the {field} is missing"))?;
    ensure(name.len() <= limit, || format!("the {field} is longer than {limit} bytes"))?;
    ensure(name.chars().all(is_allowed), || format!("the {field} {name:?} {rule}"))
}
