//! Keeps in-memory views in step with the log.

use std::sync::Weak;

use tokio::sync::watch;

use crate::driver::{Cursor, Driver, Range};
use crate::{Commit, Page, Record, Revision, StoreError};

/// Records or commits asked of the driver at a time, so that writes get their turn between pages.
pub(crate) const PAGE: usize = 4096;

/// An in-memory picture of the records under one prefix. See [`Store::follow`](crate::Store::follow).
///
/// Calls come one at a time and in log order. Writers wait for them, so they must not block or wait for the store.
pub trait View: Send + Sync + 'static {
    /// Replaces everything: at the start, and again if this node fell behind the compaction mark.
    fn load(&self, records: Vec<Record>) -> Result<(), StoreError>;

    /// Takes in a commit, which holds only the changes under the prefix, and at least one.
    fn apply(&self, commit: &Commit);
}

struct Follower {
    prefix: String,
    view: Weak<dyn View>,
    /// A load can be ahead of the other views.
    loaded: Revision,
}

/// All of a node's views.
pub(crate) struct Views {
    followers: Vec<Follower>,
    shown: watch::Sender<Revision>,
}

impl Views {
    pub(crate) fn new(shown: watch::Sender<Revision>) -> Self {
        Self { followers: Vec::new(), shown }
    }

    pub(crate) async fn add(
        &mut self,
        driver: &dyn Driver,
        prefix: &str,
        view: Weak<dyn View>,
    ) -> Result<(), StoreError> {
        let mut follower = Follower { prefix: prefix.to_owned(), view, loaded: 0 };
        follower.load(driver).await?;
        self.followers.retain(|follower| follower.view.strong_count() > 0);
        self.followers.push(follower);
        Ok(())
    }

    /// Shows `commit` if it is the next one. If it is not, [`Self::reach`] will read it from the log.
    pub(crate) fn offer(&mut self, commit: &Commit) {
        if commit.revision == self.shown() + 1 {
            self.followers.iter().for_each(|follower| follower.apply(commit));
            self.shown.send_replace(commit.revision);
        }
    }

    /// Reads the log until the views show `head`.
    pub(crate) async fn reach(&mut self, driver: &dyn Driver, head: Revision) -> Result<(), StoreError> {
        while self.shown() < head {
            match driver.commits(Cursor::After(self.shown()), PAGE).await {
                Ok(commits) if commits.first().is_some_and(|first| first.revision == self.shown() + 1) => {
                    commits.iter().for_each(|commit| self.offer(commit));
                }
                Ok(_) => return Err(StoreError::Corrupt(format!("the log has a gap after revision {}", self.shown()))),
                Err(StoreError::Compacted { .. }) => {
                    let newest = driver.bounds().await?.head;
                    for follower in &mut self.followers {
                        follower.load(driver).await?;
                    }
                    self.shown.send_replace(newest);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn shown(&self) -> Revision {
        *self.shown.borrow()
    }
}

impl Follower {
    async fn load(&mut self, driver: &dyn Driver) -> Result<(), StoreError> {
        let Some(view) = self.view.upgrade() else { return Ok(()) };
        let page = scan(driver, &self.prefix, None).await?;
        view.load(page.records)?;
        self.loaded = page.revision;
        Ok(())
    }

    fn apply(&self, commit: &Commit) {
        let mine = commit.changes.iter().filter(|change| change.key.starts_with(&self.prefix));
        let count = mine.clone().count();
        if count == 0 || commit.revision <= self.loaded {
            return;
        }
        let Some(view) = self.view.upgrade() else { return };
        if count == commit.changes.len() {
            view.apply(commit);
        } else {
            view.apply(&Commit { note: commit.note.clone(), changes: mine.cloned().collect(), ..*commit });
        }
    }
}

/// Reads all records under `prefix`, a page at a time, as of revision `at` or the newest.
pub(crate) async fn scan(driver: &dyn Driver, prefix: &str, at: Option<Revision>) -> Result<Page, StoreError> {
    let mut records: Vec<Record> = Vec::new();
    let mut pinned = at;
    loop {
        let after = records.last().map(|record| record.key.clone());
        match driver.range(Range { prefix: prefix.to_owned(), after, at: pinned, limit: PAGE }).await {
            Ok(page) => {
                records.extend(page.records);
                if !page.more {
                    return Ok(Page { records, ..page });
                }
                pinned = Some(page.revision);
            }
            // Compaction overtook the scan.
            Err(StoreError::Compacted { .. }) if at.is_none() => (records, pinned) = (Vec::new(), None),
            Err(error) => return Err(error),
        }
    }
}
