//! Stands between one instance and the server, and fails the requests that it is told to.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;

use crate::support::net::url;
use crate::support::web::{self, Web};

pub(super) struct Proxy {
    pub(super) web: Web,
    /// What the paths that fail start with.
    failing: Arc<Mutex<Option<&'static str>>>,
}

impl Proxy {
    pub(super) fn to(server: u16) -> Result<Self> {
        let (failing, client) = (Arc::<Mutex<Option<&str>>>::default(), web::client()?);
        let rule = failing.clone();
        let pass = async move |uri: Uri, headers: HeaderMap| {
            if rule.lock().is_ok_and(|rule| rule.is_some_and(|start| uri.path().starts_with(start))) {
                return Err(StatusCode::SERVICE_UNAVAILABLE);
            }
            let response = client.get(url(server, uri.path())).headers(headers).send().await;
            let response = response.map_err(|_| StatusCode::BAD_GATEWAY)?;
            let (status, headers) = (response.status(), response.headers().clone());
            Ok((status, headers, response.bytes().await.map_err(|_| StatusCode::BAD_GATEWAY)?).into_response())
        };
        Ok(Self { web: Web::serve(Router::new().fallback(pass))?, failing })
    }

    pub(super) fn fail(&self, start: Option<&'static str>) {
        *self.failing.lock().expect("no holder panics") = start;
    }
}
