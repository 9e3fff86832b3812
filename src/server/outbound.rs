//! HTTP calls that the server makes. None follows a redirect or goes through a proxy.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use confluo_core::access::{AllowList, CallError as Refusal};
use confluo_core::fleet::CallError;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Method, RequestBuilder, Response, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ANSWER: usize = 8 << 20;

/// Calls the addresses that instances and policies name, if they are allowed.
pub(super) struct Outbound {
    allow: AllowList,
    clients: Clients,
}

/// Made at their first use, and apart: the system's authorities take time to load, and a small container has none.
#[derive(Default)]
pub(super) struct Clients {
    resolver: Option<Arc<Allowed>>,
    by_scheme: [OnceLock<Result<Client, String>>; 2],
}

/// The connection goes to the very addresses that were checked.
struct Allowed(AllowList);

impl Resolve for Allowed {
    fn resolve(&self, name: Name) -> Resolving {
        let allow = self.0.clone();
        Box::pin(async move { Ok(Box::new(allow.resolve(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}

impl Clients {
    pub(super) fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, CallError> {
        let is_secure = url.scheme() == "https";
        let client = self.by_scheme[usize::from(is_secure)].get_or_init(|| {
            let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
            let builder = builder.connect_timeout(CONNECT_TIMEOUT).pool_max_idle_per_host(0);
            let builder = self.resolver.clone().into_iter().fold(builder, |builder, it| builder.dns_resolver(it));
            let builder = if is_secure { builder } else { builder.tls_certs_only([]) };
            builder.build().map_err(|error| innermost(&error).to_string())
        });
        Ok(client.as_ref().map_err(|cause| CallError::Failed(cause.clone()))?.request(method, url))
    }
}

impl Outbound {
    pub(super) fn new(allow: AllowList) -> Self {
        Self { clients: Clients { resolver: Some(Arc::new(Allowed(allow.clone()))), ..Clients::default() }, allow }
    }

    pub(super) async fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, CallError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| CallError::Forbidden("it is not an HTTP URL".into()))?;
        // An address that is written out never reaches the resolver.
        match self.allow.resolve(url.host_str().unwrap_or_default().trim_matches(['[', ']']), 0).await {
            Ok(_) => self.clients.request(method, url),
            Err(refusal @ Refusal::NotAllowed) => Err(CallError::Forbidden(refusal.to_string())),
            Err(error) => Err(CallError::Failed(error.to_string())),
        }
    }
}

pub(super) async fn send(request: RequestBuilder, timeout: Duration) -> Result<Response, CallError> {
    request.timeout(timeout).send().await.map_err(failure)
}

/// The body of a success.
pub(super) async fn body(mut response: Response) -> Result<Vec<u8>, CallError> {
    if !response.status().is_success() {
        return Err(CallError::Answered(response.status().to_string()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER {
            return Err(CallError::Answered(format!("more than {} MiB", MAX_ANSWER >> 20)));
        }
    }
    Ok(body)
}

/// Only the innermost cause, as the outer ones quote the URL.
fn failure(error: reqwest::Error) -> CallError {
    match innermost(&error) {
        cause if cause.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::ConnectionRefused) => {
            CallError::Closed
        }
        cause => CallError::Failed(cause.to_string()),
    }
}

pub(crate) fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, innermost)
}
