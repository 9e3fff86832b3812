//! From bytes to text.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::Encoding;
use serde::de::{Deserialize, Deserializer, Error as _};

use super::ParseError;
use crate::Position;

/// The encoding of files that have no byte order mark: the setting `confluo.charset`. UTF-8 by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charset(&'static Encoding);

/// A label that names no [`Charset`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown charset `{0}`; some known ones are UTF-8, ISO-8859-1, GBK, Shift_JIS and windows-1251")]
pub struct UnknownCharset(String);

impl Default for Charset {
    fn default() -> Self {
        Self(encoding_rs::UTF_8)
    }
}

impl FromStr for Charset {
    type Err = UnknownCharset;

    /// Takes the labels of the WHATWG Encoding Standard, also with extra punctuation as in `Latin-1` or `UTF_8`.
    fn from_str(label: &str) -> Result<Self, UnknownCharset> {
        let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
        find(label)
            .or_else(|| find(&label.replace(['-', '_'], "")))
            .map(Self)
            .ok_or_else(|| UnknownCharset(label.into()))
    }
}

impl<'de> Deserialize<'de> for Charset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

/// The text of a file. A byte order mark wins over `charset` and is dropped; no byte is ever replaced.
pub fn decode(bytes: &[u8], charset: Charset) -> Result<Cow<'_, str>, ParseError> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((charset.0, 0));
    let bytes = &bytes[mark..];
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        let name = encoding.name();
        let cause = format!("not valid {name}; save the file as UTF-8, or set confluo.charset to its encoding");
        ParseError::at(Position::after(&valid_prefix(bytes, encoding)), cause)
    })
}

fn valid_prefix(bytes: &[u8], encoding: &'static Encoding) -> String {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
    // Stops at the first bad byte, which is all that is wanted here.
    let _ = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    text
}
