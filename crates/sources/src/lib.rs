//! Where configuration is written. Each back end is one module behind the traits in [`Source`] and [`Snapshot`].

#![warn(missing_docs)]

mod coordinates;
mod error;
mod freshness;
#[cfg(feature = "git")]
mod git;
mod native;
mod search;
mod source;
mod walk;
mod watch;

pub use coordinates::Coordinates;
pub use error::{SettingsError, SourceError};
#[cfg(feature = "git")]
pub use git::{GitBackend, GitSettings, Proxy, ProxySettings};
pub use native::{NativeBackend, NativeSettings};
pub use source::{Backend, Check, ContentId, Entry, Head, Restoration, Snapshot, Source, SourceStatus, State};
pub use walk::RULES;
