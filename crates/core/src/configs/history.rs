//! What happened to a configuration, read from the store's log.

use std::sync::Arc;

use confluo_store::{Revision, StoreError};

use super::{ConfigError, Configs, Key, Metadata, Paged, Version, record};
use crate::audit::{Actor, Note};

/// The most events in one page.
const MAX_EVENTS: usize = 500;

/// What a change did to the version that it was about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// There was none before.
    Insert,
    /// It was replaced, perhaps by the same content.
    Update,
    /// There is none now.
    Delete,
}

/// One change to the formal version or to a gray one.
#[derive(Clone, Debug)]
pub struct Event {
    /// The commit.
    pub revision: Revision,
    /// When, in milliseconds since 1970.
    pub time_ms: u64,
    /// Who, if that is still known.
    pub author: Option<Actor>,
    /// What it did.
    pub operation: Operation,
    /// The version that it replaced. An update that is past the retention has lost it.
    pub before: Option<Arc<Version>>,
    /// The version that it left.
    pub after: Option<Arc<Version>>,
    /// The metadata that goes with [`Self::undone`].
    pub metadata: Metadata,
}

impl Event {
    /// The version that undoing this change would publish again, or remove if it was an insert.
    pub fn undone(&self) -> Option<&Arc<Version>> {
        self.before.as_ref().or(self.after.as_ref())
    }

    fn new(key: &Key, change: &confluo_store::Version, earlier: Option<&bytes::Bytes>) -> Result<Self, StoreError> {
        let decode =
            |value: Option<_>| value.map(|value| record::decode_config(key, value, change.revision)).transpose();
        let (old, new) = (decode(earlier)?, decode(change.value.as_ref())?);
        let (before, after) = match &new {
            Some(new) => (old.as_ref().and_then(|old| old.named(&new.changed)), new.named(&new.changed)),
            None => (old.as_ref().and_then(|old| old.release.versions().next()), None),
        };
        let forgotten =
            old.is_none() && new.as_ref().zip(after).is_some_and(|(new, after)| new.created_ms != after.modified_ms);
        let operation = match after {
            None => Operation::Delete,
            Some(_) if before.is_some() || forgotten => Operation::Update,
            Some(_) => Operation::Insert,
        };
        let noted = Note::parse(&change.note).map(|note| Actor { user: note.user, address: note.address });
        let described = if before.is_some() { &old } else { &new };
        Ok(Self {
            revision: change.revision,
            time_ms: change.time_ms,
            author: noted.or_else(|| after?.author.clone()),
            operation,
            before: before.cloned(),
            after: after.cloned(),
            metadata: described.as_ref().map(|config| config.metadata().clone()).unwrap_or_default(),
        })
    }
}

impl Configs {
    /// The kept changes of `key`, newest first: at most 500, and fewer if they hold more than 64 MiB.
    pub async fn history(&self, key: &Key, skip: usize, limit: usize) -> Result<Paged<Event>, ConfigError> {
        const MAX_BYTES: usize = 64 << 20;

        let limit = limit.min(MAX_EVENTS);
        let stored_key = record::config_key(key);
        // One more than asked for, since each event needs the version before it.
        let mut changes: Vec<confluo_store::Version> = Vec::new();
        let (mut place, mut size) = (skip, 0);
        let (total, complete) = loop {
            let page = self.0.store.history(&stored_key, place, limit + 1 - changes.len()).await?;
            place += page.versions.len();
            // A write between two pages shifts the second one back.
            let oldest = changes.last().map_or(Revision::MAX, |change| change.revision);
            for change in page.versions.into_iter().filter(|change| change.revision < oldest) {
                size += change.value.as_ref().map_or(0, |value| value.len());
                changes.push(change);
            }
            if place >= page.total || changes.len() > limit || (size > MAX_BYTES && changes.len() > 1) {
                break (page.total, place >= page.total);
            }
        };
        let count = limit.min(if complete { changes.len() } else { changes.len() - 1 });
        let earlier = |place: usize| changes.get(place + 1)?.value.as_ref();
        let items =
            (0..count).map(|place| Event::new(key, &changes[place], earlier(place))).collect::<Result<_, _>>()?;
        Ok(Paged { total, items })
    }

    /// The change that commit `revision` made to `key`, if it made one and it is still kept.
    pub async fn event(&self, key: &Key, revision: Revision) -> Result<Option<Event>, ConfigError> {
        let (store, stored_key) = (&self.0.store, record::config_key(key));
        let Some(previous) = revision.checked_sub(1) else { return Ok(None) };
        let commit = match store.commits_after(previous, 1).await {
            Ok(mut commits) => commits.pop(),
            // Past the retention, only the oldest kept version can be the one.
            Err(StoreError::Compacted { .. }) => {
                let total = store.history(&stored_key, 0, 0).await?.total;
                let oldest = self.history(key, total.saturating_sub(1), 1).await?.items.pop();
                return Ok(oldest.filter(|event| event.revision == revision));
            }
            Err(error) => return Err(error.into()),
        };
        let Some(commit) = commit else { return Ok(None) };
        let Some(change) = commit.changes.into_iter().find(|change| change.key == stored_key) else { return Ok(None) };
        let earlier = store.range(&stored_key, None, Some(previous), 1).await?.records.pop();
        let earlier = earlier.filter(|record| record.key == stored_key).map(|record| record.value);
        let change =
            confluo_store::Version { revision, time_ms: commit.time_ms, note: commit.note, value: change.value };
        Ok(Some(Event::new(key, &change, earlier.as_ref())?))
    }
}
