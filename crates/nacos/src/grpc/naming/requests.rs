//! What each request about services does.

use std::sync::LazyLock;

use bytes::Bytes;
use confluo_core::access::{Caller, Right};
use confluo_core::audit::Actor;
use confluo_core::registry::{Address, Registry, Selection, ServicePattern};
use confluo_protocol::nacos::naming::{
    BATCH_REGISTER, BatchInstanceRequest, BatchInstanceResponse, DEREGISTER, InstanceRequest, InstanceResponse,
    PersistentInstanceRequest, QueryServiceResponse, REGISTER, ServiceListRequest, ServiceListResponse,
    ServiceQueryRequest, SubscribeServiceRequest, SubscribeServiceResponse,
};
use confluo_protocol::nacos::{Message, Payload, Reply, code};

use super::Naming;
use crate::grpc::answer::{Kind, Refusal};
use crate::grpc::pushes::Pushes;
use crate::grpc::requests::Handling;
use crate::naming::{Form, encoded, instance_from, service_key};

static REGISTERED: LazyLock<Bytes> = LazyLock::new(|| success(InstanceResponse { action: REGISTER.into() }));
static DEREGISTERED: LazyLock<Bytes> = LazyLock::new(|| success(InstanceResponse { action: DEREGISTER.into() }));

/// Answers a request of a `kind` that is about services. `address` is the caller's, for the audit trail.
pub(in crate::grpc) fn handle(
    (naming, pushes): (&mut Naming, &mut Pushes),
    caller: Caller,
    address: std::net::IpAddr,
    kind: Kind,
    request: &Payload,
) -> Result<Handling, Refusal> {
    let response = match kind {
        Kind::ServiceQuery => query(&naming.registry, &caller, &request.body()?)?,
        Kind::Instance => naming.register(&caller, request.body()?)?,
        Kind::BatchInstance => naming.register_batch(&caller, request.body()?)?,
        Kind::Subscribe => naming.subscribe(caller, &request.body()?, pushes)?,
        Kind::ServiceList => list(&naming.registry, &caller, &request.body()?)?,
        Kind::PersistentInstance => {
            let write = persist(naming.registry.clone(), caller.at(address), caller, request.body()?);
            let answer = async move { write.await.map_or_else(|refusal| kind.refuse(refusal), |it| kind.answer(it)) };
            return Ok(Handling::Writing(Box::pin(answer)));
        }
        _ => return Ok(Handling::Done(kind.conclude(naming.watch(caller, &request.body()?, pushes)))),
    };
    Ok(Handling::Done(kind.answer(response)))
}

fn success(response: impl Message) -> Bytes {
    Payload::reply(&Reply::ok(response)).frame()
}

fn unknown_action() -> Refusal {
    Refusal::new(code::INVALID, format!("type must be {REGISTER} or {DEREGISTER}"))
}

impl Naming {
    fn register(&mut self, caller: &Caller, request: InstanceRequest) -> Result<Bytes, Refusal> {
        let InstanceRequest { namespace, group_name, service_name, action, instance } = request;
        let service = service_key(&namespace, &group_name, &service_name)?.authorized(caller, Right::Write)?;
        match action.as_str() {
            REGISTER => {
                self.member.register(&service, vec![instance_from(instance)?])?;
                Ok(REGISTERED.clone())
            }
            DEREGISTER => {
                let address = Address::new(&instance.ip, instance.port, &instance.cluster_name);
                self.member.deregister(&service, address.ok().as_ref());
                Ok(DEREGISTERED.clone())
            }
            _ => Err(unknown_action()),
        }
    }

    fn register_batch(&mut self, caller: &Caller, request: BatchInstanceRequest) -> Result<Bytes, Refusal> {
        let BatchInstanceRequest { namespace, group_name, service_name, action, instances } = request;
        let service = service_key(&namespace, &group_name, &service_name)?.authorized(caller, Right::Write)?;
        if action != BATCH_REGISTER {
            return Err(Refusal::new(code::INVALID, format!("type must be {BATCH_REGISTER}")));
        }
        self.member.register(&service, instances.into_iter().map(instance_from).collect::<Result<_, _>>()?)?;
        Ok(success(BatchInstanceResponse { action }))
    }

    fn subscribe(
        &mut self,
        caller: Caller,
        request: &SubscribeServiceRequest,
        pushes: &mut Pushes,
    ) -> Result<Bytes, Refusal> {
        let service = service_key(&request.namespace, &request.group_name, &request.service_name)?;
        let (service, selection) =
            (service.authorized(&caller, Right::Read)?, Selection::new(&request.clusters, false)?);
        let listing = if request.subscribe {
            let listing = self.member.subscribe(&service, self.mailbox.clone())?;
            self.subscriptions.add(service.clone(), &request.clusters, caller, pushes);
            listing
        } else {
            self.member.unsubscribe(&service);
            self.subscriptions.remove(&service, pushes);
            self.registry.listing(&service)
        };
        let encode = |service_info| success(SubscribeServiceResponse { service_info });
        Ok(encoded(&service, &listing, selection, Form::Subscribe, encode))
    }
}

fn query(registry: &Registry, caller: &Caller, request: &ServiceQueryRequest) -> Result<Bytes, Refusal> {
    let service = service_key(&request.namespace, &request.group_name, &request.service_name)?;
    let service = service.authorized(caller, Right::Read)?;
    let selection = Selection::new(&request.cluster, request.healthy_only)?;
    let encode = |service_info| success(QueryServiceResponse { service_info });
    Ok(encoded(&service, &registry.listing(&service), selection, Form::Query, encode))
}

fn list(registry: &Registry, caller: &Caller, request: &ServiceListRequest) -> Result<Bytes, Refusal> {
    let pattern = ServicePattern::new(&request.namespace, &request.group_name, "*")?.authorized(caller)?;
    let services = registry.services(|service| pattern.matches(service) && service.allows(caller, Right::Read));
    let [before, size] = [request.page_no.saturating_sub(1), request.page_size].map(|it| it.try_into().unwrap_or(0));
    let page = services.iter().skip(usize::saturating_mul(before, size)).take(size);
    let service_names = page.map(|service| service.name().to_owned()).collect();
    Ok(success(ServiceListResponse { count: services.len(), service_names }))
}

async fn persist(
    registry: Registry,
    actor: Actor,
    caller: Caller,
    request: PersistentInstanceRequest,
) -> Result<Bytes, Refusal> {
    let PersistentInstanceRequest { namespace, group_name, service_name, action, instance } = request;
    let service = service_key(&namespace, &group_name, &service_name)?.authorized(&caller, Right::Write)?;
    let instance = instance_from(instance)?;
    match action.as_str() {
        REGISTER => Ok(registry.persist(&service, instance, &actor).await.map(|()| REGISTERED.clone())?),
        DEREGISTER => Ok(registry.remove(&service, &instance.address, &actor).await.map(|()| DEREGISTERED.clone())?),
        _ => Err(unknown_action()),
    }
}
