//! The data directory, and files that appear whole or not at all.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::StoreError;

/// Creates `dir` if need be, for its owner alone, and keeps other processes out while the returned file is open.
pub(crate) fn lock(dir: &Path) -> Result<File, StoreError> {
    if !dir.is_dir() {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(dir).map_err(StoreError::at(dir))?;
        sync_parent(dir)?;
    }
    let path = dir.join("lock");
    let file = create_private(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::Locked { dir: dir.to_owned() }),
        Err(TryLockError::Error(error)) => Err(StoreError::at(&path)(error)),
    }
}

/// A file that is being written beside its final place. Unless it is published, dropping it removes it.
pub(crate) struct Draft {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    target: PathBuf,
}

impl Draft {
    pub(crate) fn new(target: &Path) -> Result<Self, StoreError> {
        let path = target.with_added_extension("partial");
        Ok(Self { file: create_private(&path)?, path, target: target.to_owned() })
    }

    pub(crate) fn publish(self) -> Result<(), StoreError> {
        self.file
            .sync_all()
            .and_then(|()| fs::rename(&self.path, &self.target))
            .map_err(StoreError::at(&self.target))?;
        sync_parent(&self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn create_private(path: &Path) -> Result<File, StoreError> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path).map_err(StoreError::at(path))
}

/// Makes the name of `path` survive a power cut. Only Unix can sync a directory.
fn sync_parent(path: &Path) -> Result<(), StoreError> {
    if cfg!(unix) {
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        File::open(parent).and_then(|parent| parent.sync_all()).map_err(StoreError::at(parent))?;
    }
    Ok(())
}
