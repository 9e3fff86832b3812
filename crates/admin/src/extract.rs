//! What handlers take from a request. All of it fails with an [`ApiError`].

use std::net::IpAddr;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts as Head;
use confluo_core::access::{Caller, Right, Session};
use confluo_core::audit::Actor;
use confluo_core::configs::Key;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::MAX_PAGE;
use crate::error::ApiError;
use crate::wire::Page;

/// Whoever the guard let in.
#[derive(Clone)]
pub(crate) struct User {
    pub(crate) caller: Caller,
    pub(crate) address: IpAddr,
    /// If a cookie did it.
    pub(crate) session: Option<Session>,
}

impl User {
    pub(crate) fn actor(&self) -> Actor {
        self.caller.at(self.address)
    }

    pub(crate) fn may(&self, right: Right, key: &Key) -> bool {
        self.caller.may(right, key.namespace(), key.group(), key.data_id())
    }

    /// The key of these names, if the user has `right` on it.
    pub(crate) fn key(&self, right: Right, namespace: &str, group: &str, data_id: &str) -> Result<Key, ApiError> {
        let key = Key::new(namespace, group, data_id)?;
        if !self.may(right, &key) {
            return Err(ApiError::forbidden(format_args!(
                "user {} may not {} {key}",
                self.caller.name(),
                right.word()
            )));
        }
        Ok(key)
    }
}

impl<S: Sync> FromRequestParts<S> for User {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Head, _: &S) -> Result<Self, ApiError> {
        head.extensions.get().cloned().ok_or_else(|| ApiError::internal("the route is outside the guard"))
    }
}

/// A user who has the right `administer`.
pub(crate) struct Administrator(pub(crate) Actor);

impl<S: Sync> FromRequestParts<S> for Administrator {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Head, state: &S) -> Result<Self, ApiError> {
        let user = User::from_request_parts(head, state).await?;
        if !user.caller.is_administrator() {
            return Err(ApiError::forbidden(format_args!("user {} is not an administrator", user.caller.name())));
        }
        Ok(Self(user.actor()))
    }
}

/// The parameters in the path.
pub(crate) struct Path<T>(pub(crate) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Head, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(head, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| ApiError::invalid(rejection.body_text()))
    }
}

/// The parameters in the query.
pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Head, _: &S) -> Result<Self, ApiError> {
        let query = axum::extract::Query::try_from_uri(&head.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| ApiError::invalid(rejection.body_text()))
    }
}

/// A JSON body.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        axum::Json::from_request(request, state).await.map(|json| Self(json.0)).map_err(|rejection| {
            let status = Some(rejection.status()).filter(|status| *status != StatusCode::UNPROCESSABLE_ENTITY);
            ApiError::new(status.unwrap_or(StatusCode::BAD_REQUEST), rejection.body_text())
        })
    }
}

/// The `offset` and `limit` of a query.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    pub(crate) offset: usize,
    #[schemars(range(min = 1, max = MAX_PAGE))]
    pub(crate) limit: usize,
}

impl Default for Paging {
    fn default() -> Self {
        Self { offset: 0, limit: 100 }
    }
}

impl Paging {
    /// The page of a list that is at hand in full.
    pub(crate) fn cut<A, B>(&self, all: impl ExactSizeIterator<Item = A>, show: impl FnMut(A) -> B) -> Page<B> {
        let total = all.len();
        self.page(all.skip(self.offset).take(self.limit).map(show).collect(), total)
    }

    pub(crate) fn page<T>(&self, items: Vec<T>, total: usize) -> Page<T> {
        let next = Some(self.offset.saturating_add(self.limit)).filter(|next| *next < total);
        Page { items, total: Some(total), next: next.map(|next| next as u64) }
    }
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Head, state: &S) -> Result<Self, ApiError> {
        let Query::<Self>(paging) = Query::from_request_parts(head, state).await?;
        if !(1..=MAX_PAGE).contains(&paging.limit) {
            return Err(ApiError::invalid(format_args!("limit is 1 to {MAX_PAGE}")));
        }
        Ok(paging)
    }
}

/// The same, for a list that is given whole unless they are set.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Window {
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Window {
    pub(crate) fn cut<T>(&self, all: Vec<T>) -> Vec<T> {
        all.into_iter().skip(self.offset.unwrap_or(0)).take(self.limit.unwrap_or(usize::MAX)).collect()
    }
}
