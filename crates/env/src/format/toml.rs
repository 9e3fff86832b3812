//! TOML, flattened to the keys that the same data has in YAML.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::lines::Lines;
use super::{MAX_DEPTH, Output, ParseError, number, push_index, push_key, too_deep};
use crate::{Property, Value};

pub(super) fn read(text: &str, output: &mut Output) -> Result<(), ParseError> {
    let mut lines = Lines::new(text);
    let table = DeTable::parse(text).map_err(|error| {
        ParseError::at(error.span().map(|span| lines.position(span.start)), error.message().to_owned())
    })?;
    if table.get_ref().is_empty() {
        return Ok(());
    }
    let mut flattener = Flattener { text, lines, path: String::new(), output };
    flattener.table(table.get_ref(), 0)?;
    output.finish_document()
}

struct Flattener<'a> {
    text: &'a str,
    lines: Lines<'a>,
    path: String,
    output: &'a mut Output,
}

impl Flattener<'_> {
    fn table(&mut self, table: &DeTable<'_>, depth: usize) -> Result<(), ParseError> {
        let length = self.path.len();
        table.iter().try_for_each(|(key, value)| {
            self.path.truncate(length);
            push_key(&mut self.path, key.get_ref());
            self.value(value, depth + 1)
        })
    }

    fn value(&mut self, value: &Spanned<DeValue<'_>>, depth: usize) -> Result<(), ParseError> {
        let position = self.lines.position(value.span().start);
        let written = self.text.get(value.span()).unwrap_or_default();
        let out_of_range = || ParseError::at(position, "this number is out of range; put text in quotes");
        let property = match value.get_ref() {
            _ if depth > MAX_DEPTH => return Err(too_deep(position)),
            DeValue::Table(table) if !table.is_empty() => return self.table(table, depth),
            DeValue::Array(items) if !items.is_empty() => {
                let length = self.path.len();
                return items.iter().enumerate().try_for_each(|(index, item)| {
                    self.path.truncate(length);
                    push_index(&mut self.path, index);
                    self.value(item, depth + 1)
                });
            }
            DeValue::Table(_) | DeValue::Array(_) => Property::new("", Some(position)),
            DeValue::String(text) => Property::new(&**text, Some(position)),
            DeValue::Datetime(_) => Property::new(written, Some(position)),
            DeValue::Boolean(flag) => Property::new(Value::Bool(*flag), Some(position)),
            DeValue::Integer(whole) => {
                let whole = i64::from_str_radix(whole.as_str(), whole.radix()).map_err(|_| out_of_range())?;
                number(Value::Int(whole), written, position)
            }
            DeValue::Float(float) => {
                number(Value::Float(float.as_str().parse().map_err(|_| out_of_range())?), written, position)
            }
        };
        self.output.insert(self.path.as_str(), property)
    }
}
