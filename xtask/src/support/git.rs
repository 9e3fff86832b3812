//! Throwaway Git repositories, made and served by the real `git`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::net::{connect, free_port};
use super::process::{Process, output};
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

/// `git daemon`, serving every repository in a folder.
pub(crate) struct Daemon {
    pub(crate) port: u16,
    folder: PathBuf,
    process: Option<Process>,
}

impl Daemon {
    pub(crate) fn start(folder: &Path) -> Result<Self> {
        let mut daemon = Self { port: free_port()?, folder: folder.to_owned(), process: None };
        daemon.resume()?;
        Ok(daemon)
    }

    pub(crate) fn uri(&self, repository: &str) -> String {
        format!("git://127.0.0.1:{}/{repository}", self.port)
    }

    pub(crate) fn stop(&mut self) {
        self.process = None;
    }

    /// Starts it again on the same port.
    pub(crate) fn resume(&mut self) -> Result<()> {
        let mut daemon = git();
        daemon.args(["daemon", "--verbose", "--reuseaddr", "--export-all", "--listen=127.0.0.1"]);
        daemon.args([format!("--port={}", self.port), format!("--base-path={}", self.folder.display())]);
        self.process.insert(Process::spawn(&mut daemon)?).wait_for(|| connect(self.port))?;
        Ok(())
    }

    /// How many connections have asked for a repository since it last started, whether or not they took objects.
    pub(crate) fn fetches(&self) -> usize {
        self.process.as_ref().map_or(0, |process| process.log().matches("Request upload-pack").count())
    }
}
