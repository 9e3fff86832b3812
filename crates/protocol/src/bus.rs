//! The events of Spring Cloud Bus. One destination carries them all, as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Asks members to load their configuration again.
pub const REFRESH: &str = "RefreshRemoteApplicationEvent";
/// Sets `values` above all sources of the members.
pub const ENVIRONMENT_CHANGE: &str = "EnvironmentChangeRemoteApplicationEvent";
/// Asks members to stop.
pub const SHUTDOWN: &str = "ShutdownRemoteApplicationEvent";
/// Says that a member has handled an event without an error that it could see.
pub const ACK: &str = "AckRemoteApplicationEvent";
/// The destination that every member fits.
pub const EVERYONE: &str = "**";
/// Java members load the class that an ack names, so one is sent only for the events of this package.
const PACKAGE: &str = "org.springframework.cloud.bus.event";

/// One event of any type.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// The simple name of its Java class.
    #[serde(rename = "type")]
    pub kind: String,
    /// In milliseconds since 1970.
    #[serde(default)]
    pub timestamp: u64,
    /// The id of the member that sent it.
    pub origin_service: String,
    /// A pattern of ids. Blank or absent is everyone.
    #[serde(default)]
    pub destination_service: Option<String>,
    /// What an ack refers to.
    pub id: String,
    /// The fields of its type.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Event {
    /// The pattern of those whom it is for.
    pub fn destination(&self) -> &str {
        self.destination_service.as_deref().filter(|pattern| !pattern.trim().is_empty()).unwrap_or(EVERYONE)
    }

    /// The id of the event that this one acknowledges.
    pub fn acknowledged(&self) -> Option<&str> {
        self.fields.get("ackId").filter(|_| self.kind == ACK)?.as_str()
    }

    /// What an environment change sets.
    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        let values = self.fields.get("values").and_then(Value::as_object).filter(|_| self.kind == ENVIRONMENT_CHANGE);
        values.into_iter().flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }

    /// The fields of this event's ack.
    pub fn ack_fields(&self) -> Map<String, Value> {
        let class = format!("{PACKAGE}.{}", self.kind);
        let fields = [("ackId", self.id.as_str()), ("ackDestinationService", self.destination()), ("event", &class)];
        fields.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect()
    }
}

/// Shows none of its fields, which may be secrets.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} from {} to {}", self.kind, self.id, self.origin_service, self.destination())
    }
}

/// The pattern that Spring sends for what a person has typed: `shop` and `shop:prod` mean all their instances.
pub fn destination(typed: &str) -> String {
    match typed.trim() {
        "" | EVERYONE => EVERYONE.to_owned(),
        short if short.matches(':').count() <= 1 && !short.ends_with(":**") => format!("{short}:**"),
        whole => whole.to_owned(),
    }
}
