//! Keeps the ledger in the store, so that an application held back stays on its last good version across a restart.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use confluo_store::{Proposal, Store, StoreError};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::ledger::{EntryId, Ledger};

const PREFIX: &str = "gate/";
/// Long enough for the first reads after a commit to share one write.
const GATHER: Duration = Duration::from_millis(25);
const RETRY: Duration = Duration::from_secs(5);
const RECORDS_PER_COMMIT: usize = 10_000;

/// A stored format: every later release must read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Track { source: String, label: String, recent: Vec<Arc<str>> },
    Unit { source: String, label: String, name: String, accepted: Arc<str>, profiles: Vec<String> },
}

pub(crate) struct Saver {
    store: Store,
    /// Two saves at once could write an entry's states in the wrong order.
    turn: Mutex<()>,
}

impl Saver {
    /// Fills `ledger` with what was saved.
    pub(crate) async fn open(store: Store, ledger: &Ledger) -> Result<Self, StoreError> {
        for record in store.scan(PREFIX).await?.records {
            let corrupt = |error| StoreError::Corrupt(format!("{}: {error}", record.key));
            ledger.restore(serde_json::from_slice(&record.value).map_err(corrupt)?);
        }
        Ok(Self { store, turn: Mutex::new(()) })
    }

    /// Saves changes as they come. Never returns.
    pub(crate) async fn run(&self, ledger: &Ledger) {
        loop {
            ledger.changed.notified().await;
            tokio::time::sleep(GATHER).await;
            while let Err(error) = self.save(ledger).await {
                tracing::warn!(%error, "the last good versions are not saved, so a restart would forget them");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    pub(crate) async fn save(&self, ledger: &Ledger) -> Result<(), StoreError> {
        let _turn = self.turn.lock().await;
        let unsaved = ledger.take_unsaved();
        for entries in unsaved.chunks(RECORDS_PER_COMMIT) {
            let proposal = entries.iter().fold(Proposal::new(), |proposal, (id, record)| match record {
                Some(record) => proposal.put(key(id), serde_json::to_vec(record).expect("a record is plain text")),
                None => proposal.delete(key(id)),
            });
            if let Err(error) = self.store.commit(proposal).await {
                ledger.mark_unsaved(unsaved.iter().map(|(id, _)| id.clone()));
                return Err(error);
            }
        }
        Ok(())
    }
}

/// A digest, because a URI, a label and a name together can be longer than a key may be.
fn key((track, name): &EntryId) -> String {
    let text = format!("{}\0{}\0{}", track.source, track.label, name.as_deref().unwrap_or_default());
    format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, text.as_bytes()).as_ref()[..18]))
}
