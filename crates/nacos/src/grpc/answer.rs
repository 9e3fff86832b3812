//! The kinds of request, and their answers. Failures get their Nacos codes here.

use std::sync::LazyLock;

use bytes::Bytes;
use confluo_protocol::nacos::config::{
    ConfigBatchListenRequest, ConfigPublishRequest, ConfigQueryRequest, ConfigRemoveRequest,
};
use confluo_protocol::nacos::fuzzy::ConfigFuzzyWatchRequest;
use confluo_protocol::nacos::naming::{
    BatchInstanceRequest, InstanceRequest, NamingFuzzyWatchRequest, PersistentInstanceRequest, ServiceListRequest,
    ServiceQueryRequest, SubscribeServiceRequest,
};
use confluo_protocol::nacos::session::{ErrorResponse, HealthCheckRequest, ServerCheckRequest};
use confluo_protocol::nacos::{Call, Message, Payload, PayloadError, Reply, Status, code};

use crate::failure::{self, Failure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Query,
    Publish,
    Remove,
    Listen,
    FuzzyWatch,
    Instance,
    BatchInstance,
    PersistentInstance,
    Subscribe,
    ServiceQuery,
    ServiceList,
    ServiceWatch,
    HealthCheck,
    ServerCheck,
    Other,
}

/// An encoded response, and what metrics need to know of it.
pub(super) struct Answer {
    pub(super) kind: Kind,
    /// 0 for success.
    pub(super) code: i32,
    pub(super) message: Bytes,
}

impl Kind {
    /// In the order of their numbers.
    pub(super) const ALL: [Self; 15] = [
        Self::Query,
        Self::Publish,
        Self::Remove,
        Self::Listen,
        Self::FuzzyWatch,
        Self::Instance,
        Self::BatchInstance,
        Self::PersistentInstance,
        Self::Subscribe,
        Self::ServiceQuery,
        Self::ServiceList,
        Self::ServiceWatch,
        Self::HealthCheck,
        Self::ServerCheck,
        Self::Other,
    ];

    pub(super) fn of(request: &Payload) -> Self {
        let name = request.kind();
        Self::ALL.into_iter().find(|kind| kind.name() == name).unwrap_or(Self::Other)
    }

    /// The request's type.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Query => ConfigQueryRequest::TYPE,
            Self::Publish => ConfigPublishRequest::TYPE,
            Self::Remove => ConfigRemoveRequest::TYPE,
            Self::Listen => ConfigBatchListenRequest::TYPE,
            Self::FuzzyWatch => ConfigFuzzyWatchRequest::TYPE,
            Self::Instance => InstanceRequest::TYPE,
            Self::BatchInstance => BatchInstanceRequest::TYPE,
            Self::PersistentInstance => PersistentInstanceRequest::TYPE,
            Self::Subscribe => SubscribeServiceRequest::TYPE,
            Self::ServiceQuery => ServiceQueryRequest::TYPE,
            Self::ServiceList => ServiceListRequest::TYPE,
            Self::ServiceWatch => NamingFuzzyWatchRequest::TYPE,
            Self::HealthCheck => HealthCheckRequest::TYPE,
            Self::ServerCheck => ServerCheckRequest::TYPE,
            Self::Other => "other",
        }
    }

    /// A success with an encoded response.
    pub(super) fn answer(self, message: Bytes) -> Answer {
        Answer { kind: self, code: 0, message }
    }

    /// A success that says nothing more, or else the refusal.
    pub(super) fn conclude(self, outcome: Result<(), Refusal>) -> Answer {
        static DONE: LazyLock<[Bytes; Kind::ALL.len()]> =
            LazyLock::new(|| Kind::ALL.map(|kind| kind.bare(Status::ok())));
        outcome.map_or_else(|refusal| self.refuse(refusal), |()| self.answer(DONE[self as usize].clone()))
    }

    /// A failure in the request's own response type, which SDKs do not retry. An unparsable body is not typed, nor is
    /// a refused list of services or instances, which some SDKs would take for an empty one.
    pub(super) fn refuse(self, Refusal { code, message }: Refusal) -> Answer {
        let is_list = matches!(self, Self::Subscribe | Self::ServiceQuery | Self::ServiceList);
        let form = if code == code::UNPARSABLE || is_list { Self::Other } else { self };
        Answer { kind: self, code, message: form.bare(Status::failed(code, message)) }
    }

    fn bare(self, status: Status) -> Bytes {
        fn to<T: Call>(status: Status) -> Payload {
            Payload::reply(&Reply { status, body: T::Response::default() })
        }
        let response = match self {
            Self::Query => to::<ConfigQueryRequest>(status),
            Self::Publish => to::<ConfigPublishRequest>(status),
            Self::Remove => to::<ConfigRemoveRequest>(status),
            Self::Listen => to::<ConfigBatchListenRequest>(status),
            Self::FuzzyWatch => to::<ConfigFuzzyWatchRequest>(status),
            Self::Instance | Self::PersistentInstance => to::<InstanceRequest>(status),
            Self::BatchInstance => to::<BatchInstanceRequest>(status),
            Self::Subscribe => to::<SubscribeServiceRequest>(status),
            Self::ServiceQuery => to::<ServiceQueryRequest>(status),
            Self::ServiceList => to::<ServiceListRequest>(status),
            Self::ServiceWatch => to::<NamingFuzzyWatchRequest>(status),
            Self::HealthCheck => to::<HealthCheckRequest>(status),
            Self::ServerCheck => to::<ServerCheckRequest>(status),
            Self::Other => Payload::reply(&Reply { status, body: ErrorResponse {} }),
        };
        response.frame()
    }
}

/// Why a request is not served.
pub(super) struct Refusal {
    pub(super) code: i32,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl From<PayloadError> for Refusal {
    fn from(error: PayloadError) -> Self {
        Self::new(code::UNPARSABLE, error.to_string())
    }
}

/// No failure becomes [`code::NOT_FOUND`], on which Java deletes its copy. Only a query that finds nothing says that.
impl<E: Into<Failure>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let Failure { kind, message } = error.into();
        let code = match kind {
            failure::Kind::Invalid | failure::Kind::TooLarge | failure::Kind::TooManyGrays => code::INVALID,
            failure::Kind::OverLimit => code::OVER_LIMIT,
            failure::Kind::Denied => code::DENIED,
            _ => code::FAILED,
        };
        Self { code, message }
    }
}
