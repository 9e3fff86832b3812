//! Where configuration is written. Each back end is one module behind the traits in [`Source`] and [`Snapshot`].

#![warn(missing_docs)]
// What back ends share is used in full only when all are built.
#![cfg_attr(not(all(feature = "git", feature = "services")), allow(dead_code, unused_imports))]

mod composite;
mod coordinates;
mod error;
mod freshness;
#[cfg(feature = "git")]
mod git;
mod keyed;
mod native;
mod pace;
mod pool;
mod proxy;
mod search;
#[cfg(feature = "services")]
pub mod services;
mod shape;
mod source;
mod subversion;
mod walk;
mod watch;

pub use composite::CompositeBackend;
pub use coordinates::{Coordinates, Pass};
pub use error::{SettingsError, SourceError};
#[cfg(feature = "git")]
pub use git::{GitBackend, GitSettings};
pub use keyed::{KeyedBackend, ReadingSettings, Surroundings};
pub use native::{NativeBackend, NativeSettings};
pub use proxy::{Proxy, ProxySettings};
pub use shape::{Member, Members, Record, Records, Shape};
pub use source::{Backend, Check, ContentId, Entry, Head, Restoration, Snapshot, Source, SourceStatus, State};
pub use subversion::{SubversionBackend, SubversionSettings};
pub use walk::RULES;
