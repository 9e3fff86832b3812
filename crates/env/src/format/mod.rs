//! From the bytes of a file to its documents.

mod charset;
mod json;
mod lines;
mod properties;
mod toml;
mod xml;
mod yaml;

use std::borrow::Cow;
use std::fmt;

use compact_str::{CompactString, ToCompactString};

pub use charset::{Charset, UnknownCharset, decode};
pub use yaml::check_yaml;

use crate::{Document, ParsedFile, Position, Property, Value};

/// The largest file that [`parse`] reads.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The most keys in one file.
const MAX_KEYS: usize = 1_000_000;
/// The most text in one file once every key is spelled in full and every alias is expanded.
const MAX_FLAT_BYTES: usize = 64 << 20;
/// The deepest nesting of lists and maps, which is also Spring's.
const MAX_DEPTH: usize = 50;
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
    /// TOML, which applications read and a config server does not.
    Toml,
    /// JSON, of which the same holds.
    Json,
}

/// Extensions with their dot, weakest first.
pub(crate) type Extensions = &'static [(&'static str, Format)];

impl Format {
    /// What an application looks for.
    pub(crate) const ALL: Extensions = &[
        (".json", Self::Json),
        (".toml", Self::Toml),
        (".yaml", Self::Yaml),
        (".yml", Self::Yaml),
        (".xml", Self::Xml),
        (".properties", Self::Properties),
    ];
    /// What Spring knows, and so what a config server looks for.
    pub(crate) const SERVED: Extensions = Self::ALL.split_at(2).1;

    /// The format of an extension that a config server reads, given without its dot and in any case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Self::among(Self::SERVED, extension)
    }

    /// The format that a file's name promises, if a config server reads it.
    pub fn from_path(path: &str) -> Option<Self> {
        Self::from_extension(path.rsplit_once('.')?.1)
    }

    /// The format that a file's name or a bare extension promises, TOML and JSON included.
    pub fn of(name: &str) -> Option<Self> {
        Self::among(Self::ALL, name.rsplit('.').next()?)
    }

    pub(crate) fn among(extensions: Extensions, extension: &str) -> Option<Self> {
        extensions.iter().find(|(known, _)| known[1..].eq_ignore_ascii_case(extension)).map(|(_, format)| *format)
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
        Format::Toml => toml::read(&text, &mut output)?,
        Format::Json => json::read(&text, &mut output)?,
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

fn too_deep(position: Position) -> ParseError {
    ParseError::at(position, format!("lists and maps are nested more than {MAX_DEPTH} deep"))
}

/// Extends a flat key by a map's key.
fn push_key(path: &mut String, key: &str) {
    if !path.is_empty() && !key.starts_with('[') {
        path.push('.');
    }
    path.push_str(key);
}

/// Extends a flat key by a list's index.
fn push_index(path: &mut String, index: usize) {
    path.extend(["[", &index.to_compact_string(), "]"]);
}

/// A number, with its text where that differs from how it prints.
fn number(value: Value, text: &str, position: Position) -> Property {
    let prints_so = match &value {
        Value::Int(number) => number.to_compact_string() == text,
        other => compact_str::format_compact!("{other}") == text,
    };
    Property { value, position: Some(position), written: (!prints_so).then(|| text.into()) }
}
