//! Converts values as a client's binder would, going by the types that a schema asks for.

use serde_json::{Map, Value};

/// Ends a loop of references.
const MAX_PARTS: usize = 64;

/// All the subschemas that speak about one value.
struct Parts<'s> {
    root: &'s Value,
    parts: Vec<&'s Value>,
}

/// The value with the types and the spelling of keys that `schema` has.
pub(super) fn coerce(schema: &Value, value: Value) -> Value {
    Parts::of(schema, [schema]).coerce(value).unwrap_or_else(|| Map::new().into())
}

impl<'s> Parts<'s> {
    fn of(root: &'s Value, schemas: impl IntoIterator<Item = &'s Value>) -> Self {
        let (mut parts, mut next): (Vec<_>, _) = (schemas.into_iter().collect(), 0);
        while let Some(&part) = parts.get(next).filter(|_| parts.len() < MAX_PARTS) {
            parts.extend(part["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
            parts.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|word| part[word].as_array()).flatten());
            parts.extend(["if", "then", "else"].iter().filter_map(|word| part.get(word)));
            next += 1;
        }
        Self { root, parts }
    }

    fn beneath(&self, find: impl Fn(&'s Value) -> Option<&'s Value>) -> Self {
        Self::of(self.root, self.parts.iter().copied().filter_map(find))
    }

    /// A schema that names no type implies one by its other words.
    fn wants(&self, kind: &str) -> bool {
        let implied: &[&str] = match kind {
            "number" => &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
            "string" => &["pattern", "minLength", "maxLength"],
            "array" => &["items", "minItems"],
            "object" => &["properties"],
            _ => &[],
        };
        let is_kind = |example: &Value| match kind {
            "number" => example.is_number(),
            "boolean" => example.is_boolean(),
            _ => kind == "string" && example.is_string(),
        };
        self.parts.iter().any(|part| match &part["type"] {
            Value::Null => implied.iter().any(|word| part.get(word).is_some()) || examples(part).any(is_kind),
            named => named.as_array().map_or(std::slice::from_ref(named), |all| all).iter().any(|it| it == kind),
        })
    }

    fn wants_number(&self) -> bool {
        self.wants("number") || self.wants("integer")
    }

    /// `None` for an empty value where that counts as not set.
    fn coerce(&self, value: Value) -> Option<Value> {
        match value {
            Value::Object(members) => Some(self.members(members).into()),
            Value::Array(items) => Some(self.items(items)),
            Value::Number(_) if self.wants_number() => Some(value),
            Value::Bool(_) if self.wants("boolean") => Some(value),
            Value::String(ref text) => self.text(text, &value),
            _ => self.text(&value.to_string(), &value),
        }
    }

    fn text(&self, text: &str, given: &Value) -> Option<Value> {
        let word = text.trim();
        let is_any = |words: [&str; 4]| words.iter().any(|it| it.eq_ignore_ascii_case(word));
        let hex = word.strip_prefix("0x").and_then(|digits| i64::from_str_radix(digits, 16).ok());
        let whole = hex.or(word.parse().ok()).map(Value::from);
        let number = whole.or_else(|| Some(serde_json::Number::from_f64(word.parse().ok()?)?.into()));
        Some(match number {
            Some(number) if self.wants_number() => number,
            _ if self.wants("boolean") && is_any(["true", "on", "yes", "1"]) => true.into(),
            _ if self.wants("boolean") && is_any(["false", "off", "no", "0"]) => false.into(),
            _ if self.wants("string") => {
                let mut variants = self.parts.iter().flat_map(|part| examples(part)).filter_map(Value::as_str);
                let is_exact = variants.clone().any(|variant| variant == text);
                variants.find(|variant| !is_exact && is_alike(variant, text)).unwrap_or(text).into()
            }
            _ if self.wants("array") => {
                self.items(word.split(',').filter(|_| !word.is_empty()).map(|item| item.trim().into()).collect())
            }
            _ if word.is_empty() && (self.wants_number() || self.wants("boolean") || self.wants("object")) => {
                return None;
            }
            _ => given.clone(),
        })
    }

    fn items(&self, items: Vec<Value>) -> Value {
        let item = |(index, item): (usize, Value)| {
            let parts = self.beneath(|part| part["prefixItems"].get(index).or(part.get("items")));
            parts.coerce(item).unwrap_or_else(|| "".into())
        };
        items.into_iter().enumerate().map(item).collect()
    }

    fn members(&self, members: Map<String, Value>) -> Map<String, Value> {
        let declared = self.parts.iter().flat_map(|part| {
            let required = part["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            part["properties"].as_object().into_iter().flat_map(|it| it.keys().map(String::as_str)).chain(required)
        });
        let declared: Vec<_> = declared.collect();
        let others = self.beneath(|part| part.get("additionalProperties"));
        // For single values, the whole dotted remainder is a map's key.
        let is_flat =
            !others.wants("object") && (others.wants("string") || others.wants_number() || others.wants("boolean"));
        let (mut coerced, mut members) = (Map::new(), Vec::from_iter(members.into_iter().rev()));
        while let Some((key, value)) = members.pop() {
            let name = declared.iter().find(|name| **name == key).or(declared.iter().find(|name| is_alike(name, &key)));
            let (key, value) = match (name, value) {
                (Some(&name), value) => {
                    (name.to_owned(), self.beneath(|part| part["properties"].get(name)).coerce(value))
                }
                (None, Value::Object(inner)) if is_flat || declared.iter().any(|name| leads_to(&key, name)) => {
                    members.extend(inner.into_iter().rev().map(|(name, value)| (format!("{key}.{name}"), value)));
                    continue;
                }
                (None, value) => (key, others.coerce(value)),
            };
            if let Some(value) = value {
                coerced.entry(key).or_insert(value);
            }
        }
        coerced
    }
}

fn examples(schema: &Value) -> impl Iterator<Item = &Value> + Clone {
    schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
}

fn is_alike(left: &str, right: &str) -> bool {
    confluo_env::uniform(left) == confluo_env::uniform(right)
}

/// Whether a schema's key such as `pool.size` lies beneath `key`.
fn leads_to(key: &str, declared: &str) -> bool {
    declared.contains('.') && confluo_env::uniform(declared).starts_with(&*confluo_env::uniform(key))
}
