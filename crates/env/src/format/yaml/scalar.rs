//! The types of YAML 1.1, as SnakeYAML finds them in unquoted text.

use std::fmt::Write;

use super::events::unknown_tag;
use crate::{ParseError, Position, Property, Value};

/// Longer text is never taken for a number.
const MAX_NUMBER_LENGTH: usize = 1024;

/// The tag that unquoted text implies.
pub(super) fn implied_tag(text: &str) -> &'static str {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => "bool",
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => "bool",
        ".nan" | ".NaN" | ".NAN" => "float",
        "<<" => "merge",
        _ => match split_sign(text).1 {
            digits if text.len() > MAX_NUMBER_LENGTH || !matches!(digits.as_bytes(), [b'0'..=b'9' | b'.', ..]) => "str",
            digits if is_integer(digits) => "int",
            digits if is_float(digits) => "float",
            _ => "str",
        },
    }
}

/// Reads text as the type that `tag` names.
pub(super) fn property(tag: &str, text: &str, position: Position) -> Result<Property, ParseError> {
    let plain = |value: &str| Ok(Property::new(value, Some(position)));
    let value = match tag {
        "str" | "timestamp" => return plain(text),
        "null" => return plain(""),
        // Spring serves bytes in Base64 again.
        "binary" => return plain(&text.replace(char::is_whitespace, "")),
        "merge" => return Err(ParseError::at(position, "as a value, << must be in quotes")),
        "int" | "float" if text.len() > MAX_NUMBER_LENGTH => None,
        "int" => integer(text),
        "float" => float(text).map(Value::Float),
        "bool" => boolean(text).map(Value::Bool),
        _ => return Err(unknown_tag(position)),
    };
    let value = value.ok_or_else(|| ParseError::at(position, format!("not a valid {tag}; put text in quotes")))?;
    Ok(crate::format::number(value, text, position))
}

fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    among(["true", "yes", "on"]).then_some(true).or_else(|| among(["false", "no", "off"]).then_some(false))
}

/// Whether there is a minus, and the text after any sign.
fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn split_radix(text: &str) -> (u32, &str) {
    match text.as_bytes() {
        [b'0', b'b', ..] => (2, &text[2..]),
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', _, ..] => (8, &text[1..]),
        _ => (10, text),
    }
}

fn only_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|character| character == '_' || character.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && only_digits(text, 10)
}

/// A decimal, then any number of groups from `:0` to `:59`.
fn is_base_60(text: &str) -> bool {
    let mut groups = text.split(':');
    groups.next().is_some_and(is_decimal)
        && groups.all(|group| matches!(group.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_integer(unsigned: &str) -> bool {
    match split_radix(unsigned) {
        (10, digits) => is_base_60(digits),
        (radix, digits) => only_digits(digits, radix) && digits.contains(|character| character != '_'),
    }
}

fn is_float(unsigned: &str) -> bool {
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(split_sign(exponent).1)),
        None => (unsigned, None),
    };
    if exponent.is_some_and(|digits| !is_decimal(digits) || digits.contains('_')) {
        return false;
    }
    match mantissa.split_once('.') {
        None => exponent.is_some() && is_decimal(mantissa),
        Some(("", "inf" | "Inf" | "INF")) => exponent.is_none(),
        Some(("", fraction)) => !fraction.is_empty() && only_digits(fraction, 10),
        Some((whole, fraction)) => {
            only_digits(fraction, 10) && if exponent.is_some() { is_decimal(whole) } else { is_base_60(whole) }
        }
    }
}

fn integer(text: &str) -> Option<Value> {
    let bare: compact_str::CompactString = text.split('_').collect();
    let (negative, unsigned) = split_sign(&bare);
    let (radix, digits) = split_radix(unsigned);
    let magnitude = if radix == 10 && digits.contains(':') {
        // SnakeYAML adds these up in 32 bits.
        let add = |sum: i32, group: &str| Some(sum.wrapping_mul(60).wrapping_add(group.parse::<i64>().ok()? as i32));
        Some(digits.split(':').try_fold(0, add)?.into())
    } else if digits.is_empty() || !only_digits(digits, radix) {
        return None;
    } else {
        i128::from_str_radix(digits, radix).ok()
    };
    let small = magnitude.and_then(|magnitude| i64::try_from(if negative { -magnitude } else { magnitude }).ok());
    Some(small.map_or_else(|| Value::BigInt(to_decimal(negative, digits, radix).into()), Value::Int))
}

fn to_decimal(negative: bool, digits: &str, radix: u32) -> String {
    const LIMB: u64 = 1_000_000_000;
    // The least significant nine digits come first.
    let mut limbs = Vec::new();
    for digit in digits.chars().filter_map(|digit| digit.to_digit(radix)) {
        let mut carry = u64::from(digit);
        for limb in &mut limbs {
            carry += *limb * u64::from(radix);
            (*limb, carry) = (carry % LIMB, carry / LIMB);
        }
        limbs.extend((carry > 0).then_some(carry));
    }
    let mut text = format!("{}{}", if negative { "-" } else { "" }, limbs.pop().unwrap_or(0));
    for limb in limbs.iter().rev() {
        let _ = write!(text, "{limb:09}");
    }
    text
}

fn float(text: &str) -> Option<f64> {
    let bare: compact_str::CompactString = text.split('_').collect();
    let (negative, unsigned) = split_sign(&bare);
    let magnitude = if unsigned.eq_ignore_ascii_case(".inf") {
        f64::INFINITY
    } else if unsigned.eq_ignore_ascii_case(".nan") {
        f64::NAN
    } else {
        // From the right, so that the sum is rounded as SnakeYAML rounds it.
        let add = |(sum, scale): (f64, i32), group: &str| {
            Some((sum + group.parse::<f64>().ok()? * f64::from(scale), scale.wrapping_mul(60)))
        };
        unsigned.rsplit(':').try_fold((0.0, 1), add)?.0
    };
    Some(if negative { -magnitude } else { magnitude })
}
