//! An application's JSON Schema, applied to its merged configuration.

use std::fmt;

use confluo_env::{Charset, Document, Environment, Format, Origin, ParseError, Source};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

/// What follows an application's name in the name of its schema.
pub const SCHEMA_SUFFIX: &str = ".schema.json";
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_VIOLATIONS: usize = 100;

/// A compiled schema. It can refer only to parts of itself.
pub struct Schema {
    json: Value,
    validator: Validator,
}

/// One way in which a configuration does not fit. It never quotes a value of the configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The key, as the schema spells it.
    pub key: String,
    /// Where its value is written.
    pub origin: Option<Origin>,
    /// What is wrong.
    pub cause: String,
    /// A required key is absent, which another profile may put right.
    pub is_absence: bool,
}

impl Schema {
    /// Fails with the line of the fault.
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let whole = |cause: String| ParseError { position: None, cause: cause.into() };
        if bytes.len() > MAX_SCHEMA_BYTES {
            return Err(whole(format!("a schema may have at most {MAX_SCHEMA_BYTES} bytes")));
        }
        let placed = confluo_env::parse(Format::Json, bytes, Charset::default())?;
        let text = confluo_env::decode(bytes, Charset::default())?;
        let json = serde_json::from_str(&text).map_err(|error| whole(error.to_string()))?;
        let validator = jsonschema::validator_for(&json).map_err(|error| {
            let sources = placed.into_documents().into_iter().map(|document| Source::from_document("", document));
            let origin = Environment::from_iter(sources).origin(&key_of(&error));
            ParseError {
                position: origin.and_then(|it| it.position),
                cause: format!("not a valid schema: {error}").into(),
            }
        })?;
        Ok(Self { json, validator })
    }

    /// Checks documents, which come strongest first with the names of their files.
    pub fn check<'a>(&self, documents: impl IntoIterator<Item = (String, &'a Document)>) -> Vec<Violation> {
        let sources = documents.into_iter().map(|(name, document)| Source::from_document(&name, document.clone()));
        let environment = Environment::from_iter(sources);
        let merged = match environment.bind_lenient::<serde_json::Map<String, Value>>("") {
            Ok(merged) => super::coerce::coerce(&self.json, merged.into()),
            Err(error) => {
                let violation = |problem: &confluo_env::Problem| Violation {
                    key: problem.key().to_owned(),
                    origin: problem.origin().cloned(),
                    cause: problem.cause(),
                    is_absence: false,
                };
                return error.problems().map(violation).collect();
            }
        };
        let mut violations = Vec::new();
        for error in self.validator.iter_errors(&merged).take(MAX_VIOLATIONS) {
            let key = key_of(&error);
            let beneath = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
            let mut add = |key: String, cause: String, is_absence| {
                violations.push(Violation { origin: environment.origin(&key), key, cause, is_absence });
            };
            match error.kind() {
                ValidationErrorKind::Required { property } => {
                    add(beneath(property.as_str().unwrap_or_default()), "is required".into(), true);
                }
                ValidationErrorKind::AdditionalProperties { unexpected } => {
                    // These steer the loading, and belong to no application's types.
                    let own = unexpected.iter().filter(|name| !key.is_empty() || *name != "spring");
                    own.for_each(|name| add(beneath(name), "is not a key of the schema".into(), false));
                }
                // Only the client can tell what these come to.
                _ if error.instance().as_str().is_some_and(|it| it.contains("${") || it.starts_with("{cipher}")) => {}
                _ => add(key.clone(), error.masked_with("").to_string().trim_start().to_owned(), false),
            }
        }
        violations
    }
}

fn key_of(error: &ValidationError<'_>) -> String {
    let mut key = String::new();
    for segment in error.instance_path().as_str().split('/').skip(1) {
        match segment.parse::<usize>() {
            Ok(_) => key.extend(["[", segment, "]"]),
            Err(_) => {
                key.extend([if key.is_empty() { "" } else { "." }, &segment.replace("~1", "/").replace("~0", "~")])
            }
        }
    }
    key
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(Origin { source, position: Some(position), .. }) => write!(f, "{source}:{position}: ")?,
            Some(Origin { source, .. }) => write!(f, "{source}: ")?,
            None => {}
        }
        write!(f, "`{}` {}", self.key, self.cause)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: Value, files: &[(&str, &str)]) -> Vec<String> {
        let parse = |(name, text): &(&str, &str)| {
            (
                name.to_string(),
                confluo_env::parse(Format::of(name).unwrap(), text.as_bytes(), Charset::default()).unwrap(),
            )
        };
        let files: Vec<_> = files.iter().map(parse).collect();
        let documents = files.iter().map(|(name, file)| (name.clone(), &file.documents()[0]));
        Schema::parse(schema.to_string().as_bytes()).unwrap().check(documents).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn values_are_converted_as_a_client_converts_them() {
        let schema = json!({
            "additionalProperties": false,
            "required": ["max_conns"],
            "properties": {
                "max_conns": {"type": "integer", "minimum": 1},
                "pool.fair": {"type": "boolean"},
                "ports": {"type": "array", "items": {"$ref": "#/$defs/port"}},
                "levels": {"additionalProperties": {"enum": ["INFO", "DEBUG"]}},
                "version": {"type": "string"},
                "later": {"type": "integer"},
            },
            "$defs": {"port": {"maximum": 65535}},
        });
        let good = "maxConns=8\npool.fair=on\nports=80, 0x1bb\nlevels.a.b=debug\nlater=${PORT}\nspring.x=1";
        assert_eq!(
            check(schema.clone(), &[("a.properties", good), ("b.yml", "version: 2\nports: [1, 99999]")]),
            [""; 0]
        );

        let mut found = check(schema, &[("a.yml", "max-conns:\nports: [1, 99999]\nlevels.a: hunter2\nverison: 1")]);
        found.sort();
        let wanted = [
            "a.yml:1:11: `max_conns` is required",
            "a.yml:2:12: `ports[1]` is greater than the maximum of 65535",
            r#"a.yml:3:11: `levels.a` is not one of "INFO" or "DEBUG""#,
            "a.yml:4:10: `verison` is not a key of the schema",
        ];
        assert_eq!(found, wanted);
    }

    #[test]
    fn a_bad_schema_is_refused_with_its_line() {
        for (text, wanted) in [
            ("{\n\"type\": \"object\",\n}", "line 3"),
            ("{\"properties\": {\n\"a\": {\n\"minimum\": \"one\"}}}", "line 3"),
            (r#"{"$ref": "file:///elsewhere.json"}"#, "not a valid schema"),
        ] {
            let error = Schema::parse(text.as_bytes()).err().unwrap().to_string();
            assert!(error.contains(wanted), "{error}");
        }
    }
}
