//! The handle that the rest of Confluo uses, whatever the driver.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot, watch};

use crate::driver::{Cursor, Driver, Range, blocking};
use crate::view::{self, Views};
use crate::{Commit, History, Page, Proposal, Record, Revision, Sqlite, StoreError, View, backup, now_ms, writer};

const COMPACT_EVERY: Duration = Duration::from_secs(60);

/// How long commits, and the values that they replaced, are kept. Current values always stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// Older commits go.
    pub age: Duration,
    /// So do all but this many of the newest.
    pub commits: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_secs(30 * 24 * 60 * 60), commits: 10_000_000 }
    }
}

/// The log. Clones are cheap, and dropping the last one closes it.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) driver: Arc<dyn Driver>,
    pub(crate) views: Mutex<Views>,
    queue: mpsc::Sender<writer::Request>,
    head: watch::Receiver<Revision>,
    /// Keeps compaction from removing what a backup has yet to copy.
    upkeep: Mutex<()>,
}

impl Store {
    /// Opens the embedded store in `dir`, creating both if need be.
    pub async fn open(dir: &Path) -> Result<Self, StoreError> {
        let dir = dir.to_owned();
        Self::new(Arc::new(blocking(move || Sqlite::open(&dir)).await?)).await
    }

    /// An embedded store that keeps nothing on disk.
    pub async fn in_memory() -> Result<Self, StoreError> {
        Self::new(Arc::new(Sqlite::in_memory()?)).await
    }

    /// A store on `driver`. Its writer runs on the current runtime.
    pub async fn new(driver: Arc<dyn Driver>) -> Result<Self, StoreError> {
        let (shown, head) = watch::channel(driver.bounds().await?.head);
        let (queue, requests) = mpsc::channel(writer::MAX_BATCH);
        let shared =
            Arc::new(Shared { driver, views: Mutex::new(Views::new(shown)), queue, head, upkeep: Mutex::new(()) });
        tokio::spawn(writer::run(Arc::downgrade(&shared), requests));
        Ok(Self(shared))
    }

    /// Commits `proposal`, and returns once it is durable and every view on this node shows it.
    ///
    /// If the caller stops waiting, the commit either happens in full, views included, or not at all.
    pub async fn commit(&self, proposal: Proposal) -> Result<Revision, StoreError> {
        proposal.check()?;
        let stopped = || StoreError::Unavailable("its writer has stopped".into());
        let (reply, outcome) = oneshot::channel();
        self.0.queue.send((proposal, reply)).await.map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }

    /// The current record of `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Record>, StoreError> {
        Ok(self.range(key, None, None, 1).await?.records.pop().filter(|record| record.key == key))
    }

    /// The random bytes under `key`, which the first caller on any node makes.
    pub async fn random_key(&self, key: &str) -> Result<[u8; 16], StoreError> {
        loop {
            if let Some(record) = self.get(key).await? {
                return record.value[..].try_into().map_err(|_| StoreError::Corrupt(format!("{key} is not 16 bytes")));
            }
            let mut bytes = [0; 16];
            getrandom::fill(&mut bytes).expect("the system has random numbers");
            match self.commit(Proposal::new().expect(key, None).put(key, bytes.to_vec())).await {
                Ok(_) | Err(StoreError::Conflict { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// All records under `prefix`, at one revision.
    pub async fn scan(&self, prefix: &str) -> Result<Page, StoreError> {
        view::scan(&*self.0.driver, prefix, None).await
    }

    /// All records under `prefix` as they were at `revision`.
    pub async fn scan_at(&self, prefix: &str, revision: Revision) -> Result<Page, StoreError> {
        view::scan(&*self.0.driver, prefix, Some(revision)).await
    }

    /// A page of the records under `prefix`. For the next, pass its last key as `after` and its revision as `at`.
    pub async fn range(
        &self,
        prefix: &str,
        after: Option<&str>,
        at: Option<Revision>,
        limit: usize,
    ) -> Result<Page, StoreError> {
        self.0.driver.range(Range { prefix: prefix.to_owned(), after: after.map(str::to_owned), at, limit }).await
    }

    /// The commits after `seen`, oldest first. A page can be short; only an empty one means the end.
    pub async fn commits_after(&self, seen: Revision, limit: usize) -> Result<Vec<Commit>, StoreError> {
        self.0.driver.commits(Cursor::After(seen), limit).await
    }

    /// The kept commits before `before`, newest first. A page can be short; only an empty one means the end.
    pub async fn commits_before(&self, before: Revision, limit: usize) -> Result<Vec<Commit>, StoreError> {
        self.0.driver.commits(Cursor::Before(before), limit).await
    }

    /// The kept versions of `key`, newest first, leaving out the first `skip`. A page of large values can be short.
    pub async fn history(&self, key: &str, skip: usize, limit: usize) -> Result<History, StoreError> {
        self.0.driver.history(key.to_owned(), skip, limit).await
    }

    /// The revision that this node's views show.
    pub fn head(&self) -> watch::Receiver<Revision> {
        self.0.head.clone()
    }

    /// Loads the records under `prefix` into `view`, and keeps it current for as long as the caller keeps it alive.
    pub async fn follow<V: View>(&self, prefix: &str, view: &Arc<V>) -> Result<(), StoreError> {
        let view = Arc::downgrade(view);
        self.0.views.lock().await.add(&*self.0.driver, prefix, view).await
    }

    /// Brings this node's views up to what other nodes have committed.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        let head = self.0.driver.bounds().await?.head;
        self.0.views.lock().await.reach(&*self.0.driver, head).await
    }

    /// Drops what is past the retention, in steps small enough that writers hardly wait.
    pub async fn compact(&self, keep: Retention) -> Result<(), StoreError> {
        let _alone = self.0.upkeep.lock().await;
        let up_to = self.0.head.borrow().saturating_sub(keep.commits);
        let before_ms = now_ms().saturating_sub(keep.age.as_millis().try_into().unwrap_or(u64::MAX));
        while self.0.driver.compact(up_to, before_ms).await? {}
        Ok(())
    }

    /// Compacts once a minute in the background, until the store is closed.
    pub fn retain(&self, keep: Retention) {
        let shared = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(COMPACT_EVERY).await;
                let Some(shared) = shared.upgrade() else { return };
                if let Err(error) = Self(shared).compact(keep).await {
                    tracing::warn!(%error, "old history could not be removed");
                }
            }
        });
    }

    /// Copies the state and its history to `file` while writes go on, and returns the last revision in it.
    pub async fn backup(&self, file: &Path) -> Result<Revision, StoreError> {
        let _alone = self.0.upkeep.lock().await;
        backup::write(self.0.driver.clone(), file).await
    }

    /// Makes an embedded store in `dir` from a backup, and returns its last revision. A failure leaves no store.
    pub async fn restore(file: &Path, dir: &Path) -> Result<Revision, StoreError> {
        let (file, dir) = (file.to_owned(), dir.to_owned());
        blocking(move || Sqlite::create(&dir, |driver| backup::read(&file, driver))).await
    }
}
