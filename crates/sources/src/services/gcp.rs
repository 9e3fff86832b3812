//! Labelled secrets in Google Cloud Secret Manager.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::{BoxFuture, join_all};
use gcp_auth::{CustomServiceAccount, TokenProvider};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::http::{Http, send};
use crate::keyed::{Address, DEFAULT_PROFILE, Fault, Found, Nature, Outcome, Place, Query, Service, Wanted};
use crate::{Coordinates, KeyedBackend, Pass, SettingsError, SourceError, Surroundings};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const ACCESS: &str = "secretmanager.versions.access";
const SECRETS_AT_ONCE: usize = 16;

/// The settings under `spring.cloud.config.server.gcp-secret-manager`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct GcpSettings {
    application_label: String,
    profile_label: String,
    token_mandatory: bool,
    project_id: Option<String>,
    allowed_project_ids: Vec<String>,
    service_account: Option<PathBuf>,
    /// There is only one.
    version: Option<IgnoredAny>,
    endpoint: String,
    resource_manager_endpoint: String,
}

impl Default for GcpSettings {
    fn default() -> Self {
        Self {
            application_label: "application".into(),
            profile_label: "profile".into(),
            token_mandatory: true,
            project_id: None,
            allowed_project_ids: Vec::new(),
            service_account: None,
            version: None,
            endpoint: "https://secretmanager.googleapis.com".into(),
            resource_manager_endpoint: "https://cloudresourcemanager.googleapis.com".into(),
        }
    }
}

struct Gcp {
    nature: Nature,
    settings: GcpSettings,
    secrets: Http,
    projects: Http,
    credentials: OnceCell<Arc<dyn TokenProvider>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default, alias = "secrets", alias = "versions")]
    items: Vec<Item>,
    #[serde(default)]
    next_page_token: String,
}

#[derive(Deserialize)]
struct Item {
    /// `projects/P/secrets/S`, and for a version `/versions/N` too.
    name: String,
    #[serde(default)]
    labels: HashMap<String, String>,
}

impl Item {
    fn id(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

impl GcpSettings {
    /// The files with credentials that these settings name.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.service_account.iter().cloned().collect()
    }

    /// Reads the service account's file, if one is named.
    pub fn open(&self, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        let account = self.service_account.as_ref().map(CustomServiceAccount::from_file).transpose();
        let account = account.map_err(|error| SettingsError::new("service-account", error))?;
        let name = format!("gsm:{}", self.project_id.as_deref().unwrap_or("default"));
        let gcp = Gcp {
            nature: Nature { name, default_label: Some("master".into()), is_secret: true, takes_passes: true },
            settings: self.clone(),
            secrets: Http::plain("endpoint", &self.endpoint)?,
            projects: Http::plain("resource-manager-endpoint", &self.resource_manager_endpoint)?,
            credentials: OnceCell::new_with(account.map(|account| Arc::new(account) as _)),
        };
        Ok(KeyedBackend::new(gcp, surroundings))
    }
}

async fn call<T: DeserializeOwned>(request: RequestBuilder, token: &str) -> Result<T, Fault> {
    let reply = send(request.bearer_auth(token)).await?;
    match (reply.status, reply.said("/error/message")) {
        (200, _) => reply.json(),
        (404, said) => Err(Fault::Missing(format!("the project or secret ({said})"))),
        (_, said) => Err(reply.fault(said)),
    }
}

impl Gcp {
    /// A page can be empty and still not be the last.
    async fn list(&self, path: &str, filter: &str, token: &str) -> Result<Vec<Item>, Fault> {
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let request = self.secrets.get(path).query(&[("filter", filter), ("pageToken", &next)]);
            let page: Page = call(request, token).await?;
            items.extend(page.items);
            if page.next_page_token.is_empty() {
                return Ok(items);
            }
            next = page.next_page_token;
        }
    }

    /// That of the newest enabled version.
    async fn value(&self, secret: &Item, token: &str) -> Result<Option<String>, Fault> {
        let versions = self.list(&format!("v1/{}/versions", secret.name), "state:ENABLED", token).await?;
        let Some(newest) = versions.iter().max_by_key(|version| version.id().parse::<u64>().ok()) else {
            return Ok(None);
        };
        let url = self.secrets.url(&format!("v1/{}", newest.name)) + ":access";
        let answer: Value = call(self.secrets.client().get(url), token).await?;
        let bytes =
            BASE64_STANDARD.decode(answer["payload"]["data"].as_str().unwrap_or_default()).map_err(Fault::other)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    async fn check_caller(&self, project: &str, token: &str) -> Result<(), Fault> {
        let url = self.projects.url(&format!("v3/projects/{project}")) + ":testIamPermissions";
        let held: Value =
            call(self.projects.client().post(url).json(&json!({ "permissions": [ACCESS] })), token).await?;
        if held["permissions"][0] == ACCESS { Ok(()) } else { Err(Fault::Denied(format!("{ACCESS} on {project}"))) }
    }

    async fn document(&self, address: &Address, secrets: &[Item], prefix: Option<&str>, token: &str) -> Outcome {
        let GcpSettings { application_label, profile_label, .. } = &self.settings;
        let key = |secret: &Item| {
            let has = |label, unset: &str, wanted| {
                secret.labels.get(label).map_or(unset, String::as_str).eq_ignore_ascii_case(wanted)
            };
            let profile = address.profile.as_deref().unwrap_or_default();
            let is_labelled =
                has(application_label, "application", &address.key) && has(profile_label, "profile", profile);
            if is_labelled { Some(secret.id()) } else { secret.id().strip_prefix(prefix?) }.map(str::to_owned)
        };
        let (chosen, mut document): (Vec<_>, _) =
            (secrets.iter().filter_map(|it| Some((key(it)?, it))).collect(), BTreeMap::new());
        for chosen in chosen.chunks(SECRETS_AT_ONCE) {
            let calls: Vec<_> = chosen.iter().map(|(_, secret)| self.value(secret, token)).collect();
            for ((key, _), value) in chosen.iter().zip(join_all(calls).await) {
                document.insert(key.clone(), value?);
            }
        }
        Found::documents([document.into_iter().collect()])
    }

    async fn read_all(&self, queries: &[Query], pass: &Pass) -> Result<Vec<Outcome>, Fault> {
        let unusable = |error| Fault::Other(format!("there are no usable Google credentials: {error}"));
        let credentials = self.credentials.get_or_try_init(gcp_auth::provider).await.map_err(unusable)?;
        let project = match pass.project.as_ref().or(self.settings.project_id.as_ref()) {
            Some(project) => project.as_str().into(),
            None => credentials.project_id().await.map_err(unusable)?,
        };
        if let Some(token) = &pass.token {
            self.check_caller(&project, token).await?;
        }
        // From here on the server's own account reads, so a refusal is not the caller's to hear.
        let own = |fault: Fault| if pass.token.is_some() { Fault::other(fault) } else { fault };
        let token = credentials.token(&[SCOPE]).await.map_err(unusable)?;
        let secrets = self.list(&format!("v1/projects/{project}/secrets"), "", token.as_str()).await.map_err(own)?;
        let mut outcomes = Vec::new();
        for query in queries {
            outcomes.push(
                self.document(&query.address, &secrets, pass.prefix.as_deref(), token.as_str()).await.map_err(own),
            );
        }
        Ok(outcomes)
    }
}

impl Service for Gcp {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    /// `default` comes first, and the earlier profile wins.
    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let default = (!at.profiles.starts_with(DEFAULT_PROFILE)).then_some(DEFAULT_PROFILE);
        let has_prefix = at.pass.as_ref().is_some_and(|pass| pass.prefix.is_some());
        let wanted = default.into_iter().chain(at.profile_list()).map(|profile| {
            let place = Place { application: &at.name, profile: Some(profile), label: None };
            let wanted = place.wanted(place.address(), format!("gsm:{}", place.joined("-")));
            // A prefix reaches any application's secrets.
            Wanted { chosen_by: wanted.chosen_by.filter(|_| !has_prefix), ..wanted }
        });
        wanted.collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], pass: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        Box::pin(self.read_all(queries, pass))
    }

    fn admit(&self, presented: &Pass) -> Result<Pass, SourceError> {
        let GcpSettings { token_mandatory, allowed_project_ids: allowed, .. } = &self.settings;
        if *token_mandatory && presented.token.is_none() {
            return Err(SourceError::TokenMissing(self.nature.name.clone()));
        }
        if let Some(project) = &presented.project {
            let is_id =
                project.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c)) && !project.starts_with('.');
            if !is_id || !(allowed.contains(project) || *token_mandatory && allowed.is_empty()) {
                let cause = "its X-Project-ID is not among `allowed-project-ids`".to_owned();
                return Err(SourceError::TokenRefused { name: self.nature.name.clone(), status: 403, cause });
            }
        }
        Ok(Pass { token: presented.token.clone().filter(|_| *token_mandatory), ..presented.clone() })
    }
}
