//! JSON credentials in CredHub, reached with a client certificate or an OAuth2 token.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::http::{Http, Ssl, send};
use crate::keyed::{Address, Fault, Found, Nature, Order, Outcome, Query, Service, Wanted, each};
use crate::{Coordinates, KeyedBackend, Pass, ProxySettings, SettingsError, Surroundings};

const OAUTH: &str = "spring.security.oauth2.client";

/// The settings under `spring.cloud.config.server.credhub`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct CredHubSettings {
    url: String,
    path: String,
    default_label: Option<String>,
    ca_cert_files: Vec<String>,
    oauth2: OAuth,
    ssl: Ssl,
}

#[derive(Clone, Default, Deserialize)]
struct OAuth {
    registration_id: Option<String>,
}

/// The settings under `spring.security.oauth2.client`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct OAuthClients {
    registration: HashMap<String, Registration>,
    provider: HashMap<String, Provider>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Registration {
    provider: Option<String>,
    client_id: String,
    client_secret: SecretString,
    scope: Vec<String>,
}

#[derive(Clone, Deserialize)]
struct Provider {
    token_uri: Option<String>,
}

struct CredHub {
    nature: Nature,
    http: Http,
    path: String,
    /// The client, and where it gets a token.
    oauth: Option<(Registration, String)>,
    /// With the time from which it is not to be used.
    token: Mutex<Option<(SecretString, Instant)>>,
}

impl CredHubSettings {
    /// The files with credentials that these settings name.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.ssl.secret_files()
    }

    /// Errors about the OAuth2 client have keys that start with `spring.`.
    pub fn open(&self, clients: &OAuthClients, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        let oauth = self.oauth2.registration_id.as_ref().map(|id| {
            let unset = |key| SettingsError::new(&format!("{OAUTH}.{key}"), "it is not set");
            let client = clients.registration.get(id).ok_or_else(|| unset(format!("registration.{id}")))?;
            let provider = client.provider.as_ref().unwrap_or(id);
            let uri = clients.provider.get(provider).and_then(|provider| provider.token_uri.clone());
            Ok((client.clone(), uri.ok_or_else(|| unset(format!("provider.{provider}.token-uri")))?))
        });
        let (oauth, mut ssl) = (oauth.transpose()?, self.ssl.clone());
        ssl.more_trusted.clone_from(&self.ca_cert_files);
        if oauth.is_none() && ssl.certificate.is_none() {
            // Cloud Foundry gives each instance these.
            let variable = |name| std::env::var_os(name).map(PathBuf::from);
            (ssl.certificate, ssl.private_key) = (variable("CF_INSTANCE_CERT"), variable("CF_INSTANCE_KEY"));
        }
        let http = Http::new("url", &self.url, ssl, &ProxySettings::default())?;
        let default_label = Some(self.default_label.clone().unwrap_or("master".into()));
        let nature =
            Nature { name: format!("credhub:{}", http.base), default_label, is_secret: true, takes_passes: false };
        Ok(KeyedBackend::new(
            CredHub { nature, http, path: self.path.clone(), oauth, token: Mutex::default() },
            surroundings,
        ))
    }
}

impl CredHub {
    /// `refused` is one that has just been turned away.
    async fn token(&self, refused: Option<&SecretString>) -> Result<Option<SecretString>, Fault> {
        let Some((client, uri)) = &self.oauth else { return Ok(None) };
        let mut token = self.token.lock().await;
        let is_refused = |token: &SecretString| refused.is_some_and(|it| it.expose_secret() == token.expose_secret());
        if token.as_ref().is_none_or(|(token, until)| *until <= Instant::now() || is_refused(token)) {
            let scope = (!client.scope.is_empty()).then(|| ("scope", client.scope.join(" ")));
            let form: Vec<_> = [("grant_type", "client_credentials".to_owned())].into_iter().chain(scope).collect();
            let request =
                self.http.client().post(uri).basic_auth(&client.client_id, Some(client.client_secret.expose_secret()));
            let reply = send(request.form(&form)).await?;
            let answer: Value = reply.json().unwrap_or_default();
            let text = answer["access_token"].as_str().ok_or_else(|| reply.fault(reply.said("/error")))?;
            let life = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(60).min(86_400));
            *token = Some((text.into(), Instant::now() + life.mul_f32(0.9)));
        }
        Ok(token.as_ref().map(|(token, _)| token.clone()))
    }

    async fn get(&self, query: &[(&str, &str)]) -> Result<Value, Fault> {
        let ask = |token: &Option<SecretString>| {
            let request = self.http.get("api/v1/data").query(query);
            send(token.iter().fold(request, |request, token| request.bearer_auth(token.expose_secret())))
        };
        let token = self.token(None).await?;
        let mut reply = ask(&token).await?;
        if reply.status == 401 && token.is_some() {
            reply = ask(&self.token(token.as_ref()).await?).await?;
        }
        match reply.status {
            200 => reply.json(),
            // CredHub gives one answer for a credential that is gone and for one that may not be read. It was just listed.
            404 if query.len() > 1 => Err(Fault::Denied(format!("{}: {}", query[0].1, reply.said("/error")))),
            _ => Err(reply.fault(reply.said("/error"))),
        }
    }

    async fn beneath(&self, path: &str) -> Outcome {
        let listing = self.get(&[("path", path)]).await?;
        let listed =
            listing["credentials"].as_array().ok_or_else(|| Fault::other("its answer lists no credentials"))?;
        let mut merged = BTreeMap::new();
        for name in listed.iter().filter_map(|credential| credential["name"].as_str()) {
            match self.get(&[("name", name), ("current", "true")]).await?.pointer_mut("/data/0/value").map(Value::take)
            {
                Some(Value::Object(fields)) => merged.extend(fields),
                // The gate then refuses the path as it does a broken file.
                _ => return Ok(Some(Arc::new(Found::new(json!([name]).to_string())))),
            }
        }
        Found::documents([merged.into_iter().collect()])
    }
}

impl Service for CredHub {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let order = Order::standard(at).with_default_profile().only_with_profiles();
        let wanted = order.places().map(|place| {
            let parts = [place.application, place.profile.unwrap_or_default(), place.label.unwrap_or_default()];
            let folders = self.path.split('/').filter(|folder| !folder.is_empty()).chain(parts);
            let path = folders.fold(String::new(), |path, folder| path + "/" + folder);
            place.wanted(Address::key(path), format!("credhub-{}", parts.join("-")))
        });
        wanted.collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        each(queries, |query| self.beneath(&query.address.key))
    }

    fn serves_empty(&self, rank: usize) -> bool {
        rank == 0
    }
}
