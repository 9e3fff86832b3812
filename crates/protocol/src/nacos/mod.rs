//! Nacos's gRPC protocol: JSON messages, each named by its type, inside one protobuf envelope.

#[macro_use]
mod message;

#[cfg(feature = "client")]
pub mod client;
pub mod config;
pub mod fuzzy;
pub mod naming;
mod payload;
pub mod session;

pub use message::{Call, Message, Reply, Status, code};
pub use payload::{MAX_METADATA, Payload, PayloadError};

/// The path of unary calls.
pub const CALL_PATH: &str = "/Request/request";
/// The path of the stream that carries a session's setup, the server's pushes and their acks.
pub const STREAM_PATH: &str = "/BiRequestStream/requestBiStream";
/// Clients add this to a server's HTTP port to find its gRPC port.
pub const GRPC_PORT_OFFSET: u16 = 1000;
/// The request header, and HTTP parameter, that carries the token from a login.
pub const ACCESS_TOKEN: &str = "accessToken";
