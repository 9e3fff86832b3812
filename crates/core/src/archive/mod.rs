//! Nacos's export: a zip of one namespace, with an entry `group/data id` for each configuration.

mod metadata;

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use confluo_env::Charset;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// The most entries in an archive.
pub const MAX_ENTRIES: usize = 50_000;
/// The most bytes that the entries of an archive may expand to.
pub const MAX_EXPANDED: u64 = 100 << 20;

/// Which of the two layouts to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With `.meta.yml`, which holds only the applications. Nacos 3 no longer reads it.
    V1,
    /// With `.metadata.yml`.
    V2,
}

/// One configuration.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Item {
    /// Its group.
    pub group: String,
    /// Its data id.
    pub data_id: String,
    /// Its text, byte for byte.
    pub content: String,
    /// Its declared type, such as `yaml`.
    pub kind: Option<String>,
    /// The application that it is filed under.
    pub application: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// A comma list.
    pub tags: Option<String>,
}

/// What an archive holds.
#[derive(Default)]
pub struct Archive {
    /// The configurations.
    pub items: Vec<Item>,
    /// Entries that are not configurations, and items of the metadata that have no entry.
    pub unrecognized: Vec<String>,
}

/// Why an archive cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// It is damaged, or not a zip.
    #[error("not a readable zip archive: {0}")]
    Zip(#[from] zip::result::ZipError),
    /// It is over a limit.
    #[error("an archive holds at most {MAX_ENTRIES} entries and {} MiB: split it by group", MAX_EXPANDED >> 20)]
    TooLarge,
    /// An entry cannot be understood.
    #[error("{name}: {reason}")]
    Entry {
        /// The entry.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
}

impl ArchiveError {
    fn entry(name: &str, reason: impl ToString) -> Self {
        Self::Entry { name: name.to_owned(), reason: reason.to_string() }
    }
}

/// Reads either format. Blocks.
pub fn read(zip: &[u8]) -> Result<Archive, ArchiveError> {
    let mut entries = without_folder(unzip(zip)?);
    let mut archive = Archive::default();
    let items = match entries.remove(metadata::V2) {
        Some(bytes) => metadata::read_v2(&decoded(metadata::V2, &bytes)?)?,
        None => {
            let applications = decoded(metadata::V1, &entries.remove(metadata::V1).unwrap_or_default())?;
            metadata::read_v1(&applications, entries.keys())
        }
    };
    for item in items {
        let name = entry_name(&item);
        match entries.remove(&name) {
            Some(bytes) => archive.items.push(Item { content: text(&name, bytes)?, ..item }),
            None => archive.unrecognized.push(name),
        }
    }
    archive.unrecognized.extend(entries.into_keys());
    Ok(archive)
}

/// Writes an archive that [`read`] and Nacos accept. Blocks.
pub fn write(items: &[Item], format: Format) -> Result<Vec<u8>, ArchiveError> {
    let (metadata_name, metadata) = match format {
        Format::V1 => (metadata::V1, metadata::write_v1(items)),
        Format::V2 => (metadata::V2, metadata::write_v2(items)?),
    };
    let size = metadata.len() + items.iter().map(|item| item.content.len()).sum::<usize>();
    if items.len() >= MAX_ENTRIES || size as u64 > MAX_EXPANDED {
        return Err(ArchiveError::TooLarge);
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    // Nacos refuses an empty `.meta.yml`.
    let metadata = (!metadata.is_empty()).then(|| (metadata_name.to_owned(), &metadata));
    for (name, content) in items.iter().map(|item| (entry_name(item), &item.content)).chain(metadata) {
        zip.start_file(&name, SimpleFileOptions::default())?;
        zip.write_all(content.as_bytes()).map_err(|error| ArchiveError::entry(&name, error))?;
    }
    Ok(zip.finish()?.into_inner())
}

fn entry_name(item: &Item) -> String {
    format!("{}/{}", item.group, item.data_id)
}

/// Content keeps its byte order mark, and so its checksum.
fn text(name: &str, bytes: Vec<u8>) -> Result<String, ArchiveError> {
    String::from_utf8(bytes).map_err(|_| ArchiveError::entry(name, "not UTF-8 text"))
}

fn decoded(name: &str, bytes: &[u8]) -> Result<String, ArchiveError> {
    let text = confluo_env::decode(bytes, Charset::default());
    text.map(Into::into).map_err(|_| ArchiveError::entry(name, "not UTF-8 text"))
}

/// Somebody who unpacks an export to edit it often zips the folder, and not its contents.
fn without_folder(entries: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, Vec<u8>> {
    let is_metadata = |rest: &str| [metadata::V1, metadata::V2].contains(&rest);
    let folder = entries.keys().filter_map(|name| name.split_once('/')).find(|(_, rest)| is_metadata(rest));
    match folder.map(|(folder, _)| format!("{folder}/")) {
        Some(prefix) if entries.keys().all(|name| name.starts_with(&prefix)) => {
            entries.into_iter().map(|(name, bytes)| (name[prefix.len()..].to_owned(), bytes)).collect()
        }
        _ => entries,
    }
}

/// Counts the bytes that really come out, since the sizes that an archive declares may be false.
fn unzip(zip: &[u8]) -> Result<BTreeMap<String, Vec<u8>>, ArchiveError> {
    let mut zip = ZipArchive::new(Cursor::new(zip))?;
    if zip.len() > MAX_ENTRIES {
        return Err(ArchiveError::TooLarge);
    }
    let mut room = MAX_EXPANDED;
    let mut entries = BTreeMap::new();
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        // Some Windows tools write backslashes, and the Finder adds files of its own.
        let name = entry.name()?.replace('\\', "/");
        if entry.is_dir() || name.starts_with("__MACOSX/") || name.rsplit('/').next() == Some(".DS_Store") {
            continue;
        }
        if entry.size() > room {
            return Err(ArchiveError::TooLarge);
        }
        let mut bytes = Vec::new();
        entry.take(room + 1).read_to_end(&mut bytes).map_err(|error| ArchiveError::entry(&name, error))?;
        room = room.checked_sub(bytes.len() as u64).ok_or(ArchiveError::TooLarge)?;
        entries.insert(name, bytes);
    }
    Ok(entries)
}

#[cfg(test)]
mod tests;
