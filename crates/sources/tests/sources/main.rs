//! The back ends, driven through their public traits against real directories, repositories and loopback servers.

#![allow(clippy::unwrap_used, reason = "helpers fail the test that calls them")]

#[cfg(feature = "git")]
mod git;
mod native;

use std::sync::Arc;
use std::time::Duration;

use confluo_sources::{Backend, Coordinates, Head, Snapshot, Source, SourceError, State};

fn at(name: &str, profiles: &str, label: Option<&str>) -> Coordinates {
    Coordinates::new(name, profiles, label.map(str::to_owned))
}

fn source(backend: &dyn Backend) -> Arc<dyn Source> {
    backend.sources(&at("shop", "default", None)).unwrap().remove(0)
}

async fn state(backend: &dyn Backend) -> Result<State, SourceError> {
    source(backend).check().state().await
}

/// What a request for `label` gets.
async fn heads(backend: &dyn Backend, label: Option<&str>) -> Result<Vec<Head>, SourceError> {
    state(backend).await?;
    source(backend).heads(&at("shop", "default", label))
}

async fn current(backend: &dyn Backend) -> Arc<dyn Snapshot> {
    heads(backend, None).await.unwrap().remove(0).snapshot
}

fn text(snapshot: &dyn Snapshot, path: &str) -> Option<String> {
    snapshot.read(path).unwrap().map(|bytes| String::from_utf8(bytes.to_vec()).unwrap())
}

/// The text of `shop.yml` for a request.
async fn shop(backend: &dyn Backend, label: Option<&str>) -> Result<String, SourceError> {
    Ok(text(&*heads(backend, label).await?[0].snapshot, "shop.yml").unwrap())
}

fn names(snapshot: &dyn Snapshot, folder: &str, prefix: &str) -> Vec<String> {
    let entries = snapshot.list(folder, prefix).unwrap().into_iter();
    entries.map(|entry| entry.name + if entry.is_folder { "/" } else { "" }).collect()
}

/// Waits for background work. The limit only keeps a failing test from hanging.
async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, SourceError>, why: &str) {
    assert!(matches!(&outcome, Err(SourceError::Refused { cause, .. }) if cause.contains(why)), "{outcome:?}");
}

#[track_caller]
fn assert_unavailable<T: std::fmt::Debug>(outcome: Result<T, SourceError>) {
    assert!(matches!(outcome, Err(SourceError::Unavailable { .. })), "{outcome:?}");
}
