//! The names and profiles that between them read every file of a source, guessed from the files.

mod listing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use confluo_env::import::Files;
use confluo_env::{Format, profile};
use confluo_sources::{Shape, SourceError};

use super::{Answer, View, ViewError, Views, shared_coordinates, validate_path};
use crate::access::Caller;
use crate::gate::{Part, Reader, SHARED};

/// Links can make a tree endless.
const MAX_FOLDER_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 200_000;

/// The profiles worth asking each application for.
pub type Inventory = BTreeMap<String, BTreeSet<String>>;

struct File {
    /// The name of the folder that holds it, unless that is the root.
    folder: Option<String>,
    stem: String,
    /// The profiles that its documents are activated by.
    profiles: Vec<String>,
}

impl Views {
    /// What the default repository holds on its default label.
    pub async fn inventory(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Answer<Inventory>>, ViewError> {
        if !caller.reads_every_application() {
            return Err(ViewError::Denied(format!("{} may not read every application", caller.name())));
        }
        self.read(shared_coordinates(), Some(caller), |view| inventory(view)).await
    }
}

pub(super) fn inventory(view: &View<'_>) -> Result<Inventory, ViewError> {
    Ok(guess(&files(view)?))
}

fn files(view: &View<'_>) -> Result<Vec<File>, ViewError> {
    let (mut files, mut seen) = (Vec::new(), 0);
    let parts: Vec<_> = view.releases.iter().flat_map(|release| view.reader(release).parts(&release.folders)).collect();
    if parts.iter().all(|part| !matches!(part.reader.snapshot.shape(), Shape::Files)) {
        return Err(SourceError::BadRequest("this back end cannot list its applications; name them".into()).into());
    }
    for Part { reader, folders, .. } in parts {
        // With several search locations, the root itself cannot be listed.
        let mut folders = BTreeSet::from_iter(folders.iter().cloned().chain([String::new()]));
        while let Some(folder) = folders.pop_first().filter(|_| seen < MAX_ENTRIES) {
            for entry in reader.snapshot.list(&folder, "")?.iter().inspect(|_| seen += 1) {
                let path = format!("{folder}{}", entry.name);
                if entry.name.starts_with('.') {
                    continue;
                } else if entry.is_folder && folder.matches('/').count() < MAX_FOLDER_DEPTH {
                    folders.insert(path + "/");
                } else if let Some((stem, _)) = entry.name.rsplit_once('.')
                    && let Some(format) = Format::from_path(&path)
                    && (format != Format::Xml || is_properties(&reader.snapshot.read(&path)?.unwrap_or_default()))
                {
                    let folder = folder.rsplit('/').nth(1).map(str::to_owned);
                    files.push(File { folder, stem: stem.to_owned(), profiles: activating(&reader, &path, format) });
                }
            }
        }
    }
    Ok(files)
}

/// Other XML, such as `logback.xml`, is there to be served as a plain file.
fn is_properties(xml: &[u8]) -> bool {
    String::from_utf8_lossy(xml).contains("<entry ")
}

/// A broken file names none; the request that reads it will show the fault.
fn activating(reader: &Reader<'_>, path: &str, format: Format) -> Vec<String> {
    let Ok(Some(file)) = reader.load(path, format) else { return Vec::new() };
    let properties = file.as_ref().documents().iter().flat_map(|document| document.iter());
    let expressions = properties.filter(|(key, _)| key.starts_with("spring.config.activate.on"));
    let words = |text: &str| text.split([',', '&', '|', '!', '(', ')', ' ']).map(str::to_owned).collect::<Vec<_>>();
    expressions.flat_map(|(_, property)| words(&property.value.to_text())).collect()
}

fn guess(files: &[File]) -> Inventory {
    let stems: BTreeSet<&str> = files.iter().map(|file| file.stem.as_str()).chain([SHARED]).collect();
    let mut inventory = Inventory::new();
    for File { folder, stem, profiles } in files {
        // `a-b-c` is a profile of the longest name that has a file, or else a name of its own or profile `c` of `a-b`.
        let mut splits = stem.rmatch_indices('-').map(|(at, _)| (&stem[..at], Some(&stem[at + 1..])));
        let readings = match splits.clone().find(|(name, _)| stems.contains(name)) {
            Some(reading) => vec![reading],
            None => [(stem.as_str(), None)].into_iter().chain(splits.next()).collect(),
        };
        for (name, profile) in readings {
            let name = folder.as_deref().filter(|_| name == SHARED).unwrap_or(name);
            let profiles = profiles.iter().map(String::as_str).chain(profile).chain(["default"]);
            inventory.entry(name.to_owned()).or_default().extend(profiles.map(str::to_owned));
        }
    }
    let shared = inventory.get(SHARED).cloned().unwrap_or_default();
    inventory.retain(|name, profiles| {
        profiles.extend(shared.iter().cloned());
        profiles.retain(|name| profile::is_valid_name(name));
        validate_path("name", name).is_ok()
    });
    inventory
}
