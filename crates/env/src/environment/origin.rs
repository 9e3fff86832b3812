//! Where a value came from.

use std::fmt;

use crate::Position;

/// The kinds of source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// `--key=value` arguments.
    Arguments,
    /// `SPRING_APPLICATION_JSON`.
    Json,
    /// Environment variables.
    Variables,
    /// The `random.*` keys.
    Random,
    /// A configuration file or tree.
    File,
    /// What a [`Scheme`](super::Scheme) loaded.
    Remote,
    /// A source that the program added.
    Added,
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
    /// The version that a server gave the source.
    pub version: Option<String>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.key, self.source)?;
        self.position.map_or(Ok(()), |position| write!(f, ":{position}"))?;
        self.version.as_ref().map_or(Ok(()), |version| write!(f, ", version {version}"))?;
        f.write_str(")")
    }
}
