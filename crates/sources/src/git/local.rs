//! Noticing that the refs of a repository on this machine have moved.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use git2::{Error, ErrorCode, Repository};

use super::objects;
use super::repo::Repo;
use crate::SourceError;
use crate::freshness::Freshness;
use crate::watch::{Change, Listener, Watch};

/// Refs are read when a label is asked for, so a moved one needs only a new generation.
struct RefListener(Arc<Freshness>);

impl Listener for RefListener {
    fn changed(&self, path: &Path, change: Change) {
        if change == Change::Folder {
            self.0.invalidate();
        } else if path.extension().is_none_or(|extension| extension != "lock") {
            self.0.advance();
        }
    }

    fn reset(&self, _: bool) {
        self.0.invalidate();
    }
}

pub(super) struct LocalRefs {
    freshness: Arc<Freshness>,
    watch: Watch,
    /// Of all refs, where they cannot be watched.
    digest: Option<u64>,
}

impl LocalRefs {
    pub(super) fn new(freshness: Arc<Freshness>, watch: bool) -> Self {
        Self { watch: Watch::new(Arc::new(RefListener(freshness.clone())), watch), freshness, digest: None }
    }

    /// Finds the repository anew, and says whether its refs may have moved.
    pub(super) fn refresh(&mut self, repo: &Repo) -> Result<bool, SourceError> {
        let path = repo.objects.path();
        let earlier = self.digest.take();
        let outcome = self.look(path);
        if !self.watch.is_exact() {
            self.freshness.invalidate();
        }
        self.digest = outcome.map_err(|error| match path.try_exists() {
            Ok(false) if error.code() == ErrorCode::NotFound => SourceError::NoSuchRepository(repo.name.clone()),
            _ => repo.unavailable(&error),
        })?;
        let moved = self.digest.is_none() || self.digest != earlier;
        if moved {
            repo.objects.replace(|| ());
        }
        Ok(moved)
    }

    fn look(&mut self, path: &Path) -> Result<Option<u64>, Error> {
        self.watch.restart();
        self.watch.forget_previous();
        // What makes a folder a repository, so that one that is being made is noticed.
        for folder in [path, &path.join(".git")] {
            ["HEAD", "objects", "refs"].iter().for_each(|name| self.watch.route(&folder.join(name)));
        }
        let repository = objects::open(path)?;
        self.watch.route(&repository.path().join("HEAD"));
        self.watch.route(&repository.commondir().join("packed-refs"));
        let shared = ["refs", "reftable"].map(|name| repository.commondir().join(name));
        for folder in shared.iter().chain([&repository.path().join("reftable")]) {
            self.watch.route(folder);
            self.watch_beneath(folder);
        }
        if self.watch.is_exact() { Ok(None) } else { digest(&repository).map(Some) }
    }

    fn watch_beneath(&mut self, folder: &Path) {
        self.watch.folder(folder);
        if !self.watch.is_exact() {
            return;
        }
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.watch_beneath(&entry.path());
            }
        }
    }
}

/// Made from the refs' values, so coarse timestamps cannot hide a change.
fn digest(repository: &Repository) -> Result<u64, Error> {
    let mut hasher = DefaultHasher::new();
    repository.refname_to_id("HEAD").ok().hash(&mut hasher);
    for reference in repository.references()? {
        let reference = reference?;
        (reference.name_bytes(), reference.target(), reference.symbolic_target_bytes()).hash(&mut hasher);
    }
    Ok(hasher.finish())
}
