//! The demo's repository and its server, which is this program run once more.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, io};

use confluo_admin::wire::Status;
use confluo_core::access::{ADMIN, PasswordHash};
use git2::{IndexAddOption, Repository, RepositoryInitOptions, Signature};
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::cli::client::{Client, Proof, parse_url};
use crate::cli::error::{Cause, CliError};

const PATIENCE: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(50);

pub(super) struct Stage {
    server: Child,
    folder: TempDir,
    pub(super) client: Client,
    pub(super) port: u16,
    pub(super) password: SecretString,
    stop: CancellationToken,
}

impl Stage {
    pub(super) fn set(admin_port: Option<u16>, stop: CancellationToken) -> Result<Self, CliError> {
        let failed = |error: io::Error| CliError::new(format_args!("the demo cannot start: {error}"));
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let sockets = [admin_port.map_or_else(|| bind(8800).or_else(|_| bind(0)), bind), bind(0)];
        let [admin_port, port] = sockets.map(|socket| Ok(socket?.local_addr()?.port()));
        let (admin_port, port) = (admin_port.map_err(failed)?, port.map_err(failed)?);
        let (folder, password) = (TempDir::with_prefix("confluo-demo-").map_err(failed)?, PasswordHash::generate().0);
        let files = [("application.yml", "region: eu-west\nworkers: 4\n"), ("catalog.yml", "workers: 8\n")];
        commit(&folder.path().join("config"), "Add the catalog", &files)?;

        let url = parse_url(&format!("http://127.0.0.1:{admin_port}"))?;
        let client =
            Client::new(url, None, Proof::Password(ADMIN.into(), password.clone()), "Another server has the port.")?;
        let mut command = Command::new(env::current_exe().map_err(failed)?);
        // None of the user's variables, since they could name real sources and brokers.
        command.env_clear().env("CONFLUO_ADMIN_PASSWORD", password.expose_secret()).current_dir(folder.path());
        command.args(["serve", "--git=config", "--confluo.nacos.enabled=false"]);
        command.args([format!("--port={port}"), format!("--admin-port={admin_port}")]);
        let log = File::create(folder.path().join("server.log")).map_err(failed)?;
        let stage = Self { server: command.stderr(log).spawn().map_err(failed)?, folder, client, port, password, stop };
        stage
            .wait("the server to start", || std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok().map(drop))?;
        Ok(stage)
    }

    pub(super) fn repository(&self) -> PathBuf {
        self.folder.path().join("config")
    }

    /// Gives the commit's id.
    pub(super) fn commit(&self, message: &str, files: &[(&str, &str)]) -> Result<String, CliError> {
        commit(&self.repository(), message, files)
    }

    /// The first status of the application that passes `test`.
    pub(super) fn until(&self, what: &str, test: impl Fn(&Status) -> bool) -> Result<Status, CliError> {
        self.wait(what, || self.client.get(&["status"], &[("application", "catalog")]).ok().filter(&test))
    }

    pub(super) fn pause(&self, length: Duration) -> Result<(), CliError> {
        let end = Instant::now() + length;
        while Instant::now() < end {
            self.glance()?;
        }
        Ok(())
    }

    fn wait<T>(&self, what: &str, probe: impl Fn() -> Option<T>) -> Result<T, CliError> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            match probe() {
                Some(found) => return Ok(found),
                None => self.glance()?,
            }
        }
        let log = fs::read_to_string(self.folder.path().join("server.log")).unwrap_or_default();
        Err(CliError::because(Cause::Unavailable, format_args!("the demo waited in vain for {what}")).hint(log))
    }

    fn glance(&self) -> Result<(), CliError> {
        std::thread::sleep(GLANCE);
        if self.stop.is_cancelled() { Err(CliError::new("the demo was interrupted")) } else { Ok(()) }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// An empty text deletes its file.
fn commit(folder: &std::path::Path, message: &str, files: &[(&str, &str)]) -> Result<String, CliError> {
    let work = || -> Result<_, Box<dyn std::error::Error>> {
        fs::create_dir_all(folder.join(".confluo"))?;
        for (name, text) in files {
            if text.is_empty() { fs::remove_file(folder.join(name)) } else { fs::write(folder.join(name), text) }?;
        }
        let repository = Repository::init_opts(folder, RepositoryInitOptions::new().initial_head("main")?)?;
        let mut index = repository.index()?;
        index.clear().and_then(|()| index.add_all(["*"], IndexAddOption::FORCE, None)).and_then(|()| index.write())?;
        let (tree, author) = (repository.find_tree(index.write_tree()?)?, Signature::now("demo", "demo@localhost")?);
        let parent = repository.head().and_then(|head| head.peel_to_commit()).ok();
        Ok(repository.commit(Some("HEAD"), &author, &author, message, &tree, &Vec::from_iter(&parent))?.to_string())
    };
    work().map_err(|error| CliError::new(format_args!("cannot commit to {}: {error}", folder.display())))
}
