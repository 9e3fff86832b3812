//! A program's own configuration: ordered sources, of which the first that has a key wins.

mod bootstrap;
mod explain;
mod load;
mod local;
mod origin;
mod outside;
mod random;
mod resources;
mod scheme;
mod source;
mod stamps;

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

pub use explain::{Candidate, Explanation};
use load::Cause;
pub use load::{EnvironmentError, Inputs, Rank};
pub use origin::{Origin, SourceKind};
pub use resources::{Resource, Resources};
pub use scheme::{Loaded, Request, Scheme, SchemeError};
use source::Entry;
pub use source::Source;
pub use stamps::Stamps;

use crate::name::{Name, Syntax};
use crate::placeholder::{self, Mode, PlaceholderError};
use crate::profile::{self, ExpressionError};
use crate::{BindError, Property};

/// Sources in Spring Boot's order. Placeholders resolve against all of them when a value is read.
///
/// | Rank | Source |
/// |---|---|
/// | 1 | arguments |
/// | 2 | `SPRING_APPLICATION_JSON` |
/// | 3 | variables |
/// | 4 | `random.*` |
/// | 5 | `application.*` in `./config/*/`, `./config/` and `./`, with profile files and imports |
/// | 6 | the same in `classpath:/config/` and `classpath:/` |
/// | 7 | defaults |
#[derive(Clone, Default)]
pub struct Environment {
    sources: Vec<Source>,
    profiles: Vec<String>,
    stamps: Stamps,
    directory: PathBuf,
    resources: Resources,
}

/// A key of one source, with the part of its name that is yet to be matched.
#[derive(Clone, Copy)]
pub(crate) struct Key<'e> {
    /// The source's place; 0 is the strongest.
    pub(crate) rank: usize,
    pub(crate) entry: &'e Entry,
    pub(crate) rest: Name<'e>,
}

impl Environment {
    /// The profiles in effect. A later one wins.
    pub fn profiles(&self) -> &[String] {
        &self.profiles
    }

    /// Whether an expression such as `qa | uat` holds for the profiles in effect.
    pub fn accepts(&self, expression: &str) -> Result<bool, ExpressionError> {
        profile::matches(expression, |name| self.profiles.iter().any(|active| active == name))
    }

    /// The sources, strongest first.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// The paths that were tried, and what was there.
    pub fn stamps(&self) -> &Stamps {
        &self.stamps
    }

    /// The text of a key under any spelling, with its placeholders resolved. An empty text is a value.
    pub fn get(&self, key: &str) -> Result<Option<String>, BindError> {
        for source in &self.sources {
            if source.kind() == SourceKind::Random
                && let Some(text) = random::get(key)
            {
                return Ok(Some(text));
            }
            if let Some(entry) = source.find(key) {
                entry.mark_used();
                let resolved =
                    placeholder::resolve(&entry.text(), |key| self.lookup(key), Mode::Strict).map(Into::into);
                return resolved.map(Some).map_err(|error| BindError::invalid(key, Some(source.origin(entry)), error));
            }
        }
        Ok(None)
    }

    /// Where a key was set. Failing that, where the strongest key beneath it was.
    pub fn origin(&self, key: &str) -> Option<Origin> {
        let keys = self.keys_under(key);
        keys.iter().find(|key| key.rest.is_empty()).or(keys.first()).map(|key| self.origin_of(key))
    }

    /// The keys at or beneath a prefix that no binding or placeholder has read, strongest first.
    ///
    /// A key that lost to a stronger source counts as read.
    pub fn unused(&self, prefix: &str) -> Vec<Origin> {
        self.keys_under(prefix).iter().filter(|key| !key.entry.is_used()).map(|key| self.origin_of(key)).collect()
    }

    /// Replaces each text that starts with `marker` by what `open` makes of the rest, which is given this environment
    /// as it was. A failure counts unless a stronger source has the key.
    pub fn open_values<E: fmt::Display>(
        &mut self,
        marker: &str,
        mut open: impl FnMut(&Self, &str) -> Result<String, E>,
    ) -> Result<(), BindError> {
        let (mut opened, mut failures) = (Vec::new(), Vec::new());
        for (rank, source) in self.sources.iter().enumerate() {
            for (index, entry) in source.entries.iter().enumerate() {
                let Some(rest) = entry.value().as_str().and_then(|text| text.strip_prefix(marker)) else { continue };
                match open(self, rest) {
                    Ok(text) => opened.push((rank, index, Property::new(text, entry.property.position))),
                    Err(_) if self.sources[..rank].iter().any(|stronger| stronger.find(&entry.key).is_some()) => {}
                    Err(cause) => failures.push(BindError::invalid(&entry.key, Some(source.origin(entry)), cause)),
                }
            }
        }
        for (rank, index, property) in opened {
            self.sources[rank].entries[index].property = property;
        }
        BindError::all(failures)
    }

    /// The keys at or beneath a prefix, strongest source first and in declared order within it.
    pub(crate) fn keys_under(&self, prefix: &str) -> Vec<Key<'_>> {
        let prefix: Vec<_> = Name::new(prefix, Syntax::Dotted).elements().collect();
        let all = self.sources.iter().map(|source| source.entries.len());
        let mut keys = Vec::with_capacity(if prefix.is_empty() { all.sum() } else { 0 });
        for (rank, source) in self.sources.iter().enumerate() {
            let names = source.names();
            keys.extend(names.filter_map(|(name, entry)| Some(Key { rank, entry, rest: name.strip_prefix(&prefix)? })));
        }
        keys
    }

    pub(crate) fn origin_of(&self, key: &Key<'_>) -> Origin {
        self.sources[key.rank].origin(key.entry)
    }

    /// A key's text with its placeholders resolved.
    pub(crate) fn resolve<'e>(&self, key: &Key<'e>, mode: Mode) -> Result<Cow<'e, str>, PlaceholderError> {
        match key.entry.text() {
            Cow::Borrowed(text) => placeholder::resolve(text, |key| self.lookup(key), mode),
            number => Ok(number),
        }
    }

    fn lookup(&self, key: &str) -> Option<Cow<'_, str>> {
        Self::lookup_in(&self.sources, key)
    }

    fn lookup_in<'e>(sources: &'e [Source], key: &str) -> Option<Cow<'e, str>> {
        let texts = sources.iter().filter_map(|source| match source.kind() {
            SourceKind::Random => random::get(key).map(Cow::Owned),
            _ => source.get(key).inspect(|entry| entry.mark_used()).map(Entry::text),
        });
        // Not `next`: the weaker ones must be marked too.
        texts.reduce(|strongest, _| strongest)
    }
}

/// Names the sources and shows no value.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("sources", &self.sources).field("profiles", &self.profiles).finish()
    }
}

/// These sources alone, strongest first.
impl FromIterator<Source> for Environment {
    fn from_iter<I: IntoIterator<Item = Source>>(sources: I) -> Self {
        Self { sources: sources.into_iter().collect(), ..Self::default() }
    }
}
