//! Which instance runs what.

use axum::Json;
use confluo_core::fleet::{self, Survey};

use crate::error::ApiError;
use crate::extract::{Query, User};
use crate::wire::{InstanceFilter, Instances};
use crate::{MAX_PAGE, Parts, Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new().add("GET /instances", "List instances with their evidence", list)
}

/// `GET /instances`. A user sees those whose configuration it may read.
async fn list(user: User, parts: State, Query(filter): Query<InstanceFilter>) -> Result<Json<Instances>, ApiError> {
    survey(&user, &parts, filter).await.map(Json)
}

pub(crate) async fn survey(user: &User, parts: &Parts, filter: InstanceFilter) -> Result<Instances, ApiError> {
    let InstanceFilter { application, state, waiting, after, limit } = filter;
    let limit = Some(limit.unwrap_or(100)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| ApiError::invalid(format_args!("limit is 1 to {MAX_PAGE}")))?;
    let after = after.map(|text| serde_json::from_str(&text)).transpose();
    let after = after.map_err(|_| ApiError::invalid("`after` takes the `next` of an earlier answer"))?;
    parts.fleet.catch_up().await;
    let (fleet, caller) = (parts.fleet.clone(), user.caller.clone());
    let work = move || fleet.survey(&caller, &fleet::Query { application, state, waiting, after, limit });
    let Survey { summary, applications, instances, more } = crate::blocking(work).await?;
    let next = instances.last().filter(|_| more).and_then(|last| serde_json::to_string(&last.key).ok());
    Ok(Instances { summary, applications, instances, next })
}
