//! JSON, flattened to the keys that the same data has in YAML.
//!
//! The parser tells no positions. But it lends each key and scalar as a slice of the text, which gives them away.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::lines::Lines;
use super::{MAX_DEPTH, Output, ParseError, number, push_index, push_key, too_deep};
use crate::{Position, Property, Value};

pub(super) fn read(text: &str, output: &mut Output) -> Result<(), ParseError> {
    let start = text.trim_start();
    if start.is_empty() {
        return Ok(());
    }
    if !start.starts_with('{') {
        return Err(ParseError::at(Position::after(&text[..text.len() - start.len()]), "expected an object"));
    }
    let mut flattener =
        Flattener { text, lines: Lines::new(text), cursor: 0, path: String::new(), depth: 0, output, failure: None };
    let mut parser = serde_json::Deserializer::from_str(text);
    if let Err(error) = (&mut flattener).deserialize(&mut parser).and_then(|()| parser.end()) {
        let cause = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
        return Err(flattener.failure.unwrap_or(ParseError::at(Position::new(error.line(), error.column()), cause)));
    }
    output.finish_document()
}

struct Flattener<'a> {
    text: &'a str,
    lines: Lines<'a>,
    /// Only punctuation lies between this offset and the next value.
    cursor: usize,
    path: String,
    depth: usize,
    output: &'a mut Output,
    /// Our own error, which the parser would reduce to a text.
    failure: Option<ParseError>,
}

impl Flattener<'_> {
    fn passed<'t>(&mut self, raw: &'t RawValue) -> &'t str {
        self.cursor = raw.get().as_bytes().as_ptr_range().end.addr() - self.text.as_ptr().addr();
        raw.get()
    }

    fn fail<E: Error>(&mut self, failure: ParseError) -> E {
        self.failure = Some(failure);
        E::custom("")
    }

    fn insert<E: Error>(&mut self, property: Property) -> Result<(), E> {
        let (known, position) = (self.output.current.len(), property.position);
        self.output.insert(self.path.as_str(), property).map_err(|failure| self.fail(failure))?;
        if self.output.current.len() == known {
            return Err(self.fail(ParseError::at(position, format!("duplicate key `{}`", self.path))));
        }
        Ok(())
    }
}

fn unquote<E: Error>(quoted: &str) -> Result<Cow<'_, str>, E> {
    match quoted.contains('\\') {
        true => serde_json::from_str(quoted).map(Cow::Owned).map_err(|_| E::custom("half of a surrogate pair")),
        false => Ok(quoted[1..quoted.len() - 1].into()),
    }
}

impl<'de> DeserializeSeed<'de> for &mut Flattener<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let rest = &self.text.as_bytes()[self.cursor..];
        let skipped = rest.iter().take_while(|byte| byte.is_ascii_whitespace() || b":,]}".contains(byte)).count();
        let position = self.lines.position(self.cursor + skipped);
        if matches!(rest.get(skipped), Some(b'{' | b'[')) {
            if self.depth == MAX_DEPTH {
                return Err(self.fail(too_deep(position)));
            }
            self.cursor += skipped + 1;
            self.depth += 1;
            let is_empty = parser.deserialize_any(&mut *self)?;
            self.depth -= 1;
            return if is_empty && self.depth > 0 { self.insert(Property::new("", Some(position))) } else { Ok(()) };
        }
        let property = match self.passed(<&RawValue>::deserialize(parser)?) {
            "null" => Property::new("", Some(position)),
            flag @ ("true" | "false") => Property::new(Value::Bool(flag == "true"), Some(position)),
            text if text.starts_with('"') => Property::new(&*unquote(text)?, Some(position)),
            text if text.contains(['.', 'e', 'E']) => {
                number(Value::Float(text.parse().map_err(D::Error::custom)?), text, position)
            }
            text => number(text.parse().map_or_else(|_| Value::BigInt(text.into()), Value::Int), text, position),
        };
        self.insert(property)
    }
}

impl<'de> Visitor<'de> for &mut Flattener<'_> {
    /// Whether the list or map is empty.
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<bool, A::Error> {
        let (length, mut is_empty) = (self.path.len(), true);
        while let Some(key) = members.next_key()? {
            let key = unquote(self.passed(key))?;
            push_key(&mut self.path, &key);
            members.next_value_seed(&mut *self)?;
            self.path.truncate(length);
            is_empty = false;
        }
        Ok(is_empty)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<bool, A::Error> {
        let (length, mut count) = (self.path.len(), 0);
        loop {
            push_index(&mut self.path, count);
            let item = items.next_element_seed(&mut *self)?;
            self.path.truncate(length);
            if item.is_none() {
                return Ok(count == 0);
            }
            count += 1;
        }
    }
}
