//! The messages of service discovery.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

/// The ability to register persistent instances. Without it, Java registers them over HTTP.
pub const PERSISTENT_BY_GRPC: &str = "supportPersistentInstanceByGrpc";

/// The `type` that registers one instance.
pub const REGISTER: &str = "registerInstance";
/// The `type` that takes a registration back.
pub const DEREGISTER: &str = "deregisterInstance";
/// The `type` that registers several instances.
pub const BATCH_REGISTER: &str = "batchRegisterInstance";

/// In a fuzzy watch: the service exists.
pub const ADDED: &str = "ADD_SERVICE";
/// In a fuzzy watch: the service does not exist.
pub const DELETED: &str = "DELETE_SERVICE";

/// Stands between a group and a service's name.
pub const SEPARATOR: &str = "@@";
/// The metadata in which a provider gives its name in the fleet.
pub const DECLARED_ID: &str = "confluo.instance";

/// Pairs of text. Nacos also reads numbers and booleans as text, and SDKs without static types send them.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Metadata(pub BTreeMap<String, String>);

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let pairs = BTreeMap::<String, Value>::deserialize(from)?.into_iter();
        let texts = pairs.filter(|(_, value)| !value.is_null()).map(|(name, value)| match value {
            Value::String(text) => Ok((name, text)),
            Value::Array(_) | Value::Object(_) => Err(de::Error::custom("a metadata value must be text")),
            scalar => Ok((name, scalar.to_string())),
        });
        texts.collect::<Result<_, _>>().map(Self)
    }
}

/// An instance's share of the requests.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, Deserialize)]
pub struct Weight(pub f64);

/// JSON has no NaN.
impl Eq for Weight {}

impl Default for Weight {
    fn default() -> Self {
        Self(1.0)
    }
}

/// A flag that is set unless a message says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, Deserialize)]
pub struct Yes(pub bool);

impl Default for Yes {
    fn default() -> Self {
        Self(true)
    }
}

objects! {
    /// One provider of a service.
    #[derive(Debug)]
    Instance {
        #[serde(skip_serializing_if = "String::is_empty")]
        instance_id: String,
        ip: String,
        /// Wider than a port, so that a bad one can be refused by name.
        port: i64,
        weight: Weight,
        healthy: Yes,
        enabled: Yes,
        ephemeral: Yes,
        cluster_name: String,
        /// `group@@name`.
        service_name: String,
        metadata: Metadata,
        /// The server derives these three, in milliseconds, from the metadata.
        instance_heart_beat_interval: i64,
        instance_heart_beat_time_out: i64,
        ip_delete_timeout: i64,
    }

    /// All the instances of a service that a consumer asked for.
    #[derive(Debug)]
    ServiceInfo {
        name: String,
        group_name: String,
        /// As in the request. SDKs file the list under it.
        clusters: String,
        cache_millis: i64,
        hosts: Vec<Instance>,
        /// Go and Python drop a list unless this is higher than in the one that they have.
        last_ref_time: i64,
        checksum: String,
        /// Nacos 2 and Nacos 3 each have their spelling, and an SDK may require either.
        #[serde(rename = "allIPs")]
        all_ips_v2: bool,
        all_ips: bool,
        reach_protection_threshold: bool,
        valid: bool,
    }

    /// Fills or empties the one slot that a connection has in a service.
    InstanceRequest {
        namespace: String,
        group_name: String,
        service_name: String,
        #[serde(rename = "type")]
        action: String,
        instance: Instance,
    }

    InstanceResponse {
        #[serde(rename = "type")]
        action: String,
    }

    /// Like an [`InstanceRequest`], for an instance that outlives the connection.
    PersistentInstanceRequest {
        namespace: String,
        group_name: String,
        service_name: String,
        #[serde(rename = "type")]
        action: String,
        instance: Instance,
    }

    /// Fills the slot with any number of instances.
    BatchInstanceRequest {
        namespace: String,
        group_name: String,
        service_name: String,
        #[serde(rename = "type")]
        action: String,
        instances: Vec<Instance>,
    }

    BatchInstanceResponse {
        #[serde(rename = "type")]
        action: String,
    }

    SubscribeServiceRequest {
        namespace: String,
        group_name: String,
        service_name: String,
        /// False ends the subscription.
        subscribe: bool,
        /// A comma list, or empty for all.
        clusters: String,
    }

    SubscribeServiceResponse {
        service_info: ServiceInfo,
    }

    ServiceQueryRequest {
        namespace: String,
        group_name: String,
        service_name: String,
        /// A comma list, or empty for all.
        cluster: String,
        healthy_only: bool,
    }

    QueryServiceResponse {
        service_info: ServiceInfo,
    }

    /// A page of the names in one group.
    ServiceListRequest {
        namespace: String,
        group_name: String,
        /// Counts from 1.
        page_no: i64,
        page_size: i64,
    }

    ServiceListResponse {
        count: usize,
        service_names: Vec<String>,
    }

    /// The push to a subscriber, with the whole list.
    NotifySubscriberRequest {
        namespace: String,
        group_name: String,
        service_name: String,
        service_info: ServiceInfo,
    }

    NotifySubscriberResponse {}

    /// Follows which services exist under a pattern. The constants of [`fuzzy`](super::fuzzy) apply.
    NamingFuzzyWatchRequest {
        namespace: String,
        group_key_pattern: String,
        /// The matches that the client knows of, as [`service_key`]s.
        received_group_keys: Vec<String>,
        watch_type: String,
        #[serde(alias = "isInitializing")]
        initializing: bool,
    }

    NamingFuzzyWatchResponse {}

    /// Whether one service exists.
    #[derive(Debug)]
    ServiceContext {
        service_key: String,
        changed_type: String,
    }

    /// One batch of the matches that the client does not know.
    #[derive(Debug)]
    NamingFuzzyWatchSyncRequest {
        group_key_pattern: String,
        sync_type: String,
        contexts: Vec<ServiceContext>,
        total_batch: usize,
        /// Counts from 1.
        current_batch: usize,
    }

    /// A service has appeared or vanished.
    #[derive(Debug)]
    NamingFuzzyWatchChangeNotifyRequest {
        service_key: String,
        changed_type: String,
        sync_type: String,
    }

    NamingFuzzyWatchChangeNotifyResponse {}
}

/// The `syncType` of a [`NamingFuzzyWatchChangeNotifyRequest`].
pub const SYNC_CHANGED: &str = "FUZZY_WATCH_RESOURCE_CHANGED";

calls! { "naming":
    InstanceRequest => InstanceResponse,
    BatchInstanceRequest => BatchInstanceResponse,
    SubscribeServiceRequest => SubscribeServiceResponse,
    ServiceQueryRequest => QueryServiceResponse,
    ServiceListRequest => ServiceListResponse,
    NotifySubscriberRequest => NotifySubscriberResponse,
    NamingFuzzyWatchRequest => NamingFuzzyWatchResponse,
    NamingFuzzyWatchChangeNotifyRequest => NamingFuzzyWatchChangeNotifyResponse,
}

// These two are answered with another request's response.
messages!(PersistentInstanceRequest, NamingFuzzyWatchSyncRequest);

impl super::Call for PersistentInstanceRequest {
    type Response = InstanceResponse;
    const MODULE: &'static str = "naming";
}

impl super::Call for NamingFuzzyWatchSyncRequest {
    type Response = NamingFuzzyWatchChangeNotifyResponse;
    const MODULE: &'static str = "naming";
}

/// Names a service in one string. The default namespace is spelled `public`.
pub fn service_key(namespace: &str, group: &str, name: &str) -> String {
    [namespace, group, name].join(SEPARATOR)
}

/// The namespace, group and name in a [`service_key`].
pub fn split_service_key(key: &str) -> Option<[&str; 3]> {
    let (namespace, rest) = key.split_once(SEPARATOR)?;
    rest.split_once(SEPARATOR).map(|(group, name)| [namespace, group, name])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_is_on_unless_it_says_otherwise() {
        let json = r#"{"ip":"a","weight":null,"enabled":false,"metadata":{"n":1,"b":true,"gone":null}}"#;
        let instance: Instance = serde_json::from_str(json).unwrap();
        assert_eq!((instance.weight, instance.healthy, instance.enabled), (Weight(1.0), Yes(true), Yes(false)));
        assert_eq!(serde_json::to_string(&instance.metadata).unwrap(), r#"{"b":"true","n":"1"}"#);
        assert!(serde_json::from_str::<Instance>(r#"{"metadata":{"a":{}}}"#).is_err());
    }
}
