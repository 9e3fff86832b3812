//! One named source of an environment.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Origin, SourceKind};
use crate::name::{self, Name, Syntax};
use crate::{Property, Value};

/// A key with its value. It has no `Debug`, as the value may be a secret.
pub(crate) struct Entry {
    key: CompactString,
    property: Property,
    used: AtomicBool,
}

impl Entry {
    pub(crate) fn value(&self) -> &Value {
        &self.property.value
    }

    /// The value as it was written: `1.10`, not `1.1`.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        let written = self.value().as_str().or(self.property.written.as_deref());
        written.map_or_else(|| self.value().to_text(), Cow::Borrowed)
    }

    pub(crate) fn mark_used(&self) {
        self.used.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }
}

pub(crate) struct Layer {
    kind: SourceKind,
    source: String,
    entries: Vec<Entry>,
    /// Only placeholders look up single keys, so the indexes wait for the first.
    exact: OnceLock<Index>,
    relaxed: OnceLock<Index>,
}

type Index = HashMap<CompactString, usize>;

impl Layer {
    pub(super) fn new<K: Into<CompactString>>(
        kind: SourceKind,
        source: &str,
        properties: impl IntoIterator<Item = (K, Property)>,
    ) -> Self {
        let entry = |(key, property): (K, _)| Entry { key: key.into(), property, used: AtomicBool::new(false) };
        let entries = properties.into_iter().map(entry).collect();
        Self { kind, source: source.into(), entries, exact: OnceLock::new(), relaxed: OnceLock::new() }
    }

    pub(super) fn from_texts(
        kind: SourceKind,
        source: &str,
        texts: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self::new(kind, source, texts.into_iter().map(|(key, text)| (key, Property::new(text, None))))
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (Name<'_>, &Entry)> {
        let syntax = if self.kind == SourceKind::Variables { Syntax::Variable } else { Syntax::Dotted };
        self.entries.iter().map(move |entry| (Name::new(&entry.key, syntax), entry))
    }

    pub(super) fn origin(&self, entry: &Entry) -> Origin {
        let (key, source) = (entry.key.to_string(), self.source.clone());
        Origin { key, kind: self.kind, source, position: entry.property.position }
    }

    /// Looks up a key as a placeholder names it.
    ///
    /// As in Boot, only a lower-case, hyphenated key finds other spellings in a file. Otherwise `port: ${PORT:80}`
    /// would find itself.
    pub(super) fn get(&self, key: &str) -> Option<&Entry> {
        let exact = self.exact.get_or_init(|| self.index(|key| key.into()));
        let found = exact.get(key).or_else(|| {
            if self.kind == SourceKind::Variables {
                let words = key.replace(['.', '['], "_").replace(']', "");
                let (joined, parted) = (words.replace('-', ""), words.replace('-', "_"));
                [joined.to_uppercase(), parted.to_uppercase(), parted].iter().find_map(|name| exact.get(name.as_str()))
            } else if key.contains(|c: char| c.is_uppercase() || c == '_') {
                None
            } else {
                self.relaxed.get_or_init(|| self.index(name::uniform)).get(&name::uniform(key))
            }
        });
        self.entries.get(*found?)
    }

    /// Of keys that are spelled alike, the first wins.
    fn index(&self, spell: impl Fn(&str) -> CompactString) -> Index {
        self.entries.iter().enumerate().rev().map(|(index, entry)| (spell(&entry.key), index)).collect()
    }
}
