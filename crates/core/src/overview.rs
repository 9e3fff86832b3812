//! What the queries for people answer: how versions are spread, who reads a key, and where a key is set.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::fleet::{Standing, State};

/// One application's instances, without those that are gone.
#[derive(Debug, Default)]
pub struct Spread {
    /// Its name.
    pub application: String,
    /// How many are no longer notified.
    pub stuck: usize,
    /// How many fail their check.
    pub unhealthy: usize,
    /// Those that have caught up come first.
    pub shares: Vec<Share>,
}

/// The instances that run one version in one state.
#[derive(Debug)]
pub struct Share {
    /// `None` for listeners, which have a checksum for each key, and for what is left over after many versions.
    pub version: Option<Arc<str>>,
    /// How far the wanted values have got.
    pub state: State,
    /// Whether that is as far as they can get.
    pub caught_up: bool,
    /// How many.
    pub count: usize,
}

/// The instances that a change to one configuration reaches.
#[derive(Debug)]
pub struct Readers {
    /// How many.
    pub total: usize,
    /// How many of them have what is wanted now.
    pub caught_up: usize,
    /// The first few, those that have not caught up first.
    pub instances: Vec<Standing>,
}

/// The versions of one label that can still be looked at.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Versions {
    /// What an instance outside any rollout gets.
    pub served: String,
    /// Newest first.
    pub versions: Vec<String>,
}

/// A place that a search has found. It holds no value, so it can hold no secret.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Hit {
    /// A path in the source or, if `stored`, `namespace/group/data id`.
    pub file: String,
    /// Whether it is a configuration of a namespace.
    pub stored: bool,
    /// The key, or nothing if the file's name has matched.
    pub key: Option<String>,
    /// The key's line.
    pub line: Option<u32>,
    /// The application that a source's file seems to be for.
    pub application: Option<String>,
    /// And its profile.
    pub profile: Option<String>,
}

/// A part of a key or of a file's name, in any case.
#[derive(Clone)]
pub struct Needle(String);

impl Needle {
    /// Surrounding space does not count.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_lowercase())
    }

    /// What matches in one file, each as a copy of `file` with a key and a line.
    pub(crate) fn find(&self, file: impl Fn() -> Hit, name: &str, content: &[u8]) -> Vec<Hit> {
        let mut hits = Vec::from_iter(name.to_lowercase().contains(&self.0).then(&file));
        // A nested key is written in pieces. A file that lacks one need not be parsed.
        let text = String::from_utf8_lossy(content).to_lowercase();
        let mut pieces = self.0.split(['.', '[', ']']).filter(|piece| piece.parse::<usize>().is_err());
        let parsed = pieces
            .all(|piece| text.contains(piece))
            .then(|| confluo_env::parse(confluo_env::Format::of(name)?, content, confluo_env::Charset::default()).ok());
        for (key, property) in parsed.iter().flatten().flat_map(|it| it.documents()).flat_map(|it| it.iter()) {
            if key.to_lowercase().contains(&self.0) {
                hits.push(Hit { key: Some(key.to_owned()), line: property.position.map(|it| it.line), ..file() });
            }
        }
        hits
    }
}
