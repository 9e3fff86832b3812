//! Describes a bound type to the server's gate.

use schemars::JsonSchema;
use serde_json::{Value, json};

/// The JSON Schema of a configuration that has a `T` at `prefix`. Save it as `.confluo/<application>.schema.json`.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Pool {
///     #[schemars(range(min = 1))]
///     workers: u32,
/// }
///
/// let schema = confluo_client::schema::<Pool>("pool");
/// assert_eq!(schema["properties"]["pool"]["properties"]["workers"]["minimum"], 1);
/// ```
pub fn schema<T: JsonSchema>(prefix: &str) -> Value {
    let mut schema = schemars::schema_for!(T).to_value();
    // Serde has a duration as seconds and nanoseconds. Configuration has `5s`, or milliseconds.
    if let Some(duration) = schema.pointer_mut("/$defs/Duration").filter(|it| it.pointer("/properties/nanos").is_some())
    {
        *duration = json!({ "type": ["string", "integer"] });
    }
    let shared = ["$schema", "$defs"].map(|name| (name, schema.as_object_mut().and_then(|it| it.shift_remove(name))));
    for name in prefix.rsplit('.').filter(|name| !name.is_empty()) {
        let is_required = schema["required"].as_array().is_some_and(|names| !names.is_empty());
        schema = json!({ "type": "object", "properties": { name: schema }, "required": Vec::from_iter(is_required.then_some(name)) });
    }
    if let Some(root) = schema.as_object_mut() {
        root.extend(shared.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    }
    schema
}
