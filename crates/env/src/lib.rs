//! Configuration files, profiles, imports and placeholders, as Spring Boot reads them.

#![warn(missing_docs)]

mod bind;
mod directives;
mod document;
mod environment;
mod format;
pub mod import;
mod name;
pub mod placeholder;
pub mod profile;
mod value;

pub use bind::{BindError, DataSize, Seconds};
pub use document::{Document, ParsedFile, Position, Property};
pub use environment::{Environment, EnvironmentError, Inputs, Origin, SourceKind};
pub use format::{Charset, Format, MAX_FILE_BYTES, ParseError, UnknownCharset, decode, parse};
pub use value::Value;
