//! The one shape of every error, and the status that each cause gets.

use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use confluo_core::access::{AccessError, AuthError, Denied};
use confluo_core::archive::ArchiveError;
use confluo_core::configs::ConfigError;
use confluo_store::StoreError;

use crate::wire::Failure;

#[derive(Debug)]
pub(crate) struct ApiError {
    status: StatusCode,
    message: String,
    retry_after: Option<Duration>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), retry_after: None }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(crate) fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("there is no {what}"))
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }

    pub(crate) fn into_message(self) -> String {
        self.message
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::warn!(status = self.status.as_u16(), cause = self.message, "an admin request failed");
        }
        let error = self.status.canonical_reason().unwrap_or_default().to_lowercase().replace(' ', "_");
        let mut response = (self.status, Json(Failure { error, message: self.message })).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Basic realm=\"Confluo\", charset=\"UTF-8\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        if let Some(wait) = self.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, wait.as_secs().into());
        }
        response
    }
}

impl From<AuthError> for ApiError {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Missing | AuthError::Invalid => Self::new(StatusCode::UNAUTHORIZED, error),
            AuthError::Address => Self::forbidden(error),
            AuthError::Throttled { retry_after } => {
                Self { retry_after: Some(retry_after), ..Self::new(StatusCode::TOO_MANY_REQUESTS, error) }
            }
        }
    }
}

impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Self::forbidden(denied)
    }
}

impl From<AccessError> for ApiError {
    fn from(error: AccessError) -> Self {
        match error {
            AccessError::Invalid(_) => Self::invalid(error),
            AccessError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error),
            AccessError::Exists(_) | AccessError::LastAdministrator => Self::new(StatusCode::CONFLICT, error),
            AccessError::PasswordFile { .. } => Self::internal(error),
            AccessError::Store(error) => error.into(),
        }
    }
}

impl From<ConfigError> for ApiError {
    fn from(error: ConfigError) -> Self {
        use ConfigError::*;
        let status = match error {
            Invalid(_) | Malformed { .. } => StatusCode::BAD_REQUEST,
            TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Conflict { .. }
            | NamespaceExists(_)
            | TooManyGrays { .. }
            | TooManyListens(_)
            | OverQuota(_)
            | ReadOnly { .. } => StatusCode::CONFLICT,
            NoSuchNamespace(_) => StatusCode::NOT_FOUND,
            Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Store(error) => return error.into(),
        };
        Self::new(status, error)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        let status = match error {
            StoreError::Invalid(_) => StatusCode::BAD_REQUEST,
            StoreError::Conflict { .. } => StatusCode::CONFLICT,
            StoreError::Full => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<ArchiveError> for ApiError {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::TooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            ArchiveError::Zip(_) | ArchiveError::Entry { .. } => Self::invalid(error),
        }
    }
}
