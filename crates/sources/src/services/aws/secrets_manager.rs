//! JSON secrets in AWS Secrets Manager.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::Aws;
use crate::keyed::{Address, DEFAULT_PROFILE, Fault, Found, Nature, Order, Outcome, Query, Service, Wanted, each};
use crate::{Coordinates, KeyedBackend, Pass, SettingsError, Surroundings};

/// The settings under `spring.cloud.config.server.aws-secretsmanager`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct SecretsManagerSettings {
    region: Option<String>,
    endpoint: Option<String>,
    origin: String,
    prefix: String,
    profile_separator: String,
    default_label: Option<String>,
    ignore_label: bool,
}

impl Default for SecretsManagerSettings {
    fn default() -> Self {
        let (origin, prefix, profile_separator) = ("aws:secrets:".into(), "/secret".into(), "-".into());
        Self {
            region: None,
            endpoint: None,
            origin,
            prefix,
            profile_separator,
            default_label: None,
            ignore_label: false,
        }
    }
}

struct SecretsManager {
    nature: Nature,
    settings: SecretsManagerSettings,
    aws: Aws,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Secret {
    /// A binary secret has none, and is then refused like any other that is not JSON.
    secret_string: Option<String>,
}

impl SecretsManagerSettings {
    /// Checks the settings.
    pub fn open(&self, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        let aws = Aws::new("secretsmanager", self.region.as_deref(), self.endpoint.as_deref(), "secretsmanager")?;
        let name = format!("awssecretsmanager:{}{}", aws.http.base, self.prefix);
        let nature = Nature { name, default_label: self.default_label.clone(), is_secret: true, takes_passes: false };
        Ok(KeyedBackend::new(SecretsManager { nature, settings: self.clone(), aws }, surroundings))
    }
}

impl SecretsManager {
    async fn secret(&self, Address { key, label, .. }: &Address) -> Outcome {
        // No secret has a name with other characters, and to ask would fail the whole round.
        if !key.chars().all(|c| c.is_ascii_alphanumeric() || "/_+=.@-".contains(c)) {
            return Ok(None);
        }
        let mut input = json!({ "SecretId": key });
        label.iter().for_each(|label| input["VersionStage"] = json!(label));
        match self.aws.call::<Secret>("secretsmanager.GetSecretValue", &input).await {
            Ok(secret) => Ok(Some(Arc::new(Found::new(format!("[{}]", secret.secret_string.unwrap_or("0".into())))))),
            // The second is for a secret that is scheduled for deletion.
            Err((code, _)) if matches!(&*code, "ResourceNotFoundException" | "InvalidRequestException") => Ok(None),
            Err((_, fault)) => Err(fault),
        }
    }
}

impl Service for SecretsManager {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let SecretsManagerSettings { prefix, profile_separator, origin, ignore_label, .. } = &self.settings;
        let order = Order::standard(at);
        let order =
            if at.profile_list().any(|it| it == DEFAULT_PROFILE) { order } else { order.with_default_profile() };
        let order = if *ignore_label { order.on_label(None) } else { order };
        let wanted = order.places().map(|place| {
            let mut wanted = place.keyed(format!("{prefix}/{}/", place.joined(profile_separator)), origin);
            wanted.address.label = place.label.map(Into::into);
            wanted
        });
        wanted.collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        each(queries, |query| self.secret(&query.address))
    }
}
