//! From the bytes of a file to its documents.

mod charset;
mod properties;
mod xml;
mod yaml;

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;

pub use charset::{Charset, UnknownCharset, decode};
pub use yaml::check_yaml;

use crate::{Document, ParsedFile, Position, Property};

/// The largest file that [`parse`] reads.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The most keys in one file.
const MAX_KEYS: usize = 1_000_000;
/// The most text in one file once every key is spelled in full and every alias is expanded.
const MAX_FLAT_BYTES: usize = 64 << 20;
/// The most documents in one file.
const MAX_DOCUMENTS: usize = 10_000;

/// The syntax of a configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Java's `.properties`, with Spring's documents and lists.
    Properties,
    /// Java's XML properties.
    Xml,
    /// YAML with the types of version 1.1.
    Yaml,
}

impl Format {
    /// Every extension that is looked for, weakest first.
    pub(crate) const EXTENSIONS: [(&str, Self); 4] =
        [(".yaml", Self::Yaml), (".yml", Self::Yaml), (".xml", Self::Xml), (".properties", Self::Properties)];

    /// The format of an extension, given without its dot and in any case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Self::EXTENSIONS.iter().find(|(known, _)| known[1..].eq_ignore_ascii_case(extension)).map(|(_, format)| *format)
    }

    /// The format that a file's name promises.
    pub fn from_path(path: &str) -> Option<Self> {
        Self::from_extension(path.rsplit_once('.')?.1)
    }
}

/// Why a file cannot be read. It never quotes a value, so it is safe to log and to send to a client.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ParseError {
    /// Where the trouble is, unless it is with the file as a whole.
    pub position: Option<Position>,
    /// What is wrong.
    pub cause: Cow<'static, str>,
}

impl ParseError {
    fn at(position: impl Into<Option<Position>>, cause: impl Into<Cow<'static, str>>) -> Self {
        Self { position: position.into(), cause: cause.into() }
    }

    /// The message in the usual `path:line:column: cause` form.
    pub fn in_file(&self, path: &str) -> String {
        locate(path, self.position, &self.cause)
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.cause)
    }
}

pub(crate) fn locate(path: &str, position: Option<Position>, cause: &str) -> String {
    match position {
        Some(position) => format!("{path}:{position}: {cause}"),
        None => format!("{path}: {cause}"),
    }
}

/// Reads a file into flat documents with the values and origins that Spring Boot gives them.
///
/// ```
/// use confluo_env::{Charset, Format, Value, parse};
///
/// let file = parse(Format::Yaml, b"pool:\n  sizes: [4, 010]\n", Charset::default())?;
/// let second = file.documents()[0].get("pool.sizes[1]").unwrap();
/// assert_eq!(second.value, Value::Int(8));
/// assert_eq!(second.position.unwrap().to_string(), "2:14");
/// # Ok::<(), confluo_env::ParseError>(())
/// ```
pub fn parse(format: Format, bytes: &[u8], charset: Charset) -> Result<ParsedFile, ParseError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(ParseError::at(None, format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let declared = if format == Format::Xml { xml::declared_charset(bytes)? } else { None };
    let text = decode(bytes, declared.unwrap_or(charset))?;
    if let Some(at) = memchr::memchr(0, text.as_bytes()) {
        let cause =
            "a NUL character: this is not text, or it is UTF-16 without a byte order mark (see confluo.charset)";
        return Err(ParseError::at(Position::after(&text[..at]), cause));
    }
    let mut output = Output::default();
    match format {
        Format::Properties => properties::read(&text, &mut output)?,
        Format::Xml => xml::read(&text, &mut output)?,
        Format::Yaml => yaml::read(&text, &mut output)?,
    }
    Ok(output.finished.into())
}

/// Collects the documents of one file, within the limits.
#[derive(Default)]
struct Output {
    finished: Vec<Document>,
    current: Document,
    keys: usize,
    bytes: usize,
}

impl Output {
    fn insert(&mut self, key: impl Into<CompactString>, property: Property) -> Result<(), ParseError> {
        let key = key.into();
        self.keys += 1;
        self.bytes += key.len() + property.written.as_deref().or(property.value.as_str()).map_or(0, str::len);
        if self.keys > MAX_KEYS {
            return Err(too_many_keys(property.position));
        }
        if self.bytes > MAX_FLAT_BYTES {
            let cause = format!("the keys and values expand to more than {} MiB", MAX_FLAT_BYTES >> 20);
            return Err(ParseError::at(property.position, cause));
        }
        self.current.insert(key, property);
        Ok(())
    }

    fn finish_document(&mut self) -> Result<(), ParseError> {
        if self.finished.len() == MAX_DOCUMENTS {
            let position = self.current.iter().find_map(|(_, property)| property.position);
            return Err(ParseError::at(position, format!("more than {MAX_DOCUMENTS} documents")));
        }
        self.finished.push(std::mem::take(&mut self.current));
        Ok(())
    }
}

fn too_many_keys(position: Option<Position>) -> ParseError {
    ParseError::at(position, format!("more than {MAX_KEYS} keys"))
}
