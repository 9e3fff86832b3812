//! Nacos's registry: subscriptions, and this process's own registrations.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use confluo_env::{Environment, SchemeError};
use confluo_protocol::nacos::Message;
use confluo_protocol::nacos::client::expect;
use confluo_protocol::nacos::naming::{
    self as wire, DECLARED_ID, DEREGISTER, InstanceRequest, NotifySubscriberRequest, REGISTER, SEPARATOR, ServiceInfo,
    ServiceListRequest, SubscribeServiceRequest,
};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{BoxFuture, Discovery, DiscoveryError, Instance};
use crate::Config;
use crate::nacos::link::{Link, Settings};
use crate::runtime::{self, Task};

const PAGE: i64 = 1000;

/// A Nacos registry, Confluo's or another. Clones share one connection.
///
/// A service is subscribed to when it is first asked for. From then on its list is pushed, and outlives an outage.
#[derive(Clone)]
pub struct Nacos {
    shared: Arc<Shared>,
    _keeping: Arc<Task>,
}

struct Shared {
    link: Arc<Link>,
    cluster: String,
    /// What the fleet calls this process.
    instance: Option<String>,
    lists: Arc<Lists>,
    /// By service, with whether it is to be listed. Held while the server is told, so that requests keep their order.
    own: tokio::sync::Mutex<BTreeMap<String, (Instance, bool)>>,
}

/// The instances of a service, with the time of that list on the server.
type List = watch::Sender<Option<(i64, Vec<Instance>)>>;

/// By service.
#[derive(Default)]
struct Lists(Mutex<HashMap<String, List>>);

impl Lists {
    fn of(&self, service: &str) -> List {
        self.0.lock().entry(service.to_owned()).or_default().clone()
    }

    /// An answer and a push can overtake each other.
    fn update(&self, service: &str, info: ServiceInfo) {
        let instance = |host: wire::Instance| {
            let listed = Instance::new(host.ip, host.port.try_into().ok().filter(|_| host.enabled.0)?);
            Some(Instance { weight: host.weight.0, healthy: host.healthy.0, metadata: host.metadata.0, ..listed })
        };
        self.of(service).send_if_modified(|known| {
            let is_news = known.as_ref().is_none_or(|(time, _)| *time <= info.last_ref_time);
            if is_news {
                *known = Some((info.last_ref_time, info.hosts.into_iter().filter_map(instance).collect()));
            }
            is_news
        });
    }
}

impl From<SchemeError> for DiscoveryError {
    fn from(error: SchemeError) -> Self {
        match error {
            SchemeError::Invalid(cause) => Self::Invalid(cause),
            SchemeError::Missing(cause) | SchemeError::Unavailable(cause) => Self::Unavailable(cause),
        }
    }
}

impl Nacos {
    /// Reads `spring.cloud.nacos.discovery.*`. What it registers is joined to this process in `confluo status`.
    pub fn new(config: &Config) -> Result<Self, DiscoveryError> {
        Self::open(&config.environment(), Some(config.instance().to_owned()))
    }

    /// The same, with no [`Config`].
    pub fn configured(environment: &Environment) -> Result<Self, DiscoveryError> {
        Self::open(environment, None)
    }

    fn open(environment: &Environment, instance: Option<String>) -> Result<Self, DiscoveryError> {
        let lists = Arc::new(Lists::default());
        let pushed = lists.clone();
        let link =
            Link::new(environment, "discovery", Settings::read(environment, "discovery")?, move |pushes, push| {
                if push.kind() != NotifySubscriberRequest::TYPE {
                    return Ok(());
                }
                let info = expect::<NotifySubscriberRequest>(push)?.service_info;
                pushed.update(info.name.clone().rsplit(SEPARATOR).next().unwrap_or_default(), info);
                pushes.ack::<NotifySubscriberRequest>(push)
            })?;
        let cluster = environment.get("spring.cloud.nacos.discovery.cluster-name")?.unwrap_or_else(|| "DEFAULT".into());
        let shared = Arc::new(Shared { link, cluster, instance, lists, own: Default::default() });
        let kept = shared.clone();
        Ok(Self { shared, _keeping: Arc::new(runtime::spawn(async move { kept.link.keep(|| kept.resume()).await })) })
    }

    /// Lists this process as a provider of `service`. Call it once the process is ready for requests.
    ///
    /// While the registry is down this succeeds, and the instance is listed when it is back. A client can provide each
    /// service once.
    pub async fn register(&self, service: &str, mut instance: Instance) -> Result<Registration, DiscoveryError> {
        if let Some(id) = &self.shared.instance {
            instance.metadata.entry(DECLARED_ID.to_owned()).or_insert_with(|| id.clone());
        }
        let mut own = self.shared.own.lock().await;
        if own.contains_key(service) {
            return Err(DiscoveryError::Invalid(format!("this client provides {service} already")));
        }
        own.insert(service.to_owned(), (instance, false));
        drop(own);
        let registration = Registration { nacos: self.clone(), service: service.to_owned() };
        registration.set_ready(true).await.map(|()| registration)
    }
}

impl Shared {
    /// Tells a new session all that the last one knew.
    async fn resume(&self) -> Result<(), SchemeError> {
        let mut outcome = Ok(());
        for (service, (instance, _)) in self.own.lock().await.iter().filter(|(_, (_, is_ready))| *is_ready) {
            outcome = outcome.and(self.list(service, instance, true).await);
        }
        let lists = self.lists.0.lock().clone();
        for (service, list) in lists.iter().filter(|(_, list)| list.borrow().is_some()) {
            // Another server has another clock.
            list.send_if_modified(|known| known.as_mut().is_some_and(|(time, _)| std::mem::take(time) < 0));
            outcome = outcome.and(self.subscribe(service).await);
        }
        outcome
    }

    async fn subscribe(&self, service: &str) -> Result<(), SchemeError> {
        let Settings { namespace, group, .. } = self.link.settings.clone();
        let (service_name, clusters) = (service.to_owned(), String::new());
        let request = SubscribeServiceRequest { namespace, group_name: group, service_name, subscribe: true, clusters };
        self.lists.update(service, self.link.call(&request).await?.unwrap_or_default().service_info);
        Ok(())
    }

    async fn list(&self, service: &str, instance: &Instance, is_ready: bool) -> Result<(), SchemeError> {
        let Settings { namespace, group, .. } = self.link.settings.clone();
        let instance = wire::Instance {
            ip: instance.host.clone(),
            port: instance.port.into(),
            weight: wire::Weight(instance.weight),
            cluster_name: self.cluster.clone(),
            metadata: wire::Metadata(instance.metadata.clone()),
            ..Default::default()
        };
        let (service_name, action) = (service.to_owned(), if is_ready { REGISTER } else { DEREGISTER }.to_owned());
        self.link
            .call(&InstanceRequest { namespace, group_name: group, service_name, action, instance })
            .await
            .map(drop)
    }

    /// With `None`, the registration is forgotten too.
    async fn set(&self, service: &str, is_ready: Option<bool>) -> Result<(), DiscoveryError> {
        let mut own = self.own.lock().await;
        let Some((instance, was_ready)) = own.remove(service) else { return Ok(()) };
        let is_listed = is_ready == Some(true);
        let told = if is_listed || was_ready { self.list(service, &instance, is_listed).await } else { Ok(()) };
        let refusal = told.err().filter(|error| matches!(error, SchemeError::Invalid(_)));
        own.extend(is_ready.map(|_| (service.to_owned(), (instance, is_listed && refusal.is_none()))));
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }
}

impl Discovery for Nacos {
    fn instances<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Vec<Instance>, DiscoveryError>> {
        Box::pin(async move {
            let list = self.shared.lists.of(service);
            if list.borrow().is_none() {
                let (shared, service) = (self.shared.clone(), service.to_owned());
                runtime::run(async move { shared.subscribe(&service).await }).await?;
            }
            Ok(list.borrow().iter().flat_map(|(_, instances)| instances).cloned().collect())
        })
    }

    fn services(&self) -> BoxFuture<'_, Result<Vec<String>, DiscoveryError>> {
        let link = self.shared.link.clone();
        Box::pin(runtime::run(async move {
            let mut names = Vec::new();
            for page_no in 1.. {
                let Settings { namespace, group, .. } = link.settings.clone();
                let request = ServiceListRequest { namespace, group_name: group, page_no, page_size: PAGE };
                let page = link.call(&request).await?.unwrap_or_default();
                let is_last = page.service_names.is_empty() || names.len() + page.service_names.len() >= page.count;
                names.extend(page.service_names);
                if is_last {
                    break;
                }
            }
            names.sort();
            Ok(names)
        }))
    }

    fn changed(&self, service: &str) -> BoxFuture<'static, ()> {
        let mut list = self.shared.lists.of(service).subscribe();
        Box::pin(async move {
            if list.changed().await.is_err() {
                std::future::pending().await
            }
        })
    }
}

/// This process's entry in a service. It is listed again after each reconnection, and withdrawn when this is dropped.
#[must_use = "the instance is withdrawn when this is dropped"]
pub struct Registration {
    nacos: Nacos,
    service: String,
}

impl Registration {
    /// Withdraws the instance while it cannot serve, and lists it again when it can.
    pub async fn set_ready(&self, is_ready: bool) -> Result<(), DiscoveryError> {
        let (shared, service) = (self.nacos.shared.clone(), self.service.clone());
        runtime::run(async move { shared.set(&service, Some(is_ready)).await }).await
    }

    /// Waits for `stop`, withdraws the instance, and then waits `drain` for consumers to hear of it.
    ///
    /// Give it to the server's graceful shutdown, which then finishes the requests that are under way.
    pub async fn until(self, stop: impl Future, drain: Duration) {
        stop.await;
        if let Err(error) = self.set_ready(false).await {
            tracing::warn!(service = self.service, %error, "the instance could not be withdrawn");
        }
        runtime::run(async move { tokio::time::sleep(drain).await }).await;
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (nacos, service) = (self.nacos.clone(), std::mem::take(&mut self.service));
        runtime::detach(async move { drop(nacos.shared.set(&service, None).await) });
    }
}
