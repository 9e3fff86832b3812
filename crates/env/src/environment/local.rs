//! Files on disk, compiled-in resources and schemes, as the import engine reads them.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;

use super::stamps::{Stamp, Stamps};
use super::{Environment, Inputs, Loaded, Request, Scheme, SchemeError, Source, SourceKind};
use crate::import::{self, CLASSPATH, Entry, Fetched, Files, SchemeCall};
use crate::{Charset, Format, MAX_FILE_BYTES, ParseError, ParsedFile};

#[derive(Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error("cannot read {0}: {1}")]
    Read(String, io::Error),
    #[error("{}", .1.in_file(.0))]
    Parse(String, ParseError),
    #[error("{0}: {1}")]
    Scheme(String, SchemeError),
}

/// A parsed file, and for one that a scheme loaded, its version.
#[derive(Clone)]
pub(super) struct Handle {
    file: Arc<ParsedFile>,
    remote: Option<Option<CompactString>>,
}

impl AsRef<ParsedFile> for Handle {
    fn as_ref(&self) -> &ParsedFile {
        &self.file
    }
}

impl From<ParsedFile> for Handle {
    fn from(file: ParsedFile) -> Self {
        Self { file: Arc::new(file), remote: None }
    }
}

impl From<import::Source<Handle>> for Source {
    fn from(import::Source { path, file: Handle { file, remote }, index, .. }: import::Source<Handle>) -> Self {
        let document = match Arc::try_unwrap(file) {
            Ok(file) => file.into_documents().swap_remove(index),
            Err(shared) => shared.documents()[index].clone(),
        };
        let kind = if remote.is_some() { SourceKind::Remote } else { SourceKind::File };
        Self::of(kind, &path, remote.flatten(), document)
    }
}

pub(super) struct LocalFiles<'a> {
    pub(super) inputs: &'a Inputs,
    /// All but the files.
    pub(super) base: &'a Environment,
    pub(super) stamps: &'a RefCell<Stamps>,
}

impl LocalFiles<'_> {
    fn locate(&self, path: &str) -> PathBuf {
        let directory = &self.inputs.directory;
        if directory.as_os_str().is_empty() { Path::new(".") } else { directory }.join(path)
    }

    fn bytes(&self, path: &str) -> Result<Option<Cow<'static, [u8]>>, FileError> {
        if path.starts_with(CLASSPATH) {
            return Ok(self.inputs.resources.get(path).map(Cow::Borrowed));
        }
        let (located, mut stamp) = (self.locate(path), None);
        let mut read = || {
            let file = File::open(&located)?;
            let found = file.metadata()?;
            stamp = Some(Stamp::of(&found));
            let mut bytes = Vec::with_capacity(found.len().min(MAX_FILE_BYTES as u64) as usize + 1);
            if file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE_BYTES {
                return Err(io::Error::other(format!("a file may have at most {MAX_FILE_BYTES} bytes")));
            }
            Ok(bytes.into())
        };
        let outcome = unless_absent(path, read());
        if outcome.is_err() && stamp.is_none() {
            stamp = fs::metadata(&located).ok().as_ref().map(Stamp::of);
        }
        self.stamps.borrow_mut().0.push((located, stamp));
        outcome
    }

    fn scheme(&self, name: &str) -> Option<&dyn Scheme> {
        self.inputs.schemes.iter().rev().find(|scheme| scheme.name() == name).map(|scheme| &**scheme)
    }
}

/// Asks a scheme, and passes over what `optional:` covers.
pub(super) fn ask(scheme: &dyn Scheme, request: &Request<'_>) -> Result<Vec<Loaded>, FileError> {
    match scheme.load(request) {
        Err(SchemeError::Missing(_) | SchemeError::Unavailable(_))
            if request.optional && !scheme.is_required(request) =>
        {
            Ok(Vec::new())
        }
        loaded => loaded.map_err(|error| FileError::Scheme(scheme.name().to_owned(), error)),
    }
}

impl Files for LocalFiles<'_> {
    type File = Handle;
    type Error = FileError;

    fn load(&self, path: &str, format: Format) -> Result<Option<Handle>, FileError> {
        let parse = |bytes: Cow<'_, [u8]>| crate::parse(format, &bytes, self.inputs.charset).map(Handle::from);
        self.bytes(path)?.map(parse).transpose().map_err(|error| FileError::Parse(path.into(), error))
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, FileError> {
        if folder.starts_with(CLASSPATH) {
            return Ok(self.inputs.resources.list(folder));
        }
        let describe = |entry: fs::DirEntry| Entry {
            name: entry.file_name().to_string_lossy().into_owned(),
            is_folder: entry.path().is_dir(),
        };
        let located = self.locate(folder);
        let stamp = fs::metadata(&located).ok().as_ref().map(Stamp::of);
        let entries = fs::read_dir(&located);
        self.stamps.borrow_mut().0.push((located, stamp));
        unless_absent(folder, entries.and_then(|entries| entries.map(|entry| entry.map(describe)).collect()))
    }

    fn read(&self, path: &str) -> Result<Option<String>, FileError> {
        let decode = |bytes: Cow<'_, [u8]>| crate::decode(&bytes, Charset::default()).map(String::from);
        self.bytes(path)?.map(decode).transpose().map_err(|error| FileError::Parse(path.into(), error))
    }

    fn has_scheme(&self, name: &str) -> bool {
        self.scheme(name).is_some()
    }

    fn load_scheme(&self, call: &SchemeCall<'_, Handle>) -> Result<Vec<Fetched<Handle>>, FileError> {
        let Some(scheme) = self.scheme(call.scheme) else { return Ok(Vec::new()) };
        let profiles = call.profiles.map(|names| Vec::from_iter(names.iter().map(|name| name.to_string())));
        let mut environment = self.base.clone();
        environment.add_files(call.known.iter().map(|&source| source.clone().into()));
        environment.profiles = profiles.clone().unwrap_or_default();
        // What cannot be placed yet is reported at the end of the load.
        _ = environment.add_all(self.inputs);
        let (location, optional, profiles) = (call.location, call.optional, profiles.as_deref());
        let request = Request { location, optional, bootstrap: false, profiles, environment: &environment };
        let fetched = |Loaded { name, file, version, for_profile }| {
            let file = Handle { file, remote: Some(version.map(Into::into)) };
            Fetched { name: name.into(), file, for_profile }
        };
        Ok(ask(scheme, &request)?.into_iter().map(fetched).collect())
    }
}

/// Only absence is None. A file that is there and cannot be read must not be passed over.
fn unless_absent<T>(path: &str, result: io::Result<T>) -> Result<Option<T>, FileError> {
    result.map(Some).or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => Ok(None),
        _ => Err(FileError::Read(path.into(), error)),
    })
}
