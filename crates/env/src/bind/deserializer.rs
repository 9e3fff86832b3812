//! Answers what a serde type asks of a place.

use serde::de::value::SeqDeserializer;
use serde::de::{Deserializer, Visitor};

use super::access::{Items, Members, Variant};
use super::group::{self, OWN_VALUE};
use super::node::{Node, is_part_of_list};
use super::path::Step;
use super::scalar::{Scalar, is_duration};
use super::shape::Kind;
use super::{BindError, units};

impl<'e> Node<'_, 'e> {
    fn scalar_as(self, kind: Kind) -> Result<Scalar<'e>, BindError> {
        self.shape.learn(kind);
        self.scalar()
    }

    /// A list comes whole from the strongest layer that has it. Within that layer, a text with commas wins.
    fn visit_list<'de, V: Visitor<'de>>(self, is_tuple: bool, visitor: V) -> Result<V::Value, BindError> {
        let rank = self.list().map_or(0, |key| key.rank);
        let commas = self.own().find(|key| key.rank == rank);
        let not_items = self.keys.iter().filter(|key| is_part_of_list(key) && (commas.is_some() || key.rank != rank));
        not_items.for_each(|key| key.entry.mark_used());
        if let Some(key) = commas {
            let text = self.resolve(key)?.text;
            let items = text.split(',').filter(|_| !text.trim().is_empty()).map(|item| Scalar::untyped(item.trim()));
            return SeqDeserializer::new(items).deserialize_seq(visitor);
        }
        let items = group::items(self.keys, rank).map_err(|(cause, key)| self.at(&key, cause.into()))?;
        visitor.visit_seq(Items { parent: self, items: items.into_iter().enumerate(), is_tuple })
    }
}

macro_rules! scalars {
    ($kind:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
            self.scalar_as($kind)?.$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Node<'_, '_> {
    type Error = BindError;

    scalars!(Kind::Text => deserialize_str deserialize_string deserialize_identifier);
    scalars!(Kind::Text => deserialize_bytes deserialize_byte_buf deserialize_char);
    scalars!(Kind::Parsed => deserialize_bool deserialize_f32 deserialize_f64);
    scalars!(Kind::Parsed => deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    scalars!(Kind::Parsed => deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);

    /// With no type to go by, the strongest key decides.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        match self.keys.first() {
            Some(key) if key.rest.is_empty() => self.scalar()?.deserialize_any(visitor),
            Some(key) if group::split_index(key).is_some_and(|(index, _)| index == 0) => {
                self.visit_list(false, visitor)
            }
            _ => visitor.visit_map(Members::of_map(self)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        if self.keys.is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        self.keys.iter().for_each(|key| key.entry.mark_used());
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        self.expect_section()?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, BindError> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, BindError> {
        if name == units::QUANTITY {
            return self.scalar_as(Kind::Parsed)?.deserialize_str(visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        self.shape.learn(Kind::List);
        self.visit_list(false, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, BindError> {
        self.shape.learn(Kind::List);
        self.visit_list(true, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, BindError> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        self.shape.learn(Kind::Map);
        self.expect_section()?;
        visitor.visit_map(Members::of_map(self))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BindError> {
        if is_duration(name, fields) {
            return self.scalar_as(Kind::Parsed)?.deserialize_struct(name, fields, visitor);
        }
        self.shape.learn(Kind::Struct(fields));
        if !fields.contains(&OWN_VALUE) {
            self.expect_section()?;
        }
        visitor.visit_map(Members::of_struct(self, fields))
    }

    /// A variant with data is a key beneath the place, and that of the strongest layer wins.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BindError> {
        self.shape.learn(Kind::Choice(variants));
        let groups = group::fields(self.keys, variants);
        let own_rank = self.single().map_or(usize::MAX, |key| key.rank);
        match groups.into_iter().min_by_key(|group| group.keys[0].rank).filter(|group| group.keys[0].rank < own_rank) {
            Some(group) => {
                let (shape, path) = (self.shape.child(group.slot), self.path.child(Step::Field(&group.name)));
                let data = Node { keys: &group.keys, shape: &shape, path: &path, ..self };
                visitor.visit_enum(Variant { name: &group.name, data })
            }
            None => self.scalar()?.deserialize_enum(name, variants, visitor),
        }
    }
}
