//! The admin port: the console, the JSON API, probes and metrics.
//!
//! The probes, the console's files, the OpenAPI document and the ways to sign in are open. Every other path, known or
//! not, is behind [`guard::admit`].

mod applications;
mod audit;
mod backup;
mod cluster;
mod configs;
mod console;
mod error;
mod extract;
mod fleet;
mod guard;
mod history;
mod namespaces;
mod openapi;
mod preview;
mod probes;
mod rollouts;
mod served;
mod services;
mod sign_in;
mod tokens;
mod transfer;
mod users;
pub mod wire;

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router, middleware};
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
pub use crate::guard::CSRF_HEADER;
use crate::openapi::Routes;
pub use crate::sign_in::Settings as SignInSettings;
use crate::sign_in::oidc;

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
    /// How people sign in.
    pub sign_in: SignInSettings,
    /// The URL that the port listens at.
    pub address: String,
    /// When the node started, in milliseconds since 1970.
    pub started_ms: u64,
}

type State = axum::extract::State<Arc<Parts>>;

/// All routes. Each request must carry its peer as the extension `ConnectInfo<SocketAddr>`.
pub fn router(parts: Parts) -> Router {
    let parts = Arc::new(parts);
    let api = Routes::new()
        .merge(applications::routes())
        .merge(cluster::routes())
        .merge(preview::routes())
        .merge(sign_in::routes())
        .merge(tokens::routes())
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
    let open = sign_in::open_routes();
    let document = Arc::new(openapi::document(&api, &open));
    let no_method = async || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "the route has no such method");
    api.into_router()
        .route("/metrics", get(probes::metrics))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(no_method)
        .layer(middleware::from_fn_with_state(parts.clone(), guard::admit))
        .merge(open.into_router())
        .layer(middleware::from_fn(guard::same_site))
        .route(&format!("{}/openapi.json", openapi::BASE), get(async move || Json(document)))
        .route("/", get(console::page))
        .route("/console/{*path}", get(console::file))
        .route(oidc::START, get(oidc::start))
        .route(oidc::CALLBACK, get(oidc::finish))
        .method_not_allowed_fallback(no_method)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn_with_state(parts.clone(), guard::screen))
        .route("/livez", get(probes::live))
        .route("/readyz", get(probes::ready))
        .with_state(parts)
}

/// Runs work that would hold up other requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)
}
