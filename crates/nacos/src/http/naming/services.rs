//! Services, their clusters and their subscribers.

use confluo_core::access::Right;
use confluo_core::registry::{Check, Cluster, Policy, ServiceKey, ServicePattern, Summary, cluster_name};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::ok;
use crate::failure::{Failure, Kind};
use crate::http::call::Call;
use crate::http::reply::{self, Answer, Api};
use crate::naming::grouped_name;

/// What the parameters change in a policy.
fn changes(call: &Call<'_>) -> Result<impl FnOnce(&mut Policy) + use<>, Failure> {
    let selector = call.json::<Value>("selector", "a JSON object")?;
    if selector.is_some_and(|selector| selector["type"].as_str().is_some_and(|kind| kind != "none")) {
        return Err(Kind::Unsupported.because("selectors are not supported: use clusters, or filter by metadata"));
    }
    let (threshold, metadata) = (call.number("protectThreshold")?, call.metadata()?);
    Ok(move |policy: &mut Policy| {
        // As in Nacos, a service with settings is protected even at 0, when no instance is healthy.
        policy.protect_threshold = threshold.or(policy.protect_threshold).or(Some(0.0));
        if let Some(metadata) = metadata {
            policy.metadata = metadata.into();
        }
    })
}

pub(super) async fn create(call: &Call<'_>) -> Answer {
    let (service, mut policy) = (call.service(Right::Write)?, Policy::default());
    changes(call)?(&mut policy);
    call.registry().declare(&service, policy, &call.actor()).await?;
    ok(call)
}

pub(super) async fn update(call: &Call<'_>) -> Answer {
    call.registry().configure(&call.service(Right::Write)?, &call.actor(), changes(call)?).await?;
    ok(call)
}

pub(super) async fn delete(call: &Call<'_>) -> Answer {
    call.registry().delete(&call.service(Right::Write)?, &call.actor()).await?;
    ok(call)
}

/// A cluster's check, as Nacos writes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checker {
    #[serde(rename = "type")]
    kind: String,
    path: Option<String>,
    /// `name:value`, separated by `|`.
    headers: Option<String>,
    expected_response_code: Option<u16>,
}

impl Checker {
    fn check(self) -> Result<Check, Failure> {
        match self.kind.to_ascii_uppercase().as_str() {
            "TCP" => Ok(Check::Tcp),
            "NONE" => Ok(Check::None),
            "HTTP" => {
                let headers = self.headers.iter().flat_map(|list| list.split('|')).filter_map(|it| it.split_once(':'));
                Ok(Check::Http {
                    path: format!("/{}", self.path.as_deref().unwrap_or_default().trim_start_matches('/')),
                    headers: headers.map(|(name, value)| (name.trim().into(), value.trim().into())).collect(),
                    status: self.expected_response_code.unwrap_or(200),
                })
            }
            _ => Err(Kind::Invalid.because("a health checker's type must be TCP, HTTP or NONE")),
        }
    }

    /// Headers may hold credentials, so only those who could change them see them.
    fn show(check: &Check, with_headers: bool) -> Value {
        match check {
            Check::Tcp => json!({ "type": "TCP" }),
            Check::None => json!({ "type": "NONE" }),
            Check::Http { path, headers, status } => {
                let headers = headers.iter().filter(|_| with_headers).map(|(name, value)| format!("{name}:{value}"));
                let headers = headers.collect::<Vec<_>>().join("|");
                json!({ "type": "HTTP", "path": path, "headers": headers, "expectedResponseCode": status })
            }
        }
    }
}

pub(super) async fn cluster(call: &Call<'_>) -> Answer {
    let (service, name) = (call.service(Right::Write)?, cluster_name(call.form.required("clusterName")?)?);
    let checker = call.json::<Checker>("healthChecker", "a JSON object with a type")?;
    let checker = checker.ok_or_else(|| Kind::Missing.because("parameter `healthChecker` is required"))?;
    let has_own_port = call.flag("useInstancePort4Check")? == Some(false);
    let cluster = Cluster {
        check: checker.check()?,
        check_port: call.number("checkPort")?.filter(|_| has_own_port),
        metadata: call.metadata()?.unwrap_or_default().into(),
    };
    let set = |policy: &mut Policy| drop(policy.clusters.insert(name.to_owned(), cluster));
    call.registry().configure(&service, &call.actor(), set).await?;
    ok(call)
}

pub(super) fn show(call: &Call<'_>) -> Answer {
    let service = call.service(Right::Read)?;
    let summary = call.registry().summary(&service)?;
    let policy = summary.policy.unwrap_or_default();
    let clusters = summary.clusters.into_iter().map(|name| {
        let cluster = policy.clusters.get(&name).cloned().unwrap_or_default();
        let shown = json!({
            (if call.api == Api::V1 { "name" } else { "clusterName" }): name,
            "healthChecker": Checker::show(&cluster.check, service.allows(&call.caller, Right::Write)),
            "healthyCheckPort": cluster.check_port.unwrap_or(80),
            "useInstancePortForCheck": cluster.check_port.is_none(),
            "metadata": cluster.metadata,
        });
        (name, shown)
    });
    let clusters: Map<_, _> = clusters.collect();
    let common = json!({
        (if call.api == Api::V2 { "namespace" } else { "namespaceId" }): service.namespace(),
        "groupName": service.group(),
        "protectThreshold": policy.protect_threshold.unwrap_or_default(),
        "metadata": policy.metadata,
        "selector": { "type": "none", "contextType": "NONE" },
    });
    let own = match call.api {
        Api::V1 => json!({ "name": service.name(), "clusters": clusters.into_values().collect::<Value>() }),
        _ => json!({ "serviceName": service.name(), "clusterMap": clusters, "ephemeral": !summary.persistent }),
    };
    Ok(call.api.result(reply::joined(common, own)))
}

/// The services that match and that the caller may read.
fn found(call: &Call<'_>, group: &str, name: &str) -> Result<Vec<ServiceKey>, Failure> {
    let pattern = ServicePattern::new(call.form.text("namespaceId"), group, name)?.authorized(&call.caller)?;
    Ok(call.registry().services(|service| pattern.matches(service) && service.allows(&call.caller, Right::Read)))
}

pub(super) fn names(call: &Call<'_>) -> Answer {
    let (services, paging) = (found(call, call.form.text("groupName"), "*")?, call.paging(usize::MAX)?);
    let names: Vec<_> = services.iter().skip(paging.skip()).take(paging.size).map(ServiceKey::name).collect();
    let field = if call.api == Api::V1 { "doms" } else { "services" };
    Ok(call.api.result(json!({ "count": services.len(), field: names })))
}

pub(super) fn catalog(call: &Call<'_>) -> Answer {
    let [group, name] = ["groupNameParam", "serviceNameParam"].map(|part| format!("*{}*", call.form.text(part)));
    let hides_empty = call.flag("ignoreEmptyService")?.or(call.flag("hasIpCount")?).unwrap_or(false);
    let summaries = found(call, &group, &name)?.into_iter().filter_map(|it| call.registry().summary(&it).ok());
    let summaries: Vec<_> = summaries.filter(|summary| summary.instances > 0 || !hides_empty).collect();
    let paging = call.paging(usize::MAX)?;
    let rows = summaries.iter().skip(paging.skip()).take(paging.size).map(row);
    Ok(call.api.result(match call.api {
        Api::V1 => json!({ "count": summaries.len(), "serviceList": rows.collect::<Value>() }),
        _ => paging.page(summaries.len(), rows),
    }))
}

fn row(summary: &Summary) -> Value {
    json!({
        "name": summary.key.name(),
        "groupName": summary.key.group(),
        "clusterCount": summary.clusters.len(),
        "ipCount": summary.instances,
        "healthyInstanceCount": summary.healthy,
        "triggerFlag": summary.protected.to_string(),
    })
}

pub(super) fn subscribers(call: &Call<'_>) -> Answer {
    let (service, paging) = (call.service(Right::Read)?, call.paging(usize::MAX)?);
    let addresses = call.registry().subscribers(&service);
    let name = if call.api == Api::V1 { grouped_name(&service) } else { service.name().to_owned() };
    let rows = addresses.iter().skip(paging.skip()).take(paging.size).map(|ip| {
        let (namespace, group) = (service.namespace(), service.group());
        json!({ "namespaceId": namespace, "groupName": group, "serviceName": name, "addrStr": ip, "ip": ip, "port": 0 })
    });
    Ok(call.api.result(match call.api {
        Api::V1 => json!({ "subscribers": rows.collect::<Value>(), "count": addresses.len() }),
        _ => paging.page(addresses.len(), rows),
    }))
}
