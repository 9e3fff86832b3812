//! The bodies of requests.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;

use crate::failure::Failure;

const TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

pub(crate) trait RequestBody: Body<Error: std::error::Error + Send + Sync + 'static> {}

impl<B: Body<Error: std::error::Error + Send + Sync + 'static>> RequestBody for B {}

pub(crate) async fn receive(body: impl RequestBody, limit: usize) -> Result<Bytes, Failure> {
    let body = tokio::time::timeout(TIMEOUT, Limited::new(body, limit).collect()).await;
    let body = body.map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"))?;
    let body = body.map_err(|error| match error.is::<LengthLimitError>() {
        true => Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the limit is {limit} bytes")),
        false => Failure::bad_request(error),
    })?;
    Ok(body.to_bytes())
}

/// Whether the request declares this media type.
pub(crate) fn is(headers: &HeaderMap, media_type: &str) -> bool {
    let declared = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    declared.split(';').next().unwrap_or_default().trim().eq_ignore_ascii_case(media_type)
}
