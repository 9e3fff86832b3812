//! The local file system, as the import engine reads it.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::import::{Entry, Files};
use crate::{Charset, Format, MAX_FILE_BYTES, ParseError, ParsedFile};

#[derive(Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error("cannot read {0}: {1}")]
    Read(String, io::Error),
    #[error("{}", .1.in_file(.0))]
    Parse(String, ParseError),
}

pub(super) struct LocalFiles<'a> {
    directory: &'a Path,
    opened: RefCell<Vec<PathBuf>>,
}

impl<'a> LocalFiles<'a> {
    pub(super) fn new(directory: &'a Path) -> Self {
        Self { directory, opened: RefCell::default() }
    }

    /// The canonical path of every file that was read, whether or not a document in it is active.
    pub(super) fn into_opened(self) -> Vec<PathBuf> {
        self.opened.into_inner()
    }

    fn locate(&self, path: &str) -> PathBuf {
        Path::new(".").join(self.directory).join(path)
    }

    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, FileError> {
        let file = self.locate(path);
        let read = || {
            let mut bytes = Vec::new();
            if File::open(&file)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE_BYTES {
                return Err(io::Error::other(format!("a file may have at most {MAX_FILE_BYTES} bytes")));
            }
            // A pipe, such as a shell's `<(..)`, has no path.
            self.opened.borrow_mut().extend(file.canonicalize());
            Ok(bytes)
        };
        unless_absent(path, read())
    }
}

impl Files for LocalFiles<'_> {
    type File = Rc<ParsedFile>;
    type Error = FileError;

    fn load(&self, path: &str, format: Format) -> Result<Option<Self::File>, FileError> {
        let parse = |bytes: Vec<u8>| crate::parse(format, &bytes, Charset::default()).map(Rc::new);
        self.bytes(path)?.map(parse).transpose().map_err(|error| FileError::Parse(path.into(), error))
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, FileError> {
        let describe = |entry: fs::DirEntry| Entry {
            name: entry.file_name().to_string_lossy().into_owned(),
            is_folder: entry.path().is_dir(),
        };
        let entries = fs::read_dir(self.locate(folder));
        unless_absent(folder, entries.and_then(|entries| entries.map(|entry| entry.map(describe)).collect()))
    }

    fn read(&self, path: &str) -> Result<Option<String>, FileError> {
        let decode = |bytes: Vec<u8>| crate::decode(&bytes, Charset::default()).map(String::from);
        self.bytes(path)?.map(decode).transpose().map_err(|error| FileError::Parse(path.into(), error))
    }
}

/// Only absence is None. A file that is there and cannot be read must not be passed over.
fn unless_absent<T>(path: &str, result: io::Result<T>) -> Result<Option<T>, FileError> {
    result.map(Some).or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => Ok(None),
        _ => Err(FileError::Read(path.into(), error)),
    })
}
