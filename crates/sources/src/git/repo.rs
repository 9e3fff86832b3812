//! One repository's commits, trees and files, whether it is read in place or through a mirror.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use git2::{Error, ErrorCode, Oid};
use parking_lot::Mutex;

use super::Context;
use super::mirror::Mirror;
use super::objects::{Object, Objects};
use super::submodules::Submodules;
use super::tree::Tree;
use super::uri::{Scheme, Uri};
use crate::SourceError;
use crate::walk::too_large;

/// After a fetch on a reader's behalf that did not help, readers fail at once for this long.
const RESCUE_PAUSE: Duration = Duration::from_secs(5);
/// The longest chain of tags that is followed to a commit.
const MAX_TAG_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Commit {
    pub(super) id: Oid,
    pub(super) tree: Oid,
}

pub(super) struct Repo {
    pub(super) context: Arc<Context>,
    pub(super) uri: Uri,
    pub(super) name: String,
    pub(super) objects: Objects,
    pub(super) mirror: Option<Mirror>,
    pub(super) submodules: Submodules,
    /// Where the server's own files lie in it, if it is read in place.
    hidden_paths: OnceLock<Vec<String>>,
    /// Held by the reader that fetches. Tells when that last failed, and why.
    rescue: Mutex<Option<(Instant, SourceError)>>,
}

impl Repo {
    /// Does no I/O. All that is fetched for the repository is kept beneath `cache`.
    pub(super) fn new(context: Arc<Context>, uri: Uri, cache: PathBuf) -> Self {
        let is_local = uri.scheme == Scheme::File;
        let path = if is_local { uri.local_path() } else { cache.join("repository") };
        Self {
            mirror: (!is_local).then(|| Mirror::new(context.clone(), uri.clone(), path.clone())),
            objects: Objects::new(path),
            submodules: Submodules::new(cache.join("submodules")),
            hidden_paths: OnceLock::new(),
            rescue: Mutex::default(),
            name: uri.name(),
            context,
            uri,
        }
    }

    /// Whether the entry `name` of `folder` is one of the server's own files.
    pub(super) fn hides(&self, folder: &str, name: &str, id: Oid) -> bool {
        let hidden = &self.context.hidden;
        let paths = || self.hidden_paths.get_or_init(|| hidden.within(self.objects.path()));
        hidden.has_blob(id) || (self.mirror.is_none() && paths().iter().any(|it| it.strip_prefix(folder) == Some(name)))
    }

    pub(super) fn unavailable(&self, error: &Error) -> SourceError {
        SourceError::unavailable(&self.name, error.message())
    }

    /// What a full ref name points at.
    pub(super) fn reference(&self, name: &str) -> Result<Option<Oid>, SourceError> {
        if let Some(mirror) = &self.mirror {
            return Ok(mirror.refs().and_then(|refs| refs.get(name).copied()));
        }
        let found = self.objects.with_refs(|repository| {
            absent_if(repository.refname_to_id(name), &[ErrorCode::NotFound, ErrorCode::InvalidSpec])
        });
        found.map_err(|error| self.unavailable(&error))
    }

    /// The commit that an existing object is, or that it tags.
    pub(super) fn peel(&self, mut id: Oid) -> Result<Option<Commit>, SourceError> {
        for _ in 0..MAX_TAG_DEPTH {
            let Some(Object { kind: kind @ ("commit" | "tag"), content }) = self.object(id)? else { break };
            // The first line of a commit names its tree, and that of a tag its object.
            let target =
                content.split(u8::is_ascii_whitespace).nth(1).and_then(|id| str::from_utf8(id).ok()?.parse().ok());
            let target = target.ok_or_else(|| self.malformed(id))?;
            if kind == "commit" {
                return Ok(Some(Commit { id, tree: target }));
            }
            id = target;
        }
        Ok(None)
    }

    /// The commit that is named by these hexadecimal digits and no other is.
    pub(super) fn commit(&self, digits: &str) -> Result<Option<Commit>, SourceError> {
        let Ok(prefix) = digits.parse::<Oid>() else { return Ok(None) };
        let id = self.read(|| {
            let found = self.objects.with(|repository| {
                let found = repository.odb()?.exists_prefix(prefix, digits.len());
                absent_if(found, &[ErrorCode::NotFound, ErrorCode::Ambiguous])
            })?;
            if found.is_none() && self.mirror.as_ref().is_some_and(Mirror::was_tampered_with) {
                return Err(Error::from_str("the cache is damaged"));
            }
            Ok(found)
        })?;
        Ok(id.map(|id| self.peel(id)).transpose()?.flatten())
    }

    /// The commit that a superproject pins, which is fetched if it is not here yet.
    pub(super) fn pinned(&self, id: Oid) -> Result<Commit, SourceError> {
        let is_here = || self.objects.with(|repository| repository.odb()?.read_header(id).map(drop));
        match (is_here(), &self.mirror) {
            (Err(_), Some(mirror)) => self.rescue(is_here, || {
                mirror.fetch(&self.objects, None)?;
                if is_here().is_ok() { Ok(()) } else { mirror.fetch(&self.objects, Some(id)) }
            })?,
            (found, _) => found.map_err(|error| self.unavailable(&error))?,
        }
        self.peel(id)?.ok_or_else(|| self.malformed(id))
    }

    pub(super) fn descends(&self, commit: Oid, ancestor: Oid) -> Result<bool, SourceError> {
        self.read(|| self.objects.with(|repository| repository.graph_descendant_of(commit, ancestor)))
    }

    pub(super) fn tree(&self, id: Oid) -> Result<Arc<Tree>, SourceError> {
        if let Some(tree) = self.context.trees.get(id) {
            return Ok(tree);
        }
        let object = self.object(id)?.filter(|object| object.kind == "tree");
        let tree = Arc::new(object.and_then(|object| Tree::parse(object.content)).ok_or_else(|| self.malformed(id))?);
        self.context.trees.insert(id, tree.clone());
        Ok(tree)
    }

    pub(super) fn blob(&self, id: Oid, path: &str) -> Result<Bytes, SourceError> {
        match self.object(id)? {
            Some(Object { kind: "blob", content }) => Ok(content),
            Some(_) => Err(self.malformed(id)),
            None => Err(SourceError::refused(path, too_large())),
        }
    }

    fn malformed(&self, id: Oid) -> SourceError {
        SourceError::unavailable(&self.name, format!("the object {id} is malformed"))
    }

    fn object(&self, id: Oid) -> Result<Option<Object>, SourceError> {
        self.read(|| self.objects.read(id))
    }

    /// Runs a reading that can only fail through damage, and rebuilds a mirror if it does.
    fn read<T>(&self, reading: impl Fn() -> Result<T, Error>) -> Result<T, SourceError> {
        match (reading(), &self.mirror) {
            (Err(error), Some(mirror)) => self.rescue(reading, || {
                tracing::warn!(source = self.name, cause = error.message(), "the cache is damaged and will be rebuilt");
                mirror.condemn();
                mirror.fetch(&self.objects, None)
            }),
            (outcome, _) => outcome.map_err(|error| self.unavailable(&error)),
        }
    }

    /// Lets one reader at a time `fetch` what `reading` lacks.
    fn rescue<T>(
        &self,
        reading: impl Fn() -> Result<T, Error>,
        fetch: impl FnOnce() -> Result<(), SourceError>,
    ) -> Result<T, SourceError> {
        let mut failure = self.rescue.lock();
        // Another reader may have just fetched it, or a merge may have moved it to a pack that is not open yet.
        self.objects.replace(|| ());
        if let Ok(found) = reading() {
            return Ok(found);
        }
        if let Some((_, error)) = failure.as_ref().filter(|(when, _)| when.elapsed() < RESCUE_PAUSE) {
            return Err(error.clone());
        }
        let fetched = fetch().map_err(|error| self.as_outage(error));
        let outcome = fetched.and_then(|()| reading().map_err(|error| self.unavailable(&error)));
        *failure = outcome.as_ref().err().map(|error| (Instant::now(), error.clone()));
        outcome
    }

    /// For a repository that ought to exist, being missing is an outage.
    pub(super) fn as_outage(&self, error: SourceError) -> SourceError {
        match error {
            SourceError::NoSuchRepository(_) => SourceError::unavailable(&self.name, "no repository is found there"),
            other => other,
        }
    }
}

fn absent_if<T>(outcome: Result<T, Error>, codes: &[ErrorCode]) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if codes.contains(&error.code()) => Ok(None),
        outcome => outcome.map(Some),
    }
}
