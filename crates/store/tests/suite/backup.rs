//! Backup and restore.

use std::fs;

use confluo_store::{Proposal, Store, StoreError};

use crate::contract::{last, put};
use crate::model::Model;

#[tokio::test]
async fn a_restored_store_has_the_same_state_and_history() {
    for steps in [0, 2, 40] {
        let dir = tempfile::tempdir().unwrap();
        let (file, copy) = (dir.path().join("backup"), dir.path().join("copy"));
        let (store, mut model) = (Store::in_memory().await.unwrap(), Model::default());
        model.exercise(&store, steps).await;

        assert_eq!(store.backup(&file).await, Ok(steps as u64));
        assert_eq!(Store::restore(&file, &copy).await, Ok(steps as u64));
        let restored = Store::open(&copy).await.unwrap();
        model.check(&restored).await;
        model.exercise(&restored, 20).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_taken_during_writes_is_one_revision() {
    let dir = tempfile::tempdir().unwrap();
    let (file, copy) = (dir.path().join("backup"), dir.path().join("copy"));
    let store = Store::in_memory().await.unwrap();
    store.commit((0..9_000).fold(Proposal::new(), |proposal, n| proposal.put(n.to_string(), "old"))).await.unwrap();
    store.compact(last(0)).await.unwrap();
    let writing = store.clone();
    let writer = tokio::spawn(async move {
        loop {
            put(&writing, "999", "new").await;
        }
    });
    let revision = store.backup(&file).await.unwrap();
    writer.abort();

    Store::restore(&file, &copy).await.unwrap();
    let restored = Store::open(&copy).await.unwrap().scan("").await.unwrap();
    assert_eq!(restored, store.range("", None, Some(revision), usize::MAX).await.unwrap());
}

#[tokio::test]
async fn a_damaged_backup_is_refused_and_leaves_no_store() {
    let dir = tempfile::tempdir().unwrap();
    let (file, copy) = (dir.path().join("backup"), dir.path().join("copy"));
    let store = Store::in_memory().await.unwrap();
    put(&store, "a", "1").await;
    store.backup(&file).await.unwrap();
    let good = fs::read(&file).unwrap();

    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 0x40;
        for bad in [&good[..at], &flipped] {
            fs::write(&file, bad).unwrap();
            assert!(matches!(Store::restore(&file, &copy).await, Err(StoreError::Corrupt(_))), "byte {at}");
        }
    }
    fs::write(&file, good).unwrap();
    assert_eq!(Store::restore(&file, &copy).await, Ok(1));
    assert_eq!(Store::restore(&file, &copy).await, Err(StoreError::NotEmpty { dir: copy }));
}
