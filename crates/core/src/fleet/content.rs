//! Keyed digests of configuration. Without the key, a digest cannot be used to test guesses at a secret.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use confluo_sources::Coordinates;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::cache::{self, Cache, Weigh};
use crate::release::Pin;
use crate::views::{Layer, View};

const MERGED_CACHE_BYTES: u64 = 32 << 20;

/// Stands for a set of values. Its text is 32 hex digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 16]);

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// The fingerprint of one answer.
pub struct Content {
    /// What was asked for.
    pub at: Coordinates,
    /// Covers the names of the sources, and their keys and values, but not the version.
    pub digest: Digest,
    /// The source's version, or one for each label.
    pub version: Arc<str>,
    /// Gets the same versions again.
    pub(super) pin: Pin,
    /// Whose rollouts decide those.
    pub(super) units: Vec<crate::rollout::Unit>,
    /// Strongest first. `None` if the answer is from before a restart.
    pub(super) layers: Option<Vec<Print>>,
}

pub(super) struct Print {
    pub(super) name: Arc<str>,
    /// The hashes of each key and of its value.
    entries: Vec<(u64, u64)>,
}

impl Content {
    pub(super) fn prints(&self) -> &[Print] {
        self.layers.as_deref().unwrap_or_default()
    }

    /// An answer with no keys has no place for a stamp.
    pub(super) fn is_empty(&self) -> bool {
        self.layers.as_ref().is_some_and(|prints| prints.iter().all(|print| print.entries.is_empty()))
    }

    pub(super) fn has_source(&self, name: &str) -> bool {
        self.prints().iter().any(|print| *print.name == *name)
    }
}

impl Weigh for Content {
    fn weight(&self) -> usize {
        self.prints().iter().map(|print| print.name.len() + size_of_val(&*print.entries)).sum()
    }
}

/// The values in effect once a client has put its answers together.
pub(super) struct Merged {
    pub(super) digest: Digest,
    /// The hashes of the keys.
    pub(super) keys: HashSet<u64>,
}

impl Weigh for Arc<Merged> {
    fn weight(&self) -> usize {
        self.keys.capacity() * size_of::<u64>()
    }
}

pub(super) struct Digester {
    keyed: SipHasher13,
    /// Every instance of an application puts the same answers together.
    merged: Cache<Digest, Arc<Merged>>,
}

impl Digester {
    pub(super) fn new(key: [u8; 16]) -> Self {
        Self { keyed: SipHasher13::new_with_key(&key), merged: cache::bounded(MERGED_CACHE_BYTES) }
    }

    pub(super) fn digest(&self, what: impl Hash) -> Digest {
        let mut hasher = self.keyed;
        what.hash(&mut hasher);
        Digest(hasher.finish128().as_bytes())
    }

    pub(super) fn hash(&self, what: impl Hash) -> u64 {
        let mut hasher = self.keyed;
        what.hash(&mut hasher);
        hasher.finish()
    }

    pub(super) fn content(&self, view: &View<'_>, layers: &[Layer<'_>]) -> Content {
        let print = |layer: &Layer<'_>| {
            let name = layer.name();
            let entries = layer.document().iter().map(|(key, property)| {
                // A client takes a list whole from one source, so it matters which source an item is in.
                let owner = if key.contains('[') { name.as_str() } else { "" };
                (self.hash(key), self.hash((property.value.to_text(), owner)))
            });
            Print { entries: entries.collect(), name: name.as_str().into() }
        };
        let prints: Vec<_> = layers.iter().map(print).collect();
        let versions: Vec<_> = view.versions().map(|(_, version)| version).collect();
        Content {
            at: view.coordinates().clone(),
            digest: self.digest(prints.iter().map(|print| (&print.name, &print.entries)).collect::<Vec<_>>()),
            version: versions.join(",").into(),
            pin: Pin::of(view.versions()),
            units: view.units(),
            layers: Some(prints),
        }
    }

    /// Does as Spring's client does: a later answer's sources rank above the earlier ones', and of two sources with
    /// one name the earlier is kept. `None` if a part is from before a restart.
    pub(super) fn merge(&self, parts: &[&Content]) -> Option<Arc<Merged>> {
        if parts.iter().any(|part| part.layers.is_none()) {
            return None;
        }
        let id = self.digest(parts.iter().map(|part| part.digest).collect::<Vec<_>>());
        if let Some(merged) = self.merged.get(&id) {
            return Some(merged);
        }
        let (mut keys, mut entries) = (HashSet::default(), Vec::<(u64, u64)>::new());
        for (index, part) in parts.iter().enumerate().rev() {
            let is_new = |print: &&Print| !parts[..index].iter().any(|earlier| earlier.has_source(&print.name));
            let own = part.prints().iter().filter(is_new).flat_map(|print| &print.entries);
            entries.extend(own.filter(|(key, _)| keys.insert(*key)));
        }
        entries.sort_unstable();
        let merged = Arc::new(Merged { digest: self.digest(&entries), keys });
        self.merged.insert(id, merged.clone());
        Some(merged)
    }
}
