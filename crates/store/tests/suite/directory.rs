//! The data directory.

use std::fs;

use confluo_store::{Proposal, Store, StoreError};

use crate::contract::{last, put};
use crate::model::Model;

#[tokio::test]
async fn everything_is_there_after_a_restart_or_a_crash() {
    let (dir, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut model = Model::default();
    for steps in [3, 25, 12] {
        let store = Store::open(dir.path()).await.unwrap();
        model.check(&store).await;
        model.exercise(&store, steps).await;

        // The files of an open store are what a killed process leaves.
        for name in ["store.db", "store.db-wal"] {
            fs::copy(dir.path().join(name), crashed.path().join(name)).unwrap();
        }
        model.check(&Store::open(crashed.path()).await.unwrap()).await;
    }
}

#[tokio::test]
async fn revisions_go_on_after_the_whole_log_is_compacted() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).await.unwrap();
    put(&store, "a", "1").await;
    store.commit(Proposal::new().delete("a")).await.unwrap();
    store.compact(last(0)).await.unwrap();
    drop(store);
    assert_eq!(put(&Store::open(dir.path()).await.unwrap(), "a", "2").await, 3);
}

#[tokio::test]
async fn a_directory_in_use_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let _first = Store::open(dir.path()).await.unwrap();
    assert_eq!(Store::open(dir.path()).await.err(), Some(StoreError::Locked { dir: dir.path().into() }));
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;

    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("数据/data");
    let store = Store::open(&dir).await.unwrap();
    put(&store, "a", "1").await;
    let mode = |name| fs::metadata(dir.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("."), mode("store.db"), mode("store.db-wal")], [0o700, 0o600, 0o600]);
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    drop(Store::open(dir.path()).await.unwrap());
    rusqlite::Connection::open(dir.path().join("store.db")).unwrap().pragma_update(None, "user_version", 9).unwrap();
    let error = Store::open(dir.path()).await.err();
    assert_eq!(error, Some(StoreError::NewerFormat { dir: dir.path().into(), found: 9, supported: 1 }));
}

#[tokio::test]
async fn a_damaged_store_is_never_taken_for_an_empty_one() {
    for (name, content) in
        [("store.db", ""), ("store.db", "not a database, only some text"), ("store.db-wal", "orphan")]
    {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(name), content).unwrap();
        let error = Store::open(dir.path()).await.err().unwrap();
        assert!(error.to_string().contains("store.db"), "{error}");
    }
}
