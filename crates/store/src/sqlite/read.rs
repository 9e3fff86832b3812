//! Reading records, commits and history.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row};

use super::index::Index;
use super::{RowId, first_row, last_row, revision_of};
use crate::driver::{Bounds, Cursor, MAX_HISTORY, PAGE_BYTES, Range};
use crate::{Change, Commit, History, Page, Record, StoreError, Version};

pub(super) fn range(db: &Connection, index: &Index, range: &Range) -> Result<Page, StoreError> {
    let Bounds { compacted, head } = index.bounds;
    let at = range.at.unwrap_or(head);
    if at < compacted {
        return Err(StoreError::Compacted { oldest: compacted });
    }
    if at > head {
        return Err(StoreError::Invalid(format!("there is no revision {at} yet: the newest is {head}")));
    }
    let after = range.after.as_deref().unwrap_or_default();
    let mut page = Page { records: Vec::new(), revision: at, more: false };
    let mut size = 0;
    let mut select = db.prepare_cached("SELECT time_ms, value FROM log WHERE id = ?")?;
    index.walk(db, after.max(&range.prefix), |key, newest| {
        if !key.starts_with(&range.prefix) {
            return Ok(false);
        }
        let mut row = (key != after).then_some(newest.row);
        while let Some(later) = row.filter(|row| revision_of(*row) > at) {
            row = previous(db, later)?.flatten();
        }
        let Some(row) = row else { return Ok(true) };
        // Compaction may have removed a deletion that a later row still points at.
        let found = select.query_row([row], |found| Ok((time(found, 0)?, blob(found, 1)?))).optional()?;
        let Some((time_ms, Some(value))) = found else { return Ok(true) };
        page.more = page.records.len() >= range.limit || size >= PAGE_BYTES;
        if !page.more {
            size += value.len();
            page.records.push(Record { key: key.to_owned(), value, revision: revision_of(row), time_ms });
        }
        Ok(!page.more)
    })?;
    Ok(page)
}

pub(super) fn commits(db: &Connection, bounds: Bounds, from: Cursor, limit: usize) -> Result<Vec<Commit>, StoreError> {
    let (after, before, order) = match from {
        Cursor::After(seen) if seen < bounds.compacted => {
            return Err(StoreError::Compacted { oldest: bounds.compacted });
        }
        Cursor::After(seen) => (last_row(seen), RowId::MAX, "ASC"),
        Cursor::Before(before) => (last_row(bounds.compacted), first_row(before), "DESC"),
    };
    let sql = format!("SELECT id, time_ms, key, note, value FROM log WHERE id > ? AND id < ? ORDER BY id {order}");
    let mut select = db.prepare_cached(&sql)?;
    let mut rows = select.query([after, before])?;
    let mut commits: Vec<Commit> = Vec::new();
    let mut size = 0;
    while let Some(row) = rows.next()? {
        let revision = revision_of(row.get(0)?);
        let mut commit = match commits.pop_if(|commit| commit.revision == revision) {
            Some(commit) => commit,
            None if commits.len() >= limit || size >= PAGE_BYTES => break,
            None => Commit { revision, time_ms: time(row, 1)?, note: Bytes::new(), changes: Vec::new() },
        };
        if let Some(note) = blob(row, 3)? {
            size += note.len();
            commit.note = note;
        }
        if let Some(key) = row.get(2)? {
            let change = Change { key, value: blob(row, 4)? };
            size += change.size();
            commit.changes.push(change);
        }
        commits.push(commit);
    }
    if matches!(from, Cursor::Before(_)) {
        commits.iter_mut().for_each(|commit| commit.changes.reverse());
    }
    Ok(commits)
}

pub(super) fn history(
    db: &Connection,
    index: &Index,
    key: &str,
    skip: usize,
    limit: usize,
) -> Result<History, StoreError> {
    let sql = "SELECT time_ms, value, (SELECT note FROM log WHERE id = ?2) FROM log WHERE id = ?1";
    let mut select = db.prepare_cached(sql)?;
    let mut history = History::default();
    let mut size = 0;
    let mut next = index.get(db, key)?.map(|newest| newest.row);
    while let Some(row) = next.filter(|_| history.total < MAX_HISTORY) {
        let Some(earlier) = previous(db, row)? else { break };
        if history.total >= skip && history.versions.len() < limit && size < PAGE_BYTES {
            let revision = revision_of(row);
            let noted = (revision > index.bounds.compacted).then(|| first_row(revision));
            let version = select.query_row((row, noted), |found| {
                let note = blob(found, 2)?.unwrap_or_default();
                Ok(Version { revision, time_ms: time(found, 0)?, note, value: blob(found, 1)? })
            })?;
            size += version.note.len() + version.value.as_ref().map_or(0, Bytes::len);
            history.versions.push(version);
        }
        history.total += 1;
        next = earlier;
    }
    Ok(history)
}

/// The row that `row` replaced, if any. The outer `None` means that `row` itself has been compacted away.
fn previous(db: &Connection, row: RowId) -> Result<Option<Option<RowId>>, StoreError> {
    let mut select = db.prepare_cached("SELECT previous FROM log WHERE id = ?")?;
    Ok(select.query_row([row], |found| found.get(0)).optional()?)
}

fn blob(row: &Row, column: usize) -> rusqlite::Result<Option<Bytes>> {
    Ok(row.get::<_, Option<Vec<u8>>>(column)?.map(Bytes::from))
}

fn time(row: &Row, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}
