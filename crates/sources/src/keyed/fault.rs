//! The ways in which a service can fail. "No such key" is not one of them.

use std::error::Error;

use crate::SourceError;

/// Why a service gave no answer. No message holds a credential or a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    /// With the status that the service gave.
    #[error("the credentials are invalid or have expired ({1})")]
    Expired(u16, String),
    #[error("a right is missing ({0})")]
    Denied(String),
    /// A table, collection, bucket or mount.
    #[error("{0} does not exist")]
    Missing(String),
    #[error("requests are being throttled ({0})")]
    Throttled(String),
    #[error("no answer within {0} s")]
    Timeout(u64),
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("{0}")]
    Other(String),
}

impl Fault {
    pub(crate) fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }

    /// Outer errors say little, and may quote a URL.
    pub(crate) fn unreachable(error: &(dyn Error + 'static)) -> Self {
        error.source().map_or_else(|| Self::Unreachable(error.to_string()), Self::unreachable)
    }

    /// `is_callers` says that it was the caller's token that was used.
    pub(super) fn for_request(&self, name: &str, is_callers: bool) -> SourceError {
        let refused = |status| SourceError::TokenRefused { name: name.to_owned(), status, cause: self.to_string() };
        match self {
            Self::Expired(status, _) if is_callers => refused(*status),
            Self::Denied(_) if is_callers => refused(403),
            _ => SourceError::unavailable(name, self),
        }
    }
}
