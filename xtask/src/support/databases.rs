//! Real PostgreSQL and MariaDB servers, each with the database `config` and its owner.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::net::free_port;
use super::process::{Process, output};

pub(crate) const OWNER: &str = "config";
pub(crate) const PASSWORD: &str = "sesame-of-the-database";
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Engine {
    Postgres,
    MariaDb,
}

pub(crate) struct Database {
    pub(crate) engine: Engine,
    pub(crate) port: u16,
    pub(crate) process: Option<Process>,
    home: TempDir,
}

fn postgres_program(name: &str) -> Result<PathBuf> {
    let releases = fs::read_dir("/usr/lib/postgresql").context("PostgreSQL is not installed")?;
    releases
        .flatten()
        .map(|it| it.path().join("bin").join(name))
        .filter(|it| it.exists())
        .max()
        .context("no PostgreSQL server")
}

impl Database {
    pub(crate) fn start(engine: Engine) -> Result<Self> {
        Self::start_in(engine, &std::env::temp_dir())
    }

    pub(crate) fn start_in(engine: Engine, parent: &Path) -> Result<Self> {
        let mut database = Self { engine, port: free_port()?, process: None, home: TempDir::new_in(parent)? };
        // Neither runs as root.
        if fs::metadata(&database.home)?.uid() == 0 {
            chown(&database.home, Some(NOBODY), Some(NOBODY))?;
        }
        let (mut command, creation) = match engine {
            Engine::Postgres => {
                let mut initdb = database.command(postgres_program("initdb")?)?;
                initdb.args([
                    "-D",
                    "data",
                    "-U",
                    "root",
                    "-E",
                    "UTF8",
                    "--no-locale",
                    "--no-sync",
                    "--auth-host=scram-sha-256",
                ]);
                (
                    initdb,
                    [
                        format!("CREATE USER {OWNER} PASSWORD '{PASSWORD}'"),
                        format!("CREATE DATABASE config OWNER {OWNER}"),
                    ],
                )
            }
            Engine::MariaDb => {
                let mut install = database.command("mariadb-install-db".into())?;
                install.args([
                    "--no-defaults",
                    &database.mariadb_data(),
                    "--auth-root-authentication-method=normal",
                    "--skip-test-db",
                ]);
                let grant = format!("GRANT ALL ON config.* TO {OWNER}@'%' IDENTIFIED BY '{PASSWORD}'");
                (install, ["CREATE DATABASE config CHARACTER SET utf8mb4".to_owned(), grant])
            }
        };
        output(&mut command)?;
        database.resume()?;
        creation.iter().try_for_each(|sql| database.run_in(database.first_database(), sql).map(drop))?;
        Ok(database)
    }

    fn command(&self, program: PathBuf) -> Result<Command> {
        let (mut command, owner) = (Command::new(program), fs::metadata(&self.home)?);
        command.current_dir(&self.home).uid(owner.uid()).gid(owner.gid());
        Ok(command)
    }

    fn mariadb_data(&self) -> String {
        format!("--datadir={}/data", self.home.path().display())
    }

    fn first_database(&self) -> &'static str {
        if self.engine == Engine::Postgres { "postgres" } else { "mysql" }
    }

    /// Starts the server on the data that it has, killing it first if it runs.
    pub(crate) fn resume(&mut self) -> Result<()> {
        self.process = None;
        let (port, home) = (self.port.to_string(), self.home.path().display());
        let mut command = match self.engine {
            Engine::Postgres => {
                let mut postgres = self.command(postgres_program("postgres")?)?;
                // A killed server's shared memory can outlive it for a moment, and its lock file does for good.
                _ = fs::remove_file(self.home.path().join("data/postmaster.pid"));
                _ = fs::remove_file(self.home.path().join(format!(".s.PGSQL.{port}.lock")));
                postgres.args([
                    "-D",
                    "data",
                    "-h",
                    "127.0.0.1",
                    "-p",
                    &port,
                    "-k",
                    &home.to_string(),
                    "-c",
                    "dynamic_shared_memory_type=mmap",
                ]);
                postgres
            }
            Engine::MariaDb => {
                let mut mariadb = self.command("/usr/sbin/mariadbd".into())?;
                mariadb.args([
                    "--no-defaults",
                    &self.mariadb_data(),
                    "--bind-address=127.0.0.1",
                    "--skip-name-resolve",
                    "--port",
                    &port,
                ]);
                mariadb.args([format!("--socket={home}/socket"), "--innodb-log-file-size=16M".into()]);
                mariadb
            }
        };
        let mut process = Process::spawn(&mut command)?;
        process.wait_for(|| self.run_in(self.first_database(), "SELECT 1"))?;
        self.process = Some(process);
        Ok(())
    }

    /// Runs statements as the superuser, and gives the rows.
    pub(crate) fn run(&self, sql: &str) -> Result<String> {
        self.run_in("config", sql)
    }

    fn run_in(&self, database: &str, sql: &str) -> Result<String> {
        let (port, home) = (self.port.to_string(), self.home.path().display().to_string());
        let mut script = tempfile::NamedTempFile::new()?;
        std::io::Write::write_all(&mut script, sql.as_bytes())?;
        let mut client = Command::new(if self.engine == Engine::Postgres { "psql" } else { "mariadb" });
        match self.engine {
            Engine::Postgres => client.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-U", "root", "-h", &home, "-p", &port]),
            Engine::MariaDb => client.args([
                "--no-defaults",
                "-Nuroot",
                "--default-character-set=utf8mb4",
                "-S",
                &format!("{home}/socket"),
            ]),
        };
        output(client.arg(database).env("PGCLIENTENCODING", "UTF8").stdin(script.reopen()?))
    }

    /// The settings that lead Boot here.
    pub(crate) fn datasource(&self, user: &str, password: &str) -> String {
        let driver = if self.engine == Engine::Postgres { "postgresql" } else { "mariadb" };
        let url = format!("jdbc:{driver}://127.0.0.1:{}/config", self.port);
        format!("spring.datasource: {{url: '{url}', username: {user}, password: {password}}}\n")
    }
}
