//! Spring Boot's actuator routes, for the tools and people that expect them.

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use confluo_env::{Candidate, Origin, Source};
use serde_json::{Map, Value, json};

use crate::Config;

const MASK: &str = "******";

impl Config {
    /// `POST /actuator/refresh`, and `GET /actuator/env`, `/actuator/env/{key}` and `/actuator/health`.
    ///
    /// Each request is answered with 403 unless `authorize` lets it in. Values are always masked.
    ///
    /// ```
    /// let config = confluo_client::Config::load()?;
    /// let app: axum::Router = config.actuator(|request| request.uri.path() == "/actuator/health");
    /// # Ok::<(), confluo_client::Error>(())
    /// ```
    pub fn actuator<S>(&self, authorize: impl Fn(&Parts) -> bool + Clone + Send + Sync + 'static) -> Router<S> {
        let routes = Router::new()
            .route("/actuator/refresh", post(refresh))
            .route("/actuator/env", get(environment))
            .route("/actuator/env/{key}", get(key))
            .route("/actuator/health", get(health));
        guarded(routes, authorize).with_state(self.clone())
    }
}

pub(crate) fn guarded<S: Clone + Send + Sync + 'static>(
    routes: Router<S>,
    authorize: impl Fn(&Parts) -> bool + Clone + Send + Sync + 'static,
) -> Router<S> {
    routes.route_layer(from_fn(move |request: Request, next: Next| {
        let (head, body) = request.into_parts();
        let is_allowed = authorize(&head);
        async move {
            match is_allowed {
                true => next.run(Request::from_parts(head, body)).await,
                false => StatusCode::FORBIDDEN.into_response(),
            }
        }
    }))
}

/// Unlike Spring's, it fails when the fetch fails.
async fn refresh(State(config): State<Config>) -> Response {
    match config.reload_async().await {
        Ok(keys) => Json(keys).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, Json(json!({ "error": error.redacted() }))).into_response(),
    }
}

fn masked(origin: &Origin) -> Value {
    json!({ "value": MASK, "origin": origin.to_string() })
}

async fn environment(State(config): State<Config>) -> Json<Value> {
    let environment = config.environment();
    let source = |source: &Source| {
        let properties: Map<_, _> = source.origins().map(|origin| (origin.key.clone(), masked(&origin))).collect();
        json!({ "name": source.name(), "properties": properties })
    };
    let sources: Vec<_> = environment.sources().iter().map(source).collect();
    Json(json!({ "activeProfiles": environment.profiles(), "propertySources": sources }))
}

async fn key(State(config): State<Config>, Path(key): Path<String>) -> Result<Json<Value>, StatusCode> {
    let explanation = config.explain(&key).ok_or(StatusCode::NOT_FOUND)?;
    let source = |Candidate { origin, .. }: &Candidate| json!({ "name": origin.source, "property": masked(origin) });
    let sources: Vec<_> = std::iter::once(&explanation.winner).chain(&explanation.losers).map(source).collect();
    let winner = json!({ "source": explanation.winner.origin.source, "value": MASK });
    Ok(Json(json!({ "property": winner, "propertySources": sources })))
}

/// Always up, as an instance that keeps its last good values still works. It is often left open, so it gives no cause.
async fn health(State(config): State<Config>) -> Json<Value> {
    let (status, generation) = (config.status(), config.snapshot().generation());
    let details =
        json!({ "generation": generation, "rejected": status.rejected.is_some(), "stale": !status.outages.is_empty() });
    Json(json!({ "status": "UP", "components": { "config": { "status": "UP", "details": details } } }))
}
