//! The `proxy` settings of back ends that speak HTTP.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::search::matches;

/// A proxy for each scheme. One that is set alone serves both.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProxySettings {
    /// The proxy for `http:`.
    pub http: Option<Proxy>,
    /// The proxy for `https:`.
    pub https: Option<Proxy>,
}

/// An HTTP proxy.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Proxy {
    /// Its host name or address.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// The user, if it asks for one.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<SecretString>,
    /// Hosts to reach directly, separated by `|` or `,`, with `*` as a wildcard.
    pub non_proxy_hosts: String,
}

impl ProxySettings {
    /// `host` is in lower case.
    pub(crate) fn for_host(&self, is_https: bool, host: &str) -> Option<&Proxy> {
        let (http, https) = (self.http.as_ref(), self.https.as_ref());
        let is_exempt = |pattern: &str| matches(&pattern.trim().to_ascii_lowercase(), host);
        if is_https { https.or(http) } else { http.or(https) }
            .filter(|proxy| !proxy.non_proxy_hosts.split(['|', ',']).any(is_exempt))
    }
}

impl Proxy {
    /// With its credentials.
    pub(crate) fn url(&self) -> String {
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let login = (self.username.as_ref().zip(self.password.as_ref()))
            .map(|(user, password)| format!("{}:{}@", encode(user), encode(password.expose_secret())));
        format!("http://{}{}:{}", login.unwrap_or_default(), self.host, self.port)
    }
}
