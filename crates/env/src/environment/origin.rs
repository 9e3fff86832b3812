//! Where a value came from.

use std::fmt;

use crate::Position;

/// The kinds of source, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// `--key=value` arguments.
    Arguments,
    /// `SPRING_APPLICATION_JSON`.
    Json,
    /// Environment variables.
    Variables,
    /// A configuration file or tree.
    File,
    /// The program's own defaults.
    Defaults,
}

/// A key and the place that set it. It prints as `server.port (application.yml:2:9)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The key as its source spells it.
    pub key: String,
    /// The kind of source.
    pub kind: SourceKind,
    /// The file's path, or a few words for any other source.
    pub source: String,
    /// Where the value starts in a file.
    pub position: Option<Position>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(position) => write!(f, "{} ({}:{position})", self.key, self.source),
            None => write!(f, "{} ({})", self.key, self.source),
        }
    }
}
