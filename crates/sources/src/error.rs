//! Why a source gave no answer.

/// Why a source gave no answer. No message holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    /// The source answered, and has no such branch, tag or commit.
    #[error("no such label: {0}")]
    NoSuchLabel(String),
    /// A URI with placeholders expanded to a repository that is known not to exist.
    #[error("no such repository: {0}")]
    NoSuchRepository(String),
    /// The request's text cannot be put into a URI or a search path.
    #[error("{0}")]
    BadRequest(String),
    /// A file is there but may not be read: a link that leaves the source, or more than the size limit.
    #[error("{path}: {cause}")]
    Refused {
        /// The file, within the snapshot.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// An outage. It must never be taken for an absence.
    #[error("{name} is unavailable: {cause}")]
    Unavailable {
        /// The source's name.
        name: String,
        /// What failed.
        cause: String,
    },
}
