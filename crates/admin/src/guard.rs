//! What a request must pass before any handler sees it, and before its body is read.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts, Request};
use axum::http::request::Parts as Head;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use confluo_core::access::{AuthError, Credentials};

use crate::error::ApiError;
use crate::extract::User;
use crate::openapi::Input;
use crate::sign_in::cookie::SESSION;
use crate::{Parts, State};

/// The header in which a request with a cookie repeats its session's secret.
pub const CSRF_HEADER: &str = "x-csrf-token";

/// Nothing from elsewhere, nothing inline, and no way for a script to have text parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// The address that a request is from, behind any trusted proxies.
#[derive(Clone, Copy)]
pub(crate) struct Client(pub(crate) IpAddr);

impl Input for Client {}

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Head, _: &S) -> Result<Self, ApiError> {
        head.extensions.get().copied().ok_or_else(|| ApiError::internal("the route is outside the guard"))
    }
}

/// For everything but the probes: the rules about addresses, and the headers that keep a browser safe.
pub(crate) async fn screen(parts: State, mut request: Request, next: Next) -> Response {
    let is_console = request.headers().contains_key(CSRF_HEADER);
    let mut response = match locate(&parts, &request) {
        Ok(client) => {
            request.extensions_mut().insert(client);
            next.run(request).await
        }
        Err(error) => error.into_response(),
    };
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    // A challenge for Basic would put the browser's own dialog over the console.
    if let Some(challenge) = headers.get_mut(header::WWW_AUTHENTICATE).filter(|_| is_console) {
        *challenge = HeaderValue::from_static("Bearer");
    }
    response
}

/// For the API. Another site may link to the console, but not call this.
pub(crate) async fn same_site(request: Request, next: Next) -> Result<Response, ApiError> {
    if is_cross_site(request.headers(), host(request.uri(), request.headers()).as_ref()) {
        return Err(ApiError::forbidden("requests from the pages of other sites are refused"));
    }
    Ok(next.run(request).await)
}

/// For all that is not open to everybody.
pub(crate) async fn admit(
    parts: State,
    Client(address): Client,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (mut head, body) = request.into_parts();
    let user = identify(&parts, &head, address).await?;
    head.extensions.insert(user);
    Ok(next.run(Request::from_parts(head, body)).await)
}

fn locate(parts: &Parts, request: &Request) -> Result<Client, ApiError> {
    // A page can point its own name at this address. With authentication on, it still lacks a password.
    let is_known = || host(request.uri(), request.headers()).is_some_and(|host| is_ours(host.host(), &parts.hosts));
    if !parts.access.enabled() && !is_known() {
        return Err(ApiError::forbidden(
            "with authentication off, call this server by its address or add the host name to confluo.admin.hosts",
        ));
    }
    let ConnectInfo::<SocketAddr>(peer) =
        request.extensions().get().ok_or_else(|| ApiError::internal("the peer's address is unknown"))?;
    let forwarded_for = request.headers().get_all("x-forwarded-for").iter().map(HeaderValue::as_bytes);
    let address = parts.access.network().client(peer.ip(), forwarded_for);
    if parts.access.network().admits(address) { Ok(Client(address)) } else { Err(AuthError::Address.into()) }
}

async fn identify(parts: &Parts, head: &Head, address: IpAddr) -> Result<User, ApiError> {
    let authorization = head.headers.get(header::AUTHORIZATION);
    if let Some(cookie) = SESSION.get(&head.headers).filter(|_| authorization.is_none() && parts.access.enabled()) {
        let session = parts.access.session(cookie).await?.ok_or(AuthError::Invalid)?;
        if !head.method.is_safe() && !head.headers.get(CSRF_HEADER).is_some_and(|it| session.vouches_for(it.as_bytes()))
        {
            return Err(ApiError::forbidden("the request lacks its session's X-CSRF-Token: load the page again"));
        }
        return Ok(User { caller: session.caller.clone(), address, session: Some(session) });
    }
    let credentials = authorization.map_or(Credentials::None, |value| Credentials::Header(value.as_bytes()));
    Ok(User { caller: parts.access.authenticate(credentials, address).await?, address, session: None })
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
