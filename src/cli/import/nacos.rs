//! Reads the namespaces, configurations and betas of a running Nacos.

use std::thread;

use confluo_admin::wire::{Gray, NamespaceTitle, Put, Remark};
use confluo_core::configs::{DEFAULT_NAMESPACE, Md5};
use serde::Deserialize;

use super::remote::{NAMESPACES, Remote, Route};
use super::{Cargo, progress};
use crate::cli::error::{Cause, CliError};

/// Requests in flight: enough to hide latency, and gentle on a server that is in production.
const READERS: usize = 4;
const LIST: Route = Route { v1: "v1/cs/configs", v3: "v3/admin/cs/config/list" };
const DETAIL: Route = Route { v1: "v1/cs/configs", v3: "v3/admin/cs/config" };
const BETA: Route = Route { v1: "v1/cs/configs", v3: "v3/admin/cs/config/beta" };

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Namespace {
    namespace: String,
    namespace_show_name: Option<String>,
    namespace_desc: Option<String>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
struct Listed {
    #[serde(alias = "groupName")]
    group: String,
    data_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detail {
    content: String,
    md5: Option<String>,
    r#type: Option<String>,
    app_name: Option<String>,
    desc: Option<String>,
    config_tags: Option<String>,
    encrypted_data_key: Option<String>,
    beta_ips: Option<String>,
    /// JSON, with the addresses in `expr`.
    gray_rule: Option<String>,
}

pub(super) fn read(remote: &Remote, only: Option<&str>) -> Result<Cargo, CliError> {
    let mut namespaces: Vec<Namespace> =
        remote.get(NAMESPACES, &[])?.ok_or_else(|| remote.lacks("list of namespaces"))?;
    if let Some(only) = only {
        namespaces.retain(|namespace| local_name(&namespace.namespace) == only);
        // Nacos lets clients write to a namespace that was never created, and then does not list it.
        if namespaces.is_empty() {
            namespaces.push(Namespace { namespace: only.to_owned(), namespace_show_name: None, namespace_desc: None });
        }
    }
    let mut cargo = Cargo::default();
    let mut keys = Vec::new();
    for Namespace { namespace, namespace_show_name, namespace_desc } in &namespaces {
        let id = local_name(namespace).to_owned();
        let name = given(namespace_show_name).unwrap_or_else(|| id.clone());
        cargo.namespaces.insert(id, NamespaceTitle { name, description: given(namespace_desc).unwrap_or_default() });
        let listed = remote.list::<Listed>(LIST, &key_query(remote, namespace, "", ""))?;
        keys.extend(
            listed.ok_or_else(|| remote.lacks("list of configurations"))?.into_iter().map(|key| (namespace, key)),
        );
    }
    if let Some(only) = only.filter(|_| keys.is_empty()) {
        let error = CliError::because(Cause::NotFound, format_args!("Nacos has no configurations in namespace {only}"));
        return Err(error.hint("--namespace takes the id, not the display name."));
    }

    let bar = progress("Reading", keys.len());
    let read_share = |share: &[(&String, Listed)]| {
        let mut part = Cargo::default();
        share
            .iter()
            .try_for_each(|(namespace, key)| read_one(remote, namespace, key, &mut part).map(|()| bar.inc(1)))?;
        Ok::<_, CliError>(part)
    };
    thread::scope(|scope| {
        let shares = keys.chunks(keys.len().div_ceil(READERS).max(1));
        for reader in shares.map(|share| scope.spawn(|| read_share(share))).collect::<Vec<_>>() {
            let part = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            cargo.configs.extend(part.configs);
            cargo.betas.extend(part.betas);
            cargo.refused.extend(part.refused);
        }
        Ok(cargo)
    })
}

fn read_one(remote: &Remote, namespace: &str, key: &Listed, cargo: &mut Cargo) -> Result<(), CliError> {
    let fetch = |route, selector| {
        remote
            .get::<Detail>(route, &[&key_query(remote, namespace, &key.group, &key.data_id)[..], &[selector]].concat())
    };
    let name = Put {
        namespace: local_name(namespace).into(),
        group: key.group.clone(),
        data_id: key.data_id.clone(),
        ..Put::default()
    };
    let mut refuse = |reason: &str| cargo.refused.push(Remark { name: name.title(), reason: reason.into() });
    let Some(formal) = fetch(DETAIL, ("show", "all"))? else {
        refuse("listed by Nacos, but gone when it was read");
        return Ok(());
    };
    let formal = Put {
        r#type: given(&formal.r#type),
        app: given(&formal.app_name),
        description: given(&formal.desc),
        tags: given(&formal.config_tags),
        ..formal.fill(name.clone())
    };
    if let Some(beta) = fetch(BETA, ("beta", "true"))? {
        match beta.beta_addresses() {
            Some(addresses) => cargo.betas.push(Put { gray: Some(Gray::Beta(addresses)), ..beta.fill(formal.clone()) }),
            None => refuse("its beta release names no addresses"),
        }
    }
    cargo.configs.push(formal);
    Ok(())
}

impl Detail {
    fn fill(&self, put: Put) -> Put {
        // A Nacos with the encryption plugin gives clear text beside the key and the checksum of the cipher text.
        let is_as_stored = self.md5.as_deref() == Some(Md5::of(self.content.as_bytes()).as_str());
        let data_key = self.encrypted_data_key.clone().filter(|_| is_as_stored).unwrap_or_default();
        Put { content: self.content.clone(), data_key, ..put }
    }

    fn beta_addresses(&self) -> Option<String> {
        given(&self.beta_ips).or_else(|| {
            let rule: serde_json::Value = serde_json::from_str(self.gray_rule.as_ref()?).ok()?;
            rule["expr"].as_str().map(str::to_owned)
        })
    }
}

fn key_query<'a>(remote: &Remote, namespace: &'a str, group: &'a str, data_id: &'a str) -> [(&'a str, &'a str); 3] {
    let (namespace_field, group_field) = if remote.is_v3 { ("namespaceId", "groupName") } else { ("tenant", "group") };
    [(namespace_field, namespace), (group_field, group), ("dataId", data_id)]
}

fn local_name(namespace: &str) -> &str {
    if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace }
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}
