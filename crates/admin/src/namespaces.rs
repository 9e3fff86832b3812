//! Namespaces.

use axum::Json;
use axum::http::StatusCode;
use confluo_core::configs;

use crate::error::ApiError;
use crate::extract::{Administrator, Body, Paging, Path, User};
use crate::openapi::Done;
use crate::wire::{Mount, Namespace, NamespaceTitle, Page};
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /namespaces", "List namespaces", list)
        .add("PUT /namespaces/{id}", "Create or rename a namespace", declare)
        .add("DELETE /namespaces/{id}", "Delete an empty namespace", delete)
}

/// `GET /namespaces`: those that the user has any grant on.
async fn list(user: User, parts: State, paging: Paging) -> Json<Page<Namespace>> {
    let mut namespaces = parts.configs.namespaces();
    namespaces.retain(|namespace| user.caller.sees_namespace(&namespace.id));
    Json(paging.cut(namespaces.into_iter(), |namespace| shown(namespace, user.caller.is_administrator())))
}

/// `PUT /namespaces/{id}`, which creates or renames.
async fn declare(
    Administrator(actor): Administrator,
    parts: State,
    Path(id): Path<String>,
    Body(NamespaceTitle { name, description }): Body<NamespaceTitle>,
) -> Result<Done, ApiError> {
    if parts.configs.namespace(&id).is_some_and(|namespace| namespace.declared) {
        parts.configs.rename_namespace(&id, &name, &description, &actor).await?;
    } else {
        parts.configs.create_namespace(&id, &name, &description, &actor).await?;
    }
    Ok(Done)
}

/// `DELETE /namespaces/{id}`. Its configurations would go on being served, so it has to be empty.
async fn delete(Administrator(actor): Administrator, parts: State, Path(id): Path<String>) -> Result<Done, ApiError> {
    if let Some(namespace) = parts.configs.namespace(&id).filter(|namespace| namespace.count > 0) {
        let message = format!("namespace {id} is not empty: delete its configurations ({}) first", namespace.count);
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    }
    parts.configs.delete_namespace(&id, &actor).await?;
    Ok(Done)
}

/// Everything that is stale or held back in a mounted namespace.
pub(crate) fn mount_problems(configs: &configs::Configs) -> Vec<String> {
    let mounts = configs.namespaces().into_iter().filter_map(|namespace| Some((namespace.id, namespace.mount?)));
    let problems = mounts.flat_map(|(id, mount)| {
        let stale = mount.failure.map(|cause| format!("namespace {id} is stale: {cause}"));
        stale.into_iter().chain(mount.held.into_iter().map(move |cause| format!("namespace {id} holds back {cause}")))
    });
    problems.collect()
}

/// A mount's status names files that the user may have no right to.
fn shown(namespace: configs::Namespace, with_mount: bool) -> Namespace {
    let configs::Namespace { id, name, description, count, declared, mount } = namespace;
    let mount = mount.filter(|_| with_mount);
    let mount = mount.map(|mount| Mount {
        source: mount.source,
        version: mount.version,
        failure: mount.failure,
        held: mount.held,
    });
    Namespace { id, name, description, count, declared, mount }
}
