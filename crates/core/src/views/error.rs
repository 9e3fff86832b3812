//! Why there is no view.

use confluo_sources::SourceError;

/// Why there is no view. No message holds a value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ViewError {
    /// The source has no such thing, or is down.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// A file that the view reads is at fault and there is no good version to serve: its name, the line and the cause.
    #[error("{0}")]
    Broken(String),
    /// The caller lacks a right.
    #[error("{0}")]
    Denied(String),
    /// The work was abandoned, because of a bug or because the server is stopping.
    #[error("the request could not be completed")]
    Interrupted,
}

impl From<crate::access::Denied> for ViewError {
    fn from(denied: crate::access::Denied) -> Self {
        Self::Denied(denied.to_string())
    }
}
