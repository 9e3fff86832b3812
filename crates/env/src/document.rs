//! What a file holds once parsed: documents of flat, ordered keys.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use indexmap::IndexMap;

use crate::Value;
use crate::directives::Directives;

/// A place in a file, counted from 1 as Spring counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column. Spring gives 0 for an empty value in a `.properties` file.
    pub column: u32,
}

impl Position {
    /// The place of whatever follows `text`.
    pub(crate) fn after(text: &str) -> Self {
        Self::new(line_breaks(text) + 1, last_line(text).chars().count() + 1)
    }

    pub(crate) fn new(line: usize, column: usize) -> Self {
        let narrow = |number| u32::try_from(number).unwrap_or(u32::MAX);
        Self { line: narrow(line), column: narrow(column) }
    }
}

pub(crate) fn last_line(text: &str) -> &str {
    &text[text.rfind(['\n', '\r']).map_or(0, |at| at + 1)..]
}

/// Counts LF, CRLF and a lone CR as one break each.
pub(crate) fn line_breaks(text: &str) -> usize {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n")).count()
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
#[derive(Clone, Default, PartialEq)]
pub struct Document {
    properties: IndexMap<CompactString, Property, foldhash::fast::RandomState>,
}

impl Document {
    /// Sets a key. One that is set again keeps its place.
    pub fn insert(&mut self, key: impl Into<CompactString>, property: Property) {
        self.properties.insert(key.into(), property);
    }

    /// Takes a key out. The others keep their order.
    pub fn remove(&mut self, key: &str) -> Option<Property> {
        self.properties.shift_remove(key)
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

impl<K: Into<CompactString>> FromIterator<(K, Property)> for Document {
    fn from_iter<I: IntoIterator<Item = (K, Property)>>(properties: I) -> Self {
        Self { properties: properties.into_iter().map(|(key, property)| (key.into(), property)).collect() }
    }
}

impl IntoIterator for Document {
    type Item = (CompactString, Property);
    type IntoIter = indexmap::map::IntoIter<CompactString, Property>;

    fn into_iter(self) -> Self::IntoIter {
        self.properties.into_iter()
    }
}

/// Shows the keys alone, since values may be secrets.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.properties.keys()).finish()
    }
}

/// The documents of one file. Blank ones are left out, as Spring leaves them out when it numbers them.
#[derive(Clone, Debug, Default)]
pub struct ParsedFile {
    documents: Vec<Document>,
    /// One for each document, so that following imports never scans keys.
    directives: Arc<[Directives]>,
}

impl ParsedFile {
    /// The documents in file order.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// The same, by value.
    pub fn into_documents(self) -> Vec<Document> {
        self.documents
    }

    /// A copy in which `replace` may swap any property, given its document's index and its key.
    ///
    /// Imports, activation and profiles stay as they were parsed, because Spring decrypts only after it has used them.
    pub fn with_values<E>(
        &self,
        mut replace: impl FnMut(usize, &str, &Property) -> Result<Option<Property>, E>,
    ) -> Result<Self, E> {
        let mut copy = self.clone();
        for (index, document) in copy.documents.iter_mut().enumerate() {
            for (key, property) in &mut document.properties {
                if let Some(replacement) = replace(index, key, property)? {
                    *property = replacement;
                }
            }
        }
        Ok(copy)
    }

    /// Roughly the bytes of memory that this holds, for caches with a bound.
    pub fn weight(&self) -> usize {
        const ENTRY: usize = size_of::<(CompactString, Property)>() + 2 * size_of::<usize>();
        let keys = self.documents.iter().flat_map(Document::iter);
        let text: usize = keys.map(|(key, property)| key.len() + property.value.as_str().map_or(0, str::len)).sum();
        let tables: usize = self.documents.iter().map(|document| ENTRY * document.properties.capacity()).sum();
        size_of::<Self>() + size_of_val(&*self.documents) + size_of_val(&*self.directives) + tables + text
    }

    pub(crate) fn directives(&self, index: usize) -> &Directives {
        &self.directives[index]
    }
}

impl From<Vec<Document>> for ParsedFile {
    fn from(documents: Vec<Document>) -> Self {
        Self { directives: documents.iter().map(Directives::of).collect(), documents }
    }
}

impl AsRef<Self> for ParsedFile {
    fn as_ref(&self) -> &Self {
        self
    }
}
