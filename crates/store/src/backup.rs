//! The backup file, which is the same for every driver.
//!
//! After the magic line come blocks, each with its length and CRC-32. The first holds the format version, the
//! compaction mark and the head. The rest hold commits: the records as of the mark, then the log up to the head.
//! A block of no commits ends the file.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use tokio::runtime::Handle;

use crate::directory::Draft;
use crate::driver::{Bounds, Cursor, Driver, Range, blocking};
use crate::frame::{Reader, Writer};
use crate::view::PAGE;
use crate::{Change, Commit, Record, Revision, StoreError};

const MAGIC: &[u8] = b"confluo backup\n";
const FORMAT: u32 = 1;

pub(crate) async fn write(driver: Arc<dyn Driver>, file: &Path) -> Result<Revision, StoreError> {
    let file = file.to_owned();
    blocking(move || {
        let draft = Draft::new(&file)?;
        let head = Handle::current().block_on(copy(&*driver, &draft))?;
        draft.publish().map(|()| head)
    })
    .await
}

async fn copy(driver: &dyn Driver, draft: &Draft) -> Result<Revision, StoreError> {
    let put = |bytes: &[u8]| (&draft.file).write_all(bytes).map_err(StoreError::at(&draft.path));
    let put_block = |block: Bytes| {
        put(&[(block.len() as u32).to_le_bytes(), crc32fast::hash(&block).to_le_bytes()].concat())?;
        put(&block)
    };
    let put_commits = |commits: &[Commit]| if commits.is_empty() { Ok(()) } else { put_block(encode(commits)) };

    let Bounds { compacted, head } = driver.bounds().await?;
    let mut header = Writer::default();
    header.number(FORMAT.into()).number(compacted).number(head);
    put(MAGIC)?;
    put_block(header.finish())?;

    let mut range = Range { prefix: String::new(), after: None, at: Some(compacted), limit: PAGE };
    loop {
        let page = driver.range(range.clone()).await?;
        range.after = page.records.last().map(|record| record.key.clone());
        put_commits(&page.records.into_iter().map(as_commit).collect::<Vec<_>>())?;
        if !page.more {
            break;
        }
    }
    let mut seen = compacted;
    while seen < head {
        let commits = driver.commits(Cursor::After(seen), (head - seen).min(PAGE as u64) as usize).await?;
        let last =
            commits.last().ok_or_else(|| StoreError::Corrupt(format!("the log ends early, at revision {seen}")))?;
        seen = last.revision;
        put_commits(&commits)?;
    }
    put_block(encode(&[]))?;
    Ok(head)
}

/// Feeds a backup to `driver`. Blocks.
pub(crate) fn read(file: &Path, driver: &dyn Driver) -> Result<Revision, StoreError> {
    let failed = StoreError::at(file);
    let damaged = |cause: &str| StoreError::Corrupt(format!("{} {cause}", file.display()));
    let mut input = BufReader::new(File::open(file).map_err(&failed)?);
    let mut take = |length: usize| {
        // Grows with what is really there, so a damaged length cannot reserve gigabytes.
        let mut bytes = Vec::new();
        (&mut input).take(length as u64).read_to_end(&mut bytes).map_err(&failed)?;
        if bytes.len() == length { Ok(Bytes::from(bytes)) } else { Err(damaged("is cut short")) }
    };
    match take(MAGIC.len()) {
        Ok(magic) if magic == MAGIC => {}
        Ok(_) | Err(StoreError::Corrupt(_)) => return Err(damaged("is not a Confluo backup")),
        Err(error) => return Err(error),
    }
    let mut block = || {
        let mut prefix = take(8)?;
        let block = take(prefix.get_u32_le() as usize)?;
        if crc32fast::hash(&block) == prefix.get_u32_le() { Ok(block) } else { Err(damaged("fails its checksum")) }
    };

    let header = block()?;
    let mut header = Reader::new(&header);
    let mut number = || header.number().ok_or_else(|| damaged("has a malformed header"));
    let found = u32::try_from(number()?).unwrap_or(u32::MAX);
    if found > FORMAT {
        return Err(StoreError::NewerFormat { dir: file.to_owned(), found, supported: FORMAT });
    }
    let (compacted, head) = (number()?, number()?);

    let mut seen = compacted;
    loop {
        let commits = decode(&block()?).ok_or_else(|| damaged("has a malformed block"))?;
        for commit in commits.iter().filter(|commit| commit.revision > compacted) {
            seen += 1;
            if commit.revision != seen {
                return Err(damaged("has commits out of order"));
            }
        }
        let last = commits.is_empty();
        Handle::current().block_on(driver.import(compacted, commits))?;
        if last {
            return if seen == head { Ok(head) } else { Err(damaged("lacks its last commits")) };
        }
    }
}

fn as_commit(Record { key, value, revision, time_ms }: Record) -> Commit {
    Commit { revision, time_ms, note: Bytes::new(), changes: vec![Change { key, value: Some(value) }] }
}

fn encode(commits: &[Commit]) -> Bytes {
    let mut block = Writer::default();
    block.number(commits.len() as u64);
    for commit in commits {
        block.number(commit.revision).number(commit.time_ms).bytes(&commit.note).number(commit.changes.len() as u64);
        for change in &commit.changes {
            block
                .bytes(&change.key)
                .number(change.value.is_some().into())
                .bytes(change.value.as_deref().unwrap_or(&[]));
        }
    }
    block.finish()
}

fn decode(block: &Bytes) -> Option<Vec<Commit>> {
    let change = |block: &mut Reader| {
        let (key, present, value) = (block.text()?.to_owned(), block.number()? != 0, block.bytes()?);
        Some(Change { key, value: present.then_some(value) })
    };
    let commit = |block: &mut Reader| {
        let (revision, time_ms, note) = (block.number()?, block.number()?, block.bytes()?);
        let changes = (0..block.number()?).map(|_| change(block)).collect::<Option<_>>()?;
        Some(Commit { revision, time_ms, note, changes })
    };
    let mut block = Reader::new(block);
    (0..block.number()?).map(|_| commit(&mut block)).collect()
}
