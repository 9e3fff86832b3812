//! Reading, searching and writing configurations.

use axum::Json;
use confluo_core::access::Right;
use confluo_core::configs::{self, Condition, Configs, Edit, Key, Kind, Metadata, Publish, Search};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::ApiError;
use crate::extract::{Body, Paging, Path, Query, User};
use crate::wire::{Commit, Committed, Config, Gray, Page, Put, Version};
use crate::{Parts, Routes, State, blocking};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("POST /commits", "Put and delete configurations, all or none", commit)
        .with_large_bodies()
        .add("GET /configs", "Search a namespace", search)
        .add("GET /configs/{namespace}/{group}/{data_id}", "Read a configuration", show)
        .add("DELETE /configs/{namespace}/{group}/{data_id}/grays/{name}", "Stop a gray release", stop_gray)
}

/// Which configurations are meant. An empty field is any, and `*` any text.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Filter {
    pub(crate) namespace: String,
    group: String,
    data_id: String,
    app: String,
    tags: String,
    content: String,
}

impl Filter {
    pub(crate) fn search(&self) -> Search<'_> {
        let Self { namespace, group, data_id, app, tags, content } = self;
        Search { namespace, group, data_id, app, tags, content, kinds: &[], blur: true }
    }
}

/// `GET /configs`: those that the user may read, without their content.
async fn search(
    user: User,
    parts: State,
    paging: Paging,
    Query(filter): Query<Filter>,
) -> Result<Json<Page<Config>>, ApiError> {
    blocking(move || {
        let found =
            parts.configs.search(&filter.search(), |key| user.may(Right::Read, key), paging.offset, paging.limit)?;
        Ok(Json(
            paging.page(found.items.iter().map(|config| shown(&user, &parts, config, false)).collect(), found.total),
        ))
    })
    .await?
}

async fn show(
    user: User,
    parts: State,
    Path((namespace, group, data_id)): Path<(String, String, String)>,
) -> Result<Json<Config>, ApiError> {
    let key = user.key(Right::Read, &namespace, &group, &data_id)?;
    let config = parts.configs.get(&key)?.ok_or_else(|| ApiError::not_found(format_args!("configuration {key}")))?;
    Ok(Json(shown(&user, &parts, &config, true)))
}

/// `POST /commits`: all of it or nothing.
async fn commit(user: User, parts: State, Body(commit): Body<Commit>) -> Result<Json<Committed>, ApiError> {
    let mut edits = Vec::new();
    for put in commit.put {
        let key = user.key(Right::Write, &put.namespace, &put.group, &put.data_id)?;
        edits.push(Edit::Publish(publish(&parts.configs, key, put)?));
    }
    for name in commit.delete {
        let key = user.key(Right::Write, &name.namespace, &name.group, &name.data_id)?;
        if parts.configs.get(&key)?.is_none() {
            return Err(ApiError::not_found(format_args!("configuration {key}")));
        }
        edits.push(Edit::Remove(key));
    }
    if edits.is_empty() {
        return Err(ApiError::invalid("a commit needs something to put or to delete"));
    }
    Ok(Json(Committed { revision: parts.configs.write(edits, &user.actor()).await? }))
}

async fn stop_gray(
    user: User,
    parts: State,
    Path((namespace, group, data_id, name)): Path<(String, String, String, String)>,
) -> Result<Json<Committed>, ApiError> {
    let key = user.key(Right::Write, &namespace, &group, &data_id)?;
    if parts.configs.get(&key)?.is_none_or(|config| config.gray(&name).is_none()) {
        return Err(ApiError::not_found(format_args!("gray release {name} of {key}")));
    }
    Ok(Json(Committed { revision: parts.configs.write(vec![Edit::StopGray(key, name)], &user.actor()).await? }))
}

pub(crate) fn publish(configs: &Configs, key: Key, put: Put) -> Result<Publish, ApiError> {
    let kind = match &put.r#type {
        Some(name) if Kind::from_name(name).name() == name => Kind::from_name(name),
        Some(name) => {
            return Err(ApiError::invalid(format_args!(
                "`{name}` is not text, json, xml, yaml, html, properties or toml"
            )));
        }
        None => {
            let stored = configs.get(&key)?.and_then(|config| Some(config.formal()?.kind));
            stored.unwrap_or_else(|| Kind::from_file_name(key.data_id()))
        }
    };
    Ok(Publish {
        kind,
        data_key: put.data_key,
        metadata: Metadata { app: put.app, description: put.description, tags: put.tags, ..Metadata::default() },
        gray: put.gray.map(|gray| match gray {
            Gray::Beta(addresses) => configs::Gray::Beta(addresses.into()),
            Gray::Tag(tag) => configs::Gray::Tag(tag.into()),
        }),
        condition: put
            .if_revision
            .map_or(Condition::Always, |revision| Condition::Revision((revision > 0).then_some(revision))),
        ..Publish::new(key, put.content)
    })
}

fn shown(user: &User, parts: &Parts, config: &configs::Config, with_content: bool) -> Config {
    let metadata = config.metadata();
    Config {
        namespace: config.key.namespace().to_owned(),
        group: config.key.group().to_owned(),
        data_id: config.key.data_id().to_owned(),
        revision: config.revision,
        writable: user.may(Right::Write, &config.key) && parts.configs.check_writable(config.key.namespace()).is_ok(),
        app: metadata.app.clone(),
        description: metadata.description.clone(),
        tags: metadata.tags.clone(),
        problem: config.problem.as_deref().map(str::to_owned),
        formal: config.formal().map(|version| shown_version(version, with_content)),
        grays: config.release.variants().iter().map(|variant| shown_version(&variant.version, with_content)).collect(),
    }
}

pub(crate) fn shown_version(version: &configs::Version, with_content: bool) -> Version {
    Version {
        content: with_content.then(|| version.text().to_owned()),
        data_key: (with_content && !version.data_key.is_empty()).then(|| version.data_key.to_string()),
        size: version.content.len(),
        md5: version.md5.to_string(),
        r#type: version.kind.name().to_owned(),
        modified_ms: version.modified_ms,
        author: version.author.as_ref().map(|author| author.user.clone()),
        gray: version.gray.as_ref().map(|gray| match gray {
            configs::Gray::Beta(addresses) => Gray::Beta(addresses.to_string()),
            configs::Gray::Tag(tag) => Gray::Tag(tag.to_string()),
        }),
        flaw: version.flaw.as_deref().map(str::to_owned),
    }
}
