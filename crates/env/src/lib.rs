//! Configuration files, profiles, imports and placeholders, as Spring Boot reads them.

#![warn(missing_docs)]

mod document;
mod value;

pub use document::{Document, ParsedFile, Position, Property};
pub use value::Value;
