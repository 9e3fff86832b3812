//! The admin port: probes, metrics and the JSON API.
//!
//! Only the two probes are open. Every other path, known or not, is behind [`guard::admit`].

mod audit;
mod backup;
mod configs;
mod error;
mod extract;
mod fleet;
mod guard;
mod history;
mod namespaces;
mod probes;
mod rollouts;
mod served;
mod services;
mod transfer;
mod users;
pub mod wire;

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use confluo_cipher::Keys;
use confluo_core::access::Access;
use confluo_core::configs::Configs;
use confluo_core::fleet::Fleet;
use confluo_core::rollout::Rollouts;
use confluo_core::views::Views;
use confluo_store::Store;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::error::ApiError;

/// The largest body of a request that carries no configurations.
pub const MAX_BODY: usize = 1 << 20;
/// The largest body of a commit or an import.
pub const MAX_UPLOAD: usize = 64 << 20;
/// The most items in a page.
pub const MAX_PAGE: usize = 1000;

/// What the routes work on.
pub struct Parts {
    /// Users and rights.
    pub access: Arc<Access>,
    /// The log, for the audit trail and backups.
    pub store: Store,
    /// Namespaces and their configurations.
    pub configs: Configs,
    /// Services and their instances.
    pub registry: confluo_core::registry::Registry,
    /// What applications are served.
    pub views: Arc<Views>,
    /// Who runs what.
    pub fleet: Arc<Fleet>,
    /// Staged changes, and rollback.
    pub rollouts: Arc<Rollouts>,
    /// Why the Bus does not work, if there is one and it does not.
    pub bus_problem: Box<dyn Fn() -> Option<String> + Send + Sync>,
    /// The keys for `{cipher}` values.
    pub keys: Arc<Keys>,
    /// What `/metrics` shows.
    pub metrics: Arc<Registry>,
    /// Whether the node should be sent traffic.
    pub ready: watch::Receiver<bool>,
    /// Where a backup is put together.
    pub data_dir: PathBuf,
    /// The host names that are answered while authentication is off, besides `localhost` and addresses.
    pub hosts: Vec<String>,
}

type Routes = Router<Arc<Parts>>;
type State = axum::extract::State<Arc<Parts>>;

/// All routes. Each request must carry its peer as the extension `ConnectInfo<SocketAddr>`.
pub fn router(parts: Parts) -> Router {
    let parts = Arc::new(parts);
    let api = Routes::new()
        .merge(audit::routes())
        .merge(backup::routes())
        .merge(configs::routes())
        .merge(fleet::routes())
        .merge(history::routes())
        .merge(namespaces::routes())
        .merge(rollouts::routes())
        .merge(served::routes())
        .merge(services::routes())
        .merge(transfer::routes())
        .merge(users::routes());
    Routes::new()
        .nest("/api/v1", api)
        .route("/metrics", get(probes::metrics))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "the route has no such method")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn_with_state(parts.clone(), guard::admit))
        .route("/livez", get(probes::live))
        .route("/readyz", get(probes::ready))
        .with_state(parts)
}

/// Runs work that would hold up other requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)
}
