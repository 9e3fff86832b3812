//! The settings that shape the routes.

use confluo_env::Charset;
use indexmap::IndexMap;
use serde::Deserialize;

/// The settings that shape the routes. The defaults are Spring's.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What every path starts with: empty, or a slash and more.
    pub context_path: String,
    /// What follows that in every path but the actuator's.
    pub prefix: String,
    /// Whether a view with no sources is an answer rather than a 404.
    pub accept_empty: bool,
    /// Whether a YAML view whose only key is `document` gives its value bare.
    pub strip_document_from_yaml: bool,
    /// Whether plain files are looked for in the strongest folder first.
    pub reverse_location_order: bool,
    /// Whether `{cipher}` values in plain files are decrypted.
    pub decrypt_files: bool,
    /// The encoding of plain files that have no byte order mark.
    pub charset: Charset,
    /// What `/actuator/health` looks up.
    pub health: HealthSettings,
    /// Whether `/actuator/health`, which is open to all, says what it looked up.
    pub health_details: bool,
    /// Which webhooks are believed.
    pub monitor: crate::MonitorSettings,
    /// The most memory that encoded answers may take.
    pub cache_bytes: u64,
}

/// What `/actuator/health` looks up.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct HealthSettings {
    /// Whether it looks anything up.
    pub enabled: bool,
    /// The lookups by name. With none, it looks up `app`.
    pub repositories: IndexMap<String, HealthCheck>,
    /// Whether finding no source is healthy. If not set, the server's own `accept-empty` decides.
    pub accept_empty: Option<bool>,
    /// The status after a failed lookup.
    pub down_health_status: String,
}

impl Default for HealthSettings {
    fn default() -> Self {
        Self { enabled: true, repositories: IndexMap::new(), accept_empty: None, down_health_status: "DOWN".into() }
    }
}

/// One lookup of `/actuator/health`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct HealthCheck {
    /// The application. The lookup's own name stands in for it.
    pub name: Option<String>,
    /// The profiles, or else `default`.
    pub profiles: Option<String>,
    /// The label, or else the source's default.
    pub label: Option<String>,
}
