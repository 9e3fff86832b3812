//! The three ways in which a snapshot holds configuration.

use std::sync::Arc;

use confluo_env::Document;

use crate::{ContentId, Coordinates, Head, Source, SourceError};

/// How a request's documents are found in a snapshot.
pub enum Shape<'a> {
    /// By Spring Boot's search of its folders.
    Files,
    /// By asking it.
    Records(&'a dyn Records),
    /// In each member in turn.
    Members(&'a Members),
}

/// What a database or a secret manager holds. Its methods may block.
pub trait Records {
    /// The documents that a request gets, strongest first.
    fn records(&self, at: &Coordinates) -> Result<Vec<Record>, SourceError>;

    /// Whether anything is known to be stored for this very application.
    fn has_own(&self, application: &str) -> bool;

    /// What the text after `{vault}` in a value stands for, or `None` if this back end resolves no such thing.
    fn reference(&self, text: &str) -> Option<Result<String, SourceError>>;
}

/// One document of a service.
pub struct Record {
    /// What clients call it.
    pub name: String,
    /// The application and profile that chose it, unless the request asked for it in another way.
    pub chosen_by: Option<(String, Option<String>)>,
    /// Equal ids mean equal documents.
    pub id: ContentId,
    /// Its keys and values.
    pub document: Document,
    /// Whether every value is to be treated as a secret.
    pub is_secret: bool,
    /// The version that clients are told, if this is the last record.
    pub version: Option<String>,
}

/// One version of a composite.
pub struct Members {
    /// Strongest first.
    pub present: Vec<Member>,
    /// How many members there are, present or not.
    pub count: usize,
    /// The ranks, from 0, of the members that failed and are left out.
    pub missing: Vec<usize>,
    /// Whether a member that fails is left out.
    pub may_degrade: bool,
}

/// One label of one member.
pub struct Member {
    /// The member's rank, and the label's among those of the member.
    pub place: (usize, usize),
    /// The member.
    pub source: Arc<dyn Source>,
    /// Its content.
    pub head: Head,
}
