//! Finds every problem, although serde stops at its first.
//!
//! After a failure the binding starts again, with a stand-in at the place that failed. A type that takes no stand-in
//! is left out, which fails its parent in turn, but only after the parent's other fields have had their say.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, VariantAccess, Visitor};

use super::BindError;
use super::error::Cause;
use super::path::Path;

/// Each costs one more binding.
const MAX_PROBLEMS: usize = 100;
/// Texts that the usual parsed types accept, tried in turn.
const TEXTS: [&str; 4] = ["1", "127.0.0.1", "127.0.0.1:1", "http://localhost/"];
/// Ends the stand-in for a type that contains itself.
const MAX_DEPTH: u8 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remedy {
    /// A missing field is bound with no keys, so that a section names what it lacks.
    Empty,
    StandIn(usize),
    LeaveOut,
}

#[derive(Default)]
pub(super) struct Faults {
    remedies: RefCell<BTreeMap<String, Remedy>>,
    errors: RefCell<Vec<BindError>>,
}

impl Faults {
    pub(super) fn any(&self) -> bool {
        !self.remedies.borrow().is_empty()
    }

    pub(super) fn remedy(&self, path: &Path<'_>) -> Option<Remedy> {
        self.any().then(|| self.remedies.borrow().get(&path.to_string()).copied()).flatten()
    }

    /// Notes the error of one binding, and says whether another could find more.
    pub(super) fn note(&self, mut error: BindError, root: &str) -> bool {
        let (mut remedies, mut errors) = (self.remedies.borrow_mut(), self.errors.borrow_mut());
        let key = error.first().key().to_owned();
        let is_missing = matches!(error.first().cause, Cause::MissingField(_));
        let (key, remedy) = match remedies.get(&key) {
            Some(Remedy::Empty) => (key, Remedy::StandIn(0)),
            Some(&Remedy::StandIn(tried)) if tried + 1 < TEXTS.len() => (key, Remedy::StandIn(tried + 1)),
            Some(Remedy::StandIn(_)) => (key, Remedy::LeaveOut),
            // Its parent cannot do without it.
            Some(Remedy::LeaveOut) => (parent(&key, &remedies, root), Remedy::LeaveOut),
            // A check across fields has seen a stand-in.
            None if remedies.keys().any(|known| is_beneath(known, &key)) => (key, Remedy::LeaveOut),
            None => {
                errors.retain_mut(|above| !is_beneath(&key, above.first().key()));
                errors.push(error);
                (key, if is_missing { Remedy::Empty } else { Remedy::StandIn(0) })
            }
        };
        let goes_on = key != root && errors.len() < MAX_PROBLEMS;
        remedies.insert(key, remedy);
        goes_on
    }

    pub(super) fn finish(self) -> Result<(), BindError> {
        BindError::all(self.errors.into_inner())
    }
}

fn is_beneath(key: &str, above: &str) -> bool {
    key.strip_prefix(above).is_some_and(|rest| rest.starts_with(['.', '[']) || above.is_empty() && !rest.is_empty())
}

/// The nearest key above that is not left out yet.
fn parent(key: &str, remedies: &BTreeMap<String, Remedy>, root: &str) -> String {
    let above = key.rmatch_indices(['.', '[']).map(|(at, _)| &key[..at]).take_while(|above| above.len() > root.len());
    { above }.find(|above| remedies.get(*above) != Some(&Remedy::LeaveOut)).unwrap_or(root).to_owned()
}

/// Some value of any type. It is never returned to the caller.
#[derive(Clone, Copy)]
pub(super) struct StandIn {
    text: usize,
    depth: u8,
}

impl StandIn {
    pub(super) fn new(text: usize) -> Self {
        Self { text, depth: 0 }
    }

    fn deeper(self) -> Result<Self, BindError> {
        (self.depth < MAX_DEPTH).then_some(Self { depth: self.depth + 1, ..self }).ok_or_else(|| Cause::NotSet.into())
    }

    fn items<'de, V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self.deeper()?, count)))
    }
}

macro_rules! answer {
    ($visit:ident($($value:expr)?): $($method:ident)*) => {
        answer!(@ $visit, ($($value)?), $($method)*);
    };
    (@ $visit:ident, $value:tt, $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
            visitor.$visit $value
        }
    )*};
}

impl<'de> Deserializer<'de> for StandIn {
    type Error = BindError;

    answer!(visit_u64(1): deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    answer!(visit_u64(1): deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    answer!(visit_f64(1.0): deserialize_f32 deserialize_f64);
    answer!(visit_bool(false): deserialize_bool);
    answer!(visit_none(): deserialize_option);
    answer!(visit_unit(): deserialize_unit);
    serde::forward_to_deserialize_any!(char str string bytes byte_buf identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_str(TEXTS[self.text])
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        self.items(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, BindError> {
        self.items(length, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, BindError> {
        self.items(count, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_map(MapDeserializer::new(std::iter::empty::<(Self, Self)>()))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value, BindError> {
        self.items(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_enum(self.deeper()?)
    }
}

impl IntoDeserializer<'_, BindError> for StandIn {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> EnumAccess<'de> for StandIn {
    type Error = BindError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), BindError> {
        Ok((seed.deserialize(IntoDeserializer::<BindError>::into_deserializer(0_u32))?, self))
    }
}

impl<'de> VariantAccess<'de> for StandIn {
    type Error = BindError;

    fn unit_variant(self) -> Result<(), BindError> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, BindError> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, BindError> {
        self.items(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value, BindError> {
        self.items(fields.len(), visitor)
    }
}
