//! One file of a directory: in memory if it is configuration or small, otherwise read when asked for.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustix::fs::{Mode, OFlags, Stat};

use crate::ContentId;

const CONFIGURATION: [&str; 5] = ["yml", "yaml", "properties", "xml", "json"];
/// Other files are held in memory up to this size.
const MAX_SMALL_BYTES: u64 = 64 << 10;
/// Longer than any file system's timestamp tick, within which two writes can leave the same stamp.
const TICK: Duration = Duration::from_secs(2);

/// What tells that a file is unchanged without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    /// Device and inode.
    pub(super) identity: (u64, u64),
    pub(super) size: u64,
    /// When the content and the inode changed, in seconds and nanoseconds.
    times: [i64; 4],
}

impl From<&Stat> for Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn from(stat: &Stat) -> Self {
        Self {
            identity: (stat.st_dev as u64, stat.st_ino as u64),
            size: stat.st_size as u64,
            times: [stat.st_mtime as i64, stat.st_mtime_nsec as i64, stat.st_ctime as i64, stat.st_ctime_nsec as i64],
        }
    }
}

impl Stamp {
    pub(super) fn of(file: &fs::File) -> io::Result<Self> {
        Ok(Self::from(&rustix::fs::fstat(file)?))
    }
}

/// Opens a file without following a link or waiting on a pipe that has taken its place.
pub(super) fn open(folder: impl AsFd, name: &Path) -> io::Result<fs::File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?.into())
}

/// Whether the file's inode changed within the last tick.
pub(super) fn is_recent(metadata: &Metadata) -> bool {
    let changed = std::time::UNIX_EPOCH + Duration::from_secs(metadata.ctime().unsigned_abs());
    !changed.elapsed().is_ok_and(|age| age > TICK)
}

pub(super) struct File {
    pub(super) id: ContentId,
    pub(super) stamp: Stamp,
    content: Content,
    first_read: Instant,
    /// It had this stamp and content again a tick later, so any further write shows in the stamp.
    /// Unlike comparing the stamp with our clock, this holds on a file server whose clock differs.
    settled: AtomicBool,
}

enum Content {
    Held(Bytes),
    OnDisk(PathBuf),
}

impl File {
    pub(super) fn load(opened: &fs::File, path: &Path, stamp: Stamp) -> io::Result<Self> {
        let first_read = Instant::now();
        let is_configuration = path.extension().is_some_and(|found| CONFIGURATION.iter().any(|known| found == *known));
        let (id, content) = if is_configuration || stamp.size <= MAX_SMALL_BYTES {
            let bytes = read(opened, stamp)?;
            (ContentId::of(&[b"content", &bytes]), Content::Held(bytes))
        } else {
            (ContentId::of(&[format!("{stamp:?}").as_bytes()]), Content::OnDisk(path.to_owned()))
        };
        Ok(Self { id, stamp, content, first_read, settled: AtomicBool::new(false) })
    }

    /// Whether a file with this stamp is known to be this one without reading it.
    pub(super) fn is_current(&self, stamp: Stamp) -> bool {
        self.stamp == stamp && self.settled.load(Ordering::Relaxed)
    }

    /// Whether a later reading found nothing new.
    pub(super) fn is_confirmed_by(&self, later: &Self) -> bool {
        let same = (self.id, self.stamp) == (later.id, later.stamp);
        if same && later.first_read - self.first_read > TICK {
            self.settled.store(true, Ordering::Relaxed);
        }
        same
    }

    pub(super) fn bytes_held(&self) -> usize {
        if let Content::Held(bytes) = &self.content { bytes.len() } else { 0 }
    }

    pub(super) fn content(&self) -> io::Result<Bytes> {
        let path = match &self.content {
            Content::Held(bytes) => return Ok(bytes.clone()),
            Content::OnDisk(path) => path,
        };
        let opened = open(rustix::fs::CWD, path)?;
        let bytes = read(&opened, self.stamp)?;
        if Stamp::of(&opened)? != self.stamp {
            return Err(io::Error::other("it has changed since this version"));
        }
        Ok(bytes)
    }
}

fn read(opened: &fs::File, stamp: Stamp) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(stamp.size as usize);
    opened.take(stamp.size).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
