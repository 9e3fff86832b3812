//! What stands under `spring.cloud.bus`, and which broker the other settings name.

use confluo_env::Environment;

use crate::{Broker, BusError};

/// Any of these chooses its broker.
const KAFKA: [&str; 2] = ["spring.cloud.stream.kafka.binder.brokers", "spring.kafka.bootstrap-servers"];
const RABBIT: [&str; 2] = ["spring.rabbitmq.addresses", "spring.rabbitmq.host"];
const BINDER: &str = "spring.cloud.stream.default-binder";

/// How to join the Bus.
pub struct Settings {
    pub(crate) broker: Box<dyn Broker>,
    pub(crate) topic: String,
    pub(crate) id: String,
    /// The other applications that this member answers to.
    pub(crate) names: Vec<String>,
    pub(crate) acks: bool,
    pub(crate) accepts: Accepts,
}

/// The events that a member acts on. Anyone who can reach the broker can send them, so unlike in Spring, only
/// `refresh` is on by default.
#[derive(Clone, Copy, Debug)]
pub struct Accepts {
    /// `spring.cloud.bus.refresh.enabled`.
    pub refresh: bool,
    /// `spring.cloud.bus.env.enabled`.
    pub environment: bool,
    /// `spring.cloud.bus.shutdown.enabled`.
    pub shutdown: bool,
}

impl Settings {
    /// `None` if no broker is named, or the Bus is turned off. `name` stands in for `spring.application.name`.
    pub fn read(environment: &Environment, name: &str) -> Result<Option<Self>, BusError> {
        let text = |key: &str| Ok::<_, BusError>(environment.get(key)?.filter(|text| !text.is_empty()));
        let flag = |key: &str| environment.bind::<Option<bool>>(&format!("spring.cloud.bus.{key}"));
        if flag("enabled")? == Some(false) {
            return Ok(None);
        }
        let is_named = |keys: [&str; 2]| keys.iter().any(|key| environment.origin(key).is_some());
        let broker = match (text(BINDER)?.as_deref(), is_named(KAFKA), is_named(RABBIT)) {
            (None, false, false) => return Ok(None),
            (None, true, true) => return Err(BusError::setting(BINDER, "two brokers are set up: name one")),
            (Some("kafka"), ..) | (None, true, _) => kafka(environment)?,
            (Some("rabbit"), ..) | (None, ..) => rabbit(environment)?,
            (Some(_), ..) => return Err(BusError::setting(BINDER, "expected kafka or rabbit")),
        };
        let port = text("spring.application.index")?.or(text("server.port")?).unwrap_or_else(|| "8080".into());
        let parts = [
            Some(text("spring.application.name")?.unwrap_or_else(|| name.to_owned())),
            text("spring.profiles.active")?,
            Some(port),
            Some(uuid::Uuid::new_v4().simple().to_string()),
        ];
        let usual_id = parts.into_iter().flatten().collect::<Vec<_>>().join(":");
        Ok(Some(Self {
            broker,
            topic: text("spring.cloud.bus.destination")?.unwrap_or_else(|| "springCloudBus".into()),
            id: text("spring.cloud.bus.id")?.unwrap_or(usual_id),
            names: environment.bind("spring.cloud.config.name")?,
            acks: flag("ack.enabled")?.unwrap_or(true),
            accepts: Accepts {
                refresh: flag("refresh.enabled")?.unwrap_or(true),
                environment: flag("env.enabled")?.unwrap_or(false),
                shutdown: flag("shutdown.enabled")?.unwrap_or(false),
            },
        }))
    }
}

#[cfg(feature = "kafka")]
use crate::kafka::read as kafka;
#[cfg(feature = "rabbit")]
use crate::rabbit::read as rabbit;

#[cfg(not(feature = "kafka"))]
fn kafka(_: &Environment) -> Result<Box<dyn Broker>, BusError> {
    Err(BusError::setting("spring.kafka", "this program was built without the feature `kafka`"))
}

#[cfg(not(feature = "rabbit"))]
fn rabbit(_: &Environment) -> Result<Box<dyn Broker>, BusError> {
    Err(BusError::setting("spring.rabbitmq", "this program was built without the feature `rabbit`"))
}
