//! The protobuf envelope around every message.
//!
//! Text fields are held as [`Bytes`], which is the same on the wire and lets a payload be read without a copy.

use std::collections::BTreeMap;
use std::str;

use bytes::Bytes;
use prost::Message as _;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Call, Message, Reply, Status};
use crate::grpc;

/// The most request headers that a payload may have. Java sends about ten.
const MAX_HEADERS: usize = 64;
/// The most bytes of type name, address and headers. It bounds what decoding them allocates.
pub const MAX_METADATA: usize = 16 << 10;

/// Why a message cannot be read. It never quotes the message, which may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("the message is not a Nacos payload: {0}")]
    Envelope(#[from] prost::DecodeError),
    #[error("the message has more than {MAX_HEADERS} headers or {MAX_METADATA} bytes of them")]
    Headers,
    #[error("the body is not valid JSON, at line {line}, column {column}")]
    Syntax { line: usize, column: usize },
    #[error("the body has a field of the wrong type, at line {line}, column {column}")]
    Field { line: usize, column: usize },
}

/// One message: a type name, request headers and a JSON body. It has no `Debug`, as both may hold secrets.
#[derive(Clone, Default)]
pub struct Payload {
    metadata: Metadata,
    json: Bytes,
}

#[derive(prost::Message)]
struct Envelope {
    /// An encoded [`Metadata`], kept so until its size is known.
    #[prost(bytes = "bytes", tag = "2")]
    metadata: Bytes,
    #[prost(message, required, tag = "3")]
    body: Any,
}

#[derive(prost::Message)]
struct Any {
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Clone, prost::Message)]
struct Metadata {
    #[prost(bytes = "bytes", tag = "3")]
    kind: Bytes,
    #[prost(message, repeated, tag = "7")]
    headers: Vec<Header>,
    #[prost(bytes = "bytes", tag = "8")]
    client_ip: Bytes,
}

#[derive(Clone, prost::Message)]
struct Header {
    #[prost(bytes = "bytes", tag = "1")]
    name: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

/// A request as it is written. The Rust SDK cannot parse a push without `headers` and a string `requestId`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a, T> {
    headers: BTreeMap<&'a str, &'a str>,
    request_id: &'a str,
    module: &'a str,
    #[serde(flatten)]
    body: &'a T,
}

impl Payload {
    /// A message of any type, from its JSON text.
    pub fn new(kind: &'static str, json: impl Into<Bytes>) -> Self {
        Self { metadata: Metadata { kind: kind.into(), ..Metadata::default() }, json: json.into() }
    }

    /// A request or a push. The answer to a push repeats `request_id`.
    pub fn request<T: Call>(body: &T, request_id: &str) -> Self {
        Self::new(T::TYPE, to_json(&Request { headers: BTreeMap::new(), request_id, module: T::MODULE, body }))
    }

    /// A response or an ack.
    pub fn reply<T: Message>(reply: &Reply<T>) -> Self {
        Self::new(T::TYPE, to_json(reply))
    }

    /// Adds a request header.
    pub fn with_header(mut self, name: &'static str, value: impl Into<Bytes>) -> Self {
        self.metadata.headers.push(Header { name: name.into(), value: value.into() });
        self
    }

    /// States the sender's address.
    pub fn with_client_ip(mut self, address: impl Into<Bytes>) -> Self {
        self.metadata.client_ip = address.into();
        self
    }

    /// The message with its gRPC prefix, ready to send.
    pub fn frame(&self) -> Bytes {
        let metadata = self.metadata.encode_to_vec().into();
        grpc::frame(&Envelope { metadata, body: Any { value: self.json.clone() } })
    }

    /// Reads a whole message, given without its gRPC prefix.
    pub fn decode(message: Bytes) -> Result<Self, PayloadError> {
        Self::open(Envelope::decode(message)?)
    }

    /// Reads the type and headers from the start of a message, where every SDK writes them. The body is left empty.
    pub fn peek(start: Bytes) -> Option<Self> {
        let mut envelope = Envelope::default();
        // This fails where the message is cut off, and keeps the fields before that.
        let _ = envelope.merge(start);
        Self::open(envelope).ok().filter(|payload| !payload.kind().is_empty())
    }

    fn open(envelope: Envelope) -> Result<Self, PayloadError> {
        if envelope.metadata.len() > MAX_METADATA {
            return Err(PayloadError::Headers);
        }
        let metadata = Metadata::decode(envelope.metadata)?;
        if metadata.headers.len() > MAX_HEADERS {
            return Err(PayloadError::Headers);
        }
        Ok(Self { metadata, json: envelope.body.value })
    }

    /// The name of the message's type.
    pub fn kind(&self) -> &str {
        text(&self.metadata.kind)
    }

    /// The address that the sender claims to have, or nothing. It proves no identity.
    pub fn client_ip(&self) -> &str {
        text(&self.metadata.client_ip)
    }

    /// A request header, by a name in any case, or nothing.
    pub fn header(&self, name: &str) -> &str {
        let found = self.metadata.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name.as_bytes()));
        found.map_or("", |header| text(&header.value))
    }

    /// The body as it was sent.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// Parses the body, whatever its type name says.
    pub fn body<T: DeserializeOwned>(&self) -> Result<T, PayloadError> {
        serde_json::from_slice(&self.json).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            if error.is_data() { PayloadError::Field { line, column } } else { PayloadError::Syntax { line, column } }
        })
    }

    /// The outcome in a response, and the id in a push or an ack.
    pub fn status(&self) -> Result<Status, PayloadError> {
        self.body()
    }
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

fn to_json(body: &impl Serialize) -> Vec<u8> {
    // Only a map whose keys are not strings could fail, and no message has one.
    serde_json::to_vec(body).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nacos::config::{ConfigPublishRequest, ConfigQueryResponse};
    use crate::nacos::session::ClientDetectionRequest;

    #[test]
    fn has_the_field_numbers_of_the_nacos_proto() {
        let payload = Payload::new("T", "{}").with_header("a", "b").with_client_ip("ip");
        let expected = b"\0\0\0\0\x17\x12\x0f\x1a\x01T\x3a\x06\x0a\x01a\x12\x01b\x42\x02ip\x1a\x04\x12\x02{}";
        assert_eq!(payload.frame(), &expected[..]);

        let read = Payload::decode(Bytes::from_static(&expected[5..])).unwrap();
        assert_eq!((read.kind(), read.header("A"), read.header("c"), read.client_ip()), ("T", "b", "", "ip"));
        assert_eq!(read.json(), "{}");
    }

    #[test]
    fn peeks_at_the_headers_of_a_message_that_is_cut_off() {
        let message = Payload::new("T", vec![b' '; 1000]).with_header("accessToken", "t").frame().slice(5..);
        assert_eq!(Payload::peek(message.slice(..100)).unwrap().header("accessToken"), "t");
        assert!(Payload::peek(message.slice(..10)).is_none());
    }

    #[test]
    fn refuses_too_many_headers() {
        let many = (0..=MAX_HEADERS).fold(Payload::new("T", "{}"), |payload, _| payload.with_header("a", "b"));
        let long = Payload::new("T", "{}").with_header("a", vec![b'b'; MAX_METADATA]);
        for payload in [many, long] {
            assert!(matches!(Payload::decode(payload.frame().slice(5..)), Err(PayloadError::Headers)));
        }
    }

    #[test]
    fn writes_what_strict_sdks_require_and_no_nulls() {
        let push = Payload::request(&ClientDetectionRequest {}, "7");
        assert_eq!(push.json(), r#"{"headers":{},"requestId":"7","module":"internal"}"#);
        let failure = Payload::reply(&Reply::<ConfigQueryResponse>::failed(300, "absent"));
        assert_eq!(
            failure.json(),
            r#"{"resultCode":500,"errorCode":300,"success":false,"message":"absent","lastModified":0,"beta":false}"#
        );
    }

    #[test]
    fn reads_null_and_unknown_fields_and_never_quotes_a_bad_one() {
        let json = r#"{"dataId":"a","tenant":null,"additionMap":{"type":"yaml","tag":null},"later":[1]}"#;
        let request: ConfigPublishRequest = Payload::new("T", json).body().unwrap();
        assert_eq!((&*request.data_id, &*request.tenant, &*request.addition_map.kind), ("a", "", "yaml"));

        let error = Payload::new("T", r#"{"additionMap":"hunter2"}"#).body::<ConfigPublishRequest>().err().unwrap();
        assert_eq!(error.to_string(), "the body has a field of the wrong type, at line 1, column 24");
    }
}
