//! The Environment JSON: every source apart, strongest first, with or without origins.

use std::fmt::Write;

use confluo_core::views::{Layer, View};
use confluo_env::{Position, Property, Value};
use http::HeaderValue;
use serde::{Serialize, Serializer};

use crate::failure::Failure;
use crate::read::Encoded;
use crate::{JSON, accept};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Environment<'a> {
    name: &'a str,
    /// Always one element, the list as it was sent.
    profiles: [&'a str; 1],
    label: Option<&'a str>,
    version: Option<String>,
    state: Option<&'static str>,
    property_sources: Vec<PropertySource<'a>>,
}

#[derive(Serialize)]
struct PropertySource<'a> {
    name: String,
    source: Source<'a>,
}

struct Source<'a> {
    layer: &'a Layer<'a>,
    origins: bool,
}

/// The Java client unwraps only an object with exactly these two keys.
#[derive(Serialize)]
#[serde(untagged)]
enum Entry<'a> {
    Bare(&'a Value),
    Placed {
        value: &'a Value,
        #[serde(serialize_with = "as_text")]
        origin: Position,
    },
    Overriding {
        value: &'a Value,
        origin: &'static str,
    },
}

pub(crate) fn encode(view: &View<'_>, layers: &[Layer<'_>], origins: bool) -> Result<Encoded, Failure> {
    let at = view.coordinates();
    let source = |layer| PropertySource { name: source_name(layer), source: Source { layer, origins } };
    let environment = Environment {
        name: &at.name,
        profiles: [&at.profiles],
        label: at.label.as_deref(),
        version: view.version(),
        state: view.is_versioned().then_some(""),
        property_sources: layers.iter().map(source).collect(),
    };
    let content_type = if origins { HeaderValue::from_static(accept::V2) } else { JSON };
    Ok(Encoded::new(content_type, serde_json::to_vec(&environment).map_err(Failure::broken)?))
}

/// A client keeps one source for each name and never drops a name. So names are distinct, and a file's first
/// document keeps its name when a second is added. A label goes by number: its text could pass for a profile.
pub(crate) fn source_name(layer: &Layer<'_>) -> String {
    let Some(file) = &layer.file else { return "overrides".to_owned() };
    let mut name = file.name.clone();
    for (what, number) in [("document", file.document), ("label", file.label)] {
        if number > 0 {
            _ = write!(name, " ({what} #{number})");
        }
    }
    name
}

/// A layer's keys in upstream's order, where decrypted values come last. Says which those are.
pub(crate) fn in_served_order<'a>(layer: &Layer<'a>) -> impl Iterator<Item = (&'a str, &'a Property, bool)> {
    [false, true].into_iter().flat_map(|secret| layer.properties(secret).map(move |(key, it)| (key, it, secret)))
}

impl Serialize for Source<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(in_served_order(self.layer).map(|(key, Property { value, position, .. }, secret)| {
            let entry = match position {
                _ if secret || !self.origins => Entry::Bare(value),
                _ if self.layer.file.is_none() => Entry::Overriding { value, origin: "Config server overrides" },
                Some(origin) => Entry::Placed { value, origin: *origin },
                None => Entry::Bare(value),
            };
            (key, entry)
        }))
    }
}

fn as_text<S: Serializer>(position: &Position, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(position)
}
