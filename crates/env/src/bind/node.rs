//! One place in the target type, with the keys that lead to it or beneath it.

use serde::de::DeserializeSeed;

use super::error::{Cause, Place, Problem, redact};
use super::faults::{Remedy, StandIn};
use super::group::{self, OWN_VALUE};
use super::path::{Path, Step};
use super::scalar::Scalar;
use super::shape::{Kind, Shape};
use super::{BindError, Binder};
use crate::environment::Key;
use crate::placeholder::Mode;

/// Keeps a long key and a recursive type from overflowing the stack.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Node<'a, 'e> {
    pub(super) binder: &'a Binder<'e>,
    /// Strongest first. One with nothing left of its name is the place's own value.
    pub(super) keys: &'a [Key<'e>],
    pub(super) shape: &'a Shape,
    pub(super) path: &'a Path<'a>,
}

impl<'a, 'e> Node<'a, 'e> {
    pub(super) fn bind<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, BindError> {
        let value = match self.remedy() {
            Some(Remedy::StandIn(text)) => seed.deserialize(StandIn::new(text)).map_err(|_| Cause::NotSet.into()),
            _ if self.path.depth > MAX_DEPTH => Err(Cause::TooDeep(MAX_DEPTH).into()),
            _ => seed.deserialize(self),
        };
        value.map_err(|error| self.place(error))
    }

    /// What takes this place's turn after it has failed.
    pub(super) fn remedy(self) -> Option<Remedy> {
        self.binder.faults.remedy(self.path)
    }

    /// Binds a place that was taken to be set, and starts again if its type shows that it is not.
    pub(super) fn bind_on_trial<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, BindError> {
        let was_unknown = self.shape.kind().is_none();
        let value = self.bind(seed);
        if was_unknown && !self.is_set() { Err(self.start_again()) } else { value }
    }

    pub(super) fn start_again(self) -> BindError {
        self.binder.start_again.set(true);
        Cause::StartAgain.into()
    }

    pub(super) fn emptied(self) -> Self {
        Self { keys: &[], ..self }
    }

    /// Whether the keys give something that the type, as far as it is known, could take or must refuse.
    pub(super) fn is_set(self) -> bool {
        match self.shape.kind() {
            None => true,
            Some(Kind::Text) => self.single().is_some(),
            Some(Kind::Parsed) => self.single().is_some_and(|key| !self.take_if_blank(key)),
            Some(Kind::Choice(variants)) => match self.single() {
                Some(key) => !self.take_if_blank(key),
                None => !group::fields(self.keys, variants).is_empty(),
            },
            Some(Kind::List) => self.list().is_some(),
            Some(Kind::Map) => self.has_children() || self.own().any(|key| !key.rest.is_variable()),
            Some(Kind::Struct(fields)) => {
                let counts = |key: &&Key<'_>| fields.contains(&OWN_VALUE) || !key.rest.is_variable();
                self.has_children() || self.own().find(counts).is_some_and(|key| !self.take_if_blank(key))
            }
        }
    }

    fn has_children(self) -> bool {
        self.keys.iter().any(|key| !key.rest.is_empty())
    }

    pub(super) fn own(self) -> impl Iterator<Item = &'a Key<'e>> {
        self.keys.iter().filter(|key| key.rest.is_empty())
    }

    /// The strongest key that makes this a list.
    pub(super) fn list(self) -> Option<&'a Key<'e>> {
        self.keys.iter().find(|key| is_part_of_list(key))
    }

    /// The strongest key that speaks for a single value: the value, or a list that was written in its place.
    /// Kubernetes sets variables such as `SERVER_PORT_80_TCP`, so those make no list here.
    pub(super) fn single(self) -> Option<&'a Key<'e>> {
        self.keys.iter().find(|key| key.rest.is_empty() || (!key.rest.is_variable() && is_part_of_list(key)))
    }

    /// Reads the place's own value.
    pub(super) fn scalar(self) -> Result<Scalar<'e>, BindError> {
        let key = self.single().ok_or(Cause::NotSet)?;
        if !key.rest.is_empty() {
            return Err(self.at(key, BindError::expected("a single value, not a list")));
        }
        self.own().for_each(|key| key.entry.mark_used());
        self.resolve(key)
    }

    pub(super) fn resolve(self, key: &Key<'e>) -> Result<Scalar<'e>, BindError> {
        let text = self.binder.environment.resolve(key, self.binder.mode);
        let text = text.map_err(|error| self.at(key, Cause::Placeholder(error).into()))?;
        Ok(Scalar { text, typed: Some(key.entry.value()) })
    }

    /// Refuses a value that stands in place of keys. A variable of that name is taken to be unrelated.
    pub(super) fn expect_section(self) -> Result<(), BindError> {
        let Some(key) = self.own().find(|key| !key.rest.is_variable()) else { return Ok(()) };
        if self.take_if_blank(key) || self.has_children() {
            return Ok(());
        }
        Err(self.at(key, BindError::expected("keys beneath it, not a single value")))
    }

    /// Whether a key's value is blank. If so, it and the values that it hides have been read.
    fn take_if_blank(self, key: &Key<'e>) -> bool {
        let is_blank = key.rest.is_empty() && self.resolve(key).is_ok_and(|scalar| scalar.text.trim().is_empty());
        if is_blank {
            self.own().filter(|own| own.rank >= key.rank).for_each(|own| own.entry.mark_used());
        }
        is_blank
    }

    pub(super) fn at(self, key: &Key<'_>, error: BindError) -> BindError {
        error.or_at(|_| Place::Set(self.binder.environment.origin_of(key)))
    }

    /// Puts an error here unless it has a place, and takes the values out of a message that the type wrote.
    pub(super) fn place(self, mut error: BindError) -> BindError {
        let Problem { key, cause, .. } = error.first();
        key.get_or_insert_with(|| match cause {
            Cause::MissingField(field) => self.path.child(Step::Field(field)).to_string(),
            Cause::StartAgain => String::new(),
            _ => self.path.to_string(),
        });
        error.or_at(|cause| {
            match cause {
                Cause::MissingField(field) => return Place::Unset(self.path.child(Step::Field(field)).to_string()),
                Cause::Custom(message) => self.redact(message),
                _ => {}
            }
            match self.own().next() {
                Some(key) => Place::Set(self.binder.environment.origin_of(key)),
                None => Place::Unset(self.path.to_string()),
            }
        })
    }

    fn redact(self, message: &mut String) {
        for text in self.keys.iter().filter_map(|key| self.binder.environment.resolve(key, Mode::Lenient).ok()) {
            std::iter::once(&*text).chain(text.split(',')).for_each(|value| redact(message, value.trim()));
        }
    }
}

pub(super) fn is_part_of_list(key: &Key<'_>) -> bool {
    key.rest.is_empty() || group::split_index(key).is_some()
}
