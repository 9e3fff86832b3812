//! Spring Cloud Bus: refreshes from anywhere, and the application's own events to and from Java services.
//!
//! ```no_run
//! use confluo_client::bus::RemoteEvent;
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Greeting {
//!     text: String,
//! }
//!
//! impl RemoteEvent for Greeting {
//!     const TYPE: &str = "GreetingEvent";
//! }
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let config = confluo_client::Config::load()?;
//! let bus = config.join_bus()?;
//! bus.accept::<Greeting>();
//! config.events().listen(|greeting: &Greeting| println!("{}", greeting.text));
//! bus.publish("orders", &Greeting { text: "hello".into() }).await?;
//! # Ok(())
//! # }
//! ```

use std::collections::HashMap;
use std::sync::Arc;

pub use confluo_bus::BusError;
use confluo_bus::{ENVIRONMENT_CHANGE, Event, REFRESH, SHUTDOWN, Settings, destination};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::runtime::{self, Task};
use crate::{Config, Events};

/// An event of the application's own that travels on the Bus, as a struct with named fields.
pub trait RemoteEvent: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its name on the wire, which in Java is the simple name of its class.
    const TYPE: &str;
}

/// Published when a member asks this one to stop, if `spring.cloud.bus.shutdown.enabled` is set. Stopping is up to
/// the application.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shutdown {
    /// The id of the member that asks.
    pub origin: String,
}

/// This process on the Bus. It leaves when the last clone is dropped.
#[derive(Clone)]
pub struct Bus {
    member: Arc<Member>,
    _listener: Arc<Task>,
}

type Deliver = fn(&Events, Value) -> serde_json::Result<()>;

struct Member {
    bus: confluo_bus::Bus,
    config: Config,
    accepted: Mutex<HashMap<&'static str, Deliver>>,
}

impl Config {
    /// Joins the Bus on the broker that `spring.kafka.*` or `spring.rabbitmq.*` names. It connects in the background,
    /// so a broker that is down stops nothing.
    pub fn join_bus(&self) -> Result<Bus, BusError> {
        let cause = "set spring.kafka.bootstrap-servers or spring.rabbitmq.host, and leave it enabled".to_owned();
        let settings = Settings::read(&self.environment(), "application")?;
        let settings = settings.ok_or(BusError::Setting { key: "spring.cloud.bus".into(), cause })?;
        let (bus, mut events) = runtime::wait(async { confluo_bus::Bus::join(settings) })?;
        let member = Arc::new(Member { bus, config: self.clone(), accepted: Mutex::default() });
        let listener = member.clone();
        let listen = runtime::spawn(async move {
            while let Some(event) = events.recv().await {
                if listener.bus.is_addressed(&event) {
                    listener.clone().handle(event).await;
                }
            }
        });
        Ok(Bus { member, _listener: Arc::new(listen) })
    }
}

impl Bus {
    /// The id by which others address this member.
    pub fn id(&self) -> &str {
        self.member.bus.id()
    }

    /// Why this member hears nothing, if it does not.
    pub fn problem(&self) -> Option<String> {
        self.member.bus.problem()
    }

    /// From now on, events of this type that are meant for this member are published on [`Config::events`].
    pub fn accept<E: RemoteEvent>(&self) {
        let deliver: Deliver = |events, fields| serde_json::from_value::<E>(fields).map(|event| events.publish(event));
        self.member.accepted.lock().insert(E::TYPE, deliver);
    }

    /// Sends an event to those who fit `to`, such as `orders`, `orders:prod` or `**`. That may include this member.
    pub async fn publish<E: RemoteEvent>(&self, to: &str, event: &E) -> Result<(), BusError> {
        match serde_json::to_value(event) {
            Ok(Value::Object(fields)) => self.send(E::TYPE, to, fields).await,
            _ => Err(BusError::Unsent(format!("{} is not a struct with named fields", E::TYPE))),
        }
    }

    /// Has those who fit `to` reload, as `/actuator/busrefresh` does.
    pub async fn refresh(&self, to: &str) -> Result<(), BusError> {
        self.send(REFRESH, to, Map::new()).await
    }

    /// Sets a value above all sources on those who fit `to` and allow it, as `/actuator/busenv` does.
    pub async fn set(&self, to: &str, key: &str, value: &str) -> Result<(), BusError> {
        self.send(ENVIRONMENT_CHANGE, to, Map::from_iter([("values".to_owned(), json!({ key: value }))])).await
    }

    async fn send(&self, kind: &str, to: &str, fields: Map<String, Value>) -> Result<(), BusError> {
        let (member, event) = (self.member.clone(), self.member.bus.event(kind, destination(to), fields));
        runtime::run(async move { member.bus.send(&event).await }).await
    }

    /// `POST /actuator/busrefresh` and `/actuator/busenv`, each with an optional destination after it. A request is
    /// answered with 403 unless `authorize` lets it in.
    #[cfg(feature = "actuator")]
    pub fn actuator<S>(
        &self,
        authorize: impl Fn(&axum::http::request::Parts) -> bool + Clone + Send + Sync + 'static,
    ) -> axum::Router<S> {
        use axum::extract::{Json, Path, State};
        use axum::http::StatusCode;
        use axum::routing::post;

        #[derive(serde::Deserialize)]
        struct Assignment {
            name: String,
            value: String,
        }
        let to = |path: Option<Path<String>>| path.map(|path| path.replace('/', ":")).unwrap_or_default();
        let status = |sent: Result<_, _>| sent.map_or(StatusCode::SERVICE_UNAVAILABLE, |()| StatusCode::NO_CONTENT);
        let refresh = post(move |State(bus): State<Self>, path| async move { status(bus.refresh(&to(path)).await) });
        let set = post(move |State(bus): State<Self>, path, Json(Assignment { name, value })| async move {
            status(bus.set(&to(path), &name, &value).await)
        });
        let routes = axum::Router::new()
            .route("/actuator/busrefresh", refresh.clone())
            .route("/actuator/busrefresh/{*to}", refresh)
            .route("/actuator/busenv", set.clone())
            .route("/actuator/busenv/{*to}", set);
        crate::actuator::guarded(routes, authorize).with_state(self.clone())
    }
}

impl Member {
    /// Unlike Java's, an ack is sent only if the reload has succeeded.
    async fn handle(self: Arc<Self>, event: Event) {
        let (member, handled) = (self.clone(), event.clone());
        if runtime::unblock(move || member.act(handled)).await {
            self.bus.ack(&event).await;
        }
    }

    /// Whether one of Spring's own events was carried out. Reloads and listeners block.
    fn act(&self, event: Event) -> bool {
        let (accepts, config) = (self.bus.accepts(), &self.config);
        match event.kind.as_str() {
            REFRESH => return accepts.refresh && config.reload().is_ok(),
            ENVIRONMENT_CHANGE => {
                let values = event.values().map(|(key, value)| (key.to_owned(), value.to_owned()));
                return accepts.environment && config.set_all(values).is_ok();
            }
            SHUTDOWN if accepts.shutdown => {
                config.events().publish(Shutdown { origin: event.origin_service });
                return true;
            }
            _ => {}
        }
        let deliver = self.accepted.lock().get(event.kind.as_str()).copied();
        if deliver.is_some_and(|deliver| deliver(config.events(), event.fields.into()).is_err()) {
            tracing::warn!(kind = event.kind, origin = event.origin_service, "an event does not fit its type");
        }
        false
    }
}
