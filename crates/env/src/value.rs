//! The scalar that a key holds.

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;

/// One scalar. Lists and maps are spelled in the keys (`a.b[0]`), and null is the empty text.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Any string.
    Text(CompactString),
    /// A YAML boolean.
    Bool(bool),
    /// A YAML integer.
    Int(i64),
    /// A YAML integer that does not fit 64 bits, as decimal digits with an optional minus.
    BigInt(Box<str>),
    /// A YAML float, which may be infinite or not a number.
    Float(f64),
    /// A JSON null, list or map that a database or secret manager holds under one key, as its text.
    Json(Box<str>),
}

impl Value {
    /// The value that Java reads from a piece of JSON.
    pub fn from_json(json: &RawValue) -> serde_json::Result<Self> {
        Ok(match json.get() {
            flag @ ("true" | "false") => Self::Bool(flag == "true"),
            text if text.starts_with('"') => serde_json::from_str::<String>(text)?.into(),
            text if text.starts_with(['{', '[', 'n']) => Self::Json(text.into()),
            text if text.contains(['.', 'e', 'E']) => text.parse().map_or_else(|_| text.into(), Self::Float),
            text => text.parse().map_or_else(|_| Self::BigInt(text.into()), Self::Int),
        })
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value as Java would print it.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_string().into(), Cow::Borrowed)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// JSON as Jackson writes it. Meant for `serde_json`: other serializers cannot spell numbers Java's way.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::Float(number) if !number.is_finite() => serializer.collect_str(self),
            Self::Json(text) => {
                serde_json::from_str::<serde_json::Value>(text).map_err(S::Error::custom)?.serialize(serializer)
            }
            Self::Float(_) | Self::BigInt(_) => {
                RawValue::from_string(self.to_string()).map_err(S::Error::custom)?.serialize(serializer)
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Json(text) if &**text == "null" => Ok(()),
            Self::BigInt(text) | Self::Json(text) => f.write_str(text),
            Self::Float(number) => write_java_double(*number, f),
        }
    }
}

/// `Double.toString`: plain from a thousandth up to ten million, scientific elsewhere, always with a fraction.
fn write_java_double(number: f64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if number.is_nan() {
        f.write_str("NaN")
    } else if number.is_infinite() {
        f.write_str(if number > 0.0 { "Infinity" } else { "-Infinity" })
    } else if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        write!(f, "{number:?}")
    } else {
        let text = format!("{number:E}");
        f.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
    }
}
