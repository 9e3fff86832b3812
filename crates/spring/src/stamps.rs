//! Stamps: the digest and version of an answer, put in its origins and read back from `/actuator/env`.
//!
//! That route masks values, and shows origins as they were served.

use std::collections::HashMap;

use confluo_core::fleet::{Content, Digest, Inspection, Shadowed};
use confluo_env::Position;
use indexmap::IndexMap;
use serde::Deserialize;

const MARK: &str = "confluo-stamp:";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Environment {
    /// Strongest first.
    property_sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    name: String,
    #[serde(default)]
    properties: IndexMap<String, Property>,
}

#[derive(Deserialize)]
struct Property {
    origin: Option<String>,
}

pub(crate) fn origin(position: Option<Position>, content: &Content) -> String {
    let place = position.map(|position| format!("{position} ")).unwrap_or_default();
    format!("{place}{MARK}{}:{}", content.digest, content.version)
}

fn stamp(origin: &str) -> Option<(Digest, String)> {
    let (digest, version) = origin.rsplit_once(MARK)?.1.split_once(':')?;
    Some((digest.parse().ok()?, version.to_owned()))
}

/// The same for a key and for a variable that sets it.
fn letters(key: &str) -> String {
    confluo_env::uniform(key).replace('.', "")
}

/// What the body of an instance's `/actuator/env` shows, if it is one.
pub fn inspect(json: &[u8]) -> Option<Inspection> {
    let Environment { property_sources } = serde_json::from_slice(json).ok()?;
    let (mut inspection, mut local) = (Inspection::default(), HashMap::new());
    for Source { name, properties } in &property_sources {
        let Some(stamp) = properties.values().find_map(|property| stamp(property.origin.as_ref()?)) else {
            properties.keys().for_each(|key| _ = local.entry(letters(key)).or_insert(name));
            continue;
        };
        inspection.stamps.push(stamp);
        for key in properties.keys() {
            let winner = local.remove(&letters(key));
            inspection.shadowed.extend(winner.map(|by| Shadowed { key: key.clone(), by: by.clone() }));
        }
    }
    Some(inspection)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_served_key_is_shadowed_only_by_a_stronger_local_source() {
        let stamped = format!("Config Server shop.yml:1:4 {MARK}{}:public@7", "0a".repeat(16));
        let json = json!({"propertySources": [
            {"name": "systemEnvironment", "properties": {"DB_MAXCONNS": {"value": "******"}}},
            {"name": "configserver:shop.yml", "properties": {"a": {"origin": stamped}, "db.max-conns": {}}},
            {"name": "application.yml", "properties": {"a": {}}},
        ]});
        let Inspection { stamps, shadowed } = inspect(json.to_string().as_bytes()).unwrap();
        assert_eq!(stamps, [("0a".repeat(16).parse().unwrap(), "public@7".to_owned())]);
        assert_eq!(shadowed, [Shadowed { key: "db.max-conns".into(), by: "systemEnvironment".into() }]);
    }
}
