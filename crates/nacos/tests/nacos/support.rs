//! A server on a store in memory, and the means to set its state.

use std::sync::Arc;

use confluo_core::access::{self, Access, Credentials, Edit, Holder, PasswordHash};
use confluo_core::audit::Actor;
use confluo_core::configs::{self, Configs, Key, Publish};
use confluo_core::fleet::Fleet;
use confluo_core::views::{self, Views};
use confluo_nacos::{Nacos, Parts};
use confluo_store::Store;
use prometheus_client::registry::Registry;
use secrecy::ExposeSecret;
use tempfile::TempDir;

/// Where every test connection comes from.
pub(crate) const PEER: ([u8; 4], u16) = ([127, 0, 0, 1], 50_000);

pub(crate) struct Server {
    pub(crate) nacos: Nacos,
    pub(crate) configs: Configs,
    pub(crate) access: Arc<Access>,
    registry: Registry,
    _home: TempDir,
}

impl Server {
    /// With authentication off.
    pub(crate) async fn start() -> Self {
        Self::with(access::Settings { enabled: false, ..Default::default() }, configs::Settings::default()).await
    }

    /// With authentication on.
    pub(crate) async fn guarded() -> Self {
        Self::with(access::Settings::default(), configs::Settings::default()).await
    }

    pub(crate) async fn with(access: access::Settings, configs: configs::Settings) -> Self {
        let (store, home) = (Store::in_memory().await.unwrap(), TempDir::new().unwrap());
        let access = Access::open(store.clone(), home.path(), access).await.unwrap();
        let services = confluo_core::registry::Registry::open(store.clone(), home.path(), Default::default());
        let services = services.await.unwrap();
        let configs = Configs::open(store.clone(), configs).await.unwrap();
        let views =
            Views::open(configs.backend(), store.clone(), access.clone(), views::Settings::default()).await.unwrap();
        let fleet = Fleet::open(views, configs.clone(), &store, None, Default::default()).await.unwrap();
        let mut registry = Registry::default();
        let parts = Parts {
            configs: configs.clone(),
            registry: services,
            fleet,
            access: access.clone(),
            metrics: &mut registry,
        };
        let nacos = Nacos::new(parts);
        Self { nacos, configs, access, registry, _home: home }
    }

    /// Creates a user and gives its token.
    pub(crate) async fn user(&self, name: &str, grants: &[&str]) -> String {
        let (password, hash) = PasswordHash::generate();
        let grant = |text: &&str| Edit::Grant { to: Holder::User(name.into()), grant: text.parse().unwrap() };
        let mut edits = vec![Edit::CreateUser { name: name.into(), password: hash }];
        edits.extend(grants.iter().map(grant));
        self.access.edit(&Actor::server(), &edits).await.unwrap();
        let credentials = Credentials::Password { name, password: password.expose_secret() };
        self.access.token(&self.access.authenticate(credentials, PEER.0.into()).await.unwrap()).text
    }

    pub(crate) async fn revoke(&self, name: &str, grant: &str) {
        let edit = Edit::Revoke { from: Holder::User(name.into()), grant: grant.parse().unwrap() };
        self.access.edit(&Actor::server(), &[edit]).await.unwrap();
    }

    /// Publishes in the default namespace and group.
    pub(crate) async fn put(&self, data_id: &str, content: &str) {
        self.put_all(&[data_id], content).await;
    }

    /// The same content for each, in one commit.
    pub(crate) async fn put_all(&self, data_ids: &[impl AsRef<str>], content: &str) {
        let publish = |data_id: &str| configs::Edit::Publish(Publish::new(key(data_id), content.to_owned()));
        let edits = data_ids.iter().map(|data_id| publish(data_id.as_ref())).collect();
        self.configs.write(edits, &Actor::server()).await.unwrap();
    }

    pub(crate) async fn delete(&self, data_id: &str) {
        self.configs.remove(key(data_id), &Actor::server()).await.unwrap();
    }

    /// The value of one series, such as `nacos_grpc_sessions`.
    pub(crate) fn metric(&self, series: &str) -> i64 {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in:\n{text}")).parse().unwrap()
    }
}

/// A key in the default namespace and group.
pub(crate) fn key(data_id: &str) -> Key {
    Key::new("", "", data_id).unwrap()
}
