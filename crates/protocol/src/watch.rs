//! The library's watch: the server sends configuration as it changes, and the instance reports what became of it.
//!
//! `GET` [`WATCH_PATH`] with `Connection: upgrade` and `Upgrade: confluo/1` is answered with 101. From then on each side
//! sends one JSON message per line, starting with the client's [`Hello`]. Where a proxy does not pass upgrades, the
//! client posts its [`Hello`] to [`POLL_PATH`] again and again, and each answer is one [`Event`].
//!
//! Both sides ignore fields and types of message that they do not know.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Follows the server's context path and prefix, as Spring's routes do.
pub const WATCH_PATH: &str = "/_confluo/v1/watch";
/// The same exchange as a long poll.
pub const POLL_PATH: &str = "/_confluo/v1/poll";
/// The value of the `Upgrade` header.
pub const UPGRADE: &str = "confluo/1";
/// Names the instance in a read of Spring's routes.
pub const INSTANCE_HEADER: &str = "x-confluo-instance";
/// As the value of [`INSTANCE_HEADER`], keeps a read out of the fleet. For tools, and for instances that watch.
pub const NO_INSTANCE: &str = "-";
/// Marks Confluo's answer to such a read, so that a client never asks another server for a watch.
pub const WATCH_HEADER: &str = "x-confluo-watch";
/// The server sends something at least this often, and holds a poll no longer.
pub const HEARTBEAT: Duration = Duration::from_secs(20);
/// A peer that has sent nothing for this long is dead.
pub const SILENCE: Duration = Duration::from_secs(50);
/// The longest message that a client may send, in bytes.
pub const MAX_REQUEST: usize = 64 * 1024;

/// What a client sends on the stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// The first message, and only the first. To watch other views, connect again.
    Hello(Hello),
    /// Follows each [`Event::Config`], and each change of health.
    Report(Report),
    /// Follows each [`Event::Ping`].
    Pong,
    /// From a later release.
    #[serde(other)]
    Unknown,
}

/// Who the instance is and what it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The same for the life of the process, and unique within its application. At most 200 bytes.
    pub instance: String,
    /// From 1 to 8 requests, weakest first. The last one's name is the instance's application.
    pub views: Vec<View>,
    /// What rollouts can choose instances by. At most 16, with names and values of at most 200 bytes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// What it already has, oldest first: its last report of `applied`, then that of a rejection since.
    /// The configuration that the last one names is not sent again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<Report>,
}

/// The coordinates of one request to Spring's routes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// The application, or a comma list.
    pub name: String,
    /// A comma list, or `default`.
    pub profiles: String,
    /// The branch, tag or commit, with its slashes as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// What became of one configuration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// As in its [`Config`].
    pub digest: String,
    /// As in its [`Config`].
    #[serde(default)]
    pub version: String,
    /// How far it got.
    pub outcome: Outcome,
    /// Why it was rejected or is unhealthy. Operators see it, so it must hold no value. Cut at 500 characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The result of the application's own check, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy: Option<bool>,
    /// The served keys that lose to something local. The first 32 are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shadowed: Vec<Shadowed>,
}

/// How far a configuration got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It is in the environment, and the live objects do not use it yet.
    Loaded,
    /// The live objects use it.
    Applied,
    /// The instance keeps what it had.
    Rejected,
}

/// A served key that has no effect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shadowed {
    /// As it was served.
    pub key: String,
    /// The name of the source that wins.
    pub by: String,
}

/// What the server sends. `E` is the Environment JSON of Spring's routes, with origins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<E = serde_json::Value> {
    /// The values that the instance should have are not those that it was last sent.
    Config(Config<E>),
    /// Nothing has changed. Also the answer to a [`Hello`] that is up to date.
    Ping,
    /// There is nothing to serve. The instance keeps what it has.
    Error {
        /// What Spring's routes would answer. After 400, 401 or 403 the server closes the stream.
        status: u16,
        /// The cause.
        message: String,
    },
    /// From a later release.
    Unknown,
}

impl<E: DeserializeOwned> Event<E> {
    /// Reads one message. Serde's own way with a tag buffers it, which rules out raw values.
    pub fn parse(message: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            r#type: String,
            #[serde(default)]
            status: u16,
            #[serde(default)]
            message: String,
        }
        let head: Head = serde_json::from_slice(message)?;
        Ok(match head.r#type.as_str() {
            "config" => Self::Config(serde_json::from_slice(message)?),
            "ping" => Self::Ping,
            "error" => Self::Error { status: head.status, message: head.message },
            _ => Self::Unknown,
        })
    }
}

/// All that an instance reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config<E = serde_json::Value> {
    /// Opaque. Equal digests mean equal values.
    pub digest: String,
    /// For people.
    pub version: String,
    /// One for each of [`Hello::views`], in that order.
    pub environments: Vec<E>,
}

/// A message as it goes on the stream.
pub fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_of_a_later_release_are_understood_as_far_as_possible() {
        let parse = |text| serde_json::from_str::<Request>(text).expect("a request");
        assert_eq!(parse(r#"{"type":"wave","hand":"left"}"#), Request::Unknown);
        let Request::Report(report) = parse(r#"{"type":"report","digest":"0a","outcome":"applied","took":3}"#) else {
            panic!("not a report");
        };
        assert_eq!((report.outcome, report.healthy), (Outcome::Applied, None));
        assert_eq!(line(&Event::<()>::Ping).expect("a line"), b"{\"type\":\"ping\"}\n");
    }
}
