//! The audit trail.

use axum::Json;
use confluo_core::audit::{self, Entry};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::ApiError;
use crate::extract::{Administrator, Paging, Query};
use crate::wire::Page;
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new().add("GET /audit", "List the audit trail, newest first", list)
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    user: Option<String>,
    action: Option<String>,
}

/// `GET /audit`. The trail grows at its head, so its offsets are revisions, which stay put.
async fn list(
    _: Administrator,
    parts: State,
    paging: Paging,
    Query(filter): Query<Filter>,
) -> Result<Json<Page<Entry>>, ApiError> {
    let before = (paging.offset > 0).then_some(paging.offset as u64);
    let query = audit::Query { before, limit: paging.limit, user: filter.user, action: filter.action };
    let page = audit::page(&parts.store, &query).await?;
    Ok(Json(Page { items: page.entries, total: None, next: page.next }))
}
