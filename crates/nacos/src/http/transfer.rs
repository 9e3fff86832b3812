//! Export, import and clone. An import or clone is one commit: all of it happens or none.

use std::collections::HashMap;

use ::http::header;
use confluo_core::access::Right;
use confluo_core::archive::{self, Format, Item};
use confluo_core::configs::{self, Condition, DEFAULT_NAMESPACE, Edit, Key, Metadata, Publish};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use super::form::number;
use super::reply::{self, Answer, Api, Reply, header_value};
use super::search;
use crate::failure::{Failure, Kind};
use crate::write::authorize;

// Nacos answers these refusals with status 200 and a code.
const NO_NAMESPACE_V1: u32 = 100_001;
const UNREADABLE: u32 = 100_004;
const EMPTY: u32 = 100_005;
const NOTHING_SELECTED: u32 = 100_006;

/// What to do about a configuration that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Abort,
    Skip,
    Overwrite,
}

/// One entry of a clone request, in v1's and v3's spellings.
#[derive(Deserialize)]
struct Copying {
    #[serde(rename = "configId", alias = "cfgId")]
    id: Value,
    #[serde(rename = "targetDataId", alias = "dataId")]
    data_id: Option<String>,
    #[serde(rename = "targetGroupName", alias = "group")]
    group: Option<String>,
}

pub(super) async fn export(call: &Call<'_>) -> Answer {
    let format = if call.api == Api::V1 && call.form.text("export") == "true" { Format::V1 } else { Format::V2 };
    let zip = call.shared.configs.export(search::selection(call)?, format, &call.actor()).await?;
    let mut reply = reply::body("application/octet-stream", zip);
    let name = jiff::Timestamp::now().strftime("attachment;filename=nacos_config_export_%Y%m%d%H%M%S.zip");
    reply.headers_mut().insert(header::CONTENT_DISPOSITION, header_value(&name.to_string()));
    Ok(reply)
}

pub(super) async fn import(call: &Call<'_>) -> Answer {
    let policy = policy(call)?;
    let v1_namespace = call.form.given("namespace").unwrap_or(DEFAULT_NAMESPACE);
    let namespace = if call.api == Api::V1 { v1_namespace } else { call.namespace() };
    if let Some(refusal) = refuse_target(call, namespace)? {
        return Ok(refusal);
    }
    let zip = call.form.upload.clone();
    if zip.is_empty() {
        return Ok(refusal(EMPTY, "the request has no `file`"));
    }
    let read = tokio::task::spawn_blocking(move || archive::read(&zip)).await;
    let archive = match read.map_err(|error| Kind::Unavailable.because(error))? {
        Ok(archive) => archive,
        Err(error) => return Ok(refusal(UNREADABLE, error)),
    };
    if archive.items.is_empty() {
        return Ok(refusal(EMPTY, "the archive holds no configuration"));
    }
    let publishes = archive.items.into_iter().map(|item| publication(namespace, item)).collect::<Result<_, _>>()?;
    let mut outcome = store(call, publishes, policy).await?;
    if !archive.unrecognized.is_empty() {
        outcome["unrecognizedCount"] = archive.unrecognized.len().into();
        outcome["unrecognizedData"] = archive.unrecognized.iter().map(|name| json!({ "itemName": name })).collect();
    }
    Ok(call.api.wrapped(Some("import success"), outcome))
}

pub(super) async fn clone(call: &Call<'_>) -> Answer {
    let policy = policy(call)?;
    let copies: Vec<Option<Copying>> = serde_json::from_slice(&call.form.upload)
        .map_err(|error| Kind::Invalid.because(format_args!("the body is not a JSON list of copies: {error}")))?;
    let copies: Vec<Copying> = copies.into_iter().flatten().collect();
    if copies.is_empty() {
        return Ok(refusal(NOTHING_SELECTED, "no configuration is selected"));
    }
    if let Some(refusal) = refuse_target(call, call.namespace())? {
        return Ok(refusal);
    }
    let id = |copy: &Copying| number("id", copy.id.to_string().trim_matches('"'));
    let ids = copies.iter().map(id).collect::<Result<Vec<u64>, _>>()?;
    let found = search::by_ids(call, &ids, Right::Read)?;
    let found: HashMap<u64, _> = found.into_iter().map(|config| (config.key.id(), config)).collect();
    search::check_size(ids.iter().filter_map(|id| found.get(id)))?;
    let mut publishes = Vec::new();
    for (copy, id) in copies.into_iter().zip(ids) {
        let Some((config, formal)) = found.get(&id).and_then(|config| Some((config, config.formal()?))) else {
            return Ok(refusal(EMPTY, format_args!("no configuration has the id {id}")));
        };
        let group = copy.group.as_deref().filter(|group| !group.is_empty()).unwrap_or(config.key.group());
        let data_id = copy.data_id.as_deref().filter(|data_id| !data_id.is_empty()).unwrap_or(config.key.data_id());
        publishes.push(Publish {
            kind: formal.kind,
            data_key: formal.data_key.to_string(),
            metadata: config.metadata().clone(),
            ..Publish::new(Key::new(call.namespace(), group, data_id)?, formal.text().to_owned())
        });
    }
    Ok(call.api.wrapped(Some("Clone Completed Successfully"), store(call, publishes, policy).await?))
}

/// Writes what the policy lets through, and reports on it as Nacos does. Malformed content is kept and reported.
async fn store(call: &Call<'_>, publishes: Vec<Publish>, policy: Policy) -> Result<Value, Failure> {
    let configs = &call.shared.configs;
    let (mut edits, mut written, mut existing) = (Vec::new(), Vec::new(), Vec::new());
    for publish in publishes {
        authorize(&call.caller, Right::Write, &publish.key)?;
        if policy != Policy::Overwrite && configs.get(&publish.key)?.is_some() {
            existing.push(publish.key);
        } else {
            let condition = if policy == Policy::Overwrite { Condition::Always } else { Condition::Revision(None) };
            written.push(publish.key.clone());
            edits.push(Edit::Publish(Publish { condition, keep_malformed: true, ..publish }));
        }
    }
    let (written, skipped, failed) = if policy == Policy::Abort && !existing.is_empty() {
        (Vec::new(), written, existing)
    } else {
        call.write(edits).await?;
        (written, existing, Vec::new())
    };
    let name = |key: &Key| json!({ "dataId": key.data_id(), "group": key.group() });
    let flaw = |key: &Key| {
        let config = configs.get(key).ok()??;
        Some(reply::joined(name(key), json!({ "cause": config.formal()?.flaw.as_deref()? })))
    };
    let mut outcome = json!({ "succCount": written.len(), "skipCount": skipped.len() });
    let lists: [(_, Vec<_>); 3] = [
        ("skipData", skipped.iter().map(name).collect()),
        ("failData", failed.iter().map(name).collect()),
        ("flawedData", written.iter().filter_map(flaw).collect()),
    ];
    for (field, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        outcome[field] = list.into();
    }
    Ok(outcome)
}

fn policy(call: &Call<'_>) -> Result<Policy, Failure> {
    match call.form.text("policy") {
        "" | "ABORT" => Ok(Policy::Abort),
        "SKIP" => Ok(Policy::Skip),
        "OVERWRITE" => Ok(Policy::Overwrite),
        _ => Err(Kind::Invalid.because("`policy` is ABORT, SKIP or OVERWRITE")),
    }
}

/// Unlike a publish, these need a namespace that exists, so that a typing error does not fill a new one.
fn refuse_target(call: &Call<'_>, namespace: &str) -> Result<Option<Reply>, Failure> {
    call.require_namespace(namespace)?;
    let code = if call.api == Api::V1 { NO_NAMESPACE_V1 } else { reply::classify(Kind::NoSuchNamespace).1 };
    Ok(call.shared.configs.namespace(namespace).is_none().then(|| refusal(code, "the namespace does not exist")))
}

fn refusal(code: u32, cause: impl ToString) -> Reply {
    reply::envelope(code, cause.to_string(), json!({ "succCount": 0 }))
}

fn publication(namespace: &str, item: Item) -> Result<Publish, Failure> {
    Ok(Publish {
        kind: item
            .kind
            .map_or_else(|| configs::Kind::from_file_name(&item.data_id), |name| configs::Kind::from_name(&name)),
        metadata: Metadata {
            app: item.application,
            description: item.description,
            tags: item.tags,
            ..Metadata::default()
        },
        ..Publish::new(Key::new(namespace, &item.group, &item.data_id)?, item.content)
    })
}
