//! Service discovery over HTTP: which handler answers a path and a method.

mod instances;
mod overrides;
mod parameters;
mod services;

use super::call::Call;
use super::reply::{self, Answer, Api, TEXT};
use crate::failure::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    /// Where providers register and, but for v3's clients, where operators change an instance.
    Instance,
    ClientInstance,
    PartialInstance,
    /// What consumers see.
    Listing,
    /// What operators see.
    Entries,
    Beat,
    Metadata,
    Health,
    Service,
    Names,
    Catalog,
    Subscribers,
    Cluster,
}

impl Resource {
    pub(super) fn of(path: &str) -> Option<Self> {
        Some(match path {
            "/v1/ns/instance/list" | "/v2/ns/instance/list" | "/v3/client/ns/instance/list" => Self::Listing,
            "/v1/ns/instance" | "/v2/ns/instance" | "/v3/admin/ns/instance" => Self::Instance,
            "/v3/client/ns/instance" => Self::ClientInstance,
            "/v3/admin/ns/instance/partial" => Self::PartialInstance,
            "/v1/ns/catalog/instances" | "/v3/admin/ns/instance/list" => Self::Entries,
            "/v1/ns/instance/beat" | "/v2/ns/instance/beat" => Self::Beat,
            "/v1/ns/instance/metadata/batch"
            | "/v2/ns/instance/metadata/batch"
            | "/v3/admin/ns/instance/metadata/batch" => Self::Metadata,
            "/v1/ns/health/instance" | "/v2/ns/health/instance" | "/v3/admin/ns/health/instance" => Self::Health,
            "/v1/ns/service" | "/v2/ns/service" | "/v3/admin/ns/service" => Self::Service,
            "/v1/ns/service/list" | "/v2/ns/service/list" => Self::Names,
            "/v1/ns/catalog/services" | "/v3/admin/ns/service/list" => Self::Catalog,
            "/v1/ns/service/subscribers" | "/v3/admin/ns/service/subscribers" => Self::Subscribers,
            "/v1/ns/cluster" | "/v3/admin/ns/cluster" => Self::Cluster,
            _ => return None,
        })
    }
}

pub(super) async fn answer(resource: Resource, call: &Call<'_>) -> Answer {
    use Resource::*;
    match (resource, call.method()) {
        (Listing, "GET") => instances::list(call),
        (Beat, "PUT") => instances::beat(call),
        (ClientInstance, "POST") if call.flag("heartBeat")? == Some(true) => instances::light_beat(call),
        (Instance | ClientInstance, "POST") if call.is_ephemeral()? => instances::lease(call),
        // Boxed, so that the future of the requests above stays small.
        _ => Box::pin(manage(resource, call)).await,
    }
}

async fn manage(resource: Resource, call: &Call<'_>) -> Answer {
    use Resource::*;
    match (resource, call.method()) {
        (Instance | ClientInstance, "POST") => instances::persist(call).await,
        (Instance | ClientInstance, "DELETE") => instances::deregister(call).await,
        (Instance, "GET") => instances::show(call),
        (Entries, "GET") => instances::entries(call),
        (Instance, "PUT" | "PATCH") | (PartialInstance, "PUT") => overrides::update(call).await,
        (Metadata, "PUT" | "DELETE") => overrides::metadata(call).await,
        (Health, "PUT") => overrides::health(call).await,
        (Service, "POST") => services::create(call).await,
        (Service, "PUT") => services::update(call).await,
        (Service, "DELETE") => services::delete(call).await,
        (Service, "GET") => services::show(call),
        (Names, "GET") => services::names(call),
        (Catalog, "GET") => services::catalog(call),
        (Subscribers, "GET") => services::subscribers(call),
        (Cluster, "PUT") => services::cluster(call).await,
        (_, method) => Err(Kind::WrongMethod.because(format_args!("this route does not take {method}"))),
    }
}

/// The answer to a change.
fn ok(call: &Call<'_>) -> Answer {
    Ok(match call.api {
        Api::V1 => reply::body(TEXT, "ok"),
        Api::V2 | Api::V3 => reply::body(reply::JSON, r#"{"code":0,"message":"success","data":"ok"}"#),
    })
}
