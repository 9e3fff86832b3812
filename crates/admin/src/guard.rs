//! What a request must pass before any handler sees it, and before its body is read.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, Request};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use confluo_core::access::Credentials;

use crate::error::ApiError;
use crate::extract::User;
use crate::{Parts, State};

pub(crate) async fn admit(parts: State, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let mut response = match identify(&parts, &head).await {
        Ok(user) => {
            head.extensions.insert(user);
            next.run(Request::from_parts(head, body)).await
        }
        Err(error) => error.into_response(),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn identify(parts: &Parts, head: &axum::http::request::Parts) -> Result<User, ApiError> {
    let host = host(&head.uri, &head.headers);
    if is_cross_site(&head.headers, host.as_ref()) {
        return Err(ApiError::forbidden("requests from the pages of other sites are refused"));
    }
    // A page can point its own name at this address. With authentication on, it still lacks a password.
    if !parts.access.enabled() && !host.as_ref().is_some_and(|host| is_ours(host.host(), &parts.hosts)) {
        return Err(ApiError::forbidden(
            "with authentication off, call this server by its address or add the host name to confluo.admin.hosts",
        ));
    }
    let ConnectInfo::<SocketAddr>(peer) =
        head.extensions.get().ok_or_else(|| ApiError::internal("the peer's address is unknown"))?;
    let forwarded_for = head.headers.get_all("x-forwarded-for").iter().map(HeaderValue::as_bytes);
    let address = parts.access.network().client(peer.ip(), forwarded_for);
    let authorization = head.headers.get(header::AUTHORIZATION);
    let credentials = authorization.map_or(Credentials::None, |value| Credentials::Header(value.as_bytes()));
    Ok(User { caller: parts.access.authenticate(credentials, address).await?, address })
}

fn host(uri: &Uri, headers: &HeaderMap) -> Option<Authority> {
    uri.authority().cloned().or_else(|| headers.get(header::HOST)?.as_bytes().try_into().ok())
}

/// Browsers send remembered Basic credentials with any page's requests. They say where a request is from in
/// `Sec-Fetch-Site` or, over plain HTTP, in `Origin`. Other clients send neither.
fn is_cross_site(headers: &HeaderMap, host: Option<&Authority>) -> bool {
    match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site != "same-origin" && site != "none",
        (None, Some(origin)) => !Uri::try_from(origin.as_bytes())
            .is_ok_and(|origin| origin.scheme().is_some() && origin.authority() == host),
        (None, None) => false,
    }
}

fn is_ours(host: &str, names: &[String]) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || names.iter().map(String::as_str).chain(["localhost"]).any(|name| name.eq_ignore_ascii_case(host))
}
