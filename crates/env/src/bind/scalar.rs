//! One value, turned into the type that asks for it.

use std::borrow::Cow;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use super::{BindError, units};
use crate::Value;
use crate::name::letters;

/// A value with its placeholders resolved, an item of a comma list, or a map's key.
pub(super) struct Scalar<'a> {
    pub(super) text: Cow<'a, str>,
    /// What the file's format made of the text, if it has types.
    pub(super) typed: Option<&'a Value>,
}

impl<'a> Scalar<'a> {
    pub(super) fn untyped(text: &'a str) -> Self {
        Self { text: text.into(), typed: None }
    }

    fn integer<T: TryFrom<i128> + std::str::FromStr>(&self) -> Option<T> {
        let text = self.text.trim();
        match (self.typed, text.strip_prefix("0x").or(text.strip_prefix("0X"))) {
            (Some(Value::Int(number)), _) => i128::from(*number).try_into().ok(),
            (Some(Value::BigInt(digits)), _) => digits.parse().ok(),
            (_, Some(hex)) => i128::from_str_radix(hex, 16).ok()?.try_into().ok(),
            (_, None) => text.parse().ok(),
        }
    }

    fn float(&self) -> Result<f64, BindError> {
        match self.typed {
            Some(Value::Float(number)) => Ok(*number),
            Some(Value::Int(number)) => Ok(*number as f64),
            _ => self.text.trim().parse().map_err(|_| BindError::expected("a number")),
        }
    }
}

/// Whether serde's derived names for a struct are those of [`std::time::Duration`].
pub(super) fn is_duration(name: &str, fields: &[&str]) -> bool {
    name == "Duration" && fields == ["secs", "nanos"]
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
            let (min, max) = (<$type>::MIN, <$type>::MAX);
            let expected = || BindError::expected(format_args!("a whole number from {min} to {max}"));
            visitor.$visit(self.integer().ok_or_else(expected)?)
        }
    )*};
}

macro_rules! texts {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
            visitor.visit_str(&self.text)
        }
    )*};
}

impl<'de> Deserializer<'de> for Scalar<'_> {
    type Error = BindError;

    integers!(
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128
    );
    texts!(deserialize_str deserialize_string deserialize_char deserialize_identifier);
    texts!(deserialize_bytes deserialize_byte_buf);
    serde::forward_to_deserialize_any!(unit unit_struct seq tuple tuple_struct map ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        match self.typed {
            Some(Value::Bool(flag)) => visitor.visit_bool(*flag),
            Some(Value::Int(number)) => visitor.visit_i64(*number),
            Some(Value::Float(number)) => visitor.visit_f64(*number),
            _ => visitor.visit_str(&self.text),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(self.text.trim()));
        match (is_any(["true", "on", "yes", "1"]), is_any(["false", "off", "no", "0"])) {
            (false, false) => Err(BindError::expected("true or false")),
            (flag, _) => visitor.visit_bool(flag),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_f64(self.float()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, BindError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BindError> {
        if !is_duration(name, fields) {
            return Err(BindError::expected("indexed items with keys beneath them"));
        }
        let duration = units::duration(&self.text, "ms").ok_or_else(|| BindError::expected(units::A_DURATION))?;
        visitor.visit_seq(SeqDeserializer::new([duration.as_secs(), duration.subsec_nanos().into()].into_iter()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BindError> {
        let exact = variants.iter().find(|variant| **variant == self.text);
        let variant = exact.or_else(|| variants.iter().find(|variant| letters(variant).eq(letters(&self.text))));
        // An unknown text goes to the type too, which may have a variant for all others.
        let variant = variant.copied().unwrap_or(&self.text);
        visitor.visit_enum(StrDeserializer::new(variant))
    }
}

impl IntoDeserializer<'_, BindError> for Scalar<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
