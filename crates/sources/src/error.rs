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
    /// The back end reads with the caller's token, and the request has none.
    #[error("{0} reads with the caller's token, and the request has no X-Config-Token header")]
    TokenMissing(String),
    /// The back end turned the caller's own token away. No earlier copy may stand in for its answer.
    #[error("{name} refuses the caller: {cause}")]
    TokenRefused {
        /// The source's name.
        name: String,
        /// The back end's status, 401 or 403.
        status: u16,
        /// What it said.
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

impl SourceError {
    pub(crate) fn unavailable(name: &str, cause: impl ToString) -> Self {
        Self::Unavailable { name: name.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn refused(path: &str, cause: impl ToString) -> Self {
        Self::Refused { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// A setting that a back end cannot work with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {cause}")]
pub struct SettingsError {
    /// The setting, without the back end's prefix.
    pub key: String,
    /// What is wrong with it.
    pub cause: String,
}

impl SettingsError {
    pub(crate) fn new(key: &str, cause: impl ToString) -> Self {
        Self { key: key.to_owned(), cause: cause.to_string() }
    }
}
