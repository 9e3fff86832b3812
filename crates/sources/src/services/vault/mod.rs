//! Secrets in Vault's key-value engine, versions 1 and 2.

mod login;
mod session;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use confluo_env::{Charset, Document, Format, Property};
use futures_util::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::login::{AppRole, AwsIam, Kubernetes, Login};
use self::session::{Api, Session};
use super::http::{Http, Reply, Ssl, send};
use crate::keyed::{
    Address, DEFAULT_PROFILE, Fault, Found, Nature, Order, Outcome, Place, Query, SHARED, Service, Wanted, each,
};
use crate::{Coordinates, KeyedBackend, Pass, ProxySettings, SettingsError, SourceError, Surroundings};

/// The settings under `spring.cloud.config.server.vault`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct VaultSettings {
    host: String,
    port: u16,
    scheme: String,
    backend: String,
    kv_version: u8,
    default_key: String,
    profile_separator: String,
    path_to_key: String,
    namespace: Option<String>,
    enable_label: bool,
    default_label: String,
    full_key_path: bool,
    skip_ssl_validation: bool,
    ssl: Ssl,
    proxy: ProxySettings,
    token: Option<SecretString>,
    authentication: Option<String>,
    app_role: AppRole,
    kubernetes: Kubernetes,
    aws_iam: AwsIam,
}

impl Default for VaultSettings {
    fn default() -> Self {
        let (path_to_key, namespace, enable_label, full_key_path, skip_ssl_validation, ssl) = Default::default();
        let (proxy, token, authentication, app_role, kubernetes, aws_iam) = Default::default();
        Self {
            host: "127.0.0.1".into(),
            port: 8200,
            scheme: "http".into(),
            backend: "secret".into(),
            kv_version: 1,
            default_key: SHARED.into(),
            profile_separator: ",".into(),
            default_label: "main".into(),
            path_to_key,
            namespace,
            enable_label,
            full_key_path,
            skip_ssl_validation,
            ssl,
            proxy,
            token,
            authentication,
            app_role,
            kubernetes,
            aws_iam,
        }
    }
}

struct Vault {
    nature: Nature,
    settings: VaultSettings,
    api: Arc<Api>,
    /// `None` if callers bring their own tokens.
    session: Option<Arc<Session>>,
    is_version_checked: AtomicBool,
}

impl VaultSettings {
    /// The files with credentials that these settings name.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.ssl.secret_files()
    }

    /// Refuses a login method that is not supported, or lacks a setting.
    pub fn check(&self) -> Result<(), SettingsError> {
        Login::new(self).map(drop)
    }

    /// Starts to log in, and to keep the token alive.
    pub fn open(&self, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        if !matches!(self.kv_version, 1 | 2) {
            return Err(SettingsError::new("kv-version", "it is 1 or 2"));
        }
        let login = Login::new(self)?;
        let mut ssl = self.ssl.clone();
        ssl.skip_validation = self.skip_ssl_validation;
        let http = Http::new("host", &format!("{}://{}:{}/v1", self.scheme, self.host, self.port), ssl, &self.proxy)?;
        let namespace = self.namespace.clone().filter(|namespace| !namespace.is_empty());
        let place = namespace.iter().chain([&self.backend]).fold(http.base.clone(), |base, part| base + "/" + part);
        let api = Arc::new(Api { http, namespace, timeout: surroundings.reading.timeout.0 });
        let nature = Nature {
            name: format!("vault:{place}"),
            default_label: Some(self.default_label.clone()),
            is_secret: true,
            takes_passes: login.is_none(),
        };
        let session = login.map(|login| Session::start(api.clone(), login));
        let vault = Vault { nature, settings: self.clone(), api, session, is_version_checked: AtomicBool::new(false) };
        Ok(KeyedBackend::new(vault, surroundings))
    }
}

impl Vault {
    fn address(&self, key: &str) -> Address {
        let data = if self.settings.kv_version == 2 { "data/" } else { "" };
        Address::key(format!("{}/{data}{key}", self.settings.backend))
    }

    fn wanted(&self, place: Place<'_>) -> Wanted {
        let VaultSettings { default_key, profile_separator, enable_label, path_to_key, backend, .. } = &self.settings;
        let name = if place.application == SHARED && !default_key.is_empty() { default_key } else { place.application };
        let profile = place.profile.filter(|profile| *enable_label || *profile != DEFAULT_PROFILE);
        let parts = [Some(name), profile, place.label.filter(|_| *enable_label)];
        let key = parts.into_iter().flatten().collect::<Vec<_>>().join(profile_separator);
        let folder = if self.settings.kv_version == 2 && !path_to_key.is_empty() {
            format!("{path_to_key}/")
        } else {
            String::new()
        };
        let shown = if self.settings.full_key_path { format!("{backend}/{key}") } else { key.clone() };
        place.wanted(self.address(&(folder + &key)), format!("vault:{shown}"))
    }

    async fn secret(&self, path: &str, token: &str) -> Outcome {
        #[derive(Deserialize)]
        struct Wrapped<T> {
            data: T,
        }
        let reply = send(self.api.prepare(self.api.http.get(path), Some(token))).await?;
        let data = match reply.status {
            200 if self.settings.kv_version == 2 => reply.json::<Wrapped<Wrapped<Box<RawValue>>>>()?.data.data,
            200 => reply.json::<Wrapped<Box<RawValue>>>()?.data,
            404 => return self.absence(&reply).map(|()| None),
            _ => return Err(session::fault(&reply, path)),
        };
        Ok(Some(Arc::new(Found::new(data.get().to_owned()))))
    }

    /// Vault answers 404 for a missing mount and a wrong version too, and so does a proxy that has lost its way.
    fn absence(&self, reply: &Reply) -> Result<(), Fault> {
        reply.json::<serde_json::Map<_, _>>()?;
        match (reply.said("/errors/0"), reply.said("/warnings/0")) {
            (error, _) if !error.is_empty() => {
                Err(Fault::Missing(format!("the mount `{}` ({error})", self.settings.backend)))
            }
            (_, warning) if warning.contains("versioned") => {
                Err(Fault::other("the mount is of version 2; set `kv-version`"))
            }
            _ => Ok(()),
        }
    }

    /// A mount of version 1 that is read as version 2 only seems empty. Vault tells the version to whoever may use it.
    async fn check_version(&self, token: &str) -> Result<(), Fault> {
        let path = format!("sys/internal/ui/mounts/{}", self.settings.backend);
        let reply = send(self.api.prepare(self.api.http.get(&path), Some(token))).await?;
        if reply.status == 200 && reply.said("/data/options/version") != "2" {
            return Err(Fault::other("the mount is of version 1; set `kv-version`"));
        }
        self.is_version_checked.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn read_as(&self, queries: &[Query], token: &str) -> Result<Vec<Outcome>, Fault> {
        if self.settings.kv_version == 2 && !self.is_version_checked.load(Ordering::Relaxed) {
            self.check_version(token).await?;
        }
        each(queries, |query| self.secret(&query.address.key, token)).await
    }
}

impl Service for Vault {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let mut order = Order::standard(at).with_default_profile().only_with_profiles().on_label(at.label.as_deref());
        let is_asked = |name: &str| at.names().any(|asked| asked == name);
        order.names.retain(|name| *name != SHARED || !self.settings.default_key.is_empty() || is_asked(SHARED));
        order.names.retain(|name| *name == SHARED || *name != self.settings.default_key);
        order.places().map(|place| self.wanted(place)).collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], pass: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        Box::pin(async move {
            let Some(session) = &self.session else {
                return self.read_as(queries, pass.token.as_deref().unwrap_or_default()).await;
            };
            let token = session.token().await?;
            let outcomes = self.read_as(queries, token.expose_secret()).await?;
            // Before 1.15, Vault says no more of a revoked token than that it is denied.
            let is_refused = outcomes.iter().any(|it| matches!(it, Err(Fault::Expired(..))))
                || outcomes.iter().all(|it| matches!(it, Err(Fault::Denied(_))));
            match if is_refused { session.replace(&token).await? } else { None } {
                Some(token) => self.read_as(queries, token.expose_secret()).await,
                None => Ok(outcomes),
            }
        })
    }

    fn admit(&self, presented: &Pass) -> Result<Pass, SourceError> {
        match (&self.session, &presented.token) {
            (Some(_), _) => Ok(Pass::default()),
            (None, None) => Err(SourceError::TokenMissing(self.nature.name.clone())),
            (None, token) => Ok(Pass { token: token.clone(), ..Pass::default() }),
        }
    }

    fn documents(&self, found: &Found) -> Result<Vec<Document>, String> {
        let mut secret: Value = serde_json::from_slice(&found.bytes).map_err(|_| "it is not JSON")?;
        drop_empty_maps(&mut secret);
        let parsed = confluo_env::parse(Format::Json, secret.to_string().as_bytes(), Charset::default())
            .map_err(|it| it.cause)?;
        let unplaced = |(key, property): (_, Property)| (key, Property::new(property.value, None));
        Ok(parsed.into_documents().into_iter().map(|document| document.into_iter().map(unplaced).collect()).collect())
    }

    fn reference(&self, key: &str) -> Option<Address> {
        Some(self.address(key))
    }
}

/// Upstream gives them no key.
fn drop_empty_maps(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty_maps(field);
            field.as_object().is_none_or(|fields| !fields.is_empty())
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_empty_maps),
        _ => {}
    }
}
