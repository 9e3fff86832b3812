//! Spring Cloud Bus on Kafka and RabbitMQ, set up from Spring's own settings.
//!
//! A member hears only what is sent while it is connected, as in Java. So an event is a hint, and never the only way
//! that a change travels.

#![warn(missing_docs)]

#[cfg(any(feature = "kafka", feature = "rabbit"))]
mod inbox;
#[cfg(feature = "kafka")]
mod kafka;
mod member;
#[cfg(feature = "rabbit")]
mod rabbit;
mod settings;
#[cfg(any(feature = "kafka", feature = "rabbit"))]
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

pub use confluo_protocol::bus::{ACK, ENVIRONMENT_CHANGE, EVERYONE, Event, REFRESH, SHUTDOWN, destination};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::mpsc;

pub use self::member::reaches;
pub use self::settings::{Accepts, Settings};

/// How long a broker may take to confirm an event.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);
/// With so many events unread, the rest wait at the broker.
const BACKLOG: usize = 1024;

/// Why the Bus cannot be used. No message holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum BusError {
    /// A setting does not have its type.
    #[error(transparent)]
    Bind(#[from] confluo_env::BindError),
    /// A setting cannot be used.
    #[error("{key}: {cause}")]
    Setting {
        /// The setting.
        key: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The event may or may not have gone out.
    #[error("the broker has not taken the event: {0}")]
    Unsent(String),
}

impl BusError {
    fn setting(key: &str, cause: impl ToString) -> Self {
        Self::Setting { key: key.to_owned(), cause: cause.to_string() }
    }
}

type Sending<'a> = Pin<Box<dyn Future<Output = Result<(), String>> + Send + 'a>>;

/// The sending half of a connection to a broker.
trait Outlet: Send + Sync {
    fn send<'a>(&'a self, body: &'a [u8]) -> Sending<'a>;
}

/// The settings of one kind of broker.
trait Broker: Send + Sync {
    /// Connects in the background, and again after every failure, until the receiver of `events` is dropped.
    fn open(&self, topic: &str, events: mpsc::Sender<Event>, health: Arc<Health>) -> Result<Box<dyn Outlet>, BusError>;
}

struct Health {
    problem: Mutex<Option<String>>,
    skipped: AtomicU64,
}

/// One member of the Bus.
pub struct Bus {
    settings: Settings,
    outlet: Box<dyn Outlet>,
    health: Arc<Health>,
}

impl Bus {
    /// Joins in the background, on the current tokio runtime. The member leaves when the receiver is dropped.
    ///
    /// The receiver gets every event, whoever sent it and whomever it is for.
    pub fn join(settings: Settings) -> Result<(Self, mpsc::Receiver<Event>), BusError> {
        let (events, received) = mpsc::channel(BACKLOG);
        let health = Arc::new(Health { problem: Mutex::new(Some("it is connecting".into())), skipped: 0.into() });
        let outlet = settings.broker.open(&settings.topic, events, health.clone())?;
        Ok((Self { settings, outlet, health }, received))
    }

    /// This member's id.
    pub fn id(&self) -> &str {
        &self.settings.id
    }

    /// The events that this member acts on.
    pub fn accepts(&self) -> Accepts {
        self.settings.accepts
    }

    /// Whether an event is meant for this member.
    pub fn is_addressed(&self, event: &Event) -> bool {
        reaches(event.destination(), self.id(), &self.settings.names)
    }

    /// Why this member hears nothing, if it does not.
    pub fn problem(&self) -> Option<String> {
        self.health.problem.lock().clone()
    }

    /// How many messages were not events.
    pub fn skipped(&self) -> u64 {
        self.health.skipped.load(Ordering::Relaxed)
    }

    /// A new event from this member, for those who fit the pattern `to`.
    pub fn event(&self, kind: &str, to: String, fields: Map<String, Value>) -> Event {
        Event {
            kind: kind.to_owned(),
            timestamp: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64),
            origin_service: self.id().to_owned(),
            destination_service: Some(to),
            id: uuid::Uuid::new_v4().to_string(),
            fields,
        }
    }

    /// Returns once the broker has the event.
    pub async fn send(&self, event: &Event) -> Result<(), BusError> {
        let body = serde_json::to_vec(event).map_err(|error| BusError::Unsent(error.to_string()))?;
        let outcome = tokio::time::timeout(SEND_TIMEOUT, self.outlet.send(&body)).await;
        outcome.unwrap_or_else(|_| Err("it did not answer in time".into())).map_err(BusError::Unsent)
    }

    /// Says that one of Spring's own events has been handled, unless acks are turned off.
    pub async fn ack(&self, event: &Event) {
        if self.settings.acks
            && let Err(error) = self.send(&self.event(ACK, EVERYONE.into(), event.ack_fields())).await
        {
            tracing::warn!(%error, "an ack was not sent");
        }
    }
}
