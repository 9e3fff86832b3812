//! What a file holds once parsed: documents of flat, ordered keys.

use std::fmt;

use compact_str::CompactString;
use indexmap::IndexMap;

use crate::Value;

/// A place in a file, counted from 1 as Spring counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column. Spring gives 0 for an empty value in a `.properties` file.
    pub column: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// A value and where it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    /// The value, typed as Spring types it.
    pub value: Value,
    /// Where the value starts, if Spring tracks that for this format and value.
    pub position: Option<Position>,
    /// The text as written, where typing changed it (`010`, `1.10`, `no`).
    pub written: Option<Box<str>>,
}

impl Property {
    /// A value that is spelled the way it prints.
    pub fn new(value: impl Into<Value>, position: Option<Position>) -> Self {
        Self { value: value.into(), position, written: None }
    }
}

/// Flat keys in the order of their first appearance.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    properties: IndexMap<CompactString, Property, foldhash::fast::RandomState>,
}

impl Document {
    /// Sets a key. One that is set again keeps its place.
    pub fn insert(&mut self, key: impl Into<CompactString>, property: Property) {
        self.properties.insert(key.into(), property);
    }

    /// Looks up a key by its exact spelling.
    pub fn get(&self, key: &str) -> Option<&Property> {
        self.properties.get(key)
    }

    /// Every key with its property, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &Property)> + ExactSizeIterator {
        self.properties.iter().map(|(key, property)| (key.as_str(), property))
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.properties.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.properties.is_empty()
    }
}

/// The non-empty documents of one file.
#[derive(Clone, Debug, Default)]
pub struct ParsedFile {
    documents: Vec<Document>,
}

impl ParsedFile {
    /// The documents in file order.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }
}
