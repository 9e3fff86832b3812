//! Configuration files, profiles, imports and placeholders, as Spring Boot reads them.

#![warn(missing_docs)]

mod bind;
mod directives;
mod document;
mod environment;
mod format;
pub mod import;
mod key;
mod name;
pub mod placeholder;
pub mod profile;
#[cfg(test)]
mod tests;
mod value;

pub use bind::{BindError, DataSize, Seconds};
pub use document::{Document, ParsedFile, Position, Property};
pub use environment::{Environment, EnvironmentError, Inputs, Origin, SourceKind};
pub use format::{Charset, Format, MAX_FILE_BYTES, ParseError, UnknownCharset, check_yaml, decode, parse};
pub use key::split_list_key;
pub use name::uniform;
pub use value::Value;
