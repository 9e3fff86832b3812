//! Copies of a directory's recent versions, so that the last good one can be served after a restart.
//!
//! A copy is one zip file of the configuration files and rules as they were written, cipher text unopened. Other files
//! are not copied, and come from the newest version.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use confluo_env::Format;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::{ContentId, Entry, RULES, Snapshot, SourceError};

const KEPT: usize = 32;
const MAX_ENTRIES: usize = 200_000;
const MAX_BYTES: usize = 256 << 20;
/// Links can make a tree endless.
const MAX_DEPTH: usize = 16;
/// Versions that are replaced within this time are copied only if someone retains them.
const GATHER: Duration = Duration::from_millis(100);

pub(super) struct Copies {
    folder: PathBuf,
    bases: Arc<[String]>,
    newest: Sender<Arc<dyn Snapshot>>,
}

impl Copies {
    /// Copies what lies beneath `bases` into `folder`, on a thread that ends when this is dropped.
    pub(super) fn start(folder: &Path, bases: Arc<[String]>) -> io::Result<Self> {
        let ((newest, queue), into, roots) = (channel::<Arc<dyn Snapshot>>(), folder.to_owned(), bases.clone());
        std::thread::Builder::new().name("copies".into()).spawn(move || {
            while let Ok(first) = queue.recv() {
                std::thread::sleep(GATHER);
                copy(&into, &*queue.try_iter().last().unwrap_or(first), &roots);
            }
        })?;
        Ok(Self { folder: folder.to_owned(), bases, newest })
    }

    pub(super) fn keep_soon(&self, newest: &Arc<dyn Snapshot>) {
        _ = self.newest.send(newest.clone());
    }

    /// Blocks until the copy is on disk.
    pub(super) fn keep_now(&self, snapshot: &dyn Snapshot) {
        copy(&self.folder, snapshot, &self.bases);
    }

    pub(super) fn open(&self, version: &str, newest: Arc<dyn Snapshot>) -> io::Result<Option<Arc<dyn Snapshot>>> {
        let file = self.folder.join(format!("{version}.zip"));
        if !version.bytes().all(|byte| byte.is_ascii_hexdigit()) || !file.exists() {
            return Ok(None);
        }
        let (mut archive, mut entries) = (ZipArchive::new(File::open(file)?)?, BTreeMap::new());
        for index in 0..archive.len() {
            let (mut entry, mut content) = (archive.by_index(index)?, Vec::new());
            entry.read_to_end(&mut content)?;
            entries.insert(entry.name()?.into_owned(), (ContentId::of(&[&content]), content.into()));
        }
        Ok(Some(Arc::new(Copy { version: version.to_owned(), entries, newest })))
    }
}

fn copy(into: &Path, snapshot: &dyn Snapshot, bases: &[String]) {
    if let Err(error) = save(into, snapshot, bases) {
        tracing::warn!(%error, "a version is not copied, so a restart would forget it");
    }
}

fn save(into: &Path, snapshot: &dyn Snapshot, bases: &[String]) -> io::Result<()> {
    let file = into.join(format!("{}.zip", snapshot.version()));
    if file.exists() {
        return File::open(file)?.set_modified(SystemTime::now());
    }
    fs::create_dir_all(into)?;
    let mut archive = ZipWriter::new(io::BufWriter::new(tempfile::NamedTempFile::new_in(into)?));
    let (mut folders, mut entries, mut bytes) = (std::collections::BTreeSet::from_iter(bases.to_vec()), 0, 0);
    while let Some(folder) = folders.pop_first() {
        if !folder.is_empty() {
            archive.add_directory(&folder, SimpleFileOptions::default())?;
        }
        let mut files = Vec::new();
        for Entry { name, is_folder } in snapshot.list(&folder, "").map_err(io::Error::other)? {
            let path = format!("{folder}{name}");
            if is_folder && folder.matches('/').count() < MAX_DEPTH {
                folders.insert(path + "/");
            } else if Format::from_path(&name).is_some() {
                files.push((snapshot.read(&path), path));
            }
            entries += 1;
        }
        for name in snapshot.list_rules(&folder).map_err(io::Error::other)? {
            files.push((snapshot.read_rule(&folder, &name), format!("{folder}{RULES}/{name}")));
        }
        for (content, path) in files {
            let content = match content {
                Ok(Some(content)) => content,
                Ok(None) | Err(SourceError::Refused { .. }) => continue,
                Err(outage) => return Err(io::Error::other(outage)),
            };
            bytes += content.len();
            archive.start_file(path, SimpleFileOptions::default().compression_level(Some(1)))?;
            archive.write_all(&content)?;
        }
        if entries > MAX_ENTRIES || bytes > MAX_BYTES {
            return Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries or {} MiB", MAX_BYTES >> 20)));
        }
    }
    let draft = archive.finish()?.into_inner()?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;

    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut all: Vec<_> = fs::read_dir(into)?.flatten().filter_map(dated).collect();
    all.sort();
    all.iter().rev().skip(KEPT).try_for_each(|(_, old)| fs::remove_file(old))
}

struct Copy {
    version: String,
    /// A folder's path ends in a slash.
    entries: BTreeMap<String, (ContentId, Bytes)>,
    newest: Arc<dyn Snapshot>,
}

impl Copy {
    fn file(&self, path: &str) -> Option<&(ContentId, Bytes)> {
        self.entries.get(path).filter(|_| !path.split('/').any(|name| name == RULES))
    }

    fn names<'a>(&'a self, folder: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let start = format!("{folder}{prefix}");
        let rest = self.entries.range::<str, _>((Bound::Included(&*start), Bound::Unbounded)).map(|(path, _)| path);
        let beneath = rest.take_while(move |path| path.starts_with(&start)).map(|path| &path[folder.len()..]);
        beneath.filter(|name| !name.is_empty() && !name.trim_end_matches('/').contains('/'))
    }
}

impl Snapshot for Copy {
    fn version(&self) -> &str {
        &self.version
    }

    fn public_version(&self) -> Option<&str> {
        self.newest.public_version()
    }

    fn find(&self, path: &str) -> Result<Option<ContentId>, SourceError> {
        Format::from_path(path).map_or_else(|| self.newest.find(path), |_| Ok(self.file(path).map(|file| file.0)))
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, SourceError> {
        Format::from_path(path).map_or_else(|| self.newest.read(path), |_| Ok(self.file(path).map(|it| it.1.clone())))
    }

    fn list(&self, folder: &str, prefix: &str) -> Result<Vec<Entry>, SourceError> {
        let entry = |name: &str| Entry { name: name.trim_end_matches('/').to_owned(), is_folder: name.ends_with('/') };
        let mut entries: Vec<_> = self.names(folder, prefix).map(entry).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn find_rule(&self, folder: &str, name: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.entries.get(&format!("{folder}{RULES}/{name}")).map(|file| file.0))
    }

    fn read_rule(&self, folder: &str, name: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(self.entries.get(&format!("{folder}{RULES}/{name}")).map(|file| file.1.clone()))
    }

    fn list_rules(&self, folder: &str) -> Result<Vec<String>, SourceError> {
        Ok(self.names(&format!("{folder}{RULES}/"), "").map(str::to_owned).collect())
    }

    fn has_folder(&self, folder: &str) -> Result<bool, SourceError> {
        Ok(folder.is_empty() || self.entries.contains_key(folder))
    }
}
