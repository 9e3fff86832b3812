//! Publishing, removing and describing one configuration and its beta release.

use confluo_core::access::Right;
use confluo_core::configs::{Condition, Config, Edit, Gray, Key, Metadata, Publish, Version};
use confluo_protocol::nacos::config::{Additions, ConfigPublishRequest, ConfigRemoveRequest};
use serde_json::{Value, json};

use super::call::{Call, header};
use super::reply::{self, Answer, Api, JSON, joined};
use super::search;
use crate::failure::Kind;
use crate::write::BETA;

pub(super) async fn publish(call: &Call<'_>) -> Answer {
    let field = |name| call.form.text(name).to_owned();
    let header = |name| header(call.head, name).unwrap_or_default().to_owned();
    let request = ConfigPublishRequest {
        data_id: call.form.required("dataId")?.into(),
        group: call.form.required(call.group_name())?.into(),
        tenant: call.namespace().into(),
        content: call.form.required("content")?.into(),
        cas_md5: header("casmd5"),
        addition_map: Additions {
            kind: field("type"),
            app_name: field("appName"),
            tag: field("tag"),
            beta_ips: header("betaips"),
            config_tags: field(if call.api == Api::V1 { "config_tags" } else { "configTags" }),
            desc: field("desc"),
            usage: field("use"),
            effect: field("effect"),
            schema: field("schema"),
            encrypted_data_key: field("encryptedDataKey"),
            ..Additions::default()
        },
    };
    call.shared.publish(&call.caller, call.address, request).await?;
    Ok(call.api.result(true))
}

/// Sets the description and the tags. The content is published again as it is, which no listener hears of.
pub(super) async fn describe(call: &Call<'_>) -> Answer {
    let key = call.key(Right::Write)?;
    let config = call.shared.configs.get(&key)?;
    let found = config.as_deref().and_then(|config| Some((config.revision, config.formal()?)));
    let (revision, formal) = found.ok_or_else(|| Kind::NotFound.because("config data not exist"))?;
    let field = |name| call.form.get(name).map(str::to_owned);
    let publish = Publish {
        kind: formal.kind,
        data_key: formal.data_key.to_string(),
        metadata: Metadata { description: field("desc"), tags: field("configTags"), ..Metadata::default() },
        condition: Condition::Revision(Some(revision)),
        keep_malformed: true,
        ..Publish::new(key, formal.text())
    };
    call.write(vec![Edit::Publish(publish)]).await?;
    Ok(call.api.result(true))
}

pub(super) async fn remove(call: &Call<'_>) -> Answer {
    let request = ConfigRemoveRequest {
        data_id: call.form.required("dataId")?.into(),
        group: call.form.required(call.group_name())?.into(),
        tenant: call.namespace().into(),
        tag: call.form.text("tag").into(),
    };
    call.shared.remove(&call.caller, call.address, request).await?;
    Ok(call.api.result(true))
}

pub(super) async fn remove_by_ids(call: &Call<'_>) -> Answer {
    call.form.required("ids")?;
    let configs = search::by_ids(call, &call.form.ids()?, Right::Write)?;
    call.write(configs.iter().map(|config| Edit::Remove(config.key.clone())).collect()).await?;
    Ok(call.api.wrapped(None, true))
}

pub(super) fn detail(call: &Call<'_>) -> Answer {
    let config = call.shared.configs.get(&call.key(Right::Read)?)?;
    match config.as_deref().and_then(|config| Some((config, config.formal()?))) {
        Some((config, formal)) => {
            Ok(call.api.result(joined(item(call, config, formal, true), notes(call, config, formal))))
        }
        None if call.api == Api::V1 => Ok(reply::body(JSON, "")),
        None => Err(Kind::NotFound.because("config data not exist")),
    }
}

pub(super) fn catalog(call: &Call<'_>) -> Answer {
    let config = call.shared.configs.get(&call.key(Right::Read)?)?;
    Ok(call.api.wrapped(None, config.and_then(|config| Some(notes(call, &config, config.formal()?)))))
}

pub(super) fn beta(call: &Call<'_>) -> Answer {
    let config = call.shared.configs.get(&call.key(Right::Read)?)?;
    let described = config.and_then(|config| {
        let version = config.gray(BETA)?;
        let gray = version.gray.as_ref()?;
        let audience = match call.api {
            Api::V3 => joined(notes(call, &config, version), json!({ "grayName": BETA, "grayRule": rule(gray) })),
            Api::V1 | Api::V2 => json!({ "betaIps": expression(gray) }),
        };
        Some(joined(item(call, &config, version, true), audience))
    });
    match described {
        None if call.api == Api::V3 => Err(Kind::NotFound.because("the configuration has no beta release")),
        described => Ok(call.api.wrapped(Some("query beta ok"), described)),
    }
}

pub(super) async fn stop_beta(call: &Call<'_>) -> Answer {
    call.write(vec![Edit::StopGray(call.key(Right::Write)?, BETA.into())]).await?;
    Ok(call.api.wrapped(Some("stop beta ok"), true))
}

/// The fields that name a configuration. Ids are strings, as Nacos writes them for JavaScript's sake.
pub(super) fn names(call: &Call<'_>, id: u64, key: &Key) -> Value {
    let namespace = if call.api == Api::V3 { "namespaceId" } else { "tenant" };
    json!({ "id": id.to_string(), "dataId": key.data_id(), call.group_name(): key.group(), namespace: key.namespace() })
}

/// A version of a configuration, as lists show it.
pub(super) fn item(call: &Call<'_>, config: &Config, version: &Version, has_content: bool) -> Value {
    let app = config.metadata().app.as_deref().unwrap_or_default();
    let mut item = names(call, config.key.id(), &config.key);
    item = joined(item, json!({ "md5": version.md5.as_str(), "type": version.kind.name(), "appName": app }));
    if has_content {
        item = joined(item, json!({ "content": version.text(), "encryptedDataKey": version.data_key.as_str() }));
    }
    if call.api == Api::V3 { joined(item, times(config, version)) } else { item }
}

fn times(config: &Config, version: &Version) -> Value {
    json!({ "createTime": config.created_ms, "modifyTime": version.modified_ms })
}

/// What is known about a version besides its content.
fn notes(call: &Call<'_>, config: &Config, version: &Version) -> Value {
    let (metadata, author) = (config.metadata(), version.author.as_ref());
    let mut notes = json!({
        "createUser": author.map(|author| &author.user),
        "createIp": author.and_then(|author| author.address),
        "type": version.kind.name(),
        "desc": metadata.description,
        "configTags": metadata.tags,
    });
    if call.api != Api::V3 {
        notes = joined(notes, json!({ "use": metadata.usage, "effect": metadata.effect, "schema": metadata.schema }));
    }
    joined(times(config, version), notes)
}

/// A gray rule as Nacos stores it: JSON in a string.
pub(super) fn rule(gray: &Gray) -> String {
    let kind = if matches!(gray, Gray::Beta(_)) { BETA } else { "tag" };
    json!({ "type": kind, "version": "1.0.0", "expr": expression(gray), "priority": gray.priority() }).to_string()
}

fn expression(gray: &Gray) -> &str {
    let (Gray::Beta(expression) | Gray::Tag(expression)) = gray;
    expression
}
