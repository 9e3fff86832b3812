//! Why a key has its value: the winner and the losers, each with its file, line and version.

mod versions;

use std::sync::Arc;

use confluo_env::{Property, split_list_key, uniform};
use confluo_sources::Coordinates;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Answer, Layer, View, ViewError, Views};
use crate::access::Caller;

/// The keys of one view.
#[derive(Clone, Serialize, Deserialize)]
pub struct Explanation {
    /// The version that is served, if the source tells clients its versions.
    pub version: Option<String>,
    /// In alphabetical order, with list items in theirs.
    pub keys: Vec<Explained>,
}

/// One key, under every spelling that a client takes for the same.
#[derive(Clone, Serialize, Deserialize)]
pub struct Explained {
    /// The value in effect. There is none for an item of a list that a stronger file replaces with a shorter one.
    pub winner: Option<Candidate>,
    /// The values that lose, strongest first.
    pub losers: Vec<Candidate>,
}

/// One place where a key is set.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    /// The key as it is spelled there.
    pub key: String,
    /// The value, unless it is a secret that was not asked for.
    pub value: Option<String>,
    /// The file, or `None` for the server's overrides.
    pub file: Option<String>,
    /// The line in the file.
    pub line: Option<u32>,
    /// The version of the source.
    pub version: Option<String>,
}

impl Views {
    /// Explains `key` and everything beneath it, or every key. To `reveal` secrets takes the right to decrypt.
    pub async fn explain(
        self: &Arc<Self>,
        at: Coordinates,
        key: Option<String>,
        caller: &Caller,
        reveal: bool,
    ) -> Result<Arc<Answer<Explanation>>, ViewError> {
        let (views, asker) = (self.clone(), caller.clone());
        let explain = move |view: &mut View<'_>| {
            let layers = view.layers()?;
            let is_application = |name: &str| views.gate.ledger.is_application(name);
            if reveal && !view.reads.ask(|reading| asker.may_reveal(reading, &is_application)) {
                return Err(ViewError::Denied(format!("{} lacks the right to decrypt these values", asker.name())));
            }
            Ok(Explanation { version: view.version(), keys: explain(&layers, key.as_deref(), reveal) })
        };
        self.read(at, Some(caller), explain).await
    }
}

fn explain(layers: &[Layer<'_>], wanted: Option<&str>, reveal: bool) -> Vec<Explained> {
    let wanted = wanted.map(uniform).unwrap_or_default();
    let mut keys: IndexMap<_, Explained> = IndexMap::new();
    // A client takes a list whole from the strongest layer that has it, as items or as one value.
    let mut owners = IndexMap::new();
    for (rank, layer) in layers.iter().enumerate() {
        for (key, property) in layer.document().iter() {
            let owner = *owners.entry(uniform(split_list_key(key).0)).or_insert(rank);
            let name = uniform(key);
            if name.starts_with(wanted.as_str()) {
                let explained = keys.entry(name).or_insert(Explained { winner: None, losers: Vec::new() });
                let candidate = candidate(layer, key, property, reveal);
                match &mut explained.winner {
                    winner @ None if owner == rank => *winner = Some(candidate),
                    _ => explained.losers.push(candidate),
                }
            }
        }
    }
    let parts =
        |name: &str| name.split('.').map(|part| (part.parse::<u64>().ok(), part.to_owned())).collect::<Vec<_>>();
    keys.sort_by_cached_key(|name, _| parts(name));
    keys.into_values().collect()
}

fn candidate(layer: &Layer<'_>, key: &str, property: &Property, reveal: bool) -> Candidate {
    Candidate {
        key: key.to_owned(),
        value: (reveal || !layer.is_secret(key)).then(|| property.value.to_string()),
        file: layer.file.as_ref().map(|file| file.name.clone()),
        line: property.position.map(|position| position.line),
        version: layer.file.as_ref().map(|file| file.version.to_owned()),
    }
}
