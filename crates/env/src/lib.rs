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
pub mod pattern;
pub mod placeholder;
pub mod profile;
#[cfg(test)]
mod tests;
mod value;

pub use bind::{BindError, DataSize, Problem, Seconds, Violations};
pub use document::{Document, ParsedFile, Position, Property};
pub use environment::{
    Candidate, Environment, EnvironmentError, Explanation, Inputs, Loaded, Origin, Rank, Request, Resource, Resources,
    Scheme, SchemeError, Source, SourceKind, Stamps,
};
pub use format::{Charset, Format, MAX_FILE_BYTES, ParseError, UnknownCharset, check_yaml, decode, parse};
pub use key::split_list_key;
pub use name::uniform;
pub use value::Value;
