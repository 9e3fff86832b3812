//! Services and their instances, for people and for Prometheus.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use confluo_core::access::Right;
use confluo_core::fleet::Directory;
use confluo_core::registry::{DECLARED_ID, Entry, Liveness, Override, RegistryError, ServiceKey, Summary};

use crate::error::ApiError;
use crate::extract::{Body, Paging, Path, Query, User, Window};
use crate::openapi::Done;
use crate::wire::{Adjustment, Page, Runs, Service, ServiceDetail, ServiceFilter, ServiceInstance, TargetGroup};
use crate::{Parts, Routes, State};

/// A namespace, a group and a name.
type Names = (String, String, String);
/// The same, and an instance's `host:port`.
type InstanceNames = (String, String, String, String);

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /services", "List services", list)
        .add("GET /services/{namespace}/{group}/{name}", "Show a service with its instances", show)
        .add("DELETE /services/{namespace}/{group}/{name}/instances/{address}", "Remove an instance", remove)
        .add(
            "PATCH /services/{namespace}/{group}/{name}/overrides/{address}",
            "Set an instance's weight, or disable it",
            adjust,
        )
        .add(
            "DELETE /services/{namespace}/{group}/{name}/overrides/{address}",
            "Return an instance to what it registered",
            reset,
        )
        .add("GET /prometheus/targets", "List instances for Prometheus's service discovery", targets)
}

/// The services that `filter` finds, of those that the user may read.
fn found(user: &User, parts: &Parts, filter: &ServiceFilter) -> Vec<ServiceKey> {
    let [group, name] = [&filter.group, &filter.name].map(|pattern| pattern.as_deref().unwrap_or("*"));
    parts.registry.services(|service| {
        filter.namespace.as_ref().is_none_or(|namespace| namespace == service.namespace())
            && service.matches(group, name)
            && service.allows(&user.caller, Right::Read)
    })
}

async fn directory(user: &User, parts: &Parts) -> Directory {
    parts.fleet.catch_up().await;
    parts.fleet.directory(&user.caller)
}

async fn list(user: User, parts: State, Query(filter): Query<ServiceFilter>, paging: Paging) -> Json<Page<Service>> {
    let (services, fleet) = (found(&user, &parts, &filter), directory(&user, &parts).await);
    let page = services.iter().skip(paging.offset).take(paging.limit);
    let items = page.filter_map(|service| Some(detail(&parts, &fleet, parts.registry.summary(service).ok()?).service));
    Json(paging.page(items.collect(), services.len()))
}

async fn show(
    user: User,
    parts: State,
    Path((namespace, group, name)): Path<Names>,
    Query(window): Query<Window>,
) -> Result<Json<ServiceDetail>, ApiError> {
    let service = ServiceKey::new(&namespace, &group, &name)?.authorized(&user.caller, Right::Read)?;
    let ServiceDetail { service, instances } =
        detail(&parts, &directory(&user, &parts).await, parts.registry.summary(&service)?);
    Ok(Json(ServiceDetail { service, instances: window.cut(instances) }))
}

fn detail(parts: &Parts, fleet: &Directory, summary: Summary) -> ServiceDetail {
    let instances = instances(parts, fleet, &summary.key);
    let mut versions = BTreeMap::new();
    for version in instances.iter().filter_map(|instance| instance.runs.as_ref()?.version.clone()) {
        *versions.entry(version).or_default() += 1;
    }
    let Summary { key, persistent, healthy, disabled, subscribers, protected, .. } = summary;
    let service = Service {
        namespace: key.namespace().to_owned(),
        group: key.group().to_owned(),
        name: key.name().to_owned(),
        persistent,
        instances: summary.instances,
        healthy,
        disabled,
        subscribers,
        protect_threshold: summary.policy.and_then(|policy| policy.protect_threshold),
        protected,
        versions,
    };
    ServiceDetail { service, instances }
}

fn instances(parts: &Parts, fleet: &Directory, service: &ServiceKey) -> Vec<ServiceInstance> {
    let runs = |id: Option<&str>, host: &str| {
        let it = parts.fleet.provider(fleet, service.name(), id, host)?;
        Some(Runs {
            application: it.key.application.into(),
            id: it.key.id.into(),
            version: it.version,
            caught_up: it.caught_up,
        })
    };
    let shown = |Entry { instance, liveness, change }| ServiceInstance {
        address: instance.address.to_string(),
        cluster: instance.address.cluster().to_owned(),
        weight: instance.weight,
        healthy: instance.healthy,
        enabled: instance.enabled,
        liveness,
        metadata: instance.metadata.to_map(),
        change,
        runs: runs(instance.metadata.get(DECLARED_ID), instance.address.host()),
    };
    parts.registry.entries(service).into_iter().map(shown).collect()
}

/// What is registered at an address that the user may change. That is one entry, unless it is in several clusters.
fn writable(user: &User, parts: &Parts, names: InstanceNames) -> Result<(ServiceKey, Vec<Entry>), ApiError> {
    let (namespace, group, name, address) = names;
    let service = ServiceKey::new(&namespace, &group, &name)?.authorized(&user.caller, Right::Write)?;
    let mut entries = parts.registry.entries(&service);
    entries.retain(|entry| entry.instance.address.to_string() == address);
    if entries.is_empty() {
        return Err(ApiError::not_found(format_args!("instance of {service} at {address}")));
    }
    Ok((service, entries))
}

async fn edit(
    user: &User,
    parts: &Parts,
    names: InstanceNames,
    edit: impl Fn(&mut Override),
) -> Result<Done, ApiError> {
    let (service, entries) = writable(user, parts, names)?;
    for entry in entries {
        parts.registry.adjust(&service, &entry.instance.address, &user.actor(), |change, _| edit(change)).await?;
    }
    Ok(Done)
}

async fn adjust(
    user: User,
    parts: State,
    Path(names): Path<InstanceNames>,
    Body(Adjustment { weight, enabled }): Body<Adjustment>,
) -> Result<Done, ApiError> {
    let set = |change: &mut Override| {
        change.weight = weight.or(change.weight);
        change.enabled = enabled.or(change.enabled);
    };
    edit(&user, &parts, names, set).await
}

/// `DELETE /services/{namespace}/{group}/{name}/overrides/{address}`: the instance is again as it registered.
async fn reset(user: User, parts: State, Path(names): Path<InstanceNames>) -> Result<Done, ApiError> {
    edit(&user, &parts, names, |change| *change = Override::default()).await
}

async fn remove(user: User, parts: State, Path(names): Path<InstanceNames>) -> Result<Done, ApiError> {
    let (service, entries) = writable(&user, &parts, names)?;
    if entries.iter().any(|entry| entry.liveness == Liveness::Connection) {
        let cause = "the instance is listed for as long as it is connected: disable it, or stop it";
        return Err(ApiError::new(StatusCode::CONFLICT, cause));
    }
    for Entry { instance, .. } in entries {
        parts.registry.end_lease(&service, &instance.address);
        parts.registry.remove(&service, &instance.address, &user.actor()).await?;
    }
    Ok(Done)
}

/// `GET /prometheus/targets`. Unhealthy and disabled instances are listed too, as they most need watching.
async fn targets(user: User, parts: State, Query(filter): Query<ServiceFilter>) -> Json<Vec<TargetGroup>> {
    let (services, fleet) = (found(&user, &parts, &filter), directory(&user, &parts).await);
    let groups =
        services.iter().flat_map(|key| instances(&parts, &fleet, key).into_iter().map(move |it| target(key, it)));
    Json(groups.collect())
}

fn target(service: &ServiceKey, instance: ServiceInstance) -> TargetGroup {
    let own = [
        ("namespace", service.namespace().to_owned()),
        ("group", service.group().to_owned()),
        ("service", service.name().to_owned()),
        ("cluster", instance.cluster),
        ("healthy", instance.healthy.to_string()),
        ("enabled", instance.enabled.to_string()),
        ("weight", instance.weight.to_string()),
    ];
    let version = instance.runs.and_then(|runs| runs.version).map(|version| ("version", version));
    let own = own.into_iter().chain(version).map(|(name, value)| (name.to_owned(), value));
    let metadata = instance.metadata.into_iter().map(|(name, value)| (format!("metadata_{name}"), value));
    // Only `__meta_` labels, so that what a provider registers can steer a scrape only where the operator relabels it.
    let label = |name: String| format!("__meta_confluo_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let labels = own.chain(metadata).map(|(name, value)| (label(name), value)).collect();
    TargetGroup { targets: vec![instance.address], labels }
}

impl From<RegistryError> for ApiError {
    fn from(error: RegistryError) -> Self {
        use RegistryError::*;
        let status = match error {
            Invalid(_) => StatusCode::BAD_REQUEST,
            Denied(_) => StatusCode::FORBIDDEN,
            Full(_) | ServiceExists(_) => StatusCode::CONFLICT,
            NoSuchService(_) | NoSuchInstance(..) => StatusCode::NOT_FOUND,
            Store(error) => return error.into(),
        };
        Self::new(status, error)
    }
}
