//! Nacos's gRPC. A session is one connection, and one task serves all of it.
//!
//! ```text
//! socket ─ cork ─ h2 ─ connection ─┬─ calls ─ requests ─ the core's configurations
//!                                  │             │                │ changes
//!                                  └─ stream ─ session: listens, fuzzy watches ─ pushes
//! ```
//!
//! Nothing here waits for a client: a writer only leaves a note in each session's mailbox.

mod answer;
mod calls;
mod connection;
mod cork;
mod fuzzy;
mod listens;
mod metrics;
mod naming;
mod pushes;
mod query;
mod requests;
mod session;
mod signal;
mod stream;
mod wire;

pub(crate) use connection::serve;
pub(crate) use metrics::Metrics;
