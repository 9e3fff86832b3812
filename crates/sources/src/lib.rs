//! Where configuration is written. Each back end is one module behind the traits in [`Source`] and [`Snapshot`].

#![warn(missing_docs)]

mod coordinates;
mod error;
mod source;

pub use coordinates::Coordinates;
pub use error::SourceError;
pub use source::{Backend, Check, ContentId, Entry, Head, Snapshot, Source, SourceStatus, State};
