//! Starts the server, runs it, and stops it cleanly.

mod actuator;
mod adapters;
mod listen;
mod log;
mod outbound;
mod probe;
mod senses;
#[cfg(target_os = "linux")]
mod socket;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use confluo_core::access::{ADMIN, Access, AccessError};
use confluo_core::configs::{self, ConfigError, Configs};
use confluo_core::fleet::Fleet;
use confluo_core::registry::{self, Member, RegistryError};
use confluo_core::rollout::Rollouts;
use confluo_core::views::{ViewError, Views};
use confluo_nacos::Nacos;
use confluo_protocol::nacos::GRPC_PORT_OFFSET;
use confluo_spring::{BusLink, Spring};
use confluo_store::{Retention, Store, StoreError};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::listen::{Connections, Http};
use self::outbound::Outbound;
pub(crate) use self::outbound::innermost;
use crate::settings::{Settings, SettingsError};

/// Within the 30 s that Kubernetes and the 10 s that Docker wait before they kill.
const GRACE: Duration = Duration::from_secs(8);
/// Keys the versions of databases and secret managers, alike after a restart and on every node.
const VERSION_KEY: &str = "sources/key";
const COMPACT_EVERY: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ServeError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Configs(#[from] ConfigError),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error(transparent)]
    Source(#[from] ViewError),
    #[error("cannot listen on {address} ({option}): {cause}")]
    Listen { address: SocketAddr, option: &'static str, cause: io::Error },
    #[error(transparent)]
    System(#[from] io::Error),
}

/// Serves until SIGTERM or an interrupt.
pub(crate) fn run(settings: Settings) -> Result<(), ServeError> {
    log::start(&settings.own.log);
    for setting in &settings.ignored {
        tracing::info!(setting, "this setting has no meaning here and is ignored");
    }
    if !settings.access.enabled && !settings.address.is_loopback() {
        tracing::warn!(address = %settings.address, "authentication is off: whoever can connect may do anything");
    }
    // Every listening client holds a descriptor, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut stop = std::pin::pin!(async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        });
        let server = tokio::select! { server = Server::start(settings) => server?, () = &mut stop => return Ok(()) };
        stop.await;
        server.stop().await
    });
    // A fetch from a remote that hangs must not hold the exit up.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

struct Server {
    connections: Connections,
    ready: watch::Sender<bool>,
    views: Arc<Views>,
    fleet: Arc<Fleet>,
    rollouts: Arc<Rollouts>,
    nacos: Nacos,
    /// Ends the polls on Spring's port.
    stopping: CancellationToken,
    registry: registry::Registry,
    /// Keeps the server listed in its own registry.
    listed: Member,
}

impl Server {
    async fn start(settings: Settings) -> Result<Self, ServeError> {
        let Settings { mut own, address, port, tls, keys, backend, access, views, spring, bus, private, .. } = settings;
        let listen = |port, option| -> Result<TcpListener, ServeError> {
            let address = SocketAddr::new(address, port);
            listen::bind(address).map_err(|cause| ServeError::Listen { address, option, cause })
        };
        let store = Store::open(&own.data_dir).await?;
        let served = backend.open(&own.data_dir, &private, store.random_key(VERSION_KEY).await?)?;
        let mounts = own.mounts.iter().map(|(name, mount)| mount.open(name, served.as_ref(), &own.data_dir, &private));
        let mounts = mounts.collect::<Result<_, _>>()?;
        let admin_port = listen(own.admin.port(), "--admin-port")?;

        let access = Access::open(store.clone(), &own.data_dir, access).await?;
        let (quotas, stored_keys) = (own.quotas.clone(), views.keys.clone().filter(|_| views.stored));
        let configs = Configs::open(store.clone(), configs::Settings { quotas, mounts, keys: stored_keys }).await?;
        let served = served.unwrap_or_else(|| configs.backend());
        let views = Views::open(served, store.clone(), access.clone(), views).await?;
        let registry = registry::Registry::open(store.clone(), &own.data_dir, own.registry.core()).await?;
        let fleet_file = Some(own.data_dir.join("fleet.json"));
        let fleet = Fleet::open(views.clone(), configs.clone(), &store, fleet_file, own.fleet.clone()).await?;
        let outbound = Arc::new(Outbound::new(own.outbound.allow.clone()));
        fleet.attach_actuator(Arc::new(actuator::Actuators::new(outbound.clone(), own.fleet.actuator.clone())));
        let senses = Arc::new(senses::Network::start(outbound, &own.rollout));
        let rollouts = Rollouts::open(views.clone(), configs.clone(), fleet.clone(), store.clone(), senses).await?;

        let scheme = if tls.is_some() { "https" } else { "http" };
        let spring_path = format!("{}{}", spring.context_path, spring.prefix);
        let admin_url = format!("{scheme}://{}", admin_port.local_addr()?);
        let mut metrics = Registry::with_prefix("confluo");
        views.register(&mut metrics);
        registry.register_metrics(&mut metrics);
        fleet.register(&mut metrics);
        let bus = bus.map(|bus| BusLink::join(bus, &fleet, &mut metrics)).transpose().map_err(SettingsError::from)?;
        let stopping = CancellationToken::new();
        let parts = confluo_spring::Parts {
            views: views.clone(),
            access: access.clone(),
            keys: keys.clone(),
            fleet: fleet.clone(),
            bus: bus.clone(),
            stopping: stopping.clone(),
            metrics: &mut metrics,
        };
        let spring = Spring::new(spring, parts);

        let nacos = Nacos::new(confluo_nacos::Parts {
            configs: configs.clone(),
            registry: registry.clone(),
            fleet: fleet.clone(),
            access: access.clone(),
            metrics: &mut metrics,
        });

        let (ready, is_ready) = watch::channel(false);
        let connections = Connections::default();
        let admin = confluo_admin::router(confluo_admin::Parts {
            access: access.clone(),
            store: store.clone(),
            configs,
            registry: registry.clone(),
            views: views.clone(),
            fleet: fleet.clone(),
            rollouts: rollouts.clone(),
            bus_problem: Box::new(move || bus.as_ref()?.problem()),
            keys,
            metrics: Arc::new(metrics),
            ready: is_ready,
            data_dir: own.data_dir.clone(),
            hosts: own.admin.hosts.clone(),
            sign_in: std::mem::take(&mut own.sign_in),
            address: admin_url.clone(),
            started_ms: confluo_store::now_ms(),
        });
        // The probes answer while a first clone is still under way.
        connections.accept(admin_port, tls.as_ref(), Http(admin));
        views.warm().await?;
        // Clients' ports open only now, so a client that finds them closed moves on to its next server.
        let spring_port = listen(port, "--port")?;
        let spring_url = format!("{scheme}://{}{spring_path}", spring_port.local_addr()?);
        let mut listed = registry.member();
        if let Some((service, instance)) =
            own.registry.own_instance(spring_port.local_addr()?, &spring_path, tls.is_some())?
        {
            listed.register(&service, vec![instance])?;
        }
        if let Some(port) = own.nacos.port() {
            let tls = tls.as_ref().filter(|_| own.nacos.tls());
            connections.accept(
                listen(port.saturating_add(GRPC_PORT_OFFSET), "--nacos-port + 1000")?,
                tls,
                nacos.clone(),
            );
            connections.accept(listen(port, "--nacos-port")?, tls, Http(nacos.clone()));
        }
        connections.accept(spring_port, tls.as_ref(), Http(spring));
        tokio::spawn(views.clone().maintain());
        tokio::spawn(fleet.clone().run());
        tokio::spawn(rollouts.clone().run());
        tokio::spawn(registry.clone().maintain());
        tokio::spawn(registry.clone().keep_checked(Arc::new(probe::Checks(own.outbound.allow.clone()))));
        tokio::spawn(compact(store, own.retention()));
        ready.send_replace(true);

        tracing::info!(version = env!("CARGO_PKG_VERSION"), backend = ?backend.kind, spring_url, admin_url, nacos_port = own.nacos.port(), "ready");
        if let Some(file) = access.new_admin_password() {
            welcome(file, &spring_url, &admin_url);
        }
        Ok(Self { connections, ready, views, fleet, rollouts, nacos, stopping, registry, listed })
    }

    async fn stop(self) -> Result<(), ServeError> {
        tracing::info!("stopping");
        self.ready.send_replace(false);
        drop(self.listed);
        self.registry.stop();
        self.nacos.shut_down();
        self.stopping.cancel();
        if !self.connections.close(GRACE).await {
            tracing::warn!("some requests did not finish in time");
        }
        self.registry.save().await;
        self.fleet.save().await;
        self.rollouts.settle().await?;
        self.views.save().await?;
        tracing::info!("stopped");
        Ok(())
    }
}

async fn compact(store: Store, retention: Retention) {
    loop {
        tokio::time::sleep(COMPACT_EVERY).await;
        if let Err(error) = store.compact(retention).await {
            tracing::warn!(%error, "old history could not be removed");
        }
    }
}

fn welcome(password_file: &Path, spring_url: &str, admin_url: &str) {
    let file = password_file.display();
    tracing::info!(user = ADMIN, password_file = %file, "the first user was created");
    if io::stderr().is_terminal() {
        eprintln!(
            "\nThe console is at {admin_url}/\nTry it:\n  curl -u \"{ADMIN}:$(cat '{file}')\" {spring_url}/application/default\n"
        );
    }
}
