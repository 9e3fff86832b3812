//! What holds on every driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use confluo_store::driver::Driver;
use confluo_store::{Commit, MAX_KEY_BYTES, Proposal, Record, Retention, Revision, Store, StoreError, View};
use parking_lot::Mutex;
use tokio::task::JoinSet;

pub(crate) fn last(commits: u64) -> Retention {
    Retention { commits, ..Retention::default() }
}

pub(crate) async fn put(store: &Store, key: &str, value: impl Into<Bytes>) -> Revision {
    store.commit(Proposal::new().put(key, value)).await.unwrap()
}

#[derive(Default)]
struct Mirror {
    values: Mutex<BTreeMap<String, Bytes>>,
    applied: Mutex<Vec<Revision>>,
}

impl Mirror {
    async fn of(store: &Store, prefix: &str) -> Arc<Self> {
        let mirror = Arc::default();
        store.follow(prefix, &mirror).await.unwrap();
        mirror
    }

    fn keys(&self) -> Vec<String> {
        self.values.lock().keys().cloned().collect()
    }
}

impl View for Mirror {
    fn load(&self, records: Vec<Record>) -> Result<(), StoreError> {
        *self.values.lock() = records.into_iter().map(|record| (record.key, record.value)).collect();
        Ok(())
    }

    fn apply(&self, commit: &Commit) {
        self.applied.lock().push(commit.revision);
        for change in commit.changes.clone() {
            match change.value {
                Some(value) => self.values.lock().insert(change.key, value),
                None => self.values.lock().remove(&change.key),
            };
        }
    }
}

pub(crate) async fn guards_decide_all_or_nothing(driver: Arc<dyn Driver>) {
    let store = Store::new(driver).await.unwrap();
    put(&store, "a", "1").await;
    let both = |a| Proposal::new().expect("b", None).expect("a", a).put("b", "2").delete("a");

    for wrong in [None, Some(0), Some(2)] {
        assert_eq!(store.commit(both(wrong)).await, Err(StoreError::Conflict { key: "a".into() }));
    }
    assert_eq!(store.get("b").await.unwrap(), None);
    assert_eq!(store.commit(both(Some(1))).await, Ok(2));
    assert_eq!(store.get("a").await.unwrap(), None);
    assert_eq!(store.commit(Proposal::new().expect("a", None)).await, Ok(3));
    assert_eq!(*store.head().borrow(), 3);
}

pub(crate) async fn one_of_many_racing_writers_wins(driver: Arc<dyn Driver>) {
    let nodes = [Store::new(driver.clone()).await.unwrap(), Store::new(driver).await.unwrap()];
    let mut writers = JoinSet::new();
    for store in nodes.into_iter().cycle().take(64) {
        writers.spawn(async move { store.commit(Proposal::new().expect("a", None).put("a", "mine")).await });
    }
    assert_eq!(writers.join_all().await.into_iter().flatten().collect::<Vec<_>>(), [1]);
}

pub(crate) async fn bad_proposals_are_refused(driver: Arc<dyn Driver>) {
    let store = Store::new(driver).await.unwrap();
    let new = Proposal::new;
    let too_many = (0..70_000).fold(new(), |proposal, n| proposal.delete(n.to_string()));
    for bad in
        [new().put("", "x"), new().delete("k".repeat(MAX_KEY_BYTES + 1)), new().put("a", "1").delete("a"), too_many]
    {
        assert!(matches!(store.commit(bad).await, Err(StoreError::Invalid(_))));
    }
    assert_eq!(*store.head().borrow(), 0);
}

pub(crate) async fn pages_stay_at_one_revision(driver: Arc<dyn Driver>) {
    let store = Store::new(driver).await.unwrap();
    let many = (0..10_000).fold(Proposal::new(), |proposal, n| proposal.put(format!("k/{n:05}"), "old"));
    store.commit(many.put("k", "").put("l", "")).await.unwrap();

    let first = store.range("k/", None, None, 9_998).await.unwrap();
    assert!(first.more);
    store.commit(Proposal::new().delete("k/09998").put("k/09999", "new").put("k/10000", "new")).await.unwrap();
    let rest = store.range("k/", Some("k/09997"), Some(first.revision), 10).await.unwrap();
    let seen: Vec<_> = rest.records.iter().map(|record| (record.key.as_str(), &record.value[..])).collect();
    assert_eq!((seen, rest.more), (vec![("k/09998", &b"old"[..]), ("k/09999", b"old")], false));

    let now = store.scan("k/").await.unwrap();
    assert_eq!((now.records.len(), now.revision), (10_000, 2));
    assert_eq!(now.records[9_998].value, "new");
}

pub(crate) async fn large_values_shorten_pages(driver: Arc<dyn Driver>) {
    let store = Store::new(driver).await.unwrap();
    for key in ["a", "b", "c"] {
        put(&store, key, vec![7; 5 << 20]).await;
    }
    assert_eq!(store.commits_after(0, 10).await.unwrap().len(), 2);
    assert!(store.range("", None, None, 10).await.unwrap().more);
    assert_eq!(store.scan("").await.unwrap().records.len(), 3);
}

pub(crate) async fn compaction_by_age_keeps_current_values(driver: Arc<dyn Driver>) {
    let store = Store::new(driver.clone()).await.unwrap();
    put(&store, "a", "1").await;
    put(&store, "a", "2").await;
    store.compact(Retention { age: Duration::from_secs(3600), commits: u64::MAX }).await.unwrap();
    assert_eq!(store.history("a", 0, 10).await.unwrap().total, 2);

    while driver.compact(0, u64::MAX).await.unwrap() {}
    assert_eq!(store.commits_after(1, 10).await, Err(StoreError::Compacted { oldest: 2 }));
    assert_eq!(store.range("", None, Some(1), 1).await, Err(StoreError::Compacted { oldest: 2 }));
    assert_eq!(store.history("a", 0, 10).await.unwrap().total, 1);
    assert_eq!(store.get("a").await.unwrap().unwrap().value, "2");
}

pub(crate) async fn views_show_a_commit_before_it_returns(driver: Arc<dyn Driver>) {
    let store = Store::new(driver).await.unwrap();
    let early = Mirror::of(&store, "in/").await;
    let mut writers = JoinSet::new();
    for n in 0..200 {
        let (store, early) = (store.clone(), early.clone());
        writers.spawn(async move {
            let key = format!("in/{n}");
            store.commit(Proposal::new().put(&key, "x").put(format!("out/{n}"), "x")).await.unwrap();
            assert!(early.values.lock().contains_key(&key));
        });
    }
    let late = Mirror::of(&store, "in/").await;
    writers.join_all().await;
    put(&store, "out/last", "x").await;

    assert_eq!(*early.applied.lock(), (1..=200).collect::<Vec<_>>());
    assert_eq!((early.keys().len(), early.keys()), (200, late.keys()));
}

pub(crate) async fn an_abandoned_commit_still_reaches_views(driver: Arc<dyn Driver>) {
    let store = Store::new(driver).await.unwrap();
    let mirror = Mirror::of(&store, "").await;
    let mut commit = Box::pin(store.commit(Proposal::new().put("a", "1")));
    let _ = commit.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    drop(commit);

    store.head().wait_for(|head| *head == 1).await.unwrap();
    assert_eq!(mirror.keys(), ["a"]);
}

pub(crate) async fn a_node_catches_up_with_another(driver: Arc<dyn Driver>) {
    let (here, there) = (Store::new(driver.clone()).await.unwrap(), Store::new(driver).await.unwrap());
    let mirror = Mirror::of(&here, "").await;

    put(&there, "a", "1").await;
    put(&here, "b", "2").await;
    assert_eq!(*mirror.applied.lock(), [1, 2]);

    put(&there, "c", "3").await;
    assert!(here.commit(Proposal::new().expect("c", None)).await.is_err());
    assert_eq!(mirror.keys(), ["a", "b", "c"]);

    there.commit(Proposal::new().delete("a")).await.unwrap();
    there.compact(last(0)).await.unwrap();
    here.catch_up().await.unwrap();
    assert_eq!((mirror.keys(), *here.head().borrow()), (vec!["b".into(), "c".into()], 4));
}
