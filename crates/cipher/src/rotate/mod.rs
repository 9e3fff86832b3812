//! Re-encrypts the values in a file and leaves every other byte alone.
//!
//! In a configuration file the parser says what the values are, a scan finds where they are written, and a second
//! parse proves that exactly those changed. In any other file the scan decides alone.

mod scan;

use std::collections::{HashMap, HashSet};

use confluo_env::{Charset, Format, ParsedFile, Property};
use memchr::memmem;
use secrecy::ExposeSecret;

use crate::{Error, Keys, MARKER, split_prefixes};
use scan::Candidate;

/// The hex digits of an IV and one block. Anything shorter is prose about cipher text.
const SHORTEST_CIPHER_TEXT: usize = 64;

/// A file under the current key.
#[derive(Debug)]
pub struct Rotated {
    /// The new content.
    pub bytes: Vec<u8>,
    /// How many values changed. With none, the content is as it was.
    pub values: usize,
    /// Lines with cipher text that is no value, such as in a comment. It stays under its old key.
    pub comments: Vec<usize>,
}

/// A file that cannot be rotated completely.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", .line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct RotateError {
    file: String,
    line: Option<usize>,
    cause: String,
}

impl Keys {
    /// Puts every `{cipher}` value of a file under the current default key, so prefixes are dropped.
    ///
    /// The name tells the format and appears in errors.
    pub fn rotate(&self, file_name: &str, bytes: &[u8]) -> Result<Rotated, RotateError> {
        let rotation = Rotation { keys: self, file: file_name };
        let Some((text, to_bytes)) = from_utf16(bytes) else { return rotation.run(bytes) };
        let rotated = rotation.run(text.as_bytes())?;
        let bytes = String::from_utf8_lossy(&rotated.bytes).encode_utf16().flat_map(to_bytes).collect();
        Ok(Rotated { bytes, ..rotated })
    }
}

struct Rotation<'a> {
    keys: &'a Keys,
    file: &'a str,
}

/// New cipher text, and the offset where the old one ends.
type Replacement = Option<(String, usize)>;

impl Rotation<'_> {
    fn run(&self, bytes: &[u8]) -> Result<Rotated, RotateError> {
        let narrow: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != 0).collect();
        if memmem::find_iter(&narrow, MARKER).count() != memmem::find_iter(bytes, MARKER).count() {
            return Err(self.error(None, "the encoding is not known; save it as UTF-8, or as UTF-16 with a BOM"));
        }
        let Some(format) = Format::from_path(self.file) else {
            return rewrite(bytes, |candidate| self.in_plain_text(candidate));
        };
        match self.parse(format, bytes) {
            Ok(parsed) => self.in_configuration(format, bytes, &parsed),
            Err(_) if memmem::find(bytes, b"cipher}").is_none() => rewrite(bytes, |_| Ok(None)),
            Err(error) => Err(error),
        }
    }

    fn in_plain_text(&self, candidate: &Candidate) -> Result<Replacement, RotateError> {
        let Some((text, end)) = candidate.readings().next().filter(|(text, _)| text.len() >= SHORTEST_CIPHER_TEXT)
        else {
            return Ok(None);
        };
        let fresh = self.renew(&String::from_utf8_lossy(text));
        Ok(Some((fresh.map_err(|error| self.error(Some(candidate.line), error))?, end)))
    }

    fn in_configuration(&self, format: Format, bytes: &[u8], before: &ParsedFile) -> Result<Rotated, RotateError> {
        let mut fresh = HashMap::new();
        for (key, property) in properties(before) {
            if let Some(old) = cipher_text(property) {
                let new = self.renew(&old).map_err(|error| self.error_at(key, property, error))?;
                fresh.insert(old.into_bytes(), new);
            }
        }
        let lengths: HashSet<usize> = fresh.keys().map(Vec::len).collect();
        let rotated = rewrite(bytes, |candidate| {
            let mut readings = candidate.readings().filter(|(text, _)| lengths.contains(&text.len()));
            Ok(readings.find_map(|(text, end)| Some((fresh.get(text)?.clone(), end))))
        })?;

        let after = self.parse(format, &rotated.bytes)?;
        let mut rewritten = properties(&after);
        for (key, old) in properties(before) {
            let is_right = |(new_key, new): (&str, &Property)| match cipher_text(old) {
                Some(text) => new_key == key && cipher_text(new).as_ref() == fresh.get(text.as_bytes()),
                None => new_key == key && old.value.to_text() == new.value.to_text(),
            };
            if !rewritten.next().is_some_and(is_right) {
                let advice = "cannot be rewritten in place; write its cipher text as a whole value with no escapes";
                return Err(self.error_at(key, old, advice));
            }
        }
        Ok(rotated)
    }

    fn renew(&self, text: &str) -> Result<String, Error> {
        self.keys.seal("", self.keys.decrypt(text)?.expose_secret())
    }

    /// Cipher text is ASCII, so a file in a legacy charset needs no exact decoding.
    fn parse(&self, format: Format, bytes: &[u8]) -> Result<ParsedFile, RotateError> {
        confluo_env::parse(format, String::from_utf8_lossy(bytes).as_bytes(), Charset::default())
            .map_err(|error| self.error(error.position.map(|position| position.line as usize), error.cause))
    }

    fn error_at(&self, key: &str, property: &Property, cause: impl std::fmt::Display) -> RotateError {
        self.error(property.position.map(|position| position.line as usize), format!("{key}: {cause}"))
    }

    fn error(&self, line: Option<usize>, cause: impl ToString) -> RotateError {
        RotateError { file: self.file.into(), line, cause: cause.to_string() }
    }
}

fn rewrite(
    bytes: &[u8],
    mut replace: impl FnMut(&Candidate) -> Result<Replacement, RotateError>,
) -> Result<Rotated, RotateError> {
    let mut rotated = Rotated { bytes: Vec::with_capacity(bytes.len()), values: 0, comments: Vec::new() };
    let mut copied = 0;
    for candidate in scan::candidates(bytes) {
        if let Some((fresh, end)) = replace(&candidate)? {
            rotated.bytes.extend(&bytes[copied..candidate.start]);
            rotated.bytes.extend(fresh.as_bytes());
            rotated.values += 1;
            copied = end;
        } else if bytes.get(candidate.start).is_some_and(|byte| byte.is_ascii_alphanumeric() || b"{\\".contains(byte)) {
            rotated.comments.push(candidate.line);
        }
    }
    rotated.bytes.extend(&bytes[copied..]);
    Ok(rotated)
}

fn properties(file: &ParsedFile) -> impl Iterator<Item = (&str, &Property)> {
    file.documents().iter().flat_map(|document| document.iter())
}

/// What follows the marker, as the scan reads it.
fn cipher_text(property: &Property) -> Option<String> {
    let (prefixes, body) = split_prefixes(property.value.as_str()?.strip_prefix(MARKER)?);
    Some(std::iter::once(prefixes).chain(body.split_ascii_whitespace()).collect())
}

type UnitToBytes = fn(u16) -> [u8; 2];

/// The text of a UTF-16 file, BOM included, and the way back to its bytes.
fn from_utf16(bytes: &[u8]) -> Option<(String, UnitToBytes)> {
    let (units @ [bom, ..], []) = bytes.as_chunks::<2>() else { return None };
    let (to_unit, to_bytes): (fn([u8; 2]) -> u16, UnitToBytes) = match bom {
        [0xff, 0xfe] => (u16::from_le_bytes, u16::to_le_bytes),
        [0xfe, 0xff] => (u16::from_be_bytes, u16::to_be_bytes),
        _ => return None,
    };
    let text = char::decode_utf16(units.iter().copied().map(to_unit)).collect::<Result<_, _>>().ok()?;
    Some((text, to_bytes))
}
