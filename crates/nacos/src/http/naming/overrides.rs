//! An operator's changes to instances.

use confluo_core::access::Right;
use confluo_core::registry::{Address, RegistryError};
use confluo_protocol::nacos::naming;
use serde_json::json;

use super::ok;
use crate::failure::Kind;
use crate::http::call::Call;
use crate::http::reply::Answer;

/// What is not named stays as it is. Nacos would reset it, and so enable a disabled instance whose weight is changed.
pub(super) async fn update(call: &Call<'_>) -> Answer {
    let (service, address) = (call.service(Right::Write)?, call.instance_address()?);
    let (weight, enabled, metadata) = (call.number("weight")?, call.enabled()?, call.metadata()?);
    let actor = call.actor();
    let adjusted = call.registry().adjust(&service, &address, &actor, |change, registered| {
        change.weight = weight.or(change.weight);
        change.enabled = enabled.or(change.enabled);
        if let Some(mut metadata) = metadata {
            // Tools send back all that they have read. Only the differences are the operator's.
            metadata.retain(|name, value| registered.metadata.get(name) != Some(value));
            change.metadata = metadata.into_iter().map(|(name, value)| (name, Some(value))).collect();
        }
    });
    adjusted.await?;
    ok(call)
}

/// Sets or deletes metadata on the instances that are listed, or else on all.
pub(super) async fn metadata(call: &Call<'_>) -> Answer {
    let service = call.service(Right::Write)?;
    let metadata = call.metadata()?.ok_or_else(|| Kind::Missing.because("parameter `metadata` is required"))?;
    let named = call.json::<Vec<naming::Instance>>("instances", "a JSON list of instances")?.unwrap_or_default();
    let named = named.iter().map(|instance| Address::new(&instance.ip, instance.port, &instance.cluster_name));
    let named = named.collect::<Result<std::collections::BTreeSet<_>, _>>()?;
    let (is_deletion, actor, mut updated) = (call.method() == "DELETE", call.actor(), Vec::new());
    for entry in call.registry().entries(&service) {
        let at = &entry.instance.address;
        if !named.is_empty() && !named.contains(at) {
            continue;
        }
        let changes = metadata.iter().map(|(name, value)| (name.clone(), (!is_deletion).then(|| value.clone())));
        match call.registry().adjust(&service, at, &actor, |change, _| change.metadata.extend(changes)).await {
            Err(RegistryError::NoSuchInstance(..)) => continue,
            outcome => outcome?,
        }
        let kind = if entry.liveness.is_persistent() { "persist" } else { "ephemeral" };
        updated.push(format!("{}:{}:unknown:{}:{kind}", at.host(), at.port(), at.cluster()));
    }
    Ok(call.api.result(json!({ "updated": updated })))
}

pub(super) async fn health(call: &Call<'_>) -> Answer {
    let (service, address) = (call.service(Right::Write)?, call.instance_address()?);
    let healthy = call.flag("healthy")?.or(call.flag("valid")?);
    let healthy = healthy.ok_or_else(|| Kind::Missing.because("parameter `healthy` is required"))?;
    call.registry().set_health(&service, &address, healthy, &call.actor()).await?;
    ok(call)
}
