//! A server process in a folder of its own, and a Git repository for it to serve.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "test-admin-password";

/// The working directory of a test's commands. The server's data is in `confluo-data`, and what it serves in `repo`.
pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes files into `repo` and commits all that it holds to `main`. Gives the commit id.
    pub(crate) fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            self.write(&format!("repo/{name}"), text);
        }
        let repo = git2::Repository::init_opts(
            self.path("repo"),
            git2::RepositoryInitOptions::new().initial_head("main").unwrap(),
        );
        let repo = repo.unwrap();
        let mut index = repo.index().unwrap();
        index.clear().unwrap();
        index.add_all(["*"], git2::IndexAddOption::FORCE, None).unwrap();
        let tree = repo.find_tree(index.write_tree().unwrap()).unwrap();
        let author = git2::Signature::now("test", "test@example.test").unwrap();
        let parent = repo.head().ok().map(|head| head.peel_to_commit().unwrap());
        repo.commit(Some("HEAD"), &author, &author, "change", &tree, &Vec::from_iter(&parent)).unwrap().to_string()
    }

    /// The program, with none of the caller's variables.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_confluo"));
        command.args(arguments).current_dir(self.0.path()).env_clear();
        command
    }

    /// Starts `confluo serve` with authentication on and waits until it is ready.
    pub(crate) fn serve(&self, arguments: &[&str]) -> Server<'_> {
        self.try_serve(arguments, &[]).unwrap_or_else(|log| panic!("the server did not start: {log}"))
    }

    /// The error is what the server printed before it gave up.
    pub(crate) fn try_serve(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Result<Server<'_>, String> {
        self.serve_on([(); 3].map(|()| free_port()), arguments, variables)
    }

    fn serve_on(&self, ports: [u16; 3], arguments: &[&str], variables: &[(&str, &str)]) -> Result<Server<'_>, String> {
        let [port, nacos_port, admin_port] = ports;
        let log = self.path(&format!("server-{port}.log"));
        let mut command = self.command(&["serve"]);
        command.args([
            format!("--port={port}"),
            format!("--nacos-port={nacos_port}"),
            format!("--admin-port={admin_port}"),
        ]);
        command.args(arguments).env("CONFLUO_ADMIN_PASSWORD", PASSWORD).envs(variables.iter().copied());
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let http = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut server = Server { home: self, process, log, http, port, nacos_port, admin_port };
        let deadline = Instant::now() + Duration::from_secs(60);
        while !server.log().contains(r#""message":"ready""#) {
            if server.process.try_wait().unwrap().is_some() || Instant::now() > deadline {
                return Err(server.log());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(server)
    }
}

/// Below the range that the system hands out, and free 1,000 higher too, where Nacos's gRPC goes.
fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 5) as u16 * 2_000;
    loop {
        let port = first + NEXT.fetch_add(1, Ordering::Relaxed) % 1_000;
        if [port, port + 1_000].iter().all(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()) {
            return port;
        }
    }
}

/// Killed when it is dropped.
pub(crate) struct Server<'a> {
    home: &'a Home,
    process: Child,
    log: PathBuf,
    pub(crate) http: Client,
    pub(crate) port: u16,
    pub(crate) nacos_port: u16,
    pub(crate) admin_port: u16,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Reply {
    pub(crate) fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self { status: response.status().as_u16(), headers: response.headers().clone(), text: response.text().unwrap() }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The value that wins in an Environment.
    pub(crate) fn value(&self, key: &str) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        let sources = self.json()["propertySources"].take();
        sources.as_array().unwrap().iter().find_map(|source| source["source"].get(key).cloned()).unwrap_or_default()
    }

    pub(crate) fn version(&self) -> String {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()["version"].as_str().unwrap().to_owned()
    }
}

impl Server<'_> {
    /// A request with no credentials.
    pub(crate) fn anonymous(&self, method: Method, port: u16, path: &str) -> RequestBuilder {
        self.http.request(method, format!("http://127.0.0.1:{port}{path}"))
    }

    /// The administrator's request.
    pub(crate) fn request(&self, method: Method, port: u16, path: &str) -> RequestBuilder {
        self.anonymous(method, port, path).basic_auth("admin", Some(PASSWORD))
    }

    /// The administrator's read on Spring's port.
    pub(crate) fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, self.port, path))
    }

    pub(crate) fn admin(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, self.admin_port, path))
    }

    /// A command aimed at this server, as the administrator.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.home.command(arguments);
        command
            .env("CONFLUO_SERVER", format!("http://127.0.0.1:{}", self.admin_port))
            .env("CONFLUO_PASSWORD", PASSWORD);
        command
    }

    pub(crate) fn cli(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Kills it, and starts another on the same ports and data.
    pub(crate) fn crash(&mut self, arguments: &[&str]) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
        *self = self.home.serve_on([self.port, self.nacos_port, self.admin_port], arguments, &[]).unwrap();
    }

    /// What the fleet knows of one instance, or null.
    pub(crate) fn instance(&self, id: &str) -> Value {
        let all = self.admin("/api/v1/instances").json()["instances"].take();
        all.as_array().unwrap().iter().find(|instance| instance["id"] == id).cloned().unwrap_or_default()
    }

    /// The library as the instance `id` of `shop`, which is yet to be told what to import.
    pub(crate) fn library(&self, id: &str) -> confluo_client::Builder {
        let builder = confluo_client::Config::builder().arguments([""]).variables([("UNUSED", "")]);
        let settings = [
            ("spring.application.name", "shop".to_owned()),
            ("confluo.client.instance", id.to_owned()),
            ("spring.cloud.config.uri", format!("http://admin:{PASSWORD}@127.0.0.1:{}", self.port)),
            ("spring.cloud.nacos.server-addr", format!("127.0.0.1:{}", self.nacos_port)),
            ("spring.cloud.nacos.username", "admin".to_owned()),
            ("spring.cloud.nacos.password", PASSWORD.to_owned()),
        ];
        settings
            .into_iter()
            .fold(builder.directory(self.home.path("nowhere")), |it, (key, value)| it.default(key, value))
    }

    /// The same, watching Spring's port.
    pub(crate) fn watcher(&self, id: &str) -> confluo_client::Builder {
        self.library(id).default("spring.config.import", "configserver:")
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub(crate) fn terminate(&mut self) -> ExitStatus {
        kill(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM).unwrap();
        self.process.wait().unwrap()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) error: String,
}

impl Outcome {
    pub(crate) fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code().unwrap(), out: text(stdout), error: text(stderr) }
    }

    /// What a command that must have succeeded printed.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// Waits until `probe` gives `wanted`.
#[track_caller]
pub(crate) fn until<T: PartialEq<W> + std::fmt::Debug, W: std::fmt::Debug>(wanted: W, mut probe: impl FnMut() -> T) {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let found = probe();
        if found == wanted {
            return;
        }
        assert!(Instant::now() < deadline, "still {found:?}, not {wanted:?}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether any file under `folder` holds `text`.
pub(crate) fn is_on_disk(folder: &Path, text: &str) -> bool {
    let files =
        walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.into_iter().any(|file| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(text))
}

/// A `{cipher}` value under a password.
pub(crate) fn encrypted(key: &str, text: &str) -> String {
    let keys = confluo_cipher::Keys::load(&confluo_cipher::Settings::symmetric(key), &[]).unwrap();
    format!("{{cipher}}{}", keys.encrypt(text).unwrap())
}
