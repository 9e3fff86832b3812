//! Configurations as an archive. Taking one is recorded in the audit trail.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Config, ConfigError, Configs};
use crate::archive::{self, ArchiveError, Format, Item, MAX_EXPANDED};
use crate::audit::{self, Actor};

impl Configs {
    /// A zip of the formal versions of `selected`.
    pub async fn export(
        &self,
        selected: Vec<Arc<Config>>,
        format: Format,
        actor: &Actor,
    ) -> Result<Vec<u8>, ConfigError> {
        let namespaces: BTreeSet<_> = selected.iter().map(|config| config.key.namespace()).collect();
        let detail = format!("{} of namespace {}", selected.len(), Vec::from_iter(namespaces).join(", "));
        let work = tokio::task::spawn_blocking(move || zip(&selected, format));
        let written = work.await.map_err(|error| ConfigError::Unavailable(error.to_string()))?;
        let zip = written.map_err(|error| ConfigError::Invalid(error.to_string()))?;
        audit::record(&self.0.store, actor, "config.export", &detail).await?;
        Ok(zip)
    }
}

fn zip(selected: &[Arc<Config>], format: Format) -> Result<Vec<u8>, ArchiveError> {
    // Checked before the content is copied.
    let bytes: usize = selected.iter().filter_map(|config| config.formal()).map(|formal| formal.content.len()).sum();
    if bytes as u64 > MAX_EXPANDED {
        return Err(ArchiveError::TooLarge);
    }
    archive::write(&selected.iter().filter_map(|config| item(config)).collect::<Vec<_>>(), format)
}

fn item(config: &Config) -> Option<Item> {
    let (formal, metadata) = (config.formal()?, config.metadata().clone());
    Some(Item {
        group: config.key.group().into(),
        data_id: config.key.data_id().into(),
        content: formal.text().into(),
        kind: Some(formal.kind.name().into()),
        application: metadata.app,
        description: metadata.description,
        tags: metadata.tags,
    })
}
