//! The Environment JSON: every source apart, strongest first, with or without origins.

use bytes::Bytes;
use confluo_core::fleet::{Content, Extras};
use confluo_core::views::{Layer, View};
use confluo_env::{Position, Property, Value};
use http::HeaderValue;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::failure::Failure;
use crate::read::Encoded;
use crate::{JSON, accept, stamps};

const SOURCES: &[u8] = br#""propertySources":["#;
/// The usual shape of an id, which the client fills in. A token follows.
const BUS_ID: &str = "${spring.application.name:application}:${spring.profiles.active:default}:${server.port:8080}";

#[derive(Clone, Copy)]
pub(crate) enum Origins<'a> {
    None,
    Plain,
    /// The first origin of each source also says which answer it is from.
    Stamped(&'a Content),
}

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
    origins: Origins<'a>,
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
    Stamped {
        value: &'a Value,
        origin: String,
    },
}

pub(crate) fn encode(view: &View<'_>, layers: &[Layer<'_>], origins: Origins<'_>) -> Result<Encoded, Failure> {
    let at = view.coordinates();
    let source = |layer| PropertySource { name: Layer::name(layer), source: Source { layer, origins } };
    let environment = Environment {
        name: &at.name,
        profiles: [&at.profiles],
        label: at.label.as_deref(),
        version: view.version(),
        state: view.is_versioned().then_some(""),
        property_sources: layers.iter().map(source).collect(),
    };
    let content_type = if matches!(origins, Origins::None) { JSON } else { HeaderValue::from_static(accept::V2) };
    Ok(Encoded::new(content_type, serde_json::to_vec(&environment).map_err(Failure::broken)?))
}

/// A cached body with the sources that are only for one instance.
pub(crate) fn with_extras(body: &Bytes, Extras { retracted, bus_token }: &Extras) -> Bytes {
    let bus = bus_token
        .map(|token| json!({ "name": "confluo", "source": { "spring.cloud.bus.id": format!("{BUS_ID}:{token}") } }));
    let retracted = retracted.iter().map(|name| json!({ "name": name, "source": {} }));
    let extras: Vec<_> = bus.into_iter().chain(retracted).map(|source| source.to_string()).collect();
    // Within a string the quotes would be escaped, so the first match is the field.
    let start = || body.windows(SOURCES.len()).position(|text| text == SOURCES);
    let Some(start) = (!extras.is_empty()).then(start).flatten() else { return body.clone() };
    let (before, after) = body.split_at(start + SOURCES.len());
    let comma: &[u8] = if after.starts_with(b"]") { b"" } else { b"," };
    [before, extras.join(",").as_bytes(), comma, after].concat().into()
}

/// A layer's keys in upstream's order, where decrypted values come last. Says which those are.
pub(crate) fn in_served_order<'a>(layer: &Layer<'a>) -> impl Iterator<Item = (&'a str, &'a Property, bool)> {
    [false, true].into_iter().flat_map(|secret| layer.properties(secret).map(move |(key, it)| (key, it, secret)))
}

impl Serialize for Source<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = in_served_order(self.layer).enumerate();
        serializer.collect_map(entries.map(|(index, (key, Property { value, position, .. }, secret))| {
            let entry = match position {
                _ if let (0, Origins::Stamped(content)) = (index, self.origins) => {
                    Entry::Stamped { value, origin: stamps::origin(*position, content) }
                }
                _ if secret || matches!(self.origins, Origins::None) => Entry::Bare(value),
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
