//! The one table from what went wrong to Spring's statuses and error body.

use std::sync::atomic::{AtomicI64, Ordering};

use confluo_core::access::{AuthError, Caller};
use confluo_core::fleet::WatchError;
use confluo_core::views::ViewError;
use confluo_sources::SourceError;
use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};
use jiff::Timestamp;
use serde_json::json;

use crate::{JSON, Reply};

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
    header: Option<(HeaderName, HeaderValue)>,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), header: None }
    }

    pub(crate) fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn broken(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub(crate) fn denied(caller: &Caller) -> Self {
        Self::new(StatusCode::FORBIDDEN, format!("{} lacks the right for this route", caller.name()))
    }

    pub(crate) fn method(allowed: &'static str) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes {allowed}"))
            .with(ALLOW, HeaderValue::from_static(allowed))
    }

    fn with(self, name: HeaderName, value: HeaderValue) -> Self {
        Self { header: Some((name, value)), ..self }
    }

    /// Boot's error body, with the message that Boot leaves out by default.
    pub(crate) fn reply(self, path: &str) -> Reply {
        let Self { status, message, header } = self;
        let now = Timestamp::now();
        if status.is_server_error() && is_first_in_second(now) {
            tracing::error!(path, status = status.as_u16(), cause = message, "a request failed");
        }
        let body = json!({
            "timestamp": format!("{now:.3}"),
            "status": status.as_u16(),
            "error": status.canonical_reason(),
            "message": message,
            "path": path,
        });
        let mut reply = crate::reply(status, JSON, body.to_string());
        reply.headers_mut().extend(header);
        reply
    }
}

/// A fleet that retries must not flood the log. The metrics count every failure.
fn is_first_in_second(now: Timestamp) -> bool {
    static LOGGED: AtomicI64 = AtomicI64::new(0);
    LOGGED.swap(now.as_second(), Ordering::Relaxed) != now.as_second()
}

impl From<ViewError> for Failure {
    fn from(error: ViewError) -> Self {
        let status = match &error {
            ViewError::Source(SourceError::NoSuchLabel(_) | SourceError::NoSuchRepository(_)) => StatusCode::NOT_FOUND,
            ViewError::Source(SourceError::BadRequest(_) | SourceError::TokenMissing(_)) => StatusCode::BAD_REQUEST,
            ViewError::Source(SourceError::TokenRefused { status: 401, .. }) => StatusCode::UNAUTHORIZED,
            ViewError::Source(SourceError::Unavailable { .. }) => StatusCode::SERVICE_UNAVAILABLE,
            ViewError::Denied(_) | ViewError::Source(SourceError::TokenRefused { .. }) => StatusCode::FORBIDDEN,
            ViewError::Source(SourceError::Refused { .. }) | ViewError::Broken(_) | ViewError::Interrupted => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, error)
    }
}

impl From<AuthError> for Failure {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Missing | AuthError::Invalid => Self::new(StatusCode::UNAUTHORIZED, error)
                .with(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"Confluo\", charset=\"UTF-8\"")),
            AuthError::Throttled { retry_after } => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, error).with(RETRY_AFTER, retry_after.as_secs().max(1).into())
            }
            AuthError::Address => Self::new(StatusCode::FORBIDDEN, error),
        }
    }
}

impl From<WatchError> for Failure {
    fn from(error: WatchError) -> Self {
        match error {
            WatchError::View(error) => error.into(),
            WatchError::Invalid(_) => Self::bad_request(error),
            WatchError::Full => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}
