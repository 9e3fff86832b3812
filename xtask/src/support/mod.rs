//! What interop suites and benchmarks share.

pub(crate) mod brokers;
pub(crate) mod confluo;
pub(crate) mod databases;
pub(crate) mod git;
pub(crate) mod nacos;
pub(crate) mod net;
pub(crate) mod process;
pub(crate) mod spring;
pub(crate) mod toolchains;
pub(crate) mod vault;
pub(crate) mod web;

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// A path in the workspace.
pub(crate) fn workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Writes a file, creating its folder.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, content).with_context(|| format!("writing {}", path.display()))
}

/// Tries until the attempt succeeds, or gives its last error. The pause is a hundredth of the time waited so far, so
/// a wait is measured to within about 1% and a long one costs little.
pub(crate) fn eventually<T>(patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < patience => sleep(start.elapsed() / 100),
            outcome => return outcome.with_context(|| format!("still failing after {patience:?}")),
        }
    }
}

/// The entries that `names` asks for, or all when it is empty. `spring` also selects every `spring-...`.
pub(crate) fn select<'a, T>(entries: &'a [(&'a str, T)], names: &[String]) -> Result<Vec<&'a (&'a str, T)>> {
    let selects = |name: &str, entry: &str| entry == name || entry.starts_with(&format!("{name}-"));
    let known: Vec<_> = entries.iter().map(|(entry, _)| *entry).collect();
    for name in names {
        ensure!(known.iter().any(|entry| selects(name, entry)), "`{name}` is not one of {}", known.join(", "));
    }
    Ok(entries.iter().filter(|(entry, _)| names.is_empty() || names.iter().any(|name| selects(name, entry))).collect())
}
