//! What applications are served, and why.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::Json;
use axum::http::StatusCode;
use confluo_core::audit;
use confluo_core::views::{Hold, ViewError};
use confluo_sources::{Coordinates, SourceError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::ApiError;
use crate::extract::{Body, Query, User};
use crate::wire::{Explain, ExplainQuery, Held, InstanceFilter, RolloutFilter, Secret, SourceState, Status};
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /explain", "Show where each value comes from", explain)
        .add("GET /status", "Show what is held back, stale or under way", status)
        .add("POST /encrypt", "Make a cipher value", encrypt)
}

async fn explain(user: User, parts: State, Query(query): Query<ExplainQuery>) -> Result<Json<Explain>, ApiError> {
    let ExplainQuery { application, profiles, label, key, version, reveal } = query;
    let what =
        format!("{application}/{profiles}/{} {}", label.as_deref().unwrap_or("-"), key.as_deref().unwrap_or("*"));
    let at = Coordinates::new(application, profiles, label);
    let what = version.iter().fold(what, |what, version| format!("{what} at {version}"));
    let answer = match version {
        Some(version) => parts.views.explain_at((at, version), key, &user.caller, reveal).await?,
        None => parts.views.explain(at, key, &user.caller, reveal).await?,
    };
    if reveal {
        audit::record(&parts.store, &user.actor(), "secret.reveal", &what).await?;
    }
    Ok(Json(Explain {
        explanation: answer.content.clone(),
        held: answer.hold.as_deref().map(held),
        stale: answer.stale,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    application: Option<String>,
}

/// `GET /status`. A user sees the applications that it may read, and the sources if that is all of them.
async fn status(user: User, parts: State, Query(filter): Query<Filter>) -> Result<Json<Status>, ApiError> {
    let status = parts.views.status().await;
    let (application, waiting) = (filter.application.clone(), filter.application.is_none());
    let fleet =
        crate::fleet::survey(&user, &parts, InstanceFilter { application, waiting, ..Default::default() }).await?;
    let mut rollouts =
        crate::rollouts::found(&user, &parts, &RolloutFilter { name: filter.application.clone(), label: None });
    rollouts.retain(|it| it.line.is_busy());
    let is_shown = |hold: &Hold| {
        let is_wanted =
            |wanted: &str| hold.application == "application" || hold.application.split(',').any(|it| it == wanted);
        let at = Coordinates::new(hold.application.clone(), "default", Some(hold.label.clone()));
        filter.application.as_deref().is_none_or(is_wanted) && user.caller.may_ask(&at).is_ok()
    };
    let sources = status.sources.into_iter().filter(|_| user.caller.reads_every_application()).map(|source| {
        let (failure, since) = source.failure.unzip();
        SourceState { name: source.name, failure, failing_since_ms: since.map(milliseconds) }
    });
    let held = status.holds.iter().filter(|hold| is_shown(hold)).map(|hold| held(hold));
    let mounts = user.caller.is_administrator().then(|| crate::namespaces::mount_problems(&parts.configs));
    let bus = (parts.bus_problem)().filter(|_| user.caller.reads_every_application());
    let (sources, held, mounts) = (sources.collect(), held.collect(), mounts.unwrap_or_default());
    Ok(Json(Status { sources, held, mounts, bus, rollouts, fleet }))
}

/// `POST /encrypt`. The text may start with prefixes such as `{key:alias}`, and the answer starts with `{cipher}`.
async fn encrypt(user: User, parts: State, Body(Secret { text }): Body<Secret>) -> Result<Json<Secret>, ApiError> {
    if !user.caller.may_encrypt() {
        return Err(ApiError::forbidden(format_args!("user {} may not encrypt", user.caller.name())));
    }
    let encrypted = crate::blocking(move || parts.keys.encrypt(&text)).await?.map_err(ApiError::invalid)?;
    Ok(Json(Secret { text: format!("{}{encrypted}", confluo_cipher::MARKER) }))
}

fn held(hold: &Hold) -> Held {
    let Hold { application, source, label, served, rejected, problem, since, .. } = hold.clone();
    Held { application, source, label, served, rejected, problem, since_ms: milliseconds(since) }
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}

impl From<ViewError> for ApiError {
    fn from(error: ViewError) -> Self {
        let status = match &error {
            ViewError::Source(SourceError::NoSuchLabel(_) | SourceError::NoSuchRepository(_)) => StatusCode::NOT_FOUND,
            ViewError::Source(
                SourceError::BadRequest(_) | SourceError::TokenMissing(_) | SourceError::TokenRefused { .. },
            ) => StatusCode::BAD_REQUEST,
            ViewError::Denied(_) => StatusCode::FORBIDDEN,
            ViewError::Broken(_) | ViewError::Source(SourceError::Refused { .. }) => StatusCode::CONFLICT,
            ViewError::Source(SourceError::Unavailable { .. }) | ViewError::Interrupted => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error)
    }
}
