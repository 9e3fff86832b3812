//! The embedded driver.
//!
//! A commit only appends rows to `log`, each pointing at the row that it replaces. The table `keys`, which says where
//! each key's newest row is, would turn every commit into random page writes, so it is allowed to lag: see [`index`].

mod index;
mod read;
mod write;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use self::index::Index;
use crate::directory::{self, Draft};
use crate::driver::{Appended, Bounds, Cursor, Driver, Range, Reply, blocking};
use crate::{Commit, History, MAX_CHANGES, Page, Proposal, Revision, StoreError};

const FILE: &str = "store.db";
const FORMAT: u32 = 1;

const SCHEMA: &str = "
    PRAGMA page_size = 8192;
    CREATE TABLE log (
        id       INTEGER PRIMARY KEY, -- the revision, then the change's place in its commit
        previous INTEGER,             -- the row that this one replaces
        time_ms  INTEGER NOT NULL,
        key      TEXT,                -- null in a commit that has only a note
        note     BLOB,                -- on a commit's first row
        value    BLOB                 -- null for a deletion
    );
    CREATE TABLE keys (key TEXT PRIMARY KEY, id INTEGER NOT NULL, live INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE marks (compacted INTEGER NOT NULL, indexed INTEGER NOT NULL);
    INSERT INTO marks VALUES (0, 0);";

/// A row of `log`.
type RowId = i64;

fn first_row(revision: Revision) -> RowId {
    RowId::try_from(revision.saturating_mul(MAX_CHANGES as u64)).unwrap_or(RowId::MAX)
}

fn last_row(revision: Revision) -> RowId {
    first_row(revision).saturating_add(MAX_CHANGES as RowId - 1)
}

fn revision_of(row: RowId) -> Revision {
    row as u64 / MAX_CHANGES as u64
}

/// The log in a SQLite database, for one process.
pub struct Sqlite(Arc<Mutex<Database>>);

struct Database {
    connection: Connection,
    /// `None` after a failed write, until it is read from the database again.
    index: Option<Index>,
    /// Declared last, so that it is released after the connection has closed.
    _lock: Option<File>,
}

impl Sqlite {
    /// Opens the database in `dir`, creating both if need be. Blocks.
    pub fn open(dir: &Path) -> Result<Self, StoreError> {
        let lock = directory::lock(dir)?;
        if !holds_store(dir) {
            build(dir, |_| Ok(()))?;
        }
        let path = dir.join(FILE);
        let connection = connect(&path)?;
        // With exclusive locking the write-ahead log needs no shared memory, so a full disk can still be read.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            FORMAT => {}
            0 => return Err(StoreError::Corrupt(format!("{} is not a Confluo store", path.display()))),
            found => return Err(StoreError::NewerFormat { dir: dir.to_owned(), found, supported: FORMAT }),
        }
        connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216")?;
        Ok(Self::on(connection, Some(lock)))
    }

    /// A database that keeps nothing on disk.
    pub fn in_memory() -> Result<Self, StoreError> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self::on(connection, None))
    }

    /// Makes a database in `dir`, which must have none, with what `fill` writes. Blocks.
    pub(crate) fn create<T>(dir: &Path, fill: impl FnOnce(&Self) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let _lock = directory::lock(dir)?;
        if holds_store(dir) {
            return Err(StoreError::NotEmpty { dir: dir.to_owned() });
        }
        build(dir, fill)
    }

    fn on(connection: Connection, lock: Option<File>) -> Self {
        Self(Arc::new(Mutex::new(Database { connection, index: None, _lock: lock })))
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        let database = self.0.clone();
        blocking(move || {
            let mut database = database.lock();
            let result = work(&mut database);
            // Neither a stream of writes nor a long scan may starve the other.
            MutexGuard::unlock_fair(database);
            result
        })
    }

    fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &Index) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        self.run(|database| {
            let index = database.take_index()?;
            work(&database.connection, database.index.insert(index))
        })
    }

    fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &mut Index) -> Result<T, StoreError> + Send + 'static,
    ) -> Reply<T> {
        self.run(|database| {
            let mut index = database.take_index()?;
            let transaction = database.connection.transaction()?;
            let result = work(&transaction, &mut index)?;
            index.save_if_due(&transaction)?;
            transaction.commit()?;
            database.index = Some(index);
            Ok(result)
        })
    }
}

impl Database {
    fn take_index(&mut self) -> Result<Index, StoreError> {
        self.index.take().map_or_else(|| Index::load(&self.connection), Ok)
    }
}

impl Driver for Sqlite {
    fn append(&self, batch: Vec<Proposal>) -> Reply<Appended> {
        self.write(|db, index| write::append(db, index, batch))
    }

    fn range(&self, range: Range) -> Reply<Page> {
        self.read(move |db, index| read::range(db, index, &range))
    }

    fn commits(&self, from: Cursor, limit: usize) -> Reply<Vec<Commit>> {
        self.read(move |db, index| read::commits(db, index.bounds, from, limit))
    }

    fn history(&self, key: String, skip: usize, limit: usize) -> Reply<History> {
        self.read(move |db, index| read::history(db, index, &key, skip, limit))
    }

    fn bounds(&self) -> Reply<Bounds> {
        self.read(|_, index| Ok(index.bounds))
    }

    fn compact(&self, up_to: Revision, before_ms: u64) -> Reply<bool> {
        self.write(move |db, index| write::compact(db, index, up_to, before_ms))
    }

    fn import(&self, compacted: Revision, commits: Vec<Commit>) -> Reply<()> {
        self.write(move |db, index| write::import(db, index, compacted, &commits))
    }
}

/// A write-ahead log alone counts: it belongs to a database that has gone missing, and would damage a new one.
fn holds_store(dir: &Path) -> bool {
    dir.join(FILE).exists() || dir.join(format!("{FILE}-wal")).exists()
}

fn connect(path: &Path) -> Result<Connection, StoreError> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}

/// Builds the database under another name, so that it takes one sync and a crash leaves no half of it.
fn build<T>(dir: &Path, fill: impl FnOnce(&Sqlite) -> Result<T, StoreError>) -> Result<T, StoreError> {
    let draft = Draft::new(&dir.join(FILE))?;
    let connection = connect(&draft.path)?;
    connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
    connection.execute_batch(SCHEMA)?;
    connection.pragma_update(None, "user_version", FORMAT)?;
    let driver = Sqlite::on(connection, None);
    let result = fill(&driver)?;
    driver.0.lock().connection.execute_batch("PRAGMA journal_mode = WAL")?;
    drop(driver);
    draft.publish().map(|()| result)
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Corrupt(format!("{FILE}: {error}")),
            _ => Self::Unavailable(format!("{FILE}: {error}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;

    #[tokio::test]
    async fn a_full_database_refuses_writes_changes_nothing_and_recovers() {
        let dir = tempfile::tempdir().unwrap();
        let driver = Arc::new(Sqlite::open(dir.path()).unwrap());
        let room = |pages: u32| driver.0.lock().connection.pragma_update(None, "max_page_count", pages).unwrap();
        let store = Store::new(driver.clone()).await.unwrap();
        store.commit(Proposal::new().put("a", "old")).await.unwrap();
        let large = Proposal::new().expect("a", Some(1)).put("a", "new").put("b", vec![0; 100_000]);

        room(1);
        assert_eq!(store.commit(large.clone()).await, Err(StoreError::Full));
        assert_eq!(store.get("a").await.unwrap().unwrap().value, "old");
        assert_eq!(store.get("b").await.unwrap(), None);

        room(1000);
        assert_eq!(store.commit(large).await, Ok(2));
    }
}
