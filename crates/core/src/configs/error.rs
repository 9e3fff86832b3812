//! Why a request about configurations failed.

use confluo_store::StoreError;

use super::{Key, Kind, MAX_GRAYS};

/// Why a request failed. A refused write changes nothing and notifies nobody. No message quotes content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// A bad name, blank content, or a field over its limit.
    #[error("{0}")]
    Invalid(String),
    /// The content does not parse as its declared type.
    #[error("{key} is not valid {}: {cause}", kind.name())]
    Malformed {
        /// The configuration.
        key: Key,
        /// Its declared type.
        kind: Kind,
        /// The line and what is wrong there.
        cause: String,
    },
    /// The content is over the size limit, or its quota's.
    #[error("{key} is larger than the limit of {limit} bytes")]
    TooLarge {
        /// The configuration.
        key: Key,
        /// The limit, in bytes.
        limit: u64,
    },
    /// The publish's condition did not hold.
    #[error("{key} is not in the state that the publish expects: read it again")]
    Conflict {
        /// The configuration.
        key: Key,
    },
    /// There is no room for another gray release.
    #[error("{key} already has {MAX_GRAYS} gray releases")]
    TooManyGrays {
        /// The configuration.
        key: Key,
    },
    /// A namespace or group would outgrow its quota.
    #[error("{0}")]
    OverQuota(String),
    /// One listener has too many keys or patterns.
    #[error("{0}")]
    TooManyListens(String),
    /// The namespace is mounted.
    #[error("namespace `{namespace}` is read-only: change its files at their source")]
    ReadOnly {
        /// Its id.
        namespace: String,
    },
    /// The namespace has not been declared.
    #[error("there is no namespace `{0}`")]
    NoSuchNamespace(String),
    /// The namespace has been declared already.
    #[error("namespace `{0}` already exists")]
    NamespaceExists(String),
    /// There is nothing good to answer with. It must never be taken for an absence.
    #[error("{0}")]
    Unavailable(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Refuses a field that has more than `limit` characters.
pub(super) fn check_length(field: &str, text: &str, limit: usize) -> Result<(), ConfigError> {
    if text.len() > limit && text.chars().count() > limit {
        return Err(ConfigError::Invalid(format!("the {field} is longer than {limit} characters")));
    }
    Ok(())
}
