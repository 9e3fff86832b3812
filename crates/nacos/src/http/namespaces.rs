//! Namespaces. Anyone sees those that their rights bear on, and only an administrator changes them.

use confluo_core::configs::{ConfigError, DEFAULT_NAMESPACE, Namespace};
use serde_json::{Value, json};

use super::call::Call;
use super::reply::{self, Answer, Api, Reply};
use crate::failure::{Failure, Kind};

/// Nacos shows this quota for every namespace, and enforces none by default.
const NOMINAL_QUOTA: u32 = 200;

pub(super) fn list(call: &Call<'_>) -> Reply {
    let all = call.shared.configs.namespaces();
    let seen = all.iter().filter(|namespace| namespace.declared && call.caller.sees_namespace(&namespace.id));
    call.api.wrapped(None, seen.map(describe).collect::<Value>())
}

pub(super) fn show(call: &Call<'_>) -> Answer {
    let id = call.form.given("namespaceId").unwrap_or(DEFAULT_NAMESPACE);
    let namespace = declared(call, id)?.ok_or_else(|| ConfigError::NoSuchNamespace(id.into()))?;
    Ok(call.api.result(describe(&namespace)))
}

pub(super) fn check(call: &Call<'_>) -> Answer {
    let exists = match call.form.given(new_id_name(call)) {
        Some(id) => declared(call, id)?.is_some(),
        None => false,
    };
    Ok(if call.api == Api::V1 { call.api.result(exists) } else { call.api.result(u8::from(exists)) })
}

pub(super) async fn create(call: &Call<'_>) -> Answer {
    call.require_administrator()?;
    let id = Some(call.form.text(new_id_name(call)).trim()).filter(|id| !id.is_empty());
    let id = id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
    let (name, description) = (call.form.required("namespaceName")?, call.form.text("namespaceDesc"));
    outcome(call, call.shared.configs.create_namespace(&id, name, description, &call.actor()).await)
}

pub(super) async fn rename(call: &Call<'_>) -> Answer {
    call.require_administrator()?;
    let [id, name] =
        if call.api == Api::V1 { ["namespace", "namespaceShowName"] } else { ["namespaceId", "namespaceName"] };
    let (id, name, description) = (call.form.required(id)?, call.form.required(name)?, call.form.text("namespaceDesc"));
    outcome(call, call.shared.configs.rename_namespace(id, name, description, &call.actor()).await)
}

pub(super) async fn delete(call: &Call<'_>) -> Answer {
    call.require_administrator()?;
    match call.shared.configs.delete_namespace(call.form.required("namespaceId")?, &call.actor()).await {
        Err(ConfigError::NoSuchNamespace(_)) => Ok(call.api.result(true)),
        deleted => outcome(call, deleted),
    }
}

fn new_id_name(call: &Call<'_>) -> &'static str {
    if call.api == Api::V1 { "customNamespaceId" } else { "namespaceId" }
}

/// One that merely has configurations is left out, as in Nacos, so that a script goes on to create it.
fn declared(call: &Call<'_>, id: &str) -> Result<Option<Namespace>, Failure> {
    call.require_namespace(id)?;
    Ok(call.shared.configs.namespace(id).filter(|namespace| namespace.declared))
}

fn outcome(call: &Call<'_>, changed: Result<(), ConfigError>) -> Answer {
    match changed.map_err(Failure::from) {
        Ok(()) => Ok(call.api.result(true)),
        Err(failure) if call.api == Api::V1 && failure.kind != Kind::Unavailable => Ok(reply::bare_false(&failure)),
        Err(failure) => Err(failure),
    }
}

fn describe(namespace: &Namespace) -> Value {
    json!({
        "namespace": namespace.id,
        "namespaceShowName": namespace.name,
        "namespaceDesc": namespace.description,
        "quota": NOMINAL_QUOTA,
        "configCount": namespace.count,
        "type": u8::from(namespace.id != DEFAULT_NAMESPACE),
    })
}
