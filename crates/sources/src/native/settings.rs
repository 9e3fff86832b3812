//! The settings under `spring.cloud.config.server.native`.

use serde::Deserialize;

/// Which directories are served.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct NativeSettings {
    /// Directories, weakest first: `[optional:][file:]path`, with placeholders and wildcards.
    pub search_locations: Vec<String>,
    /// Also search the folder named like the label in each location.
    pub add_label_locations: bool,
    /// Read each label of a list apart, as Git does. Otherwise their folders are searched together, earlier first.
    pub last_label_wins: bool,
    /// The label of a request that names none.
    pub default_label: String,
    /// The version that clients are told.
    pub version: Option<String>,
    /// The rank among several back ends; lower wins.
    pub order: Option<i32>,
    /// Trust the kernel's file events where they are exact. Without them, requests scan the directories.
    pub watch: bool,
    /// Has no effect, as in Spring.
    pub fail_on_error: Option<bool>,
}

impl Default for NativeSettings {
    fn default() -> Self {
        Self {
            search_locations: Vec::new(),
            add_label_locations: true,
            last_label_wins: true,
            default_label: "master".to_owned(),
            version: None,
            order: None,
            watch: true,
            fail_on_error: None,
        }
    }
}

impl NativeSettings {
    /// The settings that were given and mean nothing here.
    pub fn ignored(&self) -> Vec<String> {
        self.fail_on_error.iter().map(|_| "fail-on-error".to_owned()).collect()
    }
}
