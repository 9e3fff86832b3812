//! All sources merged into one `.properties`, `.yml` or `.json` document that parses back to the same values.

mod properties;
mod tree;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;

use confluo_core::views::Layer;
use confluo_env::{Position, Value, split_list_key};
use indexmap::IndexMap;

use self::tree::Builder;
use crate::environment::in_served_order;
use crate::failure::Failure;
use crate::placeholders::Resolver;
use crate::read::Encoded;
use crate::settings::Settings;
use crate::{JSON, TEXT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    Properties,
    Yaml,
    Json,
}

impl Syntax {
    pub(crate) fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "properties" => Some(Self::Properties),
            "yml" | "yaml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            _ => None,
        }
    }
}

/// The value that wins for one key.
struct Winner<'a> {
    value: Cow<'a, Value>,
    layer: &'a Layer<'a>,
    position: Option<Position>,
}

impl Winner<'_> {
    /// Upstream gives 400 for a key that has no place in a merged view.
    fn failure(&self, key: &str, cause: impl Display) -> Failure {
        let file = self.layer.file.as_ref().map_or("overrides", |file| &file.name);
        let position = self.position.map(|position| format!(":{position}")).unwrap_or_default();
        Failure::bad_request(format!("{file}{position}: `{key:.200}`: {cause}"))
    }
}

pub(crate) fn encode(
    layers: &[Layer<'_>],
    syntax: Syntax,
    resolve_placeholders: bool,
    settings: &Settings,
) -> Result<Encoded, Failure> {
    let mut merged = merge(layers);
    if resolve_placeholders {
        let mut resolver = Resolver::new(layers);
        for (key, winner) in &mut merged {
            let Some(text) = winner.value.as_str() else { continue };
            if let Cow::Owned(text) = resolver.resolve(text).map_err(|error| winner.failure(key, error))? {
                winner.value = Cow::Owned(text.into());
            }
        }
    }
    let tree = || {
        let mut builder = Builder::new(merged.iter().map(|(key, _)| *key));
        for (key, winner) in &merged {
            builder.insert(key, &winner.value).map_err(|error| winner.failure(key, error))?;
        }
        Ok::<_, Failure>(builder.finish())
    };
    Ok(match syntax {
        Syntax::Properties => {
            let pairs = merged.iter().map(|(key, winner)| (*key, &*winner.value));
            Encoded::new(TEXT, properties::write(pairs, !resolve_placeholders))
        }
        Syntax::Json => Encoded::new(JSON, serde_json::to_vec(&tree()?).map_err(Failure::broken)?),
        Syntax::Yaml => {
            Encoded::new(TEXT, tree()?.to_yaml(settings.strip_document_from_yaml).map_err(Failure::broken)?)
        }
    })
}

/// Keys keep the place of their first appearance, and those with brackets come last, grouped by what precedes the
/// first. A list is replaced whole. Upstream replaces the whole group, and so loses the other keys of a map.
fn merge<'a>(layers: &'a [Layer<'a>]) -> Vec<(&'a str, Winner<'a>)> {
    let mut plain = IndexMap::new();
    let mut groups: IndexMap<&str, Vec<_>> = IndexMap::new();
    let mut owners = HashMap::new();
    for (rank, layer) in layers.iter().enumerate().rev() {
        for (key, property, _) in in_served_order(layer).filter(|(key, ..)| *key != "spring.profiles") {
            let winner = Winner { value: Cow::Borrowed(&property.value), layer, position: property.position };
            if let Some((group, _)) = key.split_once('[') {
                owners.insert(split_list_key(key).0, rank);
                groups.entry(group).or_default().push((rank, key, winner));
            } else {
                plain.insert(key, winner);
            }
        }
    }
    let kept = groups.into_values().flatten().filter(|(rank, key, _)| owners[split_list_key(key).0] == *rank);
    plain.into_iter().chain(kept.map(|(_, key, winner)| (key, winner))).collect()
}
