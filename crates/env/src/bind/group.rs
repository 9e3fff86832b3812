//! Sorts the keys beneath one place into a struct's fields, a map's entries or a list's items.

use compact_str::CompactString;
use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::error::Cause;
use super::shape::Kind;
use crate::environment::Key;
use crate::name::{self, Name, letters};

/// The field that takes a value standing at the struct's own key.
pub(super) const OWN_VALUE: &str = "$value";

/// The keys of one field, entry or item, strongest first.
pub(super) struct Group<'e> {
    pub(super) name: CompactString,
    /// Which child of the parent's shape describes it.
    pub(super) slot: usize,
    pub(super) keys: Keys<'e>,
}

/// Most places have one key.
pub(super) type Keys<'e> = SmallVec<[Key<'e>; 1]>;

/// A variable goes to the longest field that fits, so `HOST_KEY_ALGORITHM` is not beneath `host_key`.
pub(super) fn fields<'e>(keys: &[Key<'e>], fields: &[&str]) -> Vec<Group<'e>> {
    let mut groups = Vec::<Group<'e>>::with_capacity(fields.len().min(keys.len()));
    for key in keys {
        let mut matches = fields.iter().enumerate().filter_map(|(slot, field)| match *field {
            OWN_VALUE => (key.rest.is_empty() && !key.entry.text().is_empty()).then_some((slot, key.rest)),
            field => Some((slot, key.rest.strip_word(field)?)),
        });
        let found = if key.rest.is_variable() { matches.min_by_key(|(_, rest)| rest.len()) } else { matches.next() };
        let Some((slot, rest)) = found else { continue };
        match groups.iter_mut().rfind(|group| group.slot == slot) {
            Some(group) => group.keys.push(Key { rest, ..*key }),
            None => groups.push(Group { name: fields[slot].into(), slot, keys: smallvec![Key { rest, ..*key }] }),
        }
    }
    groups.sort_by_key(|group| group.slot);
    groups
}

/// The indexed keys of one layer, item by item, or the first key after a gap.
pub(super) fn items<'e>(keys: &[Key<'e>], rank: usize) -> Result<Vec<Keys<'e>>, (Cause, Key<'e>)> {
    let mut indexed: Vec<_> = keys.iter().filter(|key| key.rank == rank).filter_map(split_index).collect();
    indexed.sort_by_key(|(index, _)| *index);
    let runs = indexed.chunk_by(|a, b| a.0 == b.0).enumerate();
    runs.map(|(expected, run)| match run[0] {
        (index, key) if index != expected => Err((Cause::Gap(expected), key)),
        _ => Ok(run.iter().map(|(_, key)| *key).collect()),
    })
    .collect()
}

pub(super) fn split_index<'e>(key: &Key<'e>) -> Option<(usize, Key<'e>)> {
    let (element, rest) = key.rest.split_first()?;
    Some((element.index()?, Key { rest, ..*key }))
}

/// How much of a key names a map's entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    FirstElement,
    UpToIndex,
    Whole,
}

impl Reach {
    pub(super) fn for_values(kind: Option<Kind>) -> Self {
        match kind {
            Some(Kind::Text | Kind::Parsed | Kind::Choice(_)) => Self::Whole,
            Some(Kind::List) => Self::UpToIndex,
            Some(Kind::Map | Kind::Struct(_)) | None => Self::FirstElement,
        }
    }

    /// An entry's name and what follows it. As in Boot, only brackets keep punctuation other than `-` and `_`.
    fn split<'e>(self, key: Name<'e>) -> (CompactString, Name<'e>) {
        let (mut name, mut rest) = (CompactString::default(), key);
        for (count, (element, after)) in key.steps().enumerate() {
            if count > 0 {
                if self == Self::FirstElement || (self == Self::UpToIndex && element.index().is_some()) {
                    break;
                }
                name.push('.');
            }
            let kept = |c: &char| element.bracketed || !c.is_ascii() || c.is_alphanumeric() || matches!(c, '-' | '_');
            name.extend(element.text.chars().filter(kept));
            rest = after;
        }
        (if key.is_variable() { name.to_lowercase() } else { name }, rest)
    }
}

/// Entries in declared order, the strongest layer's first.
///
/// Variables have no order or case, so they join an entry that is declared elsewhere, or else come last.
pub(super) fn entries<'e>(keys: &[Key<'e>], reach: Reach) -> Vec<Group<'e>> {
    let mut entries = Entries::default();
    let beneath = || keys.iter().filter(|key| !key.rest.is_empty());
    for key in beneath().filter(|key| !key.rest.is_variable()) {
        entries.add(key, reach);
    }
    if beneath().any(|key| key.rest.is_variable()) {
        let declared = Declared::new(&entries.groups);
        for key in beneath().filter(|key| key.rest.is_variable()) {
            match declared.find(key.rest, reach) {
                Some((index, rest)) => entries.groups[index].keys.push(Key { rest, ..*key }),
                None => entries.add(key, reach),
            }
        }
        entries.groups.iter_mut().for_each(|group| group.keys.sort_by_key(|key| key.rank));
    }
    entries.groups
}

#[derive(Default)]
struct Entries<'e> {
    groups: Vec<Group<'e>>,
    exact: HashMap<CompactString, usize>,
    relaxed: HashMap<CompactString, usize>,
    /// The last group's name was not in brackets, so a key that starts with it belongs to it.
    is_last_plain: bool,
}

impl<'e> Entries<'e> {
    /// Two spellings are one entry across layers, and two entries within a layer.
    fn add(&mut self, key: &Key<'e>, reach: Reach) {
        // The keys of one entry mostly stand together.
        if let Some(last) = self.groups.last_mut().filter(|_| reach == Reach::FirstElement && self.is_last_plain)
            && let Some(rest) = key.rest.strip_exactly(&last.name)
        {
            return last.keys.push(Key { rest, ..*key });
        }
        let (name, rest) = reach.split(key.rest);
        let index = *self.exact.entry(name).or_insert_with_key(|name| {
            let is_literal = key.rest.split_first().is_some_and(|(element, _)| element.bracketed);
            let spelling = if is_literal { name.clone() } else { name::uniform(name) };
            let alike = *self.relaxed.entry(spelling).or_insert(self.groups.len());
            if self.groups.get(alike).and_then(|group| group.keys.last()).is_some_and(|last| last.rank != key.rank) {
                return alike;
            }
            self.is_last_plain = !is_literal;
            self.groups.push(Group { name: name.clone(), slot: 0, keys: Keys::new() });
            self.groups.len() - 1
        });
        self.groups[index].keys.push(Key { rest, ..*key });
    }
}

/// Entries by their letters alone, which is all that a variable can spell.
struct Declared {
    by_letters: HashMap<CompactString, usize>,
    longest: usize,
}

impl Declared {
    fn new(groups: &[Group<'_>]) -> Self {
        let by_letters = groups.iter().enumerate().rev().map(|(index, group)| (letters(&group.name).collect(), index));
        Self {
            by_letters: by_letters.collect(),
            longest: groups.iter().map(|group| group.name.len()).max().unwrap_or(0),
        }
    }

    /// The longest entry that the variable starts with, and what follows it.
    fn find<'e>(&self, variable: Name<'e>, reach: Reach) -> Option<(usize, Name<'e>)> {
        let (mut joined, mut found) = (CompactString::default(), None);
        for (element, rest) in variable.steps() {
            joined.extend(letters(element.text));
            if joined.len() > self.longest {
                break;
            }
            let may_end = match (reach, rest.split_first()) {
                (Reach::FirstElement, _) | (_, None) => true,
                (Reach::UpToIndex, Some((next, _))) => next.index().is_some(),
                (Reach::Whole, Some(_)) => false,
            };
            found = self.by_letters.get(&joined).filter(|_| may_end).map(|index| (*index, rest)).or(found);
        }
        found
    }
}
