//! The JSON of `/api/v1/`, for the server and the command line alike.
//!
//! Requests refuse unknown fields, so that a mistyped condition is never ignored. Types that hold content or a password
//! have no `Debug`.

mod configs;
mod fleet;
mod overview;
mod served;
mod services;
mod sign_in;
mod transfer;
mod users;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::configs::*;
pub use self::fleet::*;
pub use self::overview::*;
pub use self::served::*;
pub use self::services::*;
pub use self::sign_in::*;
pub use self::transfer::*;
pub use self::users::*;

/// The body of every error.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The status in words, such as `not_found`.
    pub error: String,
    /// The cause, for people.
    pub message: String,
}

/// Part of a list, chosen by the parameters `offset` and `limit`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The length of the whole list, where it is known.
    pub total: Option<usize>,
    /// The `offset` of the next page, if there is one.
    pub next: Option<u64>,
}
