//! Appending, importing and compacting. Each runs inside a transaction.

use rusqlite::{Connection, Statement, params};

use super::index::{Index, Newest};
use super::{RowId, first_row, last_row, revision_of};
use crate::driver::Appended;
use crate::{Commit, Guard, Proposal, Revision, StoreError, now_ms};

const INSERT: &str = "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)";

/// A compaction step ends with the commit that brings it to this many rows.
const STEP_ROWS: usize = 512;

pub(super) fn append(db: &Connection, index: &mut Index, batch: Vec<Proposal>) -> Result<Appended, StoreError> {
    let mut insert = db.prepare_cached(INSERT)?;
    let time_ms = now_ms();
    let mut outcomes = Vec::with_capacity(batch.len());
    for Proposal { guards, changes, note } in batch {
        if let Some(key) = broken_guard(db, index, guards)? {
            outcomes.push(Err(StoreError::Conflict { key }));
            continue;
        }
        let commit = Commit { revision: index.bounds.head + 1, time_ms, note, changes };
        add_rows(db, &mut insert, index, &commit, first_row(commit.revision))?;
        outcomes.push(Ok(commit));
    }
    Ok(Appended { outcomes, head: index.bounds.head })
}

fn broken_guard(db: &Connection, index: &Index, guards: Vec<Guard>) -> Result<Option<String>, StoreError> {
    for guard in guards {
        let current = index.get(db, &guard.key)?.filter(|newest| newest.live);
        if current.map(|newest| revision_of(newest.row)) != guard.revision {
            return Ok(Some(guard.key));
        }
    }
    Ok(None)
}

fn add_rows(
    db: &Connection,
    insert: &mut Statement,
    index: &mut Index,
    commit: &Commit,
    first: RowId,
) -> Result<(), StoreError> {
    for (place, row) in (first..).take(commit.changes.len().max(1)).enumerate() {
        let change = commit.changes.get(place);
        let key = change.map(|change| change.key.as_str());
        let value = change.and_then(|change| change.value.as_deref());
        let previous = key.map(|key| index.get(db, key)).transpose()?.flatten().map(|newest| newest.row);
        let note = (place == 0).then_some(&*commit.note);
        insert.execute(params![row, previous, commit.time_ms as i64, key, note, value])?;
        index.set(key, Newest { row, live: value.is_some() });
    }
    index.bounds.head = index.bounds.head.max(commit.revision);
    Ok(())
}

pub(super) fn import(
    db: &Connection,
    index: &mut Index,
    compacted: Revision,
    commits: &[Commit],
) -> Result<(), StoreError> {
    index.set_compacted(db, compacted)?;
    let mut insert = db.prepare_cached(INSERT)?;
    // Records from before the mark arrive one by one, and several can share a revision.
    let mut free_row = db.prepare("SELECT coalesce(max(id) + 1, ?1) FROM log WHERE id BETWEEN ?1 AND ?2")?;
    for commit in commits {
        let first = free_row.query_row([first_row(commit.revision), last_row(commit.revision)], |row| row.get(0))?;
        add_rows(db, &mut insert, index, commit, first)?;
    }
    // Those rows may lie before `marks.indexed`, where a restart would not look for them.
    index.save(db)
}

pub(super) fn compact(db: &Connection, index: &mut Index, up_to: Revision, before_ms: u64) -> Result<bool, StoreError> {
    let mut mark = index.bounds.compacted;
    let mut expired: Vec<(RowId, Option<RowId>, Option<String>, bool)> = Vec::new();
    let mut select =
        db.prepare("SELECT id, previous, key, typeof(value) != 'null', time_ms FROM log WHERE id > ? ORDER BY id")?;
    let mut rows = select.query([last_row(mark)])?;
    while let Some(row) = rows.next()? {
        let revision = revision_of(row.get(0)?);
        let kept = revision > up_to && row.get::<_, i64>(4)? as u64 >= before_ms;
        if revision != mark && (kept || expired.len() >= STEP_ROWS) {
            break;
        }
        mark = revision;
        expired.push((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?));
    }
    drop(rows);
    if expired.is_empty() {
        return Ok(false);
    }

    index.save(db)?;
    let mut delete_row = db.prepare("DELETE FROM log WHERE id = ?")?;
    let mut delete_key = db.prepare("DELETE FROM keys WHERE key = ? AND id = ?")?;
    for (row, previous, key, live) in expired {
        delete_row.execute([previous])?;
        if !live {
            delete_row.execute([row])?;
            delete_key.execute(params![key, row])?;
        }
    }
    index.set_compacted(db, mark)?;
    Ok(true)
}
