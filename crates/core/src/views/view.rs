//! The configuration at one set of coordinates, ready to be encoded.

use std::sync::Arc;

use bytes::Bytes;
use confluo_env::{Document, Property};
use confluo_sources::{Coordinates, Source};

use super::ViewError;
use super::reads::Reads;
use crate::gate::{Documents, FileHandle, Gate, Hold, Part, Reader, Release};

/// What one request may read: for each of its labels, the version that the gate lets through.
pub struct View<'a> {
    pub(super) at: &'a Coordinates,
    pub(super) source: &'a dyn Source,
    /// In request order, so the strongest is last.
    pub(super) releases: &'a [Release],
    pub(super) overrides: Option<&'a FileHandle>,
    pub(super) gate: &'a Gate,
    pub(super) reads: Reads,
}

/// One document of one file, or the server's overrides.
pub struct Layer<'a> {
    /// Where it is written. The overrides are in no file.
    pub file: Option<LayerFile<'a>>,
    content: &'a FileHandle,
    index: usize,
}

/// Where a layer is written.
pub struct LayerFile<'a> {
    /// What clients call the file.
    pub name: String,
    /// Which of the file's documents it is, from 0.
    pub document: usize,
    /// Which of the request's labels it comes from, or else how many weaker layers have its name, from 0.
    pub label: usize,
    /// The version of the source.
    pub version: &'a str,
}

impl<'a> Layer<'a> {
    /// A client keeps one source for each name and never drops a name. So names are distinct, and a file's first
    /// document keeps its name when a second is added. A label goes by number: its text could pass for a profile.
    pub fn name(&self) -> String {
        let Some(file) = &self.file else { return "overrides".to_owned() };
        let numbers =
            [("document", file.document), ("label", file.label)].into_iter().filter(|(_, number)| *number > 0);
        numbers.fold(file.name.clone(), |name, (what, number)| format!("{name} ({what} #{number})"))
    }

    /// The keys in file order, with secrets decrypted.
    pub fn document(&self) -> &'a Document {
        &self.content.as_ref().documents()[self.index]
    }

    /// Whether the file holds this key as cipher text.
    pub fn is_secret(&self, key: &str) -> bool {
        self.content.0.secrets(self.index).keys.contains(key)
    }

    /// The keys that are secrets, or those that are not, in file order.
    pub fn properties(&self, secret: bool) -> impl Iterator<Item = (&'a str, &'a Property)> {
        self.document().iter().filter(move |(key, _)| self.is_secret(key) == secret)
    }
}

impl<'a> View<'a> {
    /// What was asked for.
    pub fn coordinates(&self) -> &'a Coordinates {
        self.at
    }

    /// The version that is really served, one for each label, if the source tells clients its versions.
    pub fn version(&self) -> Option<String> {
        if let Some(version) = self.documents().find_map(|documents| documents.version.clone()) {
            return Some(version);
        }
        let distinct = if self.source.labels_share_files() { 1 } else { usize::MAX };
        let versions = self.releases.iter().take(distinct).map(|release| release.snapshot.public_version());
        Some(versions.collect::<Option<Vec<_>>>()?.join(","))
    }

    fn documents(&self) -> impl Iterator<Item = &'a Documents> + use<'a> {
        self.releases.iter().flat_map(|release| &release.documents)
    }

    /// The ranks, from 0, of the members of a composite that failed and are left out.
    pub(super) fn missing(&self) -> Vec<usize> {
        self.documents().flat_map(|documents| &documents.missing).copied().collect()
    }

    /// Each label with the version that it gets.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.releases.iter().map(|release| (release.label.as_str(), release.snapshot.version()))
    }

    /// The units whose rollouts decide these versions.
    pub(crate) fn units(&self) -> Vec<crate::rollout::Unit> {
        self.releases.iter().filter_map(|release| release.unit.clone()).collect()
    }

    /// Whether the source has a history of versions, as Git does.
    pub fn is_versioned(&self) -> bool {
        self.source.keeps_history()
    }

    /// Why this is not the newest version, if it is not.
    pub fn hold(&self) -> Option<&'a Arc<Hold>> {
        self.releases.iter().find_map(|release| release.hold.as_ref())
    }

    /// The documents, strongest first.
    pub fn layers(&mut self) -> Result<Vec<Layer<'a>>, ViewError> {
        let mut layers = Vec::from_iter(self.overrides.map(|content| Layer { file: None, content, index: 0 }));
        for (label, release) in self.releases.iter().enumerate().rev() {
            let documents = release.documents.as_ref().map_err(ViewError::clone)?;
            self.reads.add_documents(documents);
            let shared = self.source.labels_share_files();
            let weaker = self.releases[..if shared { label } else { 0 }].iter();
            let weaker = weaker.flat_map(|it| &it.documents).flat_map(|documents| &documents.sources);
            let weaker: foldhash::HashSet<_> = weaker.map(|source| (&source.path, source.index)).collect();
            let label = if shared { 0 } else { label };
            let own = documents.sources.iter().filter(|source| !weaker.contains(&(&source.path, source.index)));
            layers.extend(own.map(|source| {
                let (name, label) = (source.name.clone(), label + source.repeat);
                let file = LayerFile { name, document: source.index, label, version: release.snapshot.version() };
                Layer { file: Some(file), content: &source.file, index: source.index }
            }));
        }
        Ok(layers)
    }

    /// The first of `paths` that exists, and what clients call it. Each folder is tried in turn, the weakest first
    /// unless `reversed`.
    pub fn file(&mut self, paths: &[String], reversed: bool) -> Result<Option<(String, Bytes)>, ViewError> {
        for release in self.releases.iter().rev() {
            let whole = self.reader(release);
            for Part { reader, folders, .. } in whole.parts(&whole.folders(self.at)?) {
                let mut folders = folders.to_vec();
                if reversed {
                    folders.reverse();
                }
                for path in folders.iter().flat_map(|folder| paths.iter().map(move |path| format!("{folder}{path}"))) {
                    if let Some(bytes) = reader.snapshot.read(&path).map_err(|error| reader.failure(error))? {
                        self.reads.add_file(reader.label, &path);
                        return Ok(Some((reader.source.describe(&path), bytes)));
                    }
                }
            }
        }
        Ok(None)
    }

    pub(super) fn reader(&self, release: &'a Release) -> Reader<'a> {
        Reader { gate: self.gate, source: self.source, snapshot: &*release.snapshot, label: &release.label }
    }
}
