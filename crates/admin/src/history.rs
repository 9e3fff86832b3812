//! The past of one configuration.

use axum::Json;
use confluo_core::access::Right;
use confluo_core::configs::{self, Operation};

use crate::configs::shown_version;
use crate::error::ApiError;
use crate::extract::{Paging, Path, User};
use crate::wire::{Event, Page};
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new().add("GET /configs/{namespace}/{group}/{data_id}/history", "List a configuration's changes", list).add(
        "GET /configs/{namespace}/{group}/{data_id}/history/{revision}",
        "Read one change",
        show,
    )
}

/// `GET /configs/{namespace}/{group}/{data_id}/history`, newest first and without content.
async fn list(
    user: User,
    parts: State,
    paging: Paging,
    Path((namespace, group, data_id)): Path<(String, String, String)>,
) -> Result<Json<Page<Event>>, ApiError> {
    let key = user.key(Right::Read, &namespace, &group, &data_id)?;
    let events = parts.configs.history(&key, paging.offset, paging.limit).await?;
    Ok(Json(paging.page(events.items.iter().map(|event| shown(event, false)).collect(), events.total)))
}

async fn show(
    user: User,
    parts: State,
    Path((namespace, group, data_id, revision)): Path<(String, String, String, u64)>,
) -> Result<Json<Event>, ApiError> {
    let key = user.key(Right::Read, &namespace, &group, &data_id)?;
    let event = parts.configs.event(&key, revision).await?;
    let event =
        event.ok_or_else(|| ApiError::not_found(format_args!("revision {revision} in the history of {key}")))?;
    Ok(Json(shown(&event, true)))
}

fn shown(event: &configs::Event, with_content: bool) -> Event {
    let operation = match event.operation {
        Operation::Insert => "create",
        Operation::Update => "update",
        Operation::Delete => "delete",
    };
    Event {
        revision: event.revision,
        time_ms: event.time_ms,
        author: event.author.as_ref().map(|author| author.user.clone()),
        operation: operation.to_owned(),
        before: event.before.as_ref().map(|version| shown_version(version, with_content)),
        after: event.after.as_ref().map(|version| shown_version(version, with_content)),
    }
}
