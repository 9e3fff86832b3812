//! The part of gRPC that lies above HTTP/2: a few headers, and a length before each message.

#[cfg(feature = "client")]
mod channel;
mod framing;

#[cfg(feature = "client")]
pub use channel::{Channel, ChannelError, Incoming};
pub use framing::{Deframer, FrameError, frame};
use http::{HeaderName, HeaderValue};

/// The `content-type` of requests and responses.
pub const CONTENT_TYPE: HeaderValue = HeaderValue::from_static("application/grpc");
/// The trailer that ends a call, `0` for success.
pub const STATUS: HeaderName = HeaderName::from_static("grpc-status");
/// The trailer that explains a failure.
pub const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
