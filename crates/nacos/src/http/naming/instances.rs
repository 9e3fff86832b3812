//! Registering, heartbeats and lists of instances.

use bytes::Bytes;
use confluo_core::access::Right;
use confluo_core::registry::{Address, Entry, Instance, Selection, ServiceKey};
use confluo_protocol::nacos::naming::{Metadata, ServiceInfo, Weight};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ok;
use crate::failure::{Failure, Kind};
use crate::http::call::Call;
use crate::http::reply::{self, Answer, Api, JSON};
use crate::naming::{Beats, Form, encoded, grouped_name, instance_to};

const BEAT_TAKEN: u32 = 10200;
/// Makes the client register again.
const BEAT_UNKNOWN: u32 = 20404;

pub(super) fn list(call: &Call<'_>) -> Answer {
    let service = call.service(Right::Read)?;
    let (form, clusters) = match call.api {
        Api::V1 => (Form::ListV1, call.form.text("clusters")),
        Api::V2 => (Form::ListV2, call.cluster()),
        Api::V3 => (Form::ListV3, call.cluster()),
    };
    let selection = Selection::new(clusters, call.flag("healthyOnly")?.unwrap_or(false))?;
    let body = encoded(&service, &call.registry().listing(&service), selection, form, |info| {
        let info = ServiceInfo { name: grouped_name(&service), ..info };
        match call.api {
            Api::V1 => to_json(&info),
            Api::V2 => enveloped(&info),
            Api::V3 => enveloped(&info.hosts),
        }
    });
    Ok(reply::body(JSON, body))
}

fn to_json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("the maps in a list have text for keys").into()
}

/// Without the detour of a [`Value`], as a list can be long.
fn enveloped(data: &impl Serialize) -> Bytes {
    [&br#"{"code":0,"message":"success","data":"#[..], &to_json(data), b"}"].concat().into()
}

pub(super) fn lease(call: &Call<'_>) -> Answer {
    register(call, &call.service(Right::Write)?, call.instance()?)?;
    ok(call)
}

/// Gives the interval at which the instance is to send heartbeats.
fn register(call: &Call<'_>, service: &ServiceKey, instance: Instance) -> Result<u32, Failure> {
    let beats = Beats::of(&instance.metadata);
    call.registry().lease(service, instance, beats.lease()?)?;
    Ok(beats.interval)
}

pub(super) async fn persist(call: &Call<'_>) -> Answer {
    call.registry().persist(&call.service(Right::Write)?, call.instance()?, &call.actor()).await?;
    ok(call)
}

pub(super) async fn deregister(call: &Call<'_>) -> Answer {
    let (service, address) = (call.service(Right::Write)?, call.instance_address()?);
    if call.is_ephemeral()? {
        call.registry().end_lease(&service, &address);
    } else {
        call.registry().remove(&service, &address, &call.actor()).await?;
    }
    ok(call)
}

/// A heartbeat that says enough to register its instance.
#[derive(Deserialize)]
struct FullBeat {
    ip: String,
    port: i64,
    cluster: Option<String>,
    weight: Option<Weight>,
    metadata: Option<Metadata>,
}

impl FullBeat {
    fn instance(self, call: &Call<'_>) -> Result<Instance, Failure> {
        let cluster = self.cluster.as_deref().filter(|name| !name.is_empty()).unwrap_or(call.cluster());
        Ok(Instance {
            weight: self.weight.unwrap_or_default().0,
            metadata: self.metadata.unwrap_or_default().0.into(),
            ..Instance::at(Address::new(&self.ip, self.port, cluster)?)
        })
    }
}

pub(super) fn beat(call: &Call<'_>) -> Answer {
    let service = call.service(Right::Write)?;
    let full = call.json::<FullBeat>("beat", "a JSON object with ip and port")?;
    let full = full.map(|beat| beat.instance(call)).transpose()?;
    let address = full.as_ref().map_or_else(|| call.instance_address(), |instance| Ok(instance.address.clone()))?;
    let interval = match (call.registry().beat(&service, &address), full) {
        (Some(known), _) => Some(Beats::of(&known.metadata).interval),
        (None, Some(instance)) => Some(register(call, &service, instance)?),
        (None, None) => None,
    };
    let code = if interval.is_some() { BEAT_TAKEN } else { BEAT_UNKNOWN };
    let interval = interval.unwrap_or_else(|| Beats::of(&Default::default()).interval);
    Ok(reply::body(JSON, format!(r#"{{"clientBeatInterval":{interval},"code":{code},"lightBeatEnabled":true}}"#)))
}

/// v3's heartbeat. An unknown instance has status 200, and its code says so.
pub(super) fn light_beat(call: &Call<'_>) -> Answer {
    if call.registry().beat(&call.service(Right::Write)?, &call.instance_address()?).is_none() {
        let (_, code, title) = reply::classify(Kind::NoSuchInstance);
        return Ok(reply::envelope(code, title, Value::Null));
    }
    ok(call)
}

fn shown(service: &ServiceKey, entry: &Entry) -> Value {
    json!(instance_to(service, &entry.instance, entry.liveness.is_persistent()))
}

pub(super) fn show(call: &Call<'_>) -> Answer {
    let service = call.service(Right::Read)?;
    let mut instance = shown(&service, &call.registry().entry(&service, &call.instance_address()?)?);
    if call.api == Api::V1 {
        instance["service"] = instance["serviceName"].clone();
    }
    Ok(call.api.result(instance))
}

/// With the disabled instances, and with their true health.
pub(super) fn entries(call: &Call<'_>) -> Answer {
    let service = call.service(Right::Read)?;
    call.registry().summary(&service)?;
    let (cluster, healthy_only) = (call.cluster(), call.flag("healthyOnly")?.unwrap_or(false));
    let mut entries = call.registry().entries(&service);
    entries.retain(|Entry { instance, .. }| {
        (cluster.is_empty() || cluster == instance.address.cluster()) && (instance.healthy || !healthy_only)
    });
    let list = entries.iter().map(|entry| shown(&service, entry));
    Ok(call.api.result(if call.api == Api::V1 {
        let paging = call.paging(usize::MAX)?;
        json!({ "list": list.skip(paging.skip()).take(paging.size).collect::<Value>(), "count": entries.len() })
    } else {
        list.collect()
    }))
}
