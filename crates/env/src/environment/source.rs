//! One named source of an environment.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Origin, SourceKind};
use crate::name::{self, Element, Name, Syntax};
use crate::{Document, Property, Value};

/// A key with its value. It has no `Debug`, as the value may be a secret.
pub(crate) struct Entry {
    pub(super) key: CompactString,
    pub(super) property: Property,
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

/// Keys and values under a name.
pub struct Source {
    kind: SourceKind,
    name: CompactString,
    version: Option<CompactString>,
    pub(super) entries: Vec<Entry>,
    /// Binding scans the keys, so the indexes wait for the first look-up of a single one.
    exact: OnceLock<Index>,
    relaxed: OnceLock<Index>,
}

type Index = HashMap<CompactString, usize>;

/// Below this many keys, comparing them all is cheaper than building an index.
const FEW: usize = 8;

impl Source {
    /// The name of the source of `--key=value` arguments.
    pub const ARGUMENTS: &str = "command line";
    /// The name of the source of inline JSON.
    pub const JSON: &str = "SPRING_APPLICATION_JSON";
    /// The name of the source of environment variables.
    pub const VARIABLES: &str = "environment variable";
    /// The name of the source of `random.*`.
    pub const RANDOM: &str = "random";
    /// The name of the source of the program's defaults.
    pub const DEFAULTS: &str = "default";

    /// A source of the program's own, with dotted keys.
    pub fn new(name: &str, values: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        Self::from_texts(SourceKind::Added, name, values)
    }

    /// One document of the file called `name`.
    pub fn from_document(name: &str, document: Document) -> Self {
        Self::of(SourceKind::File, name, None, document)
    }

    pub(super) fn from_texts(
        kind: SourceKind,
        name: &str,
        texts: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let properties = texts.into_iter().map(|(key, text)| (key.as_ref().into(), Property::new(text.as_ref(), None)));
        Self::of(kind, name, None, properties)
    }

    pub(super) fn of(
        kind: SourceKind,
        name: &str,
        version: Option<CompactString>,
        properties: impl IntoIterator<Item = (CompactString, Property)>,
    ) -> Self {
        let entry = |(key, property)| Entry { key, property, used: AtomicBool::new(false) };
        let entries = properties.into_iter().map(entry).collect();
        Self { kind, name: name.into(), version, entries, exact: OnceLock::new(), relaxed: OnceLock::new() }
    }

    /// A file's path, or a few words for any other source. The documents of one file share it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What kind of source it is.
    pub fn kind(&self) -> SourceKind {
        self.kind
    }

    /// The version that a server gave it.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// What it has under exactly this spelling.
    pub fn property(&self, key: &str) -> Option<&Property> {
        self.spelled(key).map(|entry| &entry.property)
    }

    /// Its keys, in order.
    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        self.entries.iter().map(|entry| self.origin(entry))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (Name<'_>, &Entry)> {
        let syntax = if self.kind == SourceKind::Variables { Syntax::Variable } else { Syntax::Dotted };
        self.entries.iter().map(move |entry| (Name::new(&entry.key, syntax), entry))
    }

    pub(super) fn origin(&self, entry: &Entry) -> Origin {
        let (key, source, version) = (entry.key.to_string(), self.name.to_string(), self.version().map(Into::into));
        Origin { key, kind: self.kind, source, position: entry.property.position, version }
    }

    /// Looks up a key as a placeholder names it.
    ///
    /// As in Boot, only a lower-case, hyphenated key finds other spellings in a file. Otherwise `port: ${PORT:80}`
    /// would find itself.
    pub(super) fn get(&self, key: &str) -> Option<&Entry> {
        // Every load asks for some fifty settings that no variable sets. Their first word rules nearly all out.
        let word = &key.as_bytes()[..key.bytes().take_while(u8::is_ascii_alphanumeric).count()];
        let starts_so =
            |entry: &Entry| entry.key.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
        if self.entries.is_empty() || self.kind == SourceKind::Variables && !self.entries.iter().any(starts_so) {
            return None;
        }
        self.spelled(key).or_else(|| {
            if self.kind == SourceKind::Variables {
                let spell = |hyphen: Option<char>, case: fn(&char) -> char| {
                    let spelled = key.chars().filter_map(|character| match character {
                        '.' | '[' => Some('_'),
                        ']' => None,
                        '-' => hyphen,
                        other => Some(case(&other)),
                    });
                    self.spelled(&spelled.collect::<CompactString>())
                };
                let parted = || spell(Some('_'), char::to_ascii_uppercase).filter(|_| key.contains('-'));
                spell(None, char::to_ascii_uppercase).or_else(parted).or_else(|| spell(Some('_'), |same| *same))
            } else if key.contains(|c: char| c.is_uppercase() || c == '_') {
                None
            } else {
                self.alike(key)
            }
        })
    }

    /// Looks up a key under any spelling, as binding does.
    pub(super) fn find(&self, key: &str) -> Option<&Entry> {
        if self.kind != SourceKind::Variables {
            return self.spelled(key).or_else(|| self.alike(key));
        }
        let wanted: Vec<Element<'_>> = Name::new(key, Syntax::Dotted).elements().collect();
        self.names().find(|(name, _)| name.strip_prefix(&wanted).is_some_and(Name::is_empty)).map(|(_, entry)| entry)
    }

    fn spelled(&self, key: &str) -> Option<&Entry> {
        if self.entries.len() < FEW || self.kind == SourceKind::Variables && self.entries.len() < FEW * FEW * FEW {
            return self.entries.iter().find(|entry| entry.key == key);
        }
        self.entries.get(*self.exact.get_or_init(|| self.index(|key| key.into())).get(key)?)
    }

    fn alike(&self, key: &str) -> Option<&Entry> {
        if self.entries.len() < FEW {
            return self.entries.iter().find(|entry| name::same(&entry.key, key));
        }
        self.entries.get(*self.relaxed.get_or_init(|| self.index(name::uniform)).get(&name::uniform(key))?)
    }

    /// Of keys that are spelled alike, the first wins.
    fn index(&self, spell: impl Fn(&str) -> CompactString) -> Index {
        self.entries.iter().enumerate().rev().map(|(index, entry)| (spell(&entry.key), index)).collect()
    }
}

impl Clone for Source {
    fn clone(&self) -> Self {
        let properties = self.entries.iter().map(|entry| (entry.key.clone(), entry.property.clone()));
        Self::of(self.kind, &self.name, self.version.clone(), properties)
    }
}

/// Shows no value.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
