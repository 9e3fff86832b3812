//! Git, and the repositories that its tests are made of.

mod local;
mod remote;
mod routes;
mod server;
mod submodules;

use std::fs;
use std::path::{Path, PathBuf};

use confluo_sources::{GitBackend, GitSettings};
use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, Repository, Signature};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use self::server::{Mood, Server};
use super::*;

fn try_backend(settings: Value, cache: &Path) -> Result<GitBackend, confluo_sources::SettingsError> {
    GitBackend::new(&serde_json::from_value::<GitSettings>(settings).unwrap(), cache, &[])
}

/// A scratch folder with room for repositories and a cache.
struct World(TempDir);

impl World {
    fn new() -> Self {
        Self(tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A bare repository whose `main` has a `shop.yml` holding its name.
    fn repository(&self, name: &str) -> Origin {
        let origin = Origin(Repository::init_bare(self.path(name)).unwrap());
        origin.commit("main", &[("shop.yml", name)]);
        origin
    }

    fn backend(&self, settings: Value) -> GitBackend {
        try_backend(settings, &self.path("cache")).unwrap()
    }

    fn cached(&self, extension: &str) -> Vec<PathBuf> {
        let (mut found, mut folders) = (Vec::new(), vec![self.path("cache")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.to_str().unwrap().ends_with(extension) {
                    found.push(path);
                }
            }
        }
        found
    }
}

struct Origin(Repository);

impl Origin {
    /// Adds files to a branch. Content `-> x` makes a link, and `@id` a submodule.
    fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let name = format!("refs/heads/{branch}");
        let parent = self.0.find_reference(&name).ok().map(|found| found.peel_to_commit().unwrap());
        let empty = self.0.treebuilder(None).unwrap().write().unwrap();
        let base = self.0.find_tree(parent.as_ref().map_or(empty, git2::Commit::tree_id)).unwrap();
        let mut update = TreeUpdateBuilder::new();
        for (path, content) in files {
            let added = match (content.strip_prefix("-> "), content.strip_prefix('@')) {
                (Some(target), _) => update.upsert(*path, self.0.blob(target.as_bytes()).unwrap(), FileMode::Link),
                (_, Some(commit)) => update.upsert(*path, commit.parse().unwrap(), FileMode::Commit),
                _ => update.upsert(*path, self.0.blob(content.as_bytes()).unwrap(), FileMode::Blob),
            };
            added.unwrap();
        }
        let tree = self.0.find_tree(update.create_updated(&self.0, &base).unwrap()).unwrap();
        let parents: Vec<_> = parent.iter().collect();
        self.0.commit(Some(&name), &author(), &author(), branch, &tree, &parents).unwrap().to_string()
    }

    fn tag(&self, name: &str, commit: &str) {
        let target = self.0.find_object(commit.parse::<Oid>().unwrap(), None).unwrap();
        self.0.tag(name, &target, &author(), name, true).unwrap();
    }

    fn delete(&self, branch: &str) {
        let name = format!("refs/heads/{branch}");
        self.0.find_reference(&name).unwrap().delete().unwrap();
    }
}

fn author() -> Signature<'static> {
    Signature::new("test", "test@example.com", &git2::Time::new(0, 0)).unwrap()
}

fn no_label(label: &str) -> Result<String, SourceError> {
    Err(SourceError::NoSuchLabel(label.to_owned()))
}

/// Moves refs in every way, and expects each to be served at once.
async fn follows_every_ref_change(origin: &Origin, backend: &GitBackend) {
    let first = origin.commit("main", &[("shop.yml", "first")]);
    assert_eq!(shop(backend, None).await.unwrap(), "first");
    let before = state(backend).await;
    assert_eq!(state(backend).await, before);

    origin.delete("main");
    let forced = origin.commit("main", &[("shop.yml", "forced")]);
    assert_eq!(shop(backend, None).await.unwrap(), "forced");
    assert_ne!(state(backend).await, before);
    assert_eq!(text(&*source(backend).snapshot(&first).unwrap().unwrap(), "shop.yml").unwrap(), "first");

    for (commit, content) in [(&first, "first"), (&forced, "forced")] {
        origin.tag("v1", commit);
        assert_eq!(shop(backend, Some("v1")).await.unwrap(), content);
    }

    origin.commit("a", &[("shop.yml", "a")]);
    assert_eq!(shop(backend, Some("a")).await.unwrap(), "a");
    origin.delete("a");
    for content in ["a/b", "again"] {
        origin.commit("a/b", &[("shop.yml", content)]);
        assert_eq!(shop(backend, Some("a/b")).await.unwrap(), content);
    }
    assert_eq!(shop(backend, Some("a")).await, no_label("a"));
    origin.delete("a/b");
    assert_eq!(shop(backend, Some("a/b")).await, no_label("a/b"));

    origin.0.refdb_compress().unwrap();
    assert_eq!(shop(backend, None).await.unwrap(), "forced");
    origin.delete("main");
    assert_eq!(shop(backend, None).await, no_label("main"));
}
