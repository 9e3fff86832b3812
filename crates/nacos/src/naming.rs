//! What service discovery over gRPC and over HTTP have in common: instances and lists, to and from the wire.

use confluo_core::registry::{Instance, Lease, Listing, Metadata, RegistryError, Selected, Selection, ServiceKey};
use confluo_protocol::nacos::naming::{self as wire, SEPARATOR, ServiceInfo, Weight, Yes};

use crate::failure::{Failure, Kind};

/// How often clients that get no pushes ask again, in milliseconds.
const POLL_MS: i64 = 10_000;

/// The answers that are encoded once for each listing.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Query,
    Subscribe,
    Push,
    ListV1,
    ListV2,
    ListV3,
}

/// The service that a request names. A name of the form `group@@name` brings its own group.
pub(crate) fn service_key(namespace: &str, group: &str, name: &str) -> Result<ServiceKey, RegistryError> {
    let (group, name) = name.split_once(SEPARATOR).unwrap_or((group, name));
    ServiceKey::new(namespace, group, name)
}

/// `group@@name`.
pub(crate) fn grouped_name(service: &ServiceKey) -> String {
    [service.group(), SEPARATOR, service.name()].concat()
}

/// The times by which heartbeats are judged, in milliseconds. An instance's metadata may set them.
pub(crate) struct Beats {
    pub(crate) interval: u32,
    pub(crate) lease: Lease,
}

impl Beats {
    /// As in Nacos, a value that is not a number counts as none.
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let read = |name, default| metadata.get(name).and_then(|text| text.parse().ok()).unwrap_or(default);
        Self {
            interval: read("preserved.heart.beat.interval", 5_000),
            lease: Lease {
                healthy_ms: read("preserved.heart.beat.timeout", 15_000),
                listed_ms: read("preserved.ip.delete.timeout", 30_000),
            },
        }
    }

    pub(crate) fn lease(&self) -> Result<Lease, Failure> {
        if self.interval == 0 || self.lease.healthy_ms.min(self.lease.listed_ms) < self.interval {
            return Err(Kind::Invalid.because("the heartbeat interval must be above 0, and no timeout may be below it"));
        }
        Ok(self.lease)
    }
}

pub(crate) fn instance_from(wire: wire::Instance) -> Result<Instance, RegistryError> {
    Ok(Instance {
        address: confluo_core::registry::Address::new(&wire.ip, wire.port, &wire.cluster_name)?,
        id: wire.instance_id.into(),
        weight: wire.weight.0,
        healthy: wire.healthy.0,
        enabled: wire.enabled.0,
        metadata: wire.metadata.0.into(),
    })
}

pub(crate) fn instance_to(service: &ServiceKey, instance: &Instance, persistent: bool) -> wire::Instance {
    let (at, service_name, beats) = (&instance.address, grouped_name(service), Beats::of(&instance.metadata));
    wire::Instance {
        instance_id: match &*instance.id {
            "" => format!("{}#{}#{}#{service_name}", at.host(), at.port(), at.cluster()),
            id => id.to_owned(),
        },
        ip: at.host().to_owned(),
        port: at.port().into(),
        weight: Weight(instance.weight),
        healthy: Yes(instance.healthy),
        enabled: Yes(instance.enabled),
        ephemeral: Yes(!persistent),
        cluster_name: at.cluster().to_owned(),
        service_name,
        metadata: wire::Metadata(instance.metadata.to_map()),
        instance_heart_beat_interval: beats.interval.into(),
        instance_heart_beat_time_out: beats.lease.healthy_ms.into(),
        ip_delete_timeout: beats.lease.listed_ms.into(),
    }
}

/// What `selection` finds in `listing`, as `encode` writes it. That runs once for each listing, selection and form.
pub(crate) fn encoded(
    service: &ServiceKey,
    listing: &Listing,
    selection: Selection<'_>,
    form: Form,
    encode: impl FnOnce(ServiceInfo) -> bytes::Bytes,
) -> bytes::Bytes {
    listing.encoded(form as u8, selection, |Selected { instances, protected }| {
        let hosts = instances.into_iter().map(|instance| wire::Instance {
            healthy: Yes(instance.healthy || protected),
            ..instance_to(service, instance, listing.persistent)
        });
        encode(ServiceInfo {
            name: service.name().to_owned(),
            group_name: service.group().to_owned(),
            clusters: selection.clusters().to_owned(),
            cache_millis: POLL_MS,
            hosts: hosts.collect(),
            last_ref_time: listing.stamp.cast_signed(),
            reach_protection_threshold: protected,
            valid: true,
            ..ServiceInfo::default()
        })
    })
}

impl From<RegistryError> for Failure {
    fn from(error: RegistryError) -> Self {
        let kind = match &error {
            RegistryError::Invalid(_) => Kind::Invalid,
            RegistryError::Denied(_) => Kind::Denied,
            RegistryError::Full(_) => Kind::OverLimit,
            RegistryError::NoSuchService(_) => Kind::NoSuchService,
            RegistryError::ServiceExists(_) => Kind::ServiceExists,
            RegistryError::NoSuchInstance(..) => Kind::NoSuchInstance,
            RegistryError::Store(cause) => Kind::of_store(cause),
        };
        kind.because(error)
    }
}
