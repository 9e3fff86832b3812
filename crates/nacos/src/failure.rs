//! Why a request was refused, in terms that both gRPC and HTTP can map to their own codes.

use confluo_core::access::{AccessError, AuthError, GrantError};
use confluo_core::configs::ConfigError;
use confluo_store::StoreError;

/// A refusal. Its message goes to the caller and never holds content or credentials.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A required parameter is absent.
    Missing,
    Invalid,
    Denied,
    /// Too many wrong passwords.
    Throttled,
    /// What was asked for is known not to exist.
    NotFound,
    /// A compare-and-set missed.
    Conflict,
    TooLarge,
    TooManyGrays,
    OverLimit,
    NoSuchNamespace,
    NamespaceExists,
    NoSuchService,
    ServiceExists,
    NoSuchInstance,
    WrongMethod,
    Unsupported,
    /// A mount or the store has failed, or the server is stopping.
    Unavailable,
}

impl Kind {
    pub(crate) fn because(self, message: impl ToString) -> Failure {
        Failure { kind: self, message: message.to_string() }
    }

    pub(crate) fn of_store(error: &StoreError) -> Self {
        match error {
            StoreError::Invalid(_) => Self::TooLarge,
            _ => Self::Unavailable,
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        let kind = match &error {
            ConfigError::Invalid(_) | ConfigError::Malformed { .. } | ConfigError::ReadOnly { .. } => Kind::Invalid,
            ConfigError::TooLarge { .. } => Kind::TooLarge,
            ConfigError::Conflict { .. } => Kind::Conflict,
            ConfigError::TooManyGrays { .. } => Kind::TooManyGrays,
            ConfigError::OverQuota(_) | ConfigError::TooManyListens(_) => Kind::OverLimit,
            ConfigError::NoSuchNamespace(_) => Kind::NoSuchNamespace,
            ConfigError::NamespaceExists(_) => Kind::NamespaceExists,
            ConfigError::Unavailable(_) => Kind::Unavailable,
            ConfigError::Store(error) => Kind::of_store(error),
        };
        kind.because(error)
    }
}

impl From<AuthError> for Failure {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Throttled { .. } => Kind::Throttled.because(error),
            AuthError::Missing | AuthError::Invalid | AuthError::Address => Kind::Denied.because(error),
        }
    }
}

impl From<AccessError> for Failure {
    fn from(error: AccessError) -> Self {
        match &error {
            AccessError::Store(cause) => Kind::of_store(cause).because(error),
            _ => Kind::Invalid.because(error),
        }
    }
}

impl From<GrantError> for Failure {
    fn from(error: GrantError) -> Self {
        Kind::Invalid.because(error)
    }
}
