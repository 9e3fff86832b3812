//! How each version of the API wraps a result, and the one table from refusals to statuses.

use ::http::{HeaderName, HeaderValue, Response, StatusCode, header};
use bytes::Bytes;
use http_body_util::Full;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use crate::failure::{Failure, Kind};

pub(super) type Reply = Response<Full<Bytes>>;
pub(super) type Answer = Result<Reply, Failure>;

pub(super) const JSON: &str = "application/json;charset=UTF-8";
pub(super) const TEXT: &str = "text/plain;charset=UTF-8";
/// Says why, where Nacos's body is a bare `false`.
const CAUSE: HeaderName = HeaderName::from_static("x-confluo-cause");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    V1,
    V2,
    V3,
}

/// The status of a refusal, and its code and title in v2 and v3.
pub(super) fn classify(kind: Kind) -> (StatusCode, u32, &'static str) {
    match kind {
        Kind::Missing => (StatusCode::BAD_REQUEST, 10000, "parameter missing"),
        Kind::Invalid => (StatusCode::BAD_REQUEST, 20002, "parameter validate error"),
        Kind::Denied => (StatusCode::FORBIDDEN, 10001, "access denied"),
        Kind::Throttled => (StatusCode::TOO_MANY_REQUESTS, 10001, "access denied"),
        Kind::NotFound => (StatusCode::NOT_FOUND, 20004, "resource not found"),
        Kind::Conflict => (StatusCode::INTERNAL_SERVER_ERROR, 20005, "resource conflict"),
        Kind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, 5034, "config content size is over limit"),
        Kind::TooManyGrays => (StatusCode::BAD_REQUEST, 20010, "too many gray releases"),
        Kind::OverLimit => (StatusCode::TOO_MANY_REQUESTS, 5033, "over quota"),
        Kind::NoSuchNamespace => (StatusCode::NOT_FOUND, 22001, "namespace not exist"),
        Kind::NamespaceExists => (StatusCode::BAD_REQUEST, 22002, "namespace already exist"),
        Kind::NoSuchService => (StatusCode::NOT_FOUND, 21008, "service not exist"),
        Kind::ServiceExists => (StatusCode::BAD_REQUEST, 21007, "service already exist"),
        Kind::NoSuchInstance => (StatusCode::NOT_FOUND, 21003, "instance not found"),
        Kind::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, 20009, "method not allowed"),
        Kind::Unsupported => (StatusCode::NOT_IMPLEMENTED, 40001, "not supported"),
        Kind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, 30000, "server error"),
    }
}

impl Api {
    /// A result that v1 sends bare.
    pub(super) fn result(self, data: impl Into<Value>) -> Reply {
        match self {
            Self::V1 => json(&data.into()),
            Self::V2 | Self::V3 => envelope(0, "success", data),
        }
    }

    /// A result that v1 too sends in an envelope, with a code and messages of its own.
    pub(super) fn wrapped(self, v1_message: Option<&str>, data: impl Into<Value>) -> Reply {
        match self {
            Self::V1 => envelope(200, v1_message, data),
            Self::V2 | Self::V3 => self.result(data),
        }
    }

    pub(super) fn refusal(self, failure: &Failure) -> Reply {
        let (status, code, title) = classify(failure.kind);
        let mut reply = match (self, failure.kind) {
            (Self::V1, Kind::Conflict) => bare_false(failure),
            (Self::V1, _) => body(TEXT, format!("{failure}\n")),
            (Self::V2 | Self::V3, _) => envelope(code, title, &*failure.message),
        };
        *reply.status_mut() = status;
        reply
    }
}

pub(super) fn body(media: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media));
    reply.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache,no-store"));
    // Or a page on another site could load a configuration as a script.
    reply.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    reply
}

pub(super) fn json(value: &Value) -> Reply {
    body(JSON, value.to_string())
}

pub(super) fn envelope(code: u32, message: impl Into<Value>, data: impl Into<Value>) -> Reply {
    body(JSON, envelope_text(code, message, data))
}

pub(super) fn envelope_text(code: u32, message: impl Into<Value>, data: impl Into<Value>) -> String {
    let mut envelope = json!({ "code": code, "message": message.into() });
    envelope["data"] = data.into();
    envelope.to_string()
}

pub(super) fn bare_false(failure: &Failure) -> Reply {
    let mut reply = body(JSON, "false");
    reply.headers_mut().insert(CAUSE, header_value(&failure.message));
    reply
}

/// Any text as a header's value, with what is not printable ASCII percent-encoded.
pub(super) fn header_value(text: &str) -> HeaderValue {
    HeaderValue::try_from(utf8_percent_encode(text, CONTROLS).to_string()).expect("printable ASCII is valid")
}

/// One object with the fields of both.
pub(super) fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}

pub(super) fn timestamp(milliseconds: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(milliseconds.cast_signed()).unwrap_or_default()
}
