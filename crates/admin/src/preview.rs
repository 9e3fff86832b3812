//! The look before a write: would it be taken, and whom would it reach?

use axum::Json;
use confluo_core::access::Right;
use confluo_core::configs::{ConfigError, Gray};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::configs::publish;
use crate::error::ApiError;
use crate::extract::{Body, Path, Query, User};
use crate::wire::{Put, Readers, Verdict};
use crate::{MAX_PAGE, Routes, State, blocking};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("POST /check", "Try a configuration as a commit would, without writing it", check)
        .with_large_bodies()
        .add(
            "GET /configs/{namespace}/{group}/{data_id}/instances",
            "List the instances that a change to a configuration reaches",
            readers,
        )
}

async fn check(user: User, parts: State, Body(put): Body<Put>) -> Result<Json<Verdict>, ApiError> {
    let key = user.key(Right::Write, &put.namespace, &put.group, &put.data_id)?;
    let problem = match parts.configs.rehearse(publish(&parts.configs, key.clone(), put)?, &user.actor()).await {
        Ok(()) => None,
        Err(error @ (ConfigError::Store(_) | ConfigError::Unavailable(_))) => return Err(error.into()),
        Err(refusal) => Some(refusal.to_string()),
    };
    Ok(Json(Verdict { line: problem.as_deref().and_then(|problem| line(problem, key.data_id())), problem }))
}

/// A parser says `line 3`, and a schema starts with `pay.yml:3`, which may also name another file.
fn line(problem: &str, data_id: &str) -> Option<u32> {
    let own = problem.strip_prefix(data_id).and_then(|rest| rest.strip_prefix(':'));
    let mut rests = own.into_iter().chain(problem.split(" line ").skip(1));
    rests.find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

#[derive(Deserialize, JsonSchema)]
struct Audience {
    /// For a gray release to this comma list of addresses.
    beta: Option<String>,
    /// For a gray release to this tag.
    tag: Option<String>,
    /// The most instances to list.
    limit: Option<usize>,
}

async fn readers(
    user: User,
    parts: State,
    Path((namespace, group, data_id)): Path<(String, String, String)>,
    Query(Audience { beta, tag, limit }): Query<Audience>,
) -> Result<Json<Readers>, ApiError> {
    let key = user.key(Right::Read, &namespace, &group, &data_id)?;
    let gray = beta.map(|list| Gray::Beta(list.into())).or(tag.map(|tag| Gray::Tag(tag.into())));
    parts.fleet.catch_up().await;
    let limit = limit.unwrap_or(100).min(MAX_PAGE);
    let found = blocking(move || parts.fleet.readers(&user.caller, &key, gray.as_ref(), limit)).await?;
    Ok(Json(Readers { total: found.total, caught_up: found.caught_up, instances: found.instances }))
}
