//! A session's subscriptions. A change is pushed at once, unless the last push still awaits its ack.
//!
//! That is all the coalescing there is: a client gets lists as fast as it takes them, and always the newest. A push's
//! id names the listing and not the session, so every subscriber is sent the very same bytes.

use bytes::Bytes;
use confluo_core::access::{Caller, Right};
use confluo_core::registry::{Registry, Selection, ServiceKey};
use confluo_protocol::nacos::Payload;
use confluo_protocol::nacos::naming::NotifySubscriberRequest;
use foldhash::HashMap;

use super::Topic;
use crate::grpc::pushes::Pushes;
use crate::naming::{Form, encoded};

#[derive(Default)]
pub(super) struct Subscriptions(HashMap<ServiceKey, Subscription>);

struct Subscription {
    clusters: Box<str>,
    caller: Caller,
    /// The stamp of the last listing that was pushed.
    sent: u64,
    /// There is a change that it has not been sent.
    is_behind: bool,
}

impl Subscriptions {
    /// As in Nacos, the list in the response is followed by a push. Some SDKs call their listeners only on a push.
    pub(super) fn add(&mut self, service: ServiceKey, clusters: &str, caller: Caller, pushes: &mut Pushes) {
        self.0.insert(service.clone(), Subscription { clusters: clusters.into(), caller, sent: 0, is_behind: true });
        pushes.raise(Topic::Instances(service).into());
    }

    pub(super) fn remove(&mut self, service: &ServiceKey, pushes: &mut Pushes) {
        self.0.remove(service);
        pushes.withdraw(&Topic::Instances(service.clone()).into());
    }

    pub(super) fn changed(&mut self, service: ServiceKey, pushes: &mut Pushes) {
        let Some(subscription) = self.0.get_mut(&service) else { return };
        subscription.is_behind = true;
        let subject = Topic::Instances(service).into();
        if !pushes.is_owed(&subject) {
            pushes.raise(subject);
        }
    }

    /// A user who has lost the right is sent nothing, and keeps the last list.
    pub(super) fn push(&mut self, registry: &Registry, service: &ServiceKey) -> Option<Bytes> {
        let subscription = self.0.get_mut(service).filter(|found| service.allows(&found.caller, Right::Read))?;
        let listing = registry.listing(service);
        (subscription.sent, subscription.is_behind) = (listing.stamp, false);
        let selection = Selection::new(&subscription.clusters, false).ok()?;
        Some(encoded(service, &listing, selection, Form::Push, |service_info| {
            let push = NotifySubscriberRequest {
                namespace: service.namespace().to_owned(),
                group_name: service.group().to_owned(),
                service_name: service.name().to_owned(),
                service_info,
            };
            Payload::request(&push, &format!("{}/{service}", listing.stamp)).frame()
        }))
    }

    pub(super) fn acked(&mut self, request_id: &str, pushes: &mut Pushes) {
        let Some((stamp, service)) = request_id.split_once('/') else { return };
        let Ok(service) = ServiceKey::parse(service) else { return };
        let Some(subscription) = self.0.get(&service).filter(|found| stamp.parse() == Ok(found.sent)) else { return };
        let subject = Topic::Instances(service).into();
        pushes.withdraw(&subject);
        if subscription.is_behind {
            pushes.raise(subject);
        }
    }

    pub(super) fn resume(&mut self, pushes: &mut Pushes) {
        let behind = self.0.iter().filter(|(_, subscription)| subscription.is_behind);
        behind.for_each(|(service, _)| pushes.raise(Topic::Instances(service.clone()).into()));
    }
}
