//! The entry of an archive that describes the others.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{ArchiveError, Item};

/// In spite of its name, lines of `key=application`.
pub(super) const V1: &str = ".meta.yml";
pub(super) const V2: &str = ".metadata.yml";

#[derive(Serialize, Deserialize)]
struct Metadata {
    metadata: Vec<Description>,
}

/// What is absent is left out, because a Nacos that does not know a field refuses it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    group: String,
    data_id: String,
    r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    desc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config_tags: Option<String>,
}

pub(super) fn read_v1<'a>(text: &str, names: impl Iterator<Item = &'a String>) -> Vec<Item> {
    let applications: HashMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
    let keys = names.filter_map(|name| name.split_once('/')).filter(|(_, data_id)| !data_id.contains('/'));
    keys.map(|(group, data_id)| Item {
        group: group.to_owned(),
        data_id: data_id.to_owned(),
        application: applications.get(v1_key(group, data_id).as_str()).map(|&name| name.to_owned()),
        ..Item::default()
    })
    .collect()
}

pub(super) fn write_v1(items: &[Item]) -> String {
    let line = |item: &Item| Some(format!("{}={}\r\n", v1_key(&item.group, &item.data_id), item.application.as_ref()?));
    items.iter().filter_map(line).collect()
}

fn v1_key(group: &str, data_id: &str) -> String {
    match data_id.rsplit_once('.') {
        Some((stem, extension)) => format!("{group}.{stem}~{extension}.app"),
        None => format!("{group}.{data_id}.app"),
    }
}

pub(super) fn read_v2(text: &str) -> Result<Vec<Item>, ArchiveError> {
    let Metadata { metadata } = serde_saphyr::from_str(text).map_err(|error| ArchiveError::entry(V2, error))?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let items = metadata.into_iter().map(|about| Item {
        group: about.group,
        data_id: about.data_id,
        content: String::new(),
        kind: given(about.r#type),
        application: given(about.app_name),
        description: given(about.desc),
        tags: given(about.config_tags),
    });
    Ok(items.collect())
}

pub(super) fn write_v2(items: &[Item]) -> Result<String, ArchiveError> {
    let metadata = items.iter().map(|item| Description {
        group: item.group.clone(),
        data_id: item.data_id.clone(),
        r#type: Some(item.kind.clone().unwrap_or_else(|| "text".into())),
        app_name: item.application.clone(),
        desc: item.description.clone(),
        config_tags: item.tags.clone(),
    });
    serde_saphyr::to_string(&Metadata { metadata: metadata.collect() }).map_err(|error| ArchiveError::entry(V2, error))
}
