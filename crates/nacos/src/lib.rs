//! Nacos's gRPC and HTTP protocols, served from the core's configurations and registry.
//!
//! The binary accepts connections and hands each to a [`Nacos`].

mod failure;
mod grpc;
mod http;
mod mounts;
mod naming;
mod write;

use std::net::SocketAddr;
use std::sync::Arc;

use confluo_core::access::Access;
use confluo_core::configs::Configs;
use confluo_core::fleet::Fleet;
use prometheus_client::registry::Registry;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

/// What the protocols are served from.
pub struct Parts<'a> {
    /// The configurations, already loaded.
    pub configs: Configs,
    /// Services and their instances.
    pub registry: confluo_core::registry::Registry,
    /// Is told who listens to what.
    pub fleet: Arc<Fleet>,
    /// Users and their rights.
    pub access: Arc<Access>,
    /// Gets the metrics, under the prefix `nacos`.
    pub metrics: &'a mut Registry,
}

/// A Nacos server without its sockets. Clones are the same server.
#[derive(Clone)]
pub struct Nacos(Arc<Shared>);

struct Shared {
    configs: Configs,
    registry: confluo_core::registry::Registry,
    fleet: Arc<Fleet>,
    access: Arc<Access>,
    grpc: grpc::Metrics,
    http: http::Metrics,
    stopping: watch::Sender<bool>,
}

impl Nacos {
    /// Starts nothing: all work happens on the tasks that serve connections.
    pub fn new(Parts { configs, registry, fleet, access, metrics }: Parts<'_>) -> Self {
        let metrics = metrics.sub_registry_with_prefix("nacos");
        metrics.register_collector(Box::new(mounts::Metrics(configs.clone())));
        Self(Arc::new(Shared {
            configs,
            registry,
            fleet,
            access,
            grpc: grpc::Metrics::new(metrics),
            http: http::Metrics::new(metrics),
            stopping: watch::Sender::new(false),
        }))
    }

    /// Serves one gRPC connection until it ends. Give each its own task, and set `TCP_NODELAY` on the socket.
    pub async fn serve_grpc(&self, io: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr) {
        grpc::serve(&self.0, io, peer).await;
    }

    /// Answers held long polls and asks gRPC clients to reconnect. Their connections end within three seconds.
    pub fn shut_down(&self) {
        self.0.stopping.send_replace(true);
    }
}

impl Shared {
    /// Completes once the server is shutting down.
    async fn stopped(&self) {
        // It fails only without a sender, and `self` has one.
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }
}
