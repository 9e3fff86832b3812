//! Keeps the lines in the store. A decision is the note of a commit, and so is in the audit trail.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use confluo_store::{Proposal, StoreError};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Decision, Line, Rollouts, Unit};
use crate::audit::Actor;
use crate::configs::Version;

/// Then a digest of the unit for a line, and after that a slash and a checksum for the content of a key.
const PREFIX: &str = "rollout/";

/// A stored format: every later release must read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    V1(Line),
}

/// What the store has of each line.
pub(super) type Saved = HashMap<Unit, Stored>;

#[derive(Default)]
pub(super) struct Stored {
    /// The number of the last decision.
    decided: u64,
    contents: HashSet<Arc<str>>,
}

fn key(unit: &Unit) -> String {
    let text = serde_json::to_vec(unit).expect("a unit is plain text");
    format!("{PREFIX}{}", hex::encode(&digest(&SHA256, &text).as_ref()[..16]))
}

impl Rollouts {
    pub(super) async fn restore(&self) -> Result<(), StoreError> {
        let (mut saved, mut last) = (self.saved.lock().await, None::<Unit>);
        for record in self.store.scan(PREFIX).await?.records {
            // A line sorts just before its contents.
            if let (Some((_, checksum)), Some(unit @ Unit::Config { key })) =
                (record.key[PREFIX.len()..].split_once('/'), &last)
            {
                let version = Version::from_record(key, &record.value)?.map(|version| (checksum.into(), version));
                self.keys.lock().contents.entry(key.clone()).or_default().extend(version);
                saved.entry(unit.clone()).or_default().contents.insert(checksum.into());
                continue;
            }
            let corrupt = |error| StoreError::Corrupt(format!("{}: {error}", record.key));
            let Record::V1(line) = serde_json::from_slice(&record.value).map_err(corrupt)?;
            saved.entry(line.unit.clone()).or_default().decided = line.decisions.last().map_or(0, |last| last.number);
            last = Some(line.unit.clone());
            self.steering().restore(line);
        }
        saved.keys().for_each(|unit| self.steer_key(unit));
        Ok(())
    }

    pub(super) async fn save(&self) -> Result<(), StoreError> {
        let mut saved = self.saved.lock().await;
        while let Some(line) = self.steering().take_unsaved() {
            if let Err(error) = self.save_line(&line, saved.entry(line.unit.clone()).or_default()).await {
                self.steering().edit(&line.unit, None, |_| {});
                return Err(error);
            }
            self.show(&line);
            if self.steering().line(&line.unit).is_none() {
                saved.remove(&line.unit);
            }
        }
        Ok(())
    }

    async fn save_line(&self, line: &Line, stored: &mut Stored) -> Result<(), StoreError> {
        let (own, unit) = (key(&line.unit), &line.unit);
        let mut proposal = match line.is_idle() {
            true => Proposal::new().delete(&own),
            false => {
                Proposal::new().put(&own, serde_json::to_vec(&Record::V1(line.clone())).expect("a line is plain text"))
            }
        };
        let mut contents = HashSet::default();
        if let Unit::Config { key } = unit {
            let known = self.keys.lock().contents.get(key).filter(|_| !line.is_idle()).cloned().unwrap_or_default();
            for (checksum, version) in known.iter().filter(|(checksum, _)| !stored.contents.contains(*checksum)) {
                proposal = proposal.put(format!("{own}/{checksum}"), version.to_record(key));
            }
            contents.extend(known.into_keys());
            proposal =
                stored.contents.difference(&contents).fold(proposal, |all, old| all.delete(format!("{own}/{old}")));
        }
        let note = |Decision { action, version, reason, user, address, .. }: &Decision| {
            Actor { user: user.clone(), address: *address }
                .note(&format!("rollout.{action}"), &format!("{unit}, {version}: {reason}"))
        };
        // The line goes with its first new decision, and each further one gets a commit for its note.
        let decisions = &line.decisions[line.decisions.partition_point(|decision| decision.number <= stored.decided)..];
        if decisions.is_empty() {
            self.store.commit(std::mem::take(&mut proposal)).await?;
        }
        for decision in decisions {
            self.store.commit(std::mem::take(&mut proposal).note(note(decision))).await?;
            stored.decided = decision.number;
            tracing::info!(%unit, action = %decision.action, version = &*decision.version, reason = decision.reason, "a rollout was steered");
            self.senses.announce(unit, decision);
        }
        stored.contents = contents;
        Ok(())
    }
}
