//! Namespaces, configurations and their history.

use std::fmt;

use confluo_core::configs::{DEFAULT_GROUP, DEFAULT_NAMESPACE};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A namespace.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Namespace {
    pub id: String,
    pub name: String,
    pub description: String,
    /// How many configurations it holds.
    pub count: usize,
    /// If not, it exists only because something was written to it.
    pub declared: bool,
    /// Shown to administrators.
    pub mount: Option<Mount>,
}

/// The source behind a read-only namespace.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Mount {
    pub source: String,
    pub version: Option<String>,
    /// Why the source cannot be read.
    pub failure: Option<String>,
    /// The files that are held at their last good content.
    pub held: Vec<String>,
}

/// What people call a namespace.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamespaceTitle {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// A configuration.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Config {
    pub namespace: String,
    pub group: String,
    pub data_id: String,
    /// The commit that last changed it, for `if_revision`.
    pub revision: u64,
    /// Whether the caller may change it.
    #[serde(default)]
    pub writable: bool,
    pub app: Option<String>,
    pub description: Option<String>,
    pub tags: Option<String>,
    /// Why a mounted file is held back.
    pub problem: Option<String>,
    /// What clients get unless a gray release matches them.
    pub formal: Option<Version>,
    pub grays: Vec<Version>,
}

/// One content of a configuration.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Version {
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// The wrapped key of content that a client encrypted. It comes with the content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_key: Option<String>,
    /// In bytes.
    pub size: usize,
    pub md5: String,
    pub r#type: String,
    pub modified_ms: u64,
    pub author: Option<String>,
    pub gray: Option<Gray>,
    /// What is wrong with content that was kept nonetheless.
    pub flaw: Option<String>,
}

/// Who gets a gray release. It is displayed as its name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Gray {
    /// A comma list of client addresses.
    Beta(String),
    /// Clients with this tag.
    Tag(String),
}

impl fmt::Display for Gray {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Beta(_) => out.write_str("beta"),
            Self::Tag(tag) => write!(out, "tag_{tag}"),
        }
    }
}

/// One change in the history of a configuration.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub revision: u64,
    pub time_ms: u64,
    pub author: Option<String>,
    /// `create`, `update` or `delete`.
    pub operation: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// Changes that are made together or not at all.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Commit {
    pub put: Vec<Put>,
    pub delete: Vec<Name>,
}

/// The answer to a write.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Committed {
    pub revision: u64,
}

/// Names a configuration. An empty namespace or group is the default one.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Name {
    pub namespace: String,
    pub group: String,
    pub data_id: String,
}

/// A configuration to write. What is `None` stays as it is.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Put {
    pub namespace: String,
    pub group: String,
    pub data_id: String,
    pub content: String,
    /// For a new configuration, the default follows from the data id's extension.
    pub r#type: Option<String>,
    pub app: Option<String>,
    pub description: Option<String>,
    pub tags: Option<String>,
    /// The wrapped key of content that a client encrypted.
    pub data_key: String,
    /// Releases the content to some clients only.
    pub gray: Option<Gray>,
    /// Writes only if this is still the configuration's revision, or with 0 only if there is none.
    pub if_revision: Option<u64>,
}

impl Put {
    /// Names it in reports.
    pub fn title(&self) -> String {
        let namespace = if self.namespace.is_empty() { DEFAULT_NAMESPACE } else { &self.namespace };
        let group = if self.group.is_empty() { DEFAULT_GROUP } else { &self.group };
        let gray = self.gray.as_ref().map(|gray| format!(" ({gray})")).unwrap_or_default();
        format!("{namespace}/{group}/{}{gray}", self.data_id)
    }
}
