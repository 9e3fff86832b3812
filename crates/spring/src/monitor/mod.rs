//! `/monitor`: a Git host says that something was pushed.
//!
//! What a webhook names is only a hint. Who is refreshed follows from what has changed in each merged result.

mod providers;

use confluo_core::access::{AuthError, Caller};
use http::{HeaderMap, StatusCode};
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use self::providers::Provider;
use crate::body::{self, RequestBody};
use crate::failure::Failure;
use crate::{JSON, Reply, Spring, reply};

/// GitHub, whose are the largest, sends no more.
const MAX_BODY: usize = 25 << 20;
const MAX_NAMES: usize = 1000;

/// What stands under `spring.cloud.config.server.monitor`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct MonitorSettings {
    /// What comes before `/monitor`.
    #[serde(skip)]
    pub prefix: String,
    enabled: Option<bool>,
    /// Without a signature, a user's password is always needed.
    #[serde(rename = "validation_filter_enabled")]
    _validation_filter_enabled: Option<IgnoredAny>,
    max_dashes: Option<usize>,
    github: ProviderSettings,
    gitlab: ProviderSettings,
    gogs: ProviderSettings,
    gitee: ProviderSettings,
    gitea: ProviderSettings,
    bitbucket: ProviderSettings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ProviderSettings {
    enabled: Option<bool>,
    validation_enabled: Option<bool>,
    webhook_secret: Option<SecretString>,
}

impl MonitorSettings {
    fn of(&self, provider: Provider) -> &ProviderSettings {
        match provider {
            Provider::GitHub => &self.github,
            Provider::GitLab => &self.gitlab,
            Provider::Gogs => &self.gogs,
            Provider::Gitee => &self.gitee,
            Provider::Gitea => &self.gitea,
            Provider::Bitbucket => &self.bitbucket,
        }
    }

    fn secret(&self, provider: Provider) -> Option<&str> {
        let settings = self.of(provider);
        let secret = settings.webhook_secret.as_ref().filter(|_| settings.validation_enabled != Some(false));
        secret.map(secrecy::ExposeSecret::expose_secret).filter(|secret| !secret.is_empty())
    }
}

impl Spring {
    pub(crate) async fn monitor(
        &self,
        headers: &HeaderMap,
        body: impl RequestBody,
        caller: Result<Caller, AuthError>,
    ) -> Result<Reply, Failure> {
        let settings = &self.settings.monitor;
        if settings.enabled == Some(false) {
            return Err(Failure::new(StatusCode::NOT_FOUND, "the monitor is turned off"));
        }
        // Gitea also sends the headers of Gogs and GitHub.
        let providers: Vec<_> = Provider::of(headers).filter(|it| settings.of(*it).enabled != Some(false)).collect();
        let secrets: Vec<_> = providers.iter().filter_map(|it| Some((*it, settings.secret(*it)?))).collect();
        match caller {
            Err(AuthError::Missing) | Ok(_) if !secrets.is_empty() => {}
            Ok(caller) if caller.reads_every_application() => {}
            Ok(caller) => return Err(Failure::denied(&caller)),
            Err(error) => return Err(error.into()),
        }
        let body = body::receive(body, MAX_BODY).await?;
        if !secrets.is_empty() && !secrets.iter().any(|(provider, secret)| provider.verifies(headers, &body, secret)) {
            return Err(Failure::new(StatusCode::FORBIDDEN, "the webhook's signature does not match"));
        }
        let json = payload(headers, &body)?;
        let paths = match providers.first() {
            Some(provider) => provider.paths(headers, &json),
            None => Some(texts(&json["path"]).collect()).filter(|paths: &Vec<_>| !paths.is_empty()),
        };
        let notified = match paths {
            Some(paths) => self.fleet.announce(&names(&paths, settings.max_dashes.unwrap_or(20))).await,
            None => Vec::new(),
        };
        Ok(reply(StatusCode::OK, JSON, Value::from(notified).to_string()))
    }
}

/// A form has `path` once for each file, or is how GitHub wraps its JSON by default. `curl -d` calls JSON a form.
fn payload(headers: &HeaderMap, body: &[u8]) -> Result<Value, Failure> {
    let parse = |json| serde_json::from_slice(json).map_err(|_| Failure::bad_request("the body is not JSON"));
    if !body::is(headers, body::FORM) || body.starts_with(b"{") {
        return parse(body);
    }
    let values = |wanted| form_urlencoded::parse(body).filter(move |(name, _)| name == wanted).map(|(_, value)| value);
    match values("payload").next() {
        Some(json) => serde_json::from_str(&json).map_err(|_| Failure::bad_request("the payload is not JSON")),
        None => Ok(serde_json::json!({ "path": values("path").collect::<Vec<_>>() })),
    }
}

/// A string, or the strings of an array.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The applications that may read these files: `a-b-dev.yml` gives `a-b-dev`, `a-b` and `a`. `*` is all.
fn names(paths: &[&str], max_dashes: usize) -> Vec<String> {
    let mut names = indexmap::IndexSet::new();
    for path in paths {
        let file = path.rsplit('/').next().unwrap_or(path);
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        let prefixes = stem.rmatch_indices('-').take(max_dashes).map(|(at, _)| &stem[..at]);
        match stem == "application" || stem.starts_with("application-") {
            true => drop(names.insert("*")),
            false => names.extend([stem].into_iter().chain(prefixes).filter(|name| !name.is_empty())),
        }
    }
    names.into_iter().take(MAX_NAMES).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_suggests_each_name_that_may_read_it() {
        let paths = ["x/a-b-dev.yml", "a.properties", "application-prod.yml", ".gitignore"];
        assert_eq!(super::names(&paths, 20), ["a-b-dev", "a-b", "a", "*"]);
    }
}
