//! Imports.

use confluo_core::archive::Item;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Put;

/// The query of an import.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImportOptions {
    pub policy: Policy,
    /// Reports what would happen, and changes nothing.
    pub dry_run: bool,
}

/// What to do about a configuration that exists with other content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// Import nothing at all.
    #[default]
    Abort,
    /// Keep what is there.
    Skip,
    /// Replace it.
    Overwrite,
}

/// What an import did or, unless `applied`, would do.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    /// Not so for a dry run, or when a conflict stopped it.
    pub applied: bool,
    pub created: usize,
    pub overwritten: usize,
    pub unchanged: usize,
    /// Those that exist with other content and were left alone.
    pub conflicts: Vec<String>,
    /// Those that are taken over although something is wrong with them.
    pub flawed: Vec<Remark>,
    /// Those that cannot be taken over.
    pub refused: Vec<Remark>,
}

/// Something to know about one item.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub name: String,
    pub reason: String,
}

impl Remark {
    /// For what [`confluo_core::archive::read`] did not recognize.
    pub fn unrecognized(name: String) -> Self {
        Self { name, reason: "not both an entry GROUP/DATA_ID and an item of the archive's metadata".into() }
    }
}

impl Put {
    /// An archive does not name its namespace.
    pub fn from_archive(namespace: &str, item: Item) -> Self {
        Self {
            namespace: namespace.to_owned(),
            group: item.group,
            data_id: item.data_id,
            content: item.content,
            r#type: item.kind,
            app: item.application,
            description: item.description,
            tags: item.tags,
            ..Self::default()
        }
    }
}
