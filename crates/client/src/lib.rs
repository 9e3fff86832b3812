//! Layered, explained and safely reloaded configuration for applications.
//!
//! ```
//! use std::time::Duration;
//!
//! use confluo_client::Config;
//!
//! #[derive(serde::Deserialize)]
//! struct Database {
//!     url: String,
//!     max_conns: u32,
//!     timeout: Duration,
//! }
//!
//! let config = Config::builder()
//!     .resource("application.yml", b"db: {url: 'postgres://localhost/shop', max-conns: 4, timeout: 5s}")
//!     .variables([("DB_MAX_CONNS", "20")])
//!     .load()?;
//! let database = config.live::<Database>("db")?;
//! assert_eq!(database.read().max_conns, 20);
//!
//! // A change that does not fit is refused whole, and the last good values stay.
//! assert!(config.set("db.timeout", "soon").is_err());
//! assert_eq!(database.read().timeout, Duration::from_secs(5));
//! # Ok::<(), confluo_client::Error>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `config-server` (default) | `configserver:` imports, from Confluo or Spring Cloud Config Server |
//! | `nacos` (default) | `nacos:` imports |
//! | `cipher` | `{cipher}` values and Java key stores |
//! | `actuator` | `Config::actuator`, an axum router |
//! | `logging` | `Config::log_filter` |
//! | `discovery` | the module `discovery` |
//! | `kafka`, `rabbit` | the module `bus` |
//! | `schema` | `schema`, which describes a bound type to the server's gate |
//! | `async` | `Config::reload_async` and `Live::derive_async` |
//!
//! With none of them it needs neither tokio nor a C compiler.

#![warn(missing_docs)]

#[cfg(feature = "actuator")]
mod actuator;
mod background;
mod backoff;
mod builder;
#[cfg(feature = "bus")]
pub mod bus;
mod cipher;
mod config;
#[cfg(feature = "config-server")]
mod config_server;
#[cfg(feature = "discovery")]
pub mod discovery;
mod error;
mod events;
mod last_good;
mod live;
#[cfg(feature = "logging")]
mod logging;
#[cfg(feature = "nacos")]
mod nacos;
#[cfg(feature = "net")]
mod net;
mod reload;
mod remote;
#[cfg(feature = "async")]
mod runtime;
#[cfg(feature = "schema")]
mod schema;

pub use confluo_env::{
    BindError, Candidate, Charset, DataSize, Document, Environment, EnvironmentError, Explanation, Format, Loaded,
    Origin, ParsedFile, Problem, Property, Rank, Request, Resource, Scheme, SchemeError, Seconds, Source, SourceKind,
    Violations, parse,
};

pub use self::background::Trigger;
pub use self::builder::Builder;
pub use self::config::{Config, Status};
pub use self::error::Error;
pub use self::events::{Changed, EventStream, Events, ListenerFailed, Rejected, Subscription};
pub use self::live::{Live, Read, Snapshot};
#[cfg(feature = "logging")]
pub use self::logging::LogFilter;
#[cfg(feature = "schema")]
pub use self::schema::schema;
