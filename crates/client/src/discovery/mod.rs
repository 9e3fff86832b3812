//! Finding the instances of a service, and spreading requests over them.
//!
//! ```
//! use confluo_client::discovery::{Balancer, Instance, Static, Strategy};
//!
//! # #[tokio::main] async fn main() -> Result<(), confluo_client::discovery::DiscoveryError> {
//! let discovery = Static::default().with("pay", [Instance::new("10.0.0.1", 80), Instance::new("10.0.0.2", 80)]);
//! let pay = Balancer::new(discovery, "pay", Strategy::RoundRobin).await?;
//! assert_ne!(pay.pick()?.url(), pay.pick()?.url());
//! # Ok(()) }
//! ```

mod balance;
mod composite;
mod fixed;
#[cfg(feature = "nacos")]
mod nacos;
mod stream;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use confluo_env::{BindError, Environment};
pub use futures_util::future::BoxFuture;

pub use self::balance::{Balanced, Balancer, Strategy};
pub use self::composite::{Cached, Composite};
pub use self::fixed::Static;
#[cfg(feature = "nacos")]
pub use self::nacos::{Nacos, Registration};
pub use self::stream::discover;

/// How often a source that cannot tell of changes is asked again.
const POLL: Duration = Duration::from_secs(10);

/// Knows where services are.
pub trait Discovery: Send + Sync + 'static {
    /// A service's instances, healthy or not. An empty list means that there are none, never that it is not known.
    fn instances<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Vec<Instance>, DiscoveryError>>;

    /// The names of all services, sorted.
    fn services(&self) -> BoxFuture<'_, Result<Vec<String>, DiscoveryError>>;

    /// Completes when the instances may have changed since this call, which comes before the read that it follows.
    fn changed(&self, _service: &str) -> BoxFuture<'static, ()> {
        Box::pin(async { tokio::time::sleep(POLL).await })
    }
}

impl<D: Discovery + ?Sized> Discovery for Arc<D> {
    fn instances<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Vec<Instance>, DiscoveryError>> {
        (**self).instances(service)
    }

    fn services(&self) -> BoxFuture<'_, Result<Vec<String>, DiscoveryError>> {
        (**self).services()
    }

    fn changed(&self, service: &str) -> BoxFuture<'static, ()> {
        (**self).changed(service)
    }
}

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// The registry cannot be reached.
    #[error("the registry cannot be reached: {0}")]
    Unavailable(String),
    /// The settings or the request are wrong, or the right is lacking.
    #[error("{0}")]
    Invalid(String),
    /// The service has no healthy instance.
    #[error("service {0} has no healthy instance")]
    NoInstance(String),
}

impl From<BindError> for DiscoveryError {
    fn from(error: BindError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// One provider of a service.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    /// A name or an address.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Its share of the requests, relative to the others. At 0 it gets none.
    pub weight: f64,
    /// Whether the registry takes it to work.
    pub healthy: bool,
    /// What it says of itself. `secure=true` means TLS.
    pub metadata: BTreeMap<String, String>,
}

impl Instance {
    /// A healthy one of weight 1.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port, weight: 1.0, healthy: true, metadata: BTreeMap::new() }
    }

    /// `http://host:port`, or the same with `https`.
    pub fn url(&self) -> String {
        let scheme = if self.metadata.get("secure").is_some_and(|flag| flag == "true") { "https" } else { "http" };
        match self.host.contains(':') && !self.host.starts_with('[') {
            true => format!("{scheme}://[{}]:{}", self.host, self.port),
            false => format!("{scheme}://{}:{}", self.host, self.port),
        }
    }

    /// Addresses a request to this instance, keeping its path and query.
    pub fn aim<B>(&self, mut request: http::Request<B>) -> Result<http::Request<B>, http::Error> {
        let mut target = self.url().parse::<http::Uri>()?.into_parts();
        target.path_and_query = request.uri().path_and_query().cloned().or(target.path_and_query);
        *request.uri_mut() = http::Uri::from_parts(target)?;
        Ok(request)
    }

    pub(crate) fn is_usable(&self) -> bool {
        self.healthy && self.weight > 0.0
    }
}

/// What the settings describe: the instances of `spring.cloud.discovery.client.simple`, and then Nacos if
/// `spring.cloud.nacos` says where it is.
pub fn configured(environment: &Environment) -> Result<Composite, DiscoveryError> {
    let composite = Composite::default().with(Static::configured(environment)?);
    #[cfg(feature = "nacos")]
    if ["discovery", "server-addr"].iter().any(|key| environment.origin(&format!("spring.cloud.nacos.{key}")).is_some())
    {
        return Ok(composite.with(Nacos::configured(environment)?));
    }
    Ok(composite)
}
