//! What all messages have in common: a type name, lenient fields and, in a response, the outcome.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

/// A JSON body that travels under a type name.
pub trait Message: Serialize + DeserializeOwned {
    /// The simple name of the Java class.
    const TYPE: &'static str;
}

/// A request, from either side, and the response that it gets.
pub trait Call: Message {
    /// The body of the answer.
    type Response: Message + Default;
    /// `internal`, `config` or `naming`.
    const MODULE: &'static str;
}

/// Declares JSON objects whose fields may each be absent or null, as SDKs differ in which they send.
macro_rules! objects {
    ($($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(deserialize_with = "crate::nacos::message::or_default")]
            pub $field: $type,
        )*}
    )*};
}

/// Names messages after their Rust types.
macro_rules! messages {
    ($($name:ident),*) => {$(
        impl $crate::nacos::Message for $name {
            const TYPE: &'static str = stringify!($name);
        }
    )*};
}

/// Pairs the requests of one module with their responses.
macro_rules! calls {
    ($module:literal: $($request:ident => $response:ident,)*) => {$(
        messages!($request, $response);
        impl $crate::nacos::Call for $request {
            type Response = $response;
            const MODULE: &'static str = $module;
        }
    )*};
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// The values of [`Status::error_code`].
pub mod code {
    /// In a query's response: there is no such configuration. Java then deletes its copy on disk.
    pub const NOT_FOUND: i32 = 300;
    /// The connection has no session. The client reconnects.
    pub const NO_SESSION: i32 = 301;
    /// The server does not serve this type of request.
    pub const NO_HANDLER: i32 = 302;
    /// A bad parameter.
    pub const INVALID: i32 = 400;
    /// Not logged in, or not allowed.
    pub const DENIED: i32 = 403;
    /// A fault in the server, or a missed compare-and-set.
    pub const FAILED: i32 = 500;
    /// The body cannot be parsed.
    pub const UNPARSABLE: i32 = 502;
    /// A limit has been reached.
    pub const OVER_LIMIT: i32 = 503;
    /// The fuzzy watch was refused, as there are too many.
    pub const TOO_MANY_PATTERNS: i32 = 50310;
    /// The fuzzy watch stands, but not all of its matches are reported.
    pub const TOO_MANY_MATCHES: i32 = 50311;
}

const SUCCEEDED: i32 = 200;
const FAILED: i32 = 500;

objects! {
    /// The outcome fields of a response. SDKs judge by different ones, so they must agree.
    #[derive(Debug)]
    Status {
        result_code: i32,
        error_code: i32,
        success: bool,
        #[serde(skip_serializing_if = "String::is_empty")]
        message: String,
        /// In an ack, the id of the push.
        #[serde(skip_serializing_if = "String::is_empty")]
        request_id: String,
    }
}

impl Status {
    /// A success.
    pub fn ok() -> Self {
        Self { result_code: SUCCEEDED, success: true, ..Self::default() }
    }

    /// A failure with one of the [`code`]s.
    pub fn failed(error_code: i32, message: impl Into<String>) -> Self {
        Self { result_code: FAILED, error_code, message: message.into(), ..Self::default() }
    }

    /// Judges by `resultCode` alone: Go acks with `success: false`.
    pub fn is_ok(&self) -> bool {
        self.result_code == SUCCEEDED
    }
}

/// A response as it is written: the outcome and the body in one JSON object.
#[derive(Serialize)]
pub struct Reply<T> {
    #[serde(flatten)]
    pub status: Status,
    #[serde(flatten)]
    pub body: T,
}

impl<T> Reply<T> {
    /// A success.
    pub fn ok(body: T) -> Self {
        Self { status: Status::ok(), body }
    }

    /// A failure. The body's plain fields are still written, as the Rust SDK requires them.
    pub fn failed(error_code: i32, message: impl Into<String>) -> Self
    where
        T: Default,
    {
        Self { status: Status::failed(error_code, message), body: T::default() }
    }
}
