//! Import and export.

use axum::Json;
use confluo_core::access::Right;
use confluo_core::archive::{self, Format, Item};
use confluo_core::audit::{self, Actor};
use confluo_core::configs::{Condition, Config, Configs, DEFAULT_NAMESPACE, Edit, Key, Kind, Publish};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::configs::{Filter, publish};
use crate::error::ApiError;
use crate::extract::{Administrator, Body, Query, User};
use crate::openapi::{Download, Upload};
use crate::wire::{ImportOptions, ImportReport, Policy, Put, Remark};
use crate::{Routes, State, blocking};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("POST /import", "Import a list of configurations", import_list)
        .add("POST /import/zip", "Import a zip", import_zip)
        .with_large_bodies()
        .add("POST /export", "Export a namespace as a zip", export)
}

#[derive(Deserialize, JsonSchema)]
struct Layout {
    format: Option<u8>,
}

/// `POST /export`: what the user may read of one namespace.
async fn export(
    user: User,
    parts: State,
    Query(mut filter): Query<Filter>,
    Query(layout): Query<Layout>,
) -> Result<Download<true>, ApiError> {
    let format = match layout.format {
        Some(1) => Format::V1,
        Some(2) | None => Format::V2,
        Some(_) => return Err(ApiError::invalid("format is 1 or 2")),
    };
    if filter.namespace.is_empty() {
        filter.namespace = DEFAULT_NAMESPACE.into();
    }
    if parts.configs.namespace(&filter.namespace).is_none() || !user.caller.sees_namespace(&filter.namespace) {
        return Err(ApiError::not_found(format_args!("namespace {} that you may read", filter.namespace)));
    }
    let (configs, actor) = (parts.configs.clone(), user.actor());
    let (zip, detail) = blocking(move || {
        let found = configs.search(&filter.search(), |key| user.may(Right::Read, key), 0, archive::MAX_ENTRIES)?;
        let items: Vec<_> = found.items.iter().filter_map(|config| exported(config)).collect();
        Ok::<_, ApiError>((
            archive::write(&items, format)?,
            format!("{} of namespace {}", items.len(), filter.namespace),
        ))
    })
    .await??;
    audit::record(&parts.store, &actor, "config.export", &detail).await?;
    Ok(Download(zip.len() as u64, zip.into()))
}

fn exported(config: &Config) -> Option<Item> {
    let (version, metadata) = (config.formal()?, config.metadata());
    Some(Item {
        group: config.key.group().to_owned(),
        data_id: config.key.data_id().to_owned(),
        content: version.text().to_owned(),
        kind: Some(version.kind.name().to_owned()),
        application: metadata.app.clone(),
        description: metadata.description.clone(),
        tags: metadata.tags.clone(),
    })
}

#[derive(Deserialize, JsonSchema)]
struct Target {
    #[serde(default)]
    namespace: String,
}

/// `POST /import/zip`, with an export of either format as the body.
async fn import_zip(
    Administrator(actor): Administrator,
    parts: State,
    Query(options): Query<ImportOptions>,
    Query(target): Query<Target>,
    Upload(zip): Upload,
) -> Result<Json<ImportReport>, ApiError> {
    let archive = blocking(move || archive::read(&zip)).await??;
    let puts = archive.items.into_iter().map(|item| Put::from_archive(&target.namespace, item)).collect();
    let mut report = import(&parts.configs, puts, options, &actor).await?;
    report.refused.extend(archive.unrecognized.into_iter().map(Remark::unrecognized));
    Ok(Json(report))
}

/// `POST /import`, with a list of configurations as the body.
async fn import_list(
    Administrator(actor): Administrator,
    parts: State,
    Query(options): Query<ImportOptions>,
    Body(puts): Body<Vec<Put>>,
) -> Result<Json<ImportReport>, ApiError> {
    import(&parts.configs, puts, options, &actor).await.map(Json)
}

/// One commit. Unlike any other, it keeps content that does not parse, which is why it is for administrators.
async fn import(
    configs: &Configs,
    puts: Vec<Put>,
    options: ImportOptions,
    actor: &Actor,
) -> Result<ImportReport, ApiError> {
    let planner = configs.clone();
    let (edits, mut report) = blocking(move || {
        let mut report = ImportReport::default();
        let mut edits = Vec::new();
        for put in puts {
            let name = put.title();
            match plan(&planner, put, options.policy, &mut report) {
                Ok(publish) => edits.extend(publish.map(Edit::Publish)),
                Err(error) => report.refused.push(Remark { name, reason: error.into_message() }),
            }
        }
        (edits, report)
    })
    .await?;
    report.applied = !options.dry_run && (options.policy != Policy::Abort || report.conflicts.is_empty());
    if report.applied && !edits.is_empty() {
        configs.write(edits, actor).await?;
    }
    Ok(report)
}

/// What to write for one configuration, if anything.
fn plan(
    configs: &Configs,
    mut put: Put,
    policy: Policy,
    report: &mut ImportReport,
) -> Result<Option<Publish>, ApiError> {
    let name = put.title();
    let key = Key::new(&put.namespace, &put.group, &put.data_id)?;
    let stored = configs.get(&key)?;
    // Nacos takes any word for a type, and treats those that it does not know as text.
    put.r#type = put.r#type.map(|name| Kind::from_name(&name).name().to_owned());
    let condition = Condition::Revision(stored.as_ref().map(|config| config.revision));
    let publish = Publish { keep_malformed: true, condition, ..publish(configs, key, put)? };
    let flaw = publish.check()?;

    let current = stored.as_ref().and_then(|config| match &publish.gray {
        Some(gray) => config.gray(&gray.name()),
        None => config.formal(),
    });
    match current {
        None => report.created += 1,
        Some(current) if current.text() == publish.content && current.gray == publish.gray => {
            report.unchanged += 1;
            return Ok(None);
        }
        Some(_) if policy == Policy::Overwrite => report.overwritten += 1,
        Some(_) => {
            report.conflicts.push(name);
            return Ok(None);
        }
    }
    report.flawed.extend(flaw.map(|reason| Remark { name, reason }));
    Ok(Some(publish))
}
