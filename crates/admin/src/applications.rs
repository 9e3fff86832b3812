//! Applications as people look for them: by how their instances stand, by their files, and by their keys.

use axum::Json;
use confluo_core::access::Right;
use confluo_core::overview::{self, Hit, Needle, Versions};
use confluo_sources::Coordinates;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::ApiError;
use crate::extract::{Paging, Query, User};
use crate::wire::{Listed, Page, Share, Spread};
use crate::{Routes, State, blocking};

/// A search is made again for each page, so it goes only this deep.
const MAX_HITS: usize = 10_000;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /applications", "Count each application's instances by version and state", spreads)
        .add("GET /inventory", "List the applications and profiles that the source has files for", inventory)
        .add("GET /versions", "List the recent versions of an application's label", versions)
        .add("GET /keys", "Find keys and file names in the source and in every namespace", keys)
}

#[derive(Deserialize, JsonSchema)]
struct Only {
    application: Option<String>,
}

async fn spreads(
    user: User,
    parts: State,
    paging: Paging,
    Query(only): Query<Only>,
) -> Result<Json<Page<Spread>>, ApiError> {
    parts.fleet.catch_up().await;
    blocking(move || {
        Json(paging.cut(parts.fleet.spreads(&user.caller, only.application.as_deref()).into_iter(), shown))
    })
    .await
}

fn shown(overview::Spread { application, stuck, unhealthy, shares }: overview::Spread) -> Spread {
    let total = shares.iter().map(|share| share.count).sum();
    let caught_up = shares.iter().filter(|share| share.caught_up).map(|share| share.count).sum();
    let shares = shares.into_iter().map(|overview::Share { version, state, caught_up, count }| Share {
        version: version.as_deref().map(str::to_owned),
        state,
        caught_up,
        count,
    });
    Spread { application, total, caught_up, stuck, unhealthy, shares: shares.collect() }
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// A part of the name.
    #[serde(default)]
    name: String,
}

async fn inventory(
    user: User,
    parts: State,
    paging: Paging,
    Query(part): Query<Named>,
) -> Result<Json<Page<Listed>>, ApiError> {
    let listing = parts.views.listing(&user.caller).await?;
    let found: Vec<_> = listing.content.iter().filter(|(name, _)| name.contains(&part.name)).collect();
    Ok(Json(
        paging.cut(found.into_iter(), |(name, profiles)| Listed {
            application: name.clone(),
            profiles: profiles.clone(),
        }),
    ))
}

#[derive(Deserialize, JsonSchema)]
struct Labelled {
    application: String,
    label: Option<String>,
}

async fn versions(user: User, parts: State, Query(query): Query<Labelled>) -> Result<Json<Versions>, ApiError> {
    let at = Coordinates::new(query.application, "default", query.label);
    Ok(Json(parts.views.versions(at, &user.caller).await?.1))
}

#[derive(Deserialize, JsonSchema)]
struct Sought {
    /// A part of a key or of a file's name, in any case.
    q: String,
}

/// A source's files are searched only for a user who may read every application.
async fn keys(
    user: User,
    parts: State,
    paging: Paging,
    Query(Sought { q }): Query<Sought>,
) -> Result<Json<Page<Hit>>, ApiError> {
    let end = paging.offset.saturating_add(paging.limit);
    if q.trim().is_empty() || end > MAX_HITS {
        return Err(ApiError::invalid(format_args!("give some text as `q`, and narrow it to {MAX_HITS} results")));
    }
    let (needle, mut hits) = (Needle::new(&q), Vec::new());
    if !parts.views.is_stored() && user.caller.reads_every_application() {
        hits = parts.views.find(&user.caller, needle.clone(), end + 1).await?;
    }
    let lacking = (end + 1).saturating_sub(hits.len());
    hits.extend(blocking(move || parts.configs.find(&needle, |key| user.may(Right::Read, key), lacking)).await??);
    let page = paging.cut(hits.into_iter(), |hit| hit);
    Ok(Json(Page { total: page.total.filter(|_| page.next.is_none()), ..page }))
}
