//! Finds each key's newest row: in memory for recent rows, and in the table `keys` for the rest.
//!
//! `keys` covers the log up to the row `marks.indexed`. What follows is read again after a restart, so nothing is lost
//! by saving rarely, and each save writes a page once for many commits.

use std::collections::BTreeMap;
use std::ops::Bound;

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{RowId, first_row, last_row, revision_of};
use crate::driver::Bounds;
use crate::{Revision, StoreError};

/// How many rows `keys` may lag by. This bounds memory, the work of a restart and the pause for a save.
const MAX_LAG: usize = 8192;

/// A key's newest row.
#[derive(Clone, Copy)]
pub(super) struct Newest {
    pub(super) row: RowId,
    /// It is not a deletion.
    pub(super) live: bool,
}

impl Newest {
    fn from_columns(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { row: row.get(0)?, live: row.get(1)? })
    }
}

pub(super) struct Index {
    pub(super) bounds: Bounds,
    recent: BTreeMap<String, Newest>,
    lag: usize,
}

impl Index {
    pub(super) fn load(db: &Connection) -> Result<Self, StoreError> {
        let marks = "SELECT compacted, indexed, coalesce((SELECT max(id) FROM log), 0) FROM marks";
        let (compacted, indexed, last): (RowId, RowId, RowId) = db.query_row(marks, [], |row| row.try_into())?;
        let bounds = Bounds { compacted: revision_of(compacted), head: revision_of(last.max(compacted)) };
        let mut index = Self { bounds, recent: BTreeMap::new(), lag: 0 };
        let mut select = db.prepare("SELECT id, typeof(value) != 'null', key FROM log WHERE id > ? ORDER BY id")?;
        let mut rows = select.query([indexed])?;
        while let Some(row) = rows.next()? {
            index.set(row.get::<_, Option<String>>(2)?.as_deref(), Newest::from_columns(row)?);
        }
        Ok(index)
    }

    pub(super) fn get(&self, db: &Connection, key: &str) -> Result<Option<Newest>, StoreError> {
        if let Some(newest) = self.recent.get(key) {
            return Ok(Some(*newest));
        }
        let mut select = db.prepare_cached("SELECT id, live FROM keys WHERE key = ?")?;
        Ok(select.query_row([key], Newest::from_columns).optional()?)
    }

    /// Takes note of a new row, which has no key if it holds only a note.
    pub(super) fn set(&mut self, key: Option<&str>, newest: Newest) {
        self.lag += 1;
        if let Some(key) = key {
            self.recent.insert(key.to_owned(), newest);
        }
    }

    /// Shows `visit` the keys from `start` on, in order, until it returns false.
    pub(super) fn walk(
        &self,
        db: &Connection,
        start: &str,
        mut visit: impl FnMut(&str, Newest) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        let mut recent = self.recent.range::<str, _>((Bound::Included(start), Bound::Unbounded)).peekable();
        let mut select = db.prepare_cached("SELECT id, live, key FROM keys WHERE key >= ? ORDER BY key")?;
        let mut rows = select.query([start])?;
        loop {
            let saved = rows
                .next()?
                .map(|row| Ok::<_, rusqlite::Error>((row.get::<_, String>(2)?, Newest::from_columns(row)?)));
            let saved = saved.transpose()?;
            let mut replaced = false;
            while let Some((key, newest)) =
                recent.next_if(|(key, _)| saved.as_ref().is_none_or(|(saved, _)| *key <= saved))
            {
                replaced = saved.as_ref().is_some_and(|(saved, _)| saved == key);
                if !visit(key, *newest)? {
                    return Ok(());
                }
            }
            match saved {
                Some((key, newest)) if replaced || visit(&key, newest)? => {}
                _ => return Ok(()),
            }
        }
    }

    pub(super) fn save_if_due(&mut self, db: &Connection) -> Result<(), StoreError> {
        if self.lag < MAX_LAG { Ok(()) } else { self.save(db) }
    }

    pub(super) fn save(&mut self, db: &Connection) -> Result<(), StoreError> {
        let mut upsert = db.prepare_cached("INSERT OR REPLACE INTO keys VALUES (?, ?, ?)")?;
        for (key, newest) in std::mem::take(&mut self.recent) {
            upsert.execute(params![key, newest.row, newest.live])?;
        }
        db.execute("UPDATE marks SET indexed = ?", [last_row(self.bounds.head)])?;
        self.lag = 0;
        Ok(())
    }

    pub(super) fn set_compacted(&mut self, db: &Connection, compacted: Revision) -> Result<(), StoreError> {
        db.execute("UPDATE marks SET compacted = ?", [first_row(compacted)])?;
        self.bounds = Bounds { compacted, head: self.bounds.head.max(compacted) };
        Ok(())
    }
}
