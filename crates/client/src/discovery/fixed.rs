//! Instances that are written down.

use std::collections::BTreeMap;
use std::future::{pending, ready};

use confluo_env::Environment;
use serde::Deserialize;

use super::{BoxFuture, Discovery, DiscoveryError, Instance};

/// A list that does not change.
#[derive(Clone, Debug, Default)]
pub struct Static(BTreeMap<String, Vec<Instance>>);

#[derive(Deserialize)]
#[serde(try_from = "Written")]
struct Listed(Instance);

#[derive(Deserialize)]
struct Written {
    uri: String,
    weight: Option<f64>,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

impl TryFrom<Written> for Listed {
    type Error = &'static str;

    fn try_from(Written { uri, weight, mut metadata }: Written) -> Result<Self, Self::Error> {
        let uri: http::Uri = uri.parse().map_err(|_| "`uri` is not a URL")?;
        let is_secure = uri.scheme_str() == Some("https");
        metadata.extend(is_secure.then(|| ("secure".to_owned(), "true".to_owned())));
        let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        let instance = Instance::new(uri.host().ok_or("`uri` has no host")?, port);
        Ok(Self(Instance { weight: weight.unwrap_or(1.0), metadata, ..instance }))
    }
}

impl Static {
    /// Reads `spring.cloud.discovery.client.simple.instances.NAME[n].{uri,weight,metadata}`.
    pub fn configured(environment: &Environment) -> Result<Self, DiscoveryError> {
        let services: BTreeMap<String, Vec<Listed>> =
            environment.bind("spring.cloud.discovery.client.simple.instances")?;
        Ok(services
            .into_iter()
            .fold(Self::default(), |all, (name, list)| all.with(name, list.into_iter().map(|it| it.0))))
    }

    /// Adds instances to a service.
    #[must_use]
    pub fn with(mut self, service: impl Into<String>, instances: impl IntoIterator<Item = Instance>) -> Self {
        self.0.entry(service.into()).or_default().extend(instances);
        self
    }
}

impl Discovery for Static {
    fn instances<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Vec<Instance>, DiscoveryError>> {
        Box::pin(ready(Ok(self.0.get(service).cloned().unwrap_or_default())))
    }

    fn services(&self) -> BoxFuture<'_, Result<Vec<String>, DiscoveryError>> {
        Box::pin(ready(Ok(self.0.keys().cloned().collect())))
    }

    fn changed(&self, _: &str) -> BoxFuture<'static, ()> {
        Box::pin(pending())
    }
}
