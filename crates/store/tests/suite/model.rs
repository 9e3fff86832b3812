//! Seeded random commits and compactions, with every kind of read checked against a plain list of commits.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use confluo_store::driver::Driver;
use confluo_store::{Commit, Proposal, Record, Revision, Store, Version};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::contract::last;

const KEYS: [&str; 6] = ["a", "a/1", "a/2", "b", "b%_", "配置"];

#[derive(Default)]
pub(crate) struct Model {
    commits: Vec<Commit>,
    compacted: Revision,
}

impl Model {
    /// Does `steps` random things to `store`, checking it after each.
    pub(crate) async fn exercise(&mut self, store: &Store, steps: usize) {
        let value = proptest::option::weighted(0.7, "[a-z]{0,3}");
        let changes = proptest::collection::btree_map(proptest::sample::select(&KEYS[..]), value, 0..4);
        let step = (changes, "[a-z]{0,2}", proptest::option::weighted(0.15, 0..8u64));
        let steps =
            proptest::collection::vec(step, steps).new_tree(&mut TestRunner::deterministic()).unwrap().current();
        for (changes, note, keep) in steps {
            let proposal = changes.into_iter().fold(Proposal::new().note(note), |proposal, (key, value)| match value {
                Some(value) => proposal.put(key, value),
                None => proposal.delete(key),
            });
            let revision = store.commit(proposal.clone()).await.unwrap();
            assert_eq!(revision, self.commits.len() as u64 + 1);
            let time_ms = store.commits_after(revision - 1, 1).await.unwrap()[0].time_ms;
            self.commits.push(Commit { revision, time_ms, note: proposal.note, changes: proposal.changes });
            if let Some(keep) = keep {
                store.compact(last(keep)).await.unwrap();
                self.compacted = self.compacted.max(revision.saturating_sub(keep));
            }
            self.check(store).await;
        }
    }

    pub(crate) async fn check(&self, store: &Store) {
        let head = self.commits.len() as Revision;
        let mut kept = self.commits[self.compacted as usize..].to_vec();
        assert_eq!(store.commits_after(self.compacted, usize::MAX).await.unwrap(), kept);
        kept.reverse();
        assert_eq!(store.commits_before(Revision::MAX, usize::MAX).await.unwrap(), kept);
        for at in [self.compacted, self.compacted.midpoint(head), head] {
            assert_eq!(store.range("", None, Some(at), usize::MAX).await.unwrap().records, self.records(at));
        }
        for key in KEYS {
            assert_eq!(store.get(key).await.unwrap(), self.records(head).into_iter().find(|record| record.key == key));
            let (history, versions) = (store.history(key, 1, 3).await.unwrap(), self.versions(key));
            assert_eq!(history.total, versions.len());
            assert_eq!(history.versions, versions.into_iter().skip(1).take(3).collect::<Vec<_>>());
        }
    }

    fn records(&self, at: Revision) -> Vec<Record> {
        let mut records = BTreeMap::new();
        for Commit { revision, time_ms, changes, .. } in self.commits[..at as usize].iter().cloned() {
            for change in changes {
                records.insert(
                    change.key.clone(),
                    change.value.map(|value| Record { key: change.key, value, revision, time_ms }),
                );
            }
        }
        records.into_values().flatten().collect()
    }

    fn versions(&self, key: &str) -> Vec<Version> {
        let recent = self.commits[self.compacted as usize..].iter().rev().filter_map(|commit| {
            let value = commit.changes.iter().find(|change| change.key == key)?.value.clone();
            Some(Version { revision: commit.revision, time_ms: commit.time_ms, note: commit.note.clone(), value })
        });
        let base = self.records(self.compacted).into_iter().filter(|record| record.key == key);
        let base = base.map(|Record { revision, time_ms, value, .. }| Version {
            revision,
            time_ms,
            note: Bytes::new(),
            value: Some(value),
        });
        recent.chain(base).collect()
    }
}

pub(crate) async fn random_work_matches_a_model(driver: Arc<dyn Driver>) {
    Model::default().exercise(&Store::new(driver).await.unwrap(), 150).await;
}
