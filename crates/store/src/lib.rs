//! Confluo's own state: a revisioned log with guarded multi-key commits. It does not know what the records mean.
//!
//! ```text
//! commit() ──> queue ──> Driver::append ──> View::apply ──> reply
//!              batches   one sync a batch   in log order
//! ```
//!
//! ```
//! use confluo_store::{Proposal, Store, StoreError};
//!
//! # #[tokio::main] async fn main() -> Result<(), StoreError> {
//! let store = Store::in_memory().await?;
//! let create = Proposal::new().expect("user/ops", None).put("user/ops", "...");
//! assert_eq!(store.commit(create.clone()).await, Ok(1));
//! assert_eq!(store.commit(create).await, Err(StoreError::Conflict { key: "user/ops".into() }));
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

mod backup;
mod directory;
pub mod driver;
mod error;
pub mod frame;
mod proposal;
mod record;
mod sqlite;
mod store;
mod view;
mod writer;

pub use error::StoreError;
pub use proposal::{Guard, MAX_CHANGES, MAX_COMMIT_BYTES, MAX_KEY_BYTES, Proposal};
pub use record::{Change, Commit, History, Page, Record, Revision, Version, now_ms};
pub use sqlite::Sqlite;
pub use store::{Retention, Store};
pub use view::View;
