//! The parameters that the routes of service discovery share.

use std::collections::BTreeMap;

use confluo_core::access::Right;
use confluo_core::registry::{Address, Instance, Registry, ServiceKey};
use confluo_protocol::nacos::naming::Metadata;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Kind};
use crate::http::call::Call;
use crate::naming::service_key;

impl Call<'_> {
    pub(super) fn registry(&self) -> &Registry {
        &self.shared.registry
    }

    /// The service that the parameters name, if the caller has `right` to it.
    pub(super) fn service(&self, right: Right) -> Result<ServiceKey, Failure> {
        let form = &self.form;
        let service = service_key(form.text("namespaceId"), form.text("groupName"), form.required("serviceName")?)?;
        Ok(service.authorized(&self.caller, right)?)
    }

    pub(super) fn cluster(&self) -> &str {
        self.form.given("clusterName").unwrap_or_else(|| self.form.text("cluster"))
    }

    pub(super) fn instance_address(&self) -> Result<Address, Failure> {
        let host = self.form.required("ip")?;
        self.form.required("port")?;
        Ok(Address::new(host, self.number("port")?.unwrap_or_default(), self.cluster())?)
    }

    pub(super) fn instance(&self) -> Result<Instance, Failure> {
        Ok(Instance {
            weight: self.number("weight")?.unwrap_or(1.0),
            healthy: self.flag("healthy")?.unwrap_or(true),
            enabled: self.enabled()?.unwrap_or(true),
            metadata: self.metadata()?.unwrap_or_default().into(),
            ..Instance::at(self.instance_address()?)
        })
    }

    pub(super) fn enabled(&self) -> Result<Option<bool>, Failure> {
        Ok(self.flag("enabled")?.or(self.flag("enable")?))
    }

    pub(super) fn is_ephemeral(&self) -> Result<bool, Failure> {
        Ok(self.flag("ephemeral")?.unwrap_or(true))
    }

    /// A JSON object, or a comma list of `name=value`.
    pub(super) fn metadata(&self) -> Result<Option<BTreeMap<String, String>>, Failure> {
        let Some(text) = self.value("metadata") else { return Ok(None) };
        let pairs = if text.trim_start().starts_with('{') {
            serde_json::from_str(text).ok().map(|Metadata(pairs)| pairs)
        } else {
            text.split(',').map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into()))).collect()
        };
        pairs.map(Some).ok_or_else(|| not_a("metadata", "a JSON object of texts, or a list of name=value"))
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>, Failure> {
        // Python writes `True`.
        let parse = |text: &str| [true, false].into_iter().find(|&flag| text.eq_ignore_ascii_case(word(flag)));
        self.value(name).map(|text| parse(text).ok_or_else(|| not_a(name, "true or false"))).transpose()
    }

    pub(super) fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        self.value(name).map(|text| text.trim().parse().map_err(|_| not_a(name, "a number in range"))).transpose()
    }

    pub(super) fn json<T: DeserializeOwned>(&self, name: &str, shape: &str) -> Result<Option<T>, Failure> {
        self.value(name).map(|text| serde_json::from_str(text).map_err(|_| not_a(name, shape))).transpose()
    }

    /// SDKs spell a value that they lack in their own language's way.
    fn value(&self, name: &str) -> Option<&str> {
        self.form.given(name).filter(|text| !matches!(*text, "null" | "None" | "undefined"))
    }
}

fn word(flag: bool) -> &'static str {
    if flag { "true" } else { "false" }
}

fn not_a(name: &str, shape: &str) -> Failure {
    Kind::Invalid.because(format_args!("parameter `{name}` must be {shape}"))
}
