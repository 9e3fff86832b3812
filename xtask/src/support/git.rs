//! Throwaway Git repositories, made with the real `git`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::process::output;
use super::write;

/// `git`, unaffected by the user's and the system's settings, and doing nothing in the background.
pub(crate) fn git() -> Command {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for setting in ["user.name=interop", "user.email=interop@example.test", "gc.auto=0", "maintenance.auto=false"] {
        git.args(["-c", setting]);
    }
    git
}

/// A repository with a work tree, on branch `main`.
pub(crate) struct Repository {
    pub(crate) path: PathBuf,
}

impl Repository {
    /// Creates the folder, which belongs in a temporary directory.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        let repository = Self { path: path.to_owned() };
        repository.git(&["init", "--initial-branch=main"])?;
        Ok(repository)
    }

    pub(crate) fn uri(&self) -> String {
        format!("file://{}", self.path.display())
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> Result<String> {
        output(git().current_dir(&self.path).args(arguments))
    }

    /// Writes the files, commits the work tree, and gives the commit's id.
    pub(crate) fn commit(&self, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<String> {
        for (name, content) in files {
            write(&self.path.join(name), content)?;
        }
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--allow-empty", "--message=change"])?;
        self.git(&["rev-parse", "HEAD"])
    }
}
