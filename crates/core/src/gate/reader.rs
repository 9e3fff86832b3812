//! Reads one version of a source the way a request would.

use confluo_env::Format;
use confluo_env::import::{Entry, Files};
use confluo_sources::{Coordinates, Members, Shape, Snapshot, Source, SourceError};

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

/// The folders to search in each part of a snapshot, weakest first, by the part's place.
#[derive(Default)]
pub(crate) struct Folders(Vec<((usize, usize), Vec<String>)>);

/// A member of a composite, or the whole of any other source.
pub(crate) struct Part<'a> {
    pub(crate) reader: Reader<'a>,
    pub(crate) folders: &'a [String],
    pub(super) rank: usize,
}

/// A file that is named after an application, or lies in a folder that is.
pub(crate) struct OwnFile {
    pub(crate) path: String,
    pub(crate) format: Format,
    /// The file's name without folder and extension.
    pub(crate) stem: String,
}

impl<'a> Reader<'a> {
    pub(super) fn members(&self) -> Option<&'a Members> {
        if let Shape::Members(members) = self.snapshot.shape() { Some(members) } else { None }
    }

    /// Strongest first.
    fn readers(&self) -> Vec<((usize, usize), Self)> {
        let Some(members) = self.members() else { return vec![((0, 0), *self)] };
        let readers = members.present.iter().map(|member| {
            let (source, snapshot, label) = (&*member.source, &*member.head.snapshot, &member.head.label);
            (member.place, Self { gate: self.gate, source, snapshot, label })
        });
        readers.collect()
    }

    pub(crate) fn parts(&self, folders: &'a Folders) -> Vec<Part<'a>> {
        let of = |place| folders.0.iter().find(|(it, _)| *it == place).map_or(&[][..], |(_, folders)| folders);
        self.readers().into_iter().map(|(place, reader)| Part { reader, folders: of(place), rank: place.0 }).collect()
    }

    pub(crate) fn folders(&self, at: &Coordinates) -> Result<Folders, ViewError> {
        let of = |(place, it): (_, Self)| {
            Ok((place, it.source.locations(it.snapshot, at, it.label).map_err(|error| it.failure(error))?))
        };
        self.readers().into_iter().map(of).collect::<Result<_, _>>().map(Folders)
    }

    /// Whether anything is stored for `name` alone.
    pub(super) fn has_own(&self, name: &str, folders: &Folders) -> Result<bool, ViewError> {
        for Part { reader, folders, .. } in self.parts(folders) {
            let has_records = matches!(reader.snapshot.shape(), Shape::Records(records) if records.has_own(name));
            if has_records || !reader.own_files(name, folders)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The files in `folders` that some profile of `name` would read, and no other application's would.
    pub(super) fn own_files(&self, name: &str, folders: &[String]) -> Result<Vec<OwnFile>, ViewError> {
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
