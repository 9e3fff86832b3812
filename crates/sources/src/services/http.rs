//! HTTP to a service: TLS from Java's stores, no redirects, and a bound on what is read.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytes::Bytes;
use confluo_cipher::{path_of, pem};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, Identity, RequestBuilder, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::keyed::Fault;
use crate::walk::{MAX_FILE_BYTES, too_large};
use crate::{ProxySettings, SettingsError};

/// Platforms replace an instance's certificate every few hours.
const RELOAD_EVERY: Duration = Duration::from_secs(300);
const MAX_QUOTED_CHARS: usize = 300;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

/// Whom to trust, and who we are.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Ssl {
    pub(super) key_store: Option<String>,
    key_store_password: Option<SecretString>,
    trust_store: Option<String>,
    trust_store_password: Option<SecretString>,
    /// PEM files, in place of a key store.
    pub(super) certificate: Option<PathBuf>,
    pub(super) private_key: Option<PathBuf>,
    /// For Vault's certificate login.
    pub(super) cert_auth_path: Option<String>,
    #[serde(skip)]
    pub(super) more_trusted: Vec<String>,
    #[serde(skip)]
    pub(super) skip_validation: bool,
}

impl Ssl {
    pub(super) fn secret_files(&self) -> Vec<PathBuf> {
        self.key_store.iter().filter_map(|it| path_of(it).ok()).chain(self.private_key.clone()).collect()
    }

    fn client(&self, proxy: Option<&str>) -> Result<Client, Box<dyn std::error::Error + Send + Sync>> {
        let mut builder = Client::builder().redirect(redirect::Policy::none()).no_proxy();
        if let Some(proxy) = proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy)?);
        }
        let mut trusted = Vec::new();
        for store in self.trust_store.iter().chain(&self.more_trusted) {
            let password = self.trust_store_password.as_ref().map(ExposeSecret::expose_secret);
            trusted.extend(Certificate::from_pem_bundle(pem::trusted(store, password)?.as_bytes())?);
        }
        if !trusted.is_empty() {
            builder = builder.tls_certs_only(trusted);
        }
        let identity = match (&self.key_store, self.certificate.as_ref().zip(self.private_key.as_ref())) {
            (Some(store), _) => {
                Some(pem::identity(store, self.key_store_password.as_ref().map(ExposeSecret::expose_secret), None)?)
            }
            (None, Some((chain, key))) => Some((std::fs::read_to_string(chain)?, std::fs::read_to_string(key)?)),
            (None, None) => None,
        };
        if let Some((chain, key)) = identity {
            builder = builder.identity(Identity::from_pem(format!("{chain}\n{key}").as_bytes())?);
        }
        Ok(builder.tls_danger_accept_invalid_certs(self.skip_validation).build()?)
    }
}

pub(super) struct Http {
    /// With no trailing slash.
    pub(super) base: String,
    ssl: Ssl,
    proxy: Option<String>,
    client: Mutex<(Client, Instant)>,
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Http {
    /// `key` is the setting that `base` comes from.
    pub(super) fn new(key: &str, base: &str, ssl: Ssl, proxies: &ProxySettings) -> Result<Self, SettingsError> {
        let url =
            Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
        let url = url.ok_or_else(|| SettingsError::new(key, "expected an http: or https: URL with no password"))?;
        let proxy = proxies.for_host(url.scheme() == "https", url.host_str().unwrap_or_default()).map(|it| it.url());
        let client = ssl.client(proxy.as_deref()).map_err(|error| SettingsError::new("ssl", error))?;
        Ok(Self {
            base: base.trim_end_matches('/').to_owned(),
            ssl,
            proxy,
            client: Mutex::new((client, Instant::now())),
        })
    }

    pub(super) fn plain(key: &str, base: &str) -> Result<Self, SettingsError> {
        Self::new(key, base, Ssl::default(), &ProxySettings::default())
    }

    pub(super) fn client(&self) -> Client {
        let (client, made) = &mut *self.client.lock();
        if made.elapsed() > RELOAD_EVERY && (self.ssl.key_store.is_some() || self.ssl.certificate.is_some()) {
            *made = Instant::now();
            match self.ssl.client(self.proxy.as_deref()) {
                Ok(renewed) => *client = renewed,
                Err(error) => {
                    tracing::warn!(service = self.base, %error, "the client certificate cannot be read again")
                }
            }
        }
        client.clone()
    }

    /// The URL of a path, whose text stays text.
    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/{}", self.base, utf8_percent_encode(path, IN_PATH))
    }

    pub(super) fn get(&self, path: &str) -> RequestBuilder {
        self.client().get(self.url(path))
    }

    pub(super) fn post(&self, path: &str) -> RequestBuilder {
        self.client().post(self.url(path))
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<Reply, Fault> {
    let mut response = request.send().await.map_err(|error| Fault::unreachable(&error.without_url()))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Fault::unreachable(&error.without_url()))? {
        body.extend(chunk);
        if body.len() > MAX_FILE_BYTES {
            return Err(Fault::Other(format!("an answer is refused: {}", too_large())));
        }
    }
    Ok(Reply { status: response.status().as_u16(), headers: std::mem::take(response.headers_mut()), body: body.into() })
}

impl Reply {
    /// The parser's own message could quote a value.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(|_| Fault::other("its answer is not the JSON that was expected"))
    }

    /// The text at a place in an error's body, on one line.
    pub(super) fn said(&self, pointer: &str) -> String {
        let body: serde_json::Value = self.json().unwrap_or_default();
        let words = body.pointer(pointer).and_then(|text| text.as_str()).unwrap_or_default().split_whitespace();
        words.collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTED_CHARS).collect()
    }

    /// What the status means by the usual rules.
    pub(super) fn fault(&self, said: String) -> Fault {
        match self.status {
            401 => Fault::Expired(401, said),
            403 => Fault::Denied(said),
            429 => Fault::Throttled(said),
            status => Fault::Other(format!("it answers {status} ({said})")),
        }
    }
}
