//! From a server's Environment JSON to sources.

use std::sync::Arc;

use confluo_env::{Document, Loaded, Position, Property, SchemeError, Value};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Environment<'a> {
    version: Option<String>,
    #[serde(borrow)]
    property_sources: Vec<PropertySource<'a>>,
}

#[derive(Deserialize)]
struct PropertySource<'a> {
    name: String,
    /// Raw, so that a number keeps all its digits.
    #[serde(borrow)]
    source: IndexMap<String, &'a RawValue>,
}

#[derive(Deserialize)]
struct Placed<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    origin: Option<String>,
}

/// The sources, strongest first and in the server's order.
pub(super) fn parse(json: &[u8], profiles: &str) -> Result<Vec<Loaded>, SchemeError> {
    // Often a proxy's page. The parser's own message could quote a value.
    let foreign = |_| SchemeError::Unavailable("the answer is not a config server's JSON".to_owned());
    let Environment { version, property_sources } = serde_json::from_slice(json).map_err(foreign)?;
    let last_for_profile = property_sources.iter().rposition(|source| is_for_profile(&source.name, profiles));
    let mut loaded = Vec::new();
    for (rank, PropertySource { name, source }) in property_sources.into_iter().enumerate() {
        let mut document = Document::default();
        for (key, raw) in source {
            let property = property(raw).map_err(foreign)?;
            // Spring's server renames a secret that it cannot open, which would let a weaker value take over.
            if let Some(key) = key.strip_prefix("invalid.").filter(|_| property.value.as_str() == Some("<n/a>")) {
                return Err(SchemeError::Invalid(format!("the server cannot decrypt `{key}` in {name}")));
            }
            document.insert(key, property);
        }
        let (file, for_profile) = (Arc::new(vec![document].into()), last_for_profile.is_some_and(|last| rank <= last));
        loaded.push(Loaded { name: format!("configserver:{name}"), file, version: version.clone(), for_profile });
    }
    Ok(loaded)
}

/// The server does not say which sources belong to a profile, so their names must. A repository's name does not count.
fn is_for_profile(name: &str, profiles: &str) -> bool {
    let file = name.rsplit('/').find(|part| !part.is_empty()).unwrap_or(name);
    let names = |profile: &str| {
        file.match_indices(profile).any(|(at, _)| {
            file[..at].ends_with(['-', ',']) && !file[at + profile.len()..].starts_with(char::is_alphanumeric)
        })
    };
    name == "overrides" || profiles.split(',').any(|profile| profile != "default" && names(profile))
}

fn property(raw: &RawValue) -> serde_json::Result<Property> {
    let Placed { value, origin } = match raw.get().starts_with('{') {
        true => serde_json::from_str(raw.get()).unwrap_or(Placed { value: raw, origin: None }),
        false => Placed { value: raw, origin: None },
    };
    let value = match Value::from_json(value)? {
        nested @ Value::Json(_) => nested.to_string().into(),
        scalar => scalar,
    };
    let position = origin.and_then(|origin| {
        let mut numbers = origin.rsplit(':').map(|number| number.parse().ok());
        Some(Position { column: numbers.next()??, line: numbers.next()?? })
    });
    Ok(Property::new(value, position))
}
