//! Durations and sizes as Spring writes them.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{Deserializer, Error, Unexpected, Visitor};

/// The newtype name by which a quantity tells the binder that it is one value to be parsed.
pub(super) const QUANTITY: &str = "$confluo::Quantity";
pub(super) const A_DURATION: &str = "a duration such as 500ms, 10s or PT1M30S (units: ns, us, ms, s, m, h, d)";
const A_SIZE: &str = "a size such as 512KB or 10MB (units: B, KB, MB, GB, TB)";

const SECOND: u64 = 1_000_000_000;
const TIME_UNITS: [(&str, u64); 7] = [
    ("ns", 1),
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
];
const SIZE_UNITS: [(&str, u64); 5] = [("b", 1), ("kb", 1 << 10), ("mb", 1 << 20), ("gb", 1 << 30), ("tb", 1 << 40)];

/// A duration whose bare number counts seconds. That of a plain [`Duration`] counts milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seconds(pub Duration);

/// A number of bytes, written `512`, `512B` or `10MB`. Units are powers of 1024.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DataSize(pub u64);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| duration(text, "s").map(Self);
        deserializer.deserialize_newtype_struct(QUANTITY, Quantity { expected: A_DURATION, parse })
    }
}

impl<'de> Deserialize<'de> for DataSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| scaled(text, "b", &SIZE_UNITS)?.try_into().ok().map(Self);
        deserializer.deserialize_newtype_struct(QUANTITY, Quantity { expected: A_SIZE, parse })
    }
}

/// A whole number with a unit, or ISO 8601 in days, hours, minutes and seconds.
pub(super) fn duration(text: &str, bare_unit: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let nanos = match text.strip_prefix('p') {
        Some(period) => iso_8601(period)?,
        None => scaled(&text, bare_unit, &TIME_UNITS)?,
    };
    (nanos <= Duration::MAX.as_nanos()).then(|| Duration::from_nanos_u128(nanos))
}

fn iso_8601(period: &str) -> Option<u128> {
    let (days, mut time) = period.split_once('t').unwrap_or((period, ""));
    if period.is_empty() || period.ends_with('t') || !(days.is_empty() || days.ends_with('d')) {
        return None;
    }
    let mut nanos = if days.is_empty() { 0 } else { scaled(days, "", &TIME_UNITS)? };
    for unit in ["h", "m", "s"] {
        let Some((number, rest)) = time.split_once(unit) else { continue };
        let (whole, fraction) = number.split_once(['.', ',']).filter(|_| unit == "s").unwrap_or((number, ""));
        if fraction.len() > 9 || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        nanos += scaled(whole, unit, &TIME_UNITS)? + format!("{fraction:0<9}").parse::<u128>().ok()?;
        time = rest;
    }
    time.is_empty().then_some(nanos)
}

fn scaled(text: &str, bare_unit: &str, units: &[(&str, u64)]) -> Option<u128> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = if number.len() == text.len() { bare_unit } else { &text[number.len()..] };
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Some(u128::from(number.trim_end().parse::<u64>().ok()?) * u128::from(*scale))
}

struct Quantity<T> {
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
}

impl<'de, T> Visitor<'de> for Quantity<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_any(self)
    }
}
