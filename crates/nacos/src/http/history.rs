//! The history of a configuration. As in Nacos, a row holds the content that undoes its change.

use confluo_core::access::Right;
use confluo_core::configs::{Event, Key, Operation, Version};
use serde_json::{Value, json};

use super::call::Call;
use super::configs::{names, rule};
use super::form::number;
use super::reply::{self, Answer, Api, JSON, joined};
use crate::failure::{Failure, Kind};

const MAX_PAGE_SIZE: usize = 500;

pub(super) async fn list(call: &Call<'_>) -> Answer {
    let (key, paging) = (call.key(Right::Read)?, call.paging(MAX_PAGE_SIZE)?);
    let found = call.shared.configs.history(&key, paging.skip(), paging.size).await?;
    Ok(call.api.result(paging.page(found.total, found.items.iter().map(|event| row(call, &key, event, false)))))
}

pub(super) async fn entry(call: &Call<'_>) -> Answer {
    let key = call.key(Right::Read)?;
    let event = named_event(call, &key).await?;
    answer(call, event.map(|event| row(call, &key, &event, true)))
}

/// The last change of the formal version.
pub(super) async fn previous(call: &Call<'_>) -> Answer {
    let key = call.key(Right::Read)?;
    let mut skip = 0;
    loop {
        let event = call.shared.configs.history(&key, skip, 1).await?.items.pop();
        if event.as_ref().and_then(Event::undone).is_none_or(|version| version.gray.is_none()) {
            return answer(call, event.map(|event| row(call, &key, &event, true)));
        }
        skip += 1;
    }
}

/// Both sides of one change.
pub(super) async fn change(call: &Call<'_>) -> Answer {
    let key = call.key(Right::Read)?;
    let described = named_event(call, &key).await?.map(|event| {
        let mut change = summary(call, &key, &event);
        for (side, version) in [("original", event.before.as_deref()), ("updated", event.after.as_deref())] {
            change[format!("{side}Md5")] = version.map_or("", |version| version.md5.as_str()).into();
            change[format!("{side}Content")] = version.map_or("", Version::text).into();
            change[format!("{side}EncryptedDataKey")] = version.map_or("", |version| &version.data_key).into();
        }
        change
    });
    answer(call, described)
}

async fn named_event(call: &Call<'_>, key: &Key) -> Result<Option<Event>, Failure> {
    Ok(call.shared.configs.event(key, number("nid", call.form.required("nid")?)?).await?)
}

fn answer(call: &Call<'_>, row: Option<Value>) -> Answer {
    match (call.api, row) {
        (Api::V1, None) => Ok(reply::body(JSON, "")),
        (Api::V3, None) => Err(Kind::NotFound.because("the history has no such entry")),
        (api, row) => Ok(api.result(row)),
    }
}

fn row(call: &Call<'_>, key: &Key, event: &Event, has_content: bool) -> Value {
    let undone = event.undone().map(|version| &**version);
    let shown = undone.filter(|_| has_content);
    let content = json!({
        "md5": shown.map(|version| version.md5.as_str()),
        "content": shown.map(Version::text),
        "encryptedDataKey": shown.map(|version| version.data_key.as_str()),
        "extInfo": undone.map(|version| extra(event, version).to_string()),
    });
    joined(summary(call, key, event), content)
}

fn summary(call: &Call<'_>, key: &Key, event: &Event) -> Value {
    let gray = event.undone().and_then(|version| version.gray.as_ref());
    let what = json!({
        "appName": event.metadata.app.as_deref().unwrap_or_default(),
        "srcIp": event.author.as_ref().and_then(|author| author.address),
        "srcUser": event.author.as_ref().map(|author| &author.user),
        "opType": match event.operation {
            Operation::Insert => "I",
            Operation::Update => "U",
            Operation::Delete => "D",
        },
        "publishType": if gray.is_some() { "gray" } else { "formal" },
        "grayName": gray.map(|gray| gray.name().to_string()).unwrap_or_default(),
    });
    let when = if call.api == Api::V3 {
        let kind = event.undone().map(|version| version.kind.name());
        json!({ "type": kind, "createTime": event.time_ms, "modifyTime": event.time_ms })
    } else {
        let time = reply::timestamp(event.time_ms).strftime("%Y-%m-%dT%H:%M:%S%.3f+00:00").to_string();
        json!({ "lastId": -1, "createdTime": time, "lastModifiedTime": time })
    };
    joined(joined(names(call, event.revision, key), what), when)
}

/// What a rollback publishes along with the content.
fn extra(event: &Event, version: &Version) -> Value {
    let (author, metadata) = (version.author.as_ref().map(|author| &author.user), &event.metadata);
    let mut extra = match &version.gray {
        Some(gray) => json!({ "src_user": author, "gray_name": gray.name().to_string(), "gray_rule": rule(gray) }),
        None => json!({
            "src_user": author,
            "type": version.kind.name(),
            "config_tags": metadata.tags,
            "c_desc": metadata.description,
            "c_use": metadata.usage,
            "effect": metadata.effect,
            "c_schema": metadata.schema,
        }),
    };
    if let Some(fields) = extra.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    extra
}
