//! Learns of changes to local files at the cost of one system call, where the kernel can vouch for them.
//!
//! The kernel queues an event before the writer's call returns, so after [`deliver`] every listener has heard of
//! every change that finished earlier. Where that does not hold, [`Watch::is_exact`] is false and the owner must look
//! for itself.

#[cfg(target_os = "linux")]
mod inotify;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
use inotify as system;
pub(crate) use system::deliver;
#[cfg(not(target_os = "linux"))]
use unsupported as system;

use crate::walk::MAX_LINKS;

/// How long after watching failed it is tried again.
const RETRY: Duration = Duration::from_secs(60);

/// Hears of changes. It runs on the path of a request, so it only takes notes.
pub(crate) trait Listener: Send + Sync {
    /// Something happened to an entry of a watched folder.
    fn changed(&self, path: &Path, change: Change);

    /// Anything may have changed, and the watch must be set up again.
    fn reset(&self, events_lost: bool);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(crate) enum Change {
    Created,
    /// Written or truncated, and not yet closed.
    Written,
    /// Closed after writing, moved or removed.
    Settled,
    Attributes,
    /// Anything about a folder.
    Folder,
}

/// What a subscription stands for.
#[derive(PartialEq, Eq)]
enum Interest {
    /// One name in a folder, which is a step on the way to what is watched.
    Step(OsString),
    /// Every entry of this folder.
    Entries(PathBuf),
    /// This file itself.
    File(PathBuf),
}

/// The paths that one source watches.
pub(crate) struct Watch {
    listener: Arc<dyn Listener>,
    enabled: bool,
    failed: Option<Instant>,
    current: Option<system::Subscriptions>,
    previous: Option<system::Subscriptions>,
}

impl Watch {
    pub(crate) fn new(listener: Arc<dyn Listener>, enabled: bool) -> Self {
        Self { listener, enabled, failed: None, current: None, previous: None }
    }

    /// Starts a new set of paths. The old set is still heard until [`Self::forget_previous`].
    pub(crate) fn restart(&mut self) {
        self.previous = self.current.take();
        if self.enabled && self.failed.is_none_or(|failed| failed.elapsed() > RETRY) {
            self.current = system::Subscriptions::new(self.listener.clone());
        }
    }

    pub(crate) fn forget_previous(&mut self) {
        self.previous = None;
    }

    /// Whether every change to the paths will be heard of.
    pub(crate) fn is_exact(&self) -> bool {
        self.current.is_some()
    }

    /// Watches what the absolute `path` leads to: every folder and link on the way, as far as it exists.
    pub(crate) fn route(&mut self, path: &Path) {
        self.follow(&mut PathBuf::from("/"), path, &mut 0);
    }

    fn follow(&mut self, at: &mut PathBuf, path: &Path, links: &mut usize) {
        for component in path.components() {
            match component {
                _ if !self.is_exact() => return,
                Component::RootDir => *at = PathBuf::from("/"),
                Component::ParentDir => drop(at.pop()),
                Component::Normal(name) => {
                    self.add(at, Interest::Step(name.to_owned()));
                    match std::fs::read_link(at.join(name)) {
                        Ok(target) if *links < MAX_LINKS => {
                            *links += 1;
                            self.follow(at, &target, links);
                        }
                        _ => at.push(name),
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
    }

    /// Watches the entries of a folder. Call it before reading them.
    pub(crate) fn folder(&mut self, path: &Path) {
        self.add(path, Interest::Entries(path.to_owned()));
    }

    /// Watches a file that can be written without its folder hearing of it: one that is mounted or hard-linked.
    pub(crate) fn file(&mut self, path: &Path) {
        self.add(path, Interest::File(path.to_owned()));
    }

    fn add(&mut self, path: &Path, interest: Interest) {
        let Some(subscriptions) = &mut self.current else { return };
        match subscriptions.add(path, interest) {
            Ok(()) => {}
            // The folder above reports it if this path comes into being.
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            Err(error) => {
                if self.failed.replace(Instant::now()).is_none() {
                    tracing::info!(path = %path.display(), %error, "cannot watch, so requests will look for changes");
                }
                self.current = None;
            }
        }
    }
}
