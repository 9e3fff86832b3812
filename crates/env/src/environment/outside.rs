//! The sources that outrank every file: arguments, inline JSON and variables.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::layer::Layer;
use super::{Cause, SourceKind};
use crate::{Property, Value};

/// The three layers, strongest first.
pub(super) fn layers(arguments: &[String], variables: Vec<(String, String)>) -> Result<Vec<Layer>, Cause> {
    let arguments = Layer::from_texts(SourceKind::Arguments, "command line", options(arguments));
    let variables = Layer::from_texts(SourceKind::Variables, "environment variable", variables);
    let json = [&arguments, &variables].into_iter().find_map(|layer| layer.get("spring.application.json"));
    let properties = match json.inspect(|entry| entry.mark_used()).map(|entry| entry.text()) {
        Some(text) if !text.trim().is_empty() => parse_json(&text)?,
        _ => Vec::new(),
    };
    Ok(vec![arguments, Layer::new(SourceKind::Json, "SPRING_APPLICATION_JSON", properties), variables])
}

/// `--key=value` and `--key`, up to a lone `--`. The values of a repeated key join with commas.
fn options(arguments: &[String]) -> impl Iterator<Item = (String, String)> {
    let mut options = IndexMap::<&str, Vec<&str>>::new();
    let before_end = arguments.iter().take_while(|argument| *argument != "--");
    for option in before_end.filter_map(|argument| argument.strip_prefix("--")) {
        let (key, value) = option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
        options.entry(key).or_default().extend(value);
    }
    options.into_iter().map(|(key, values)| (key.into(), values.join(",")))
}

fn parse_json(text: &str) -> Result<Vec<(String, Property)>, Cause> {
    let Json::Object(members) = serde_json::from_str(text).map_err(Cause::Json)? else {
        return Err(Cause::JsonRoot);
    };
    let mut properties = Vec::new();
    members.into_iter().for_each(|(key, member)| flatten(key, member, &mut properties));
    Ok(properties)
}

/// The JSON parser's nesting limit bounds the recursion.
fn flatten(key: String, json: Json, properties: &mut Vec<(String, Property)>) {
    let value = match json {
        Json::Null => return,
        Json::Object(members) if !members.is_empty() => {
            return members.into_iter().for_each(|(name, member)| flatten(format!("{key}.{name}"), member, properties));
        }
        Json::Array(items) if !items.is_empty() => {
            return (0..).zip(items).for_each(|(index, item)| flatten(format!("{key}[{index}]"), item, properties));
        }
        Json::Object(_) | Json::Array(_) => Value::from(""),
        Json::String(text) => Value::from(text),
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => Value::Int(whole),
            (None, Some(float)) if number.is_f64() => Value::Float(float),
            _ => Value::BigInt(number.to_string().into()),
        },
    };
    properties.push((key, Property::new(value, None)));
}
