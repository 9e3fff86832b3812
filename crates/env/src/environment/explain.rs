//! Why a key has its value, and which keys two environments disagree on.

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::{Environment, Origin, SourceKind};
use crate::name::uniform;
use crate::placeholder::{self, Mode};

/// Every source's say on one key. It prints as origins alone, with no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    /// The one that counts.
    pub winner: Candidate,
    /// The others, strongest first.
    pub losers: Vec<Candidate>,
}

/// What one source says.
#[derive(Clone, PartialEq, Eq)]
pub struct Candidate {
    /// Where it is written.
    pub origin: Origin,
    /// The value as it is written, with its placeholders.
    pub text: String,
}

impl Environment {
    /// The winner and the losers for a key under any spelling, if a source has it.
    pub fn explain(&self, key: &str) -> Option<Explanation> {
        let keys = self.keys_under(key);
        let own = keys.iter().filter(|key| key.rest.is_empty());
        let mut found = own.map(|key| Candidate { origin: self.origin_of(key), text: key.entry.text().into_owned() });
        Some(Explanation { winner: found.next()?, losers: found.collect() })
    }

    /// The keys whose effective values differ from those in `before`, sorted: added, removed or changed, be it only
    /// through a placeholder. Variables count only where another source has their key.
    pub fn changes_since(&self, before: &Self) -> Vec<String> {
        let [old, new] = [before, self].map(Self::effective);
        let gone = old.iter().filter(|(name, _)| !new.contains_key(*name));
        let gone = gone.filter(|(_, (key, text))| self.text_of(key).as_ref() != Some(text));
        let differs = new.iter().filter(|(name, (key, text))| match old.get(*name) {
            Some((_, was)) => was != text,
            None => before.text_of(key).as_ref() != Some(text),
        });
        let mut keys: Vec<_> = gone.chain(differs).map(|(_, (key, _))| key.to_string()).collect();
        keys.sort_unstable();
        keys
    }

    /// Whether binding `prefix` could give another result than it did in `before`. `random.*` counts as unchanged.
    pub fn differs_under(&self, before: &Self, prefix: &str) -> bool {
        let [old, new] = [before, self].map(|environment| environment.keys_under(prefix));
        // Which keys share a source matters too, as a list comes whole from one.
        let starts_source = |keys: &[super::Key<'_>], at: usize| at > 0 && keys[at].rank != keys[at - 1].rank;
        old.len() != new.len()
            || old.iter().zip(&new).enumerate().any(|(at, (was, is))| {
                was.entry.key != is.entry.key
                    || starts_source(&old, at) != starts_source(&new, at)
                    || before.steady(was.entry.text()) != self.steady(is.entry.text())
                    || std::mem::discriminant(was.entry.value()) != std::mem::discriminant(is.entry.value())
            })
    }

    /// Each key of a scheme's sources that loses to a local source, with that source's name.
    pub fn shadowed(&self) -> Vec<(String, String)> {
        let mut seen = HashSet::default();
        let remote = self.sources.iter().enumerate().filter(|(_, source)| source.kind() == SourceKind::Remote);
        let keys = remote.flat_map(|(rank, source)| source.entries.iter().map(move |entry| (rank, &entry.key)));
        let shadow = |(rank, key): (usize, &CompactString)| {
            let winner = self.sources[..rank].iter().find(|source| source.find(key).is_some())?;
            Some((key.to_string(), winner.name().to_owned()))
        };
        keys.filter(|(_, key)| seen.insert(uniform(key))).filter_map(shadow).collect()
    }

    /// By uniform name: each key's spelling and its value.
    fn effective(&self) -> HashMap<CompactString, (&str, Cow<'_, str>)> {
        let mut values = HashMap::default();
        for entry in self.sources.iter().filter(|it| it.kind() != SourceKind::Variables).flat_map(|it| &it.entries) {
            let text = || (entry.key.as_str(), self.text_of(&entry.key).unwrap_or_default());
            values.entry(uniform(&entry.key)).or_insert_with(text);
        }
        values
    }

    fn text_of(&self, key: &str) -> Option<Cow<'_, str>> {
        self.sources.iter().find_map(|source| source.find(key)).map(|entry| self.steady(entry.text()))
    }

    /// Resolved as far as that gives the same text every time.
    fn steady<'t>(&self, text: Cow<'t, str>) -> Cow<'t, str> {
        let lookup = |key: &str| self.sources.iter().find_map(|source| source.get(key)).map(|entry| entry.text());
        match placeholder::resolve(&text, lookup, Mode::Lenient) {
            Ok(Cow::Owned(resolved)) => resolved.into(),
            _ => text,
        }
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.winner.origin)?;
        self.losers.iter().try_for_each(|loser| write!(f, "\n  overrides {}", loser.origin))
    }
}
