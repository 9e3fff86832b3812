//! Parameters beneath a path in AWS Systems Manager.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::Aws;
use crate::keyed::{Fault, Found, Nature, Order, Outcome, Query, Service, Wanted, each};
use crate::{Coordinates, KeyedBackend, Pass, SettingsError, Surroundings};

/// The settings under `spring.cloud.config.server.awsparamstore`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct ParameterStoreSettings {
    region: Option<String>,
    endpoint: Option<String>,
    origin: String,
    prefix: String,
    profile_separator: String,
    recursive: bool,
    decrypt_values: bool,
    max_results: u8,
}

impl Default for ParameterStoreSettings {
    fn default() -> Self {
        let (origin, prefix, profile_separator) = ("aws:ssm:parameter:".into(), "/config".into(), "-".into());
        Self {
            region: None,
            endpoint: None,
            origin,
            prefix,
            profile_separator,
            recursive: true,
            decrypt_values: true,
            max_results: 10,
        }
    }
}

struct ParameterStore {
    nature: Nature,
    settings: ParameterStoreSettings,
    aws: Aws,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    #[serde(default)]
    parameters: Vec<Parameter>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    name: String,
    value: String,
}

impl ParameterStoreSettings {
    /// Checks the settings.
    pub fn open(&self, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        if !(1..=10).contains(&self.max_results) {
            return Err(SettingsError::new("max-results", "AWS takes 1 to 10"));
        }
        let aws = Aws::new("ssm", self.region.as_deref(), self.endpoint.as_deref(), "ssm")?;
        let name = format!("awsparamstore:{}{}", aws.http.base, self.prefix);
        let nature = Nature { name, default_label: None, is_secret: true, takes_passes: false };
        Ok(KeyedBackend::new(ParameterStore { nature, settings: self.clone(), aws }, surroundings))
    }
}

impl ParameterStore {
    async fn beneath(&self, path: &str) -> Outcome {
        let ParameterStoreSettings { recursive, decrypt_values, max_results, .. } = self.settings;
        let mut input = json!({ "Path": path, "Recursive": recursive, "WithDecryption": decrypt_values, "MaxResults": max_results });
        let mut all = BTreeMap::new();
        // Nothing can be stored at a path with other characters, and to ask would fail the whole round.
        let mut has_more = path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        // A page can be empty and still not be the last.
        while has_more {
            let page: Page = self.aws.call("AmazonSSM.GetParametersByPath", &input).await.map_err(|(_, it)| it)?;
            all.extend(
                page.parameters.into_iter().map(|it| (it.name.replacen(path, "", 1).replace('/', "."), it.value)),
            );
            has_more = page.next_token.as_ref().is_some_and(|token| !token.is_empty());
            input["NextToken"] = json!(page.next_token);
        }
        Found::documents([all.into_iter().collect()])
    }
}

impl Service for ParameterStore {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let ParameterStoreSettings { prefix, profile_separator, origin, .. } = &self.settings;
        let order = Order::standard(at).with_default_profile().on_label(None);
        order
            .places()
            .map(|place| place.keyed(format!("{prefix}/{}/", place.joined(profile_separator)), origin))
            .collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        each(queries, |query| self.beneath(&query.address.key))
    }
}
