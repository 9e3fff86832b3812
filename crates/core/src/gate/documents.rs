//! The documents that one request gets, whatever the shape of the source.

use std::sync::Arc;

use compact_str::CompactString;
use confluo_env::import::{self, ImportError, Invalid, Request};
use confluo_env::{Document, Property};
use confluo_sources::{Coordinates, Records, Shape, SourceError};

use super::reader::{Folders, Part};
use super::{FileHandle, Reader};
use crate::views::ViewError;

/// Starts a value that names a field of a secret in Vault.
pub(super) const REFERENCE: &str = "{vault}";

#[derive(Default)]
pub(crate) struct Documents {
    /// Strongest first.
    pub(crate) sources: Vec<Served>,
    /// The profiles that the files put in effect.
    pub(crate) profiles: Vec<CompactString>,
    /// The version that clients are told, if that depends on the request.
    pub(crate) version: Option<String>,
    /// The ranks of the members of a composite that failed and are left out.
    pub(crate) missing: Vec<usize>,
}

/// One document of a file or of a service.
pub(crate) struct Served {
    /// What clients call the file.
    pub(crate) name: String,
    /// Its place in its source.
    pub(crate) path: CompactString,
    pub(crate) label: CompactString,
    pub(crate) file: FileHandle,
    pub(crate) index: usize,
    /// How many weaker documents have the same name and index.
    pub(crate) repeat: usize,
    pub(crate) choice: Choice,
}

/// How a request came to a document.
pub(crate) enum Choice {
    /// It is in a search folder, with this name before its extension.
    Stem(CompactString),
    /// It is stored for this application and profile.
    Named(CompactString, Option<CompactString>),
    /// It was imported, or asked for in some other way.
    Path,
}

impl Served {
    pub(crate) fn document(&self) -> &Document {
        &self.file.as_ref().documents()[self.index]
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.name, self.index) == (&other.name, other.index)
    }
}

impl Reader<'_> {
    pub(crate) fn documents(&self, at: &Coordinates, folders: &Folders) -> Result<Documents, ViewError> {
        let mut all = Documents::default();
        let (members, parts) = (self.members(), self.parts(folders));
        all.missing.extend(members.iter().flat_map(|members| &members.missing));
        for Part { reader, folders, rank } in &parts {
            let read = match reader.snapshot.shape() {
                Shape::Records(records) => reader.records(records, at),
                _ => reader.files(at, folders),
            };
            let own = match read {
                Err(ViewError::Source(SourceError::Unavailable { .. }))
                    if members.is_some_and(|it| it.may_degrade && all.missing.len() + 1 < it.count) =>
                {
                    all.missing.push(*rank);
                    continue;
                }
                read => read?,
            };
            // Labels that are folders can lead to one file, which is then served once, at its weakest place.
            if reader.source.labels_share_files() {
                all.sources.retain(|stronger| !own.sources.iter().any(|weaker| weaker.is_like(stronger)));
            }
            all.version = own.version.filter(|_| members.is_none());
            all.profiles.extend(own.profiles);
            all.sources.extend(own.sources);
        }
        if !matches!(self.snapshot.shape(), Shape::Files) {
            let mut seen = foldhash::HashMap::default();
            for served in all.sources.iter_mut().rev() {
                served.repeat = *seen.entry((served.name.clone(), served.index)).and_modify(|it| *it += 1).or_insert(0);
            }
        }
        for served in &mut all.sources {
            if let Some(failure) = &served.file.0.secrets(served.index).failure {
                return Err(ViewError::Broken(failure.in_file(&served.name)));
            }
            if served.file.0.secrets(served.index).has_references {
                resolve(served, &parts)?;
            }
        }
        Ok(all)
    }

    fn files(&self, at: &Coordinates, folders: &[String]) -> Result<Documents, ViewError> {
        let names: Vec<&str> = at.names().collect();
        let profiles: Vec<&str> = at.profile_list().collect();
        let folders: Vec<&str> = folders.iter().map(String::as_str).collect();
        let request = Request { names: &names, profiles: &profiles, folders: &folders, platform: self.gate.platform };
        let resolved = import::for_request(self, &request).map_err(|error| match error {
            ImportError::Files(error) => error,
            ImportError::Invalid(Invalid { path: None, cause, .. }) => SourceError::BadRequest(cause).into(),
            ImportError::Invalid(Invalid { path: Some(path), position, cause }) => {
                ViewError::Broken(Invalid { path: Some(self.source.describe(&path)), position, cause }.to_string())
            }
        })?;
        let served = |import::Source { path, file, index, location }| {
            let name = path.strip_prefix(location.as_str()).filter(|_| folders.contains(&location.as_str()));
            let choice =
                name.and_then(|it| it.rsplit_once('.')).map_or(Choice::Path, |(it, _)| Choice::Stem(it.into()));
            Served { name: self.source.describe(&path), path, label: self.label.into(), file, index, repeat: 0, choice }
        };
        let sources = resolved.sources.into_iter().map(served).collect();
        Ok(Documents { sources, profiles: resolved.profiles, ..Documents::default() })
    }

    fn records(&self, records: &dyn Records, at: &Coordinates) -> Result<Documents, ViewError> {
        let mut documents = Documents::default();
        for record in records.records(at).map_err(|error| self.failure(error))? {
            let (path, choice) = match record.chosen_by {
                Some((name, profile)) => (
                    profile.iter().fold(name.clone(), |name, profile| format!("{name}-{profile}")).replace('/', "(_)"),
                    Choice::Named(name.into(), profile.map(Into::into)),
                ),
                None => (record.name.replace('/', "(_)"), Choice::Path),
            };
            let file = self.gate.files.of_record(record.id, record.document, record.is_secret);
            let (name, path, label) = (record.name, path.into(), self.label.into());
            documents.sources.push(Served { name, path, label, file, index: 0, repeat: 0, choice });
            documents.version = record.version;
        }
        Ok(documents)
    }
}

/// Puts each secret in the place of its reference. With no Vault among the parts, a reference is only text.
fn resolve(served: &mut Served, parts: &[Part<'_>]) -> Result<(), ViewError> {
    let look_up = |key: &str, property: &Property| {
        let Some(text) = property.value.as_str().and_then(|text| text.strip_prefix(REFERENCE)) else { return Ok(None) };
        let found = parts.iter().find_map(|part| match part.reader.snapshot.shape() {
            Shape::Records(records) => records.reference(text),
            _ => None,
        });
        found.transpose().map_err(|error| match error {
            SourceError::Refused { path, cause } => {
                ViewError::Broken(format!("{}: `{key}` is {path}: {cause}", served.name))
            }
            other => other.into(),
        })
    };
    served.file = FileHandle(Arc::new(served.file.0.with_secrets(served.index, look_up)?));
    Ok(())
}
