//! The keys of a document that steer loading, picked out once under any relaxed spelling.

use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::name::{Name, Syntax};
use crate::{Document, Position, Property};

/// A setting that the import engine reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Directive {
    Import,
    OnProfile,
    OnPlatform,
    Active,
    Include,
    Default,
    Validate,
    Platform,
    /// What Boot had for `OnProfile` until 2.4, and now refuses.
    Legacy,
}

impl Directive {
    /// `Legacy` comes last because it is a prefix of others.
    const ALL: [Self; 9] = [
        Self::Import,
        Self::OnProfile,
        Self::OnPlatform,
        Self::Active,
        Self::Include,
        Self::Default,
        Self::Validate,
        Self::Platform,
        Self::Legacy,
    ];

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Import => "spring.config.import",
            Self::OnProfile => "spring.config.activate.on-profile",
            Self::OnPlatform => "spring.config.activate.on-cloud-platform",
            Self::Active => "spring.profiles.active",
            Self::Include => "spring.profiles.include",
            Self::Default => "spring.profiles.default",
            Self::Validate => "spring.profiles.validate",
            Self::Platform => "spring.main.cloud-platform",
            Self::Legacy => "spring.profiles",
        }
    }
}

/// The key under which profile groups are declared.
pub(crate) const GROUPS: &str = "spring.profiles.group";

/// One value of a setting.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) text: CompactString,
    pub(crate) position: Option<Position>,
}

/// A list as one source spells it: a string with commas, which wins, or indexed keys.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setting {
    pub(crate) whole: Option<Item>,
    pub(crate) indexed: BTreeMap<usize, Item>,
}

impl Setting {
    pub(crate) fn position(&self) -> Option<Position> {
        self.whole.as_ref().or(self.indexed.values().next())?.position
    }

    /// Of two spellings of one key, the first counts.
    fn set(&mut self, index: Option<usize>, property: &Property) {
        let item = Item { text: property.value.to_text().into(), position: property.position };
        match index {
            Some(index) => self.indexed.entry(index).or_insert(item),
            None => self.whole.get_or_insert(item),
        };
    }
}

/// Everything that one document says about loading. Most say nothing, which allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Directives {
    settings: BTreeMap<Directive, Setting>,
    pub(crate) groups: BTreeMap<CompactString, Setting>,
}

impl Directives {
    pub(crate) fn of(document: &Document) -> Self {
        let mut directives = Self::default();
        for (key, property) in document.iter().filter(|(key, _)| may_steer(key)) {
            if let Some((name, index)) = strip(key, GROUPS).and_then(group_member) {
                directives.groups.entry(name).or_default().set(index, property);
            } else if let Some((directive, index)) = classify(key) {
                directives.settings.entry(directive).or_default().set(index, property);
            }
        }
        directives
    }

    pub(crate) fn get(&self, directive: Directive) -> Option<&Setting> {
        self.settings.get(&directive)
    }
}

/// A quick test that spares nearly every key the full comparison.
fn may_steer(key: &str) -> bool {
    let is_section = |rest: Name<'_>| ["config", "profiles", "main"].iter().any(|word| rest.strip_word(word).is_some());
    key.starts_with(['s', 'S']) && strip(key, "spring").is_some_and(is_section)
}

fn classify(key: &str) -> Option<(Directive, Option<usize>)> {
    Directive::ALL.into_iter().find_map(|directive| match strip(key, directive.key())?.split_first() {
        None => Some((directive, None)),
        Some((element, rest)) => rest.is_empty().then_some((directive, Some(element.index()?))),
    })
}

/// Splits what follows `spring.profiles.group` into the group's name, which may have dots, and an index.
fn group_member(rest: Name<'_>) -> Option<(CompactString, Option<usize>)> {
    let mut name = CompactString::default();
    for (element, rest) in rest.steps() {
        if !name.is_empty() {
            if element.bracketed && element.index().is_some() {
                return rest.is_empty().then_some((name, element.index()));
            }
            name.push('.');
        }
        let is_kept = |c: &char| element.bracketed || c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        name.extend(element.text.chars().filter(is_kept));
    }
    (!name.is_empty()).then_some((name, None))
}

/// What follows `prefix` in `key`, if the key starts with it under any spelling.
fn strip<'k>(key: &'k str, prefix: &str) -> Option<Name<'k>> {
    prefix.split('.').try_fold(Name::new(key, Syntax::Dotted), Name::strip_word)
}
