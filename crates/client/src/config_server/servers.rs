//! Asks the servers of one import in turn.

use std::time::Duration;

use confluo_env::{Loaded, SchemeError};
use confluo_protocol::watch::{INSTANCE_HEADER, NO_INSTANCE, View, WATCH_HEADER};
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Url};
use secrecy::ExposeSecret;

use super::answer;
use super::settings::{Settings, Strategy};
use crate::net;

const V2: &str = "application/vnd.spring-cloud.config-server.v2+json";
/// How much of a server's error message is repeated.
const MAX_MESSAGE: usize = 300;

/// Where and how to ask. Equal ones give the same answers.
#[derive(Clone, PartialEq)]
pub(super) struct Servers {
    pub(super) urls: Vec<Url>,
    login: Option<(String, String)>,
    headers: HeaderMap,
    timeout: Duration,
    strategy: Strategy,
}

/// One server's answer.
#[derive(Clone)]
pub(super) struct Answer {
    pub(super) sources: Vec<Loaded>,
    /// With the label that was found.
    pub(super) view: View,
    /// Whether the server is Confluo, which can push changes.
    pub(super) can_watch: bool,
}

impl Servers {
    pub(super) fn new(urls: Vec<Url>, settings: &Settings) -> Result<Self, SchemeError> {
        let mut headers = HeaderMap::new();
        let token = settings.token.iter().map(|token| ("x-config-token", token));
        for (name, value) in settings.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(token) {
            // A variable has no hyphens to give.
            let parsed = HeaderName::try_from(name.replace('.', "-")).ok();
            let parsed = parsed.zip(HeaderValue::try_from(value.expose_secret()).ok());
            let (name, mut value) =
                parsed.ok_or_else(|| SchemeError::Invalid(format!("`{name}` is not a valid header")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        // The watch speaks for this instance.
        headers.insert(INSTANCE_HEADER, HeaderValue::from_static(NO_INSTANCE));
        let user = settings.username.clone().unwrap_or_else(|| "user".to_owned());
        Ok(Self {
            urls,
            login: settings.password.as_ref().map(|password| (user, password.expose_secret().to_owned())),
            headers,
            timeout: settings.request_read_timeout.filter(|it| !it.is_zero()).unwrap_or(Duration::from_secs(30)),
            strategy: settings.multiple_uri_strategy,
        })
    }

    pub(super) fn request<'p>(
        &self,
        http: &reqwest::Client,
        method: Method,
        server: &Url,
        path: impl IntoIterator<Item = &'p str>,
    ) -> RequestBuilder {
        let mut url = if self.login.is_some() { public(server) } else { server.clone() };
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = http.request(method, url).headers(self.headers.clone());
        self.login.iter().fold(request, |request, (user, password)| request.basic_auth(user, Some(password)))
    }

    /// Tries each label on each server. Only a label that no server has gives way to the next.
    pub(super) async fn fetch(&self, http: &reqwest::Client, views: &[View]) -> Result<Answer, SchemeError> {
        let mut failure = SchemeError::Unavailable("no config server is known".to_owned());
        for view in views {
            let mut failures = Vec::new();
            for server in &self.urls {
                let (error, has_answered) = match self.ask(http, server, view).await {
                    Ok(Ok(answer)) => return Ok(answer),
                    Ok(Err(refusal)) => (refusal, true),
                    Err(cause) => (SchemeError::Unavailable(format!("{}: {cause}", public(server))), false),
                };
                failures.push((error, has_answered));
                if has_answered && self.strategy == Strategy::ConnectionTimeoutOnly {
                    break;
                }
            }
            // What a server says outweighs another's silence, and its failure outweighs another's 404.
            let weight = |(error, has_answered): &(SchemeError, bool)| match error {
                SchemeError::Invalid(_) => 0,
                SchemeError::Unavailable(_) if *has_answered => 1,
                SchemeError::Missing(_) => 2,
                SchemeError::Unavailable(_) => 3,
            };
            failure = failures.into_iter().min_by_key(weight).map_or(failure, |(error, _)| error);
            if !matches!(failure, SchemeError::Missing(_)) {
                break;
            }
        }
        Err(failure)
    }

    /// The outer error is for a server that did not answer.
    async fn ask(
        &self,
        http: &reqwest::Client,
        server: &Url,
        view: &View,
    ) -> Result<Result<Answer, SchemeError>, String> {
        let label = view.label.as_ref().map(|label| label.replace('/', "(_)"));
        let path = [&view.name, &view.profiles].into_iter().chain(&label).map(String::as_str);
        let request = self.request(http, Method::GET, server, path).header(ACCEPT, V2).timeout(self.timeout);
        let response = request.send().await.map_err(|error| net::describe(&error))?;
        let (status, can_watch) = (response.status(), response.headers().contains_key(WATCH_HEADER));
        let body = net::body(response).await?;
        if status == 200 {
            let sources = answer::parse(&body, &view.profiles);
            return Ok(sources.map(|sources| Answer { sources, view: view.clone(), can_watch }));
        }
        let said = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
        let said: String = said["message"].as_str().unwrap_or_default().chars().take(MAX_MESSAGE).collect();
        let cause = format!("{} answered {status}{}{said}", public(server), if said.is_empty() { "" } else { ": " });
        Ok(Err(match status.as_u16() {
            404 => SchemeError::Missing(cause),
            408 | 429 | 500.. => SchemeError::Unavailable(cause),
            _ => SchemeError::Invalid(cause),
        }))
    }
}

/// Without its credentials.
pub(super) fn public(url: &Url) -> Url {
    let mut url = url.clone();
    _ = url.set_username("").and(url.set_password(None));
    url
}
