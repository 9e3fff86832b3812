//! Nacos's HTTP API, versions 1 to 3.
//!
//! A path names a resource. Unless that is one of the few open ones, its handler takes a [`Call`], which exists only
//! once the caller is known and hands out keys only with the right to them.

mod call;
mod configs;
mod form;
mod history;
mod namespaces;
mod naming;
mod open;
mod poll;
mod read;
mod reply;
mod route;
mod search;
mod transfer;
mod users;

use std::net::{IpAddr, SocketAddr};

use ::http::request::Parts;
use ::http::{Method, Request, Response, header};
use bytes::Bytes;
use confluo_core::access::{AuthError, Caller, Credentials};
use http_body::Body;
use http_body_util::Full;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use self::call::Call;
use self::form::{Form, MAX_ANONYMOUS_BODY, MAX_BODY};
use self::reply::{Answer, Api};
use self::route::Route;
use crate::failure::{Failure, Kind};
use crate::{Nacos, Shared};

#[derive(Default)]
pub(crate) struct Metrics {
    requests: Counter,
    refusals: Counter,
    held_polls: Gauge,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("http_requests", "HTTP requests", metrics.requests.clone());
        registry.register("http_refusals", "HTTP requests that were refused or failed", metrics.refusals.clone());
        registry.register("long_polls", "Long polls that are being held", metrics.held_polls.clone());
        metrics
    }
}

impl Nacos {
    /// Answers one request to the HTTP port. Dropping the future ends a long poll.
    pub async fn serve_http<B>(&self, request: Request<B>, peer: SocketAddr) -> Response<Full<Bytes>>
    where
        B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
    {
        let (head, body) = request.into_parts();
        let (api, route) = Route::of(head.uri.path());
        self.0.http.requests.inc();
        self.0.answer(api, route, &head, body, peer.ip()).await.unwrap_or_else(|failure| {
            self.0.http.refusals.inc();
            // The query is left out: it may hold a token, a password or content.
            tracing::debug!(%peer, method = %head.method, path = head.uri.path(), kind = ?failure.kind, "refused");
            api.refusal(&failure)
        })
    }
}

impl Shared {
    async fn answer<B>(&self, api: Api, route: Route, head: &Parts, body: B, peer: IpAddr) -> Answer
    where
        B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
    {
        let forwarded_for = head.headers.get_all(&call::FORWARDED_FOR).into_iter().map(|value| value.as_bytes());
        let address = self.access.network().client(peer, forwarded_for);
        if !self.access.network().admits(address) {
            return Err(AuthError::Address.into());
        }
        // With no credentials to lack, any page that the operator visits could post a form here.
        if !self.access.enabled() && head.method != Method::GET && head.headers.contains_key(header::ORIGIN) {
            return Err(Kind::Denied.because("while authentication is off, web pages may not send changes"));
        }
        let mut form = Form::from_query(head.uri.query().unwrap_or_default())?;
        let known = match (route, credentials(head, &form)) {
            (Route::Open(_), _) => None,
            (_, Credentials::None) if self.access.enabled() => None,
            (_, credentials) => Some(self.caller(credentials, address).await?),
        };
        if !body.is_end_stream() {
            let limit = if known.is_some() { MAX_BODY } else { MAX_ANONYMOUS_BODY };
            Box::pin(form.add_body(&head.headers, body, limit)).await?;
        }
        let resource = match route {
            Route::Open(resource) => return Box::pin(open::answer(self, api, resource, head, &form, address)).await,
            Route::Guarded(resource) => resource,
        };
        let caller = match known {
            Some(caller) => caller,
            None => self.caller(credentials(head, &form), address).await?,
        };
        route::dispatch(resource, &Call { shared: self, api, head, form, caller, address }).await
    }

    async fn caller(&self, credentials: Credentials<'_>, address: IpAddr) -> Result<Caller, Failure> {
        match self.access.recognize(credentials, address) {
            Some(caller) => Ok(caller),
            None => Ok(Box::pin(self.access.authenticate(credentials, address)).await?),
        }
    }
}

/// A token comes before a name and password, which on the user routes are the subject and not the caller.
fn credentials<'a>(head: &'a Parts, form: &'a Form<'_>) -> Credentials<'a> {
    if let Some(token) = form.given("accessToken").or_else(|| call::header(head, &call::ACCESS_TOKEN)) {
        Credentials::Token(token)
    } else if let Some(authorization) = head.headers.get(header::AUTHORIZATION) {
        Credentials::Header(authorization.as_bytes())
    } else if let Some((name, password)) = form.given("username").zip(form.given("password")) {
        Credentials::Password { name, password }
    } else {
        Credentials::None
    }
}
