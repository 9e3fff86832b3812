//! Reads one version of a source the way a request would.

use confluo_env::Format;
use confluo_env::import::{self, Entry, Files, ImportError, Invalid, Request, Resolved};
use confluo_sources::{Coordinates, Snapshot, Source, SourceError};

use super::{FileHandle, Gate};
use crate::views::ViewError;

/// The name whose files every application shares.
pub(crate) const SHARED: &str = "application";

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(crate) gate: &'a Gate,
    pub(crate) source: &'a dyn Source,
    pub(crate) snapshot: &'a dyn Snapshot,
    pub(crate) label: &'a str,
}

/// A file that is named after an application, or lies in a folder that is.
pub(crate) struct OwnFile {
    pub(crate) path: String,
    pub(crate) format: Format,
    /// The file's name without folder and extension.
    pub(crate) stem: String,
}

impl Reader<'_> {
    pub(crate) fn folders(&self, at: &Coordinates) -> Result<Vec<String>, ViewError> {
        self.source.locations(self.snapshot, at, self.label).map_err(|error| self.failure(error))
    }

    /// The documents that a request gets, strongest first.
    pub(crate) fn documents(&self, at: &Coordinates, folders: &[String]) -> Result<Resolved<FileHandle>, ViewError> {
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
        for document in &resolved.sources {
            if let Some(failure) = &document.file.0.secrets(document.index).failure {
                return Err(ViewError::Broken(failure.in_file(&self.source.describe(&document.path))));
            }
        }
        Ok(resolved)
    }

    /// The files in `folders` that some profile of `name` would read, and no other application's would.
    pub(crate) fn own_files(&self, name: &str, folders: &[String]) -> Result<Vec<OwnFile>, ViewError> {
        let (subfolder, base) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let mut files = Vec::new();
        for folder in folders {
            self.files_of(base, &format!("{folder}{subfolder}"), &mut files)?;
            if folder.contains(name) {
                self.files_of(SHARED, folder, &mut files)?;
            }
        }
        Ok(files)
    }

    fn files_of(&self, name: &str, folder: &str, files: &mut Vec<OwnFile>) -> Result<(), ViewError> {
        // Two narrow listings: the prefix `app1` alone would also bring `app10` to `app1999`.
        for separator in ['.', '-'] {
            let entries = self.snapshot.list(folder, &format!("{name}{separator}"));
            for entry in entries.map_err(|error| self.failure(error))?.iter().filter(|entry| !entry.is_folder) {
                if let Some((stem, extension)) = entry.name.rsplit_once('.')
                    && let Some(format) = Format::from_extension(extension)
                    && (separator == '-' || stem == name)
                {
                    files.push(OwnFile { path: format!("{folder}{}", entry.name), format, stem: stem.to_owned() });
                }
            }
        }
        Ok(())
    }

    /// A file that may not be read is a fault of this version, like one that does not parse.
    pub(crate) fn failure(&self, error: SourceError) -> ViewError {
        match error {
            SourceError::Refused { path, cause } => {
                ViewError::Broken(format!("{}: {cause}", self.source.describe(&path)))
            }
            other => other.into(),
        }
    }
}

impl Files for Reader<'_> {
    type File = FileHandle;
    type Error = ViewError;

    fn load(&self, path: &str, format: Format) -> Result<Option<FileHandle>, ViewError> {
        let outcome = self.gate.files.get(self.snapshot, path, format).map_err(|error| self.failure(error))?;
        outcome.transpose().map_err(|error| ViewError::Broken(error.in_file(&self.source.describe(path))))
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, ViewError> {
        let entries = self.snapshot.list(folder, "").map_err(|error| self.failure(error))?;
        Ok(Some(entries.into_iter().map(|entry| Entry { name: entry.name, is_folder: entry.is_folder }).collect()))
    }
}
