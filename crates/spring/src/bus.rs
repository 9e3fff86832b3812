//! The server as a member of Spring Cloud Bus, and the actuator routes that send events.

use std::sync::Arc;

use confluo_bus::{Bus, BusError, ENVIRONMENT_CHANGE, Event, REFRESH, SHUTDOWN, destination, reaches};
use confluo_core::access::Caller;
use confluo_core::fleet::{self, BusMember, Call, Destination, Fleet};
use confluo_sources::Coordinates;
use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use serde::Deserialize;
use serde_json::{Map, json};
use tokio::sync::mpsc;

use crate::body::{self, RequestBody};
use crate::failure::Failure;
use crate::trace::Trace;
use crate::{JSON, Reply, Spring, reply};

const MAX_BODY: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub(crate) enum BusCall {
    /// An event of this type, to the destination as it was typed.
    Send(&'static str, String),
    Trace,
}

impl BusCall {
    /// `path` is what follows `/actuator/`.
    pub(crate) fn at(path: &str) -> Option<Self> {
        let (route, rest) = path.split_once('/').unwrap_or((path, ""));
        let kind = match route {
            "busrefresh" => REFRESH,
            "busenv" => ENVIRONMENT_CHANGE,
            "busshutdown" => SHUTDOWN,
            "bustrace" if rest.is_empty() => return Some(Self::Trace),
            _ => return None,
        };
        Some(Self::Send(kind, percent_decode_str(rest.trim_end_matches('/')).decode_utf8().ok()?.replace('/', ":")))
    }
}

#[derive(Deserialize)]
struct Assignment {
    name: String,
    value: String,
}

/// The server's place on the Bus.
pub struct BusLink {
    bus: Bus,
    trace: Mutex<Trace>,
}

impl BusLink {
    /// Joins in the background. From then on the fleet hears of events and can send refreshes.
    pub fn join(
        settings: confluo_bus::Settings,
        fleet: &Arc<Fleet>,
        metrics: &mut Registry,
    ) -> Result<Arc<Self>, BusError> {
        let (bus, events) = Bus::join(settings)?;
        let link = Arc::new(Self { bus, trace: Mutex::default() });
        fleet.attach_bus(link.clone());
        metrics.sub_registry_with_prefix("bus").register_collector(Box::new(Metrics(link.clone())));
        tokio::spawn(link.clone().listen(events, fleet.clone()));
        Ok(link)
    }

    /// Why no events arrive, if none do.
    pub fn problem(&self) -> Option<String> {
        self.bus.problem()
    }

    async fn listen(self: Arc<Self>, mut events: mpsc::Receiver<Event>, fleet: Arc<Fleet>) {
        while let Some(event) = events.recv().await {
            if let Some(id) = event.acknowledged() {
                let keys = self.trace.lock().note_ack(id, &event.origin_service);
                fleet.acked(&event.origin_service, &keys);
                continue;
            }
            self.trace.lock().note(&event);
            if event.kind != REFRESH || event.origin_service == self.bus.id() {
                continue;
            }
            if self.bus.accepts().refresh && self.bus.is_addressed(&event) {
                fleet.fetch().await;
                self.bus.ack(&event).await;
            } else {
                fleet.catch_up().await;
            }
            fleet.refreshed(|member| is_addressed(event.destination(), member));
        }
    }

    async fn send(&self, event: &Event) -> Result<(), BusError> {
        // First, because an ack may be back before the broker's own answer.
        self.trace.lock().note(event);
        self.bus.send(event).await
    }
}

/// Until a member has acked, its port is not known, and only a pattern that leaves that open can be told to reach it.
fn is_addressed(pattern: &str, BusMember { application, profiles, token, id }: &BusMember<'_>) -> bool {
    let names: Vec<_> = application.split(',').map(|name| name.trim().to_owned()).collect();
    let likely = || format!("{}:{profiles}:-:{}", names[0], token.unwrap_or("-"));
    reaches(pattern, &id.map_or_else(likely, str::to_owned), &names)
}

impl fleet::Bus for BusLink {
    fn refresh<'a>(&'a self, to: Destination<'a>) -> Call<'a, Result<(), String>> {
        Box::pin(async move {
            let to = match to {
                Destination::Instance(token) => format!("**:{token}"),
                Destination::Application("*") => destination("*"),
                // A name is a client's own text, and must not pass for a pattern.
                Destination::Application(name) if name.contains(['*', '?', ':']) || name.is_empty() => {
                    return Err("the application's name is not fit for a destination".into());
                }
                Destination::Application(name) => destination(name),
            };
            self.send(&self.bus.event(REFRESH, to, Map::new())).await.map_err(|error| error.to_string())
        })
    }
}

impl Spring {
    pub(crate) async fn bus(
        &self,
        call: BusCall,
        head: &Parts,
        body: impl RequestBody,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        let absent = |what: &str| Failure::new(StatusCode::NOT_FOUND, format!("this route needs {what}"));
        let link = self.bus.as_ref().ok_or_else(|| absent("spring.kafka.bootstrap-servers or spring.rabbitmq.host"))?;
        let (kind, to) = match call {
            BusCall::Send(kind, typed) => (kind, destination(&typed)),
            BusCall::Trace if caller.reads_every_application() => return Ok(link.show_trace(head)),
            BusCall::Trace => return Err(Failure::denied(caller)),
        };
        let name = to.split(':').next().filter(|name| !name.contains(['*', '?']));
        let may_ask = |name: &str| caller.may_ask(&Coordinates::new(name, "default", None)).is_ok();
        let accepts = link.bus.accepts();
        let mut fields = Map::new();
        match kind {
            REFRESH if caller.reads_every_application() || name.is_some_and(may_ask) => self.fleet.fetch().await,
            _ if !caller.may_command_instances() => return Err(Failure::denied(caller)),
            SHUTDOWN if !accepts.shutdown => return Err(absent("spring.cloud.bus.shutdown.enabled")),
            ENVIRONMENT_CHANGE if !accepts.environment => return Err(absent("spring.cloud.bus.env.enabled")),
            // A page of another site cannot send this type with a browser's remembered password.
            _ if !body::is(&head.headers, "application/json") => {
                return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "this route takes application/json"));
            }
            ENVIRONMENT_CHANGE => {
                // The parser's own message could quote the value.
                let Assignment { name, value } = serde_json::from_slice(&body::receive(body, MAX_BODY).await?)
                    .map_err(|_| Failure::bad_request(r#"expected {"name": "...", "value": "..."}"#))?;
                fields.insert("values".into(), json!({ name: value }));
            }
            _ => {}
        }
        let event = link.bus.event(kind, to, fields);
        link.send(&event).await.map_err(|error| Failure::new(StatusCode::SERVICE_UNAVAILABLE, error))?;
        tracing::info!(user = caller.name(), ?event, "an event was sent on the Bus");
        if kind == REFRESH {
            self.fleet.refreshed(|member| is_addressed(event.destination(), member));
        }
        let mut reply = reply(StatusCode::NO_CONTENT, JSON, "");
        reply.headers_mut().insert("x-confluo-event", event.id.try_into().map_err(Failure::broken)?);
        Ok(reply)
    }
}

impl BusLink {
    fn show_trace(&self, head: &Parts) -> Reply {
        let id = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).find(|(name, _)| name == "id");
        let (bus, trace) = (&self.bus, self.trace.lock());
        let events = trace.find(id.as_ref().map(|(_, id)| &**id));
        let shown = json!({ "id": bus.id(), "problem": bus.problem(), "skipped": bus.skipped(), "events": events });
        reply(StatusCode::OK, JSON, shown.to_string())
    }
}

struct Metrics(Arc<BusLink>);

impl std::fmt::Debug for Metrics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Metrics")
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let mut up = encoder.encode_descriptor("up", "Whether events arrive.", None, MetricType::Gauge)?;
        up.encode_gauge(&i64::from(self.0.problem().is_none()))?;
        let mut skipped =
            encoder.encode_descriptor("skipped", "Messages that were not events.", None, MetricType::Counter)?;
        skipped.encode_counter::<prometheus_client::encoding::NoLabelSet, _, u64>(&self.0.bus.skipped(), None)
    }
}
