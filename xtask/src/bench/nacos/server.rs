//! Confluo and r-nacos behind one face: pinned, on the loopback address, with no request log.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use confluo_protocol::nacos::GRPC_PORT_OFFSET;
use tempfile::TempDir;

use super::{CONNECTIONS, Options, content, data_id};
use crate::support::confluo::Confluo;
use crate::support::nacos::{Client, GROUP, all};
use crate::support::net::{Ask, connect, free_port, get, post};
use crate::support::process::{Core, Process, output};

pub(super) const PEER: &str = "r-nacos";
const PASSWORD: &str = "only-for-this-benchmark";

pub(super) struct Server {
    pub(super) process: Process,
    /// The HTTP port.
    pub(super) port: u16,
    /// What calls carry, if authentication is on.
    pub(super) token: Option<String>,
    command: Command,
    _home: Box<dyn Send>,
}

impl Server {
    /// Confluo with authentication off.
    pub(super) fn confluo(binary: &Path) -> Result<Self> {
        Self::of(Confluo::new(binary, ["--no-auth"])?)
    }

    /// Confluo with authentication on, and the token of a user whose rights must be checked for each data id.
    pub(super) fn guarded(binary: &Path) -> Result<Self> {
        let mut server = Self::of(Confluo::new(binary, [format!("--confluo.admin.password={PASSWORD}")])?)?;
        let admin = server.log_in("admin")?;
        let resource = format!("public:{GROUP}:config/service-*");
        for (path, form) in [
            ("users", &[("username", "shop"), ("password", PASSWORD)][..]),
            ("roles", &[("username", "shop"), ("role", "services")]),
            ("permissions", &[("role", "services"), ("resource", &resource), ("action", "rw")]),
        ] {
            post(server.port, &format!("/nacos/v1/auth/{path}")).bearer_auth(&admin).form(form).ask()?.ok()?;
        }
        server.token = Some(server.log_in("shop")?);
        Ok(server)
    }

    pub(super) fn rnacos(options: &Options) -> Result<Self> {
        output(Command::new(&options.rnacos).arg("--version"))
            .context("run `cargo install rnacos --version 0.8.8 --locked`, or name the program with --rnacos")?;
        // Now and then it panics as it starts, and from then on drops every write.
        (1..5).fold(Self::try_rnacos(options), |outcome, _| outcome.or_else(|_| Self::try_rnacos(options)))
    }

    fn try_rnacos(options: &Options) -> Result<Self> {
        let (port, home) = (free_port()?, TempDir::new()?);
        // It starts in its own folder, where a relative path would mean something else.
        let mut command = Command::new(options.rnacos.canonicalize().as_ref().unwrap_or(&options.rnacos));
        command.current_dir(&home).env("RNACOS_DATA_DIR", home.path()).envs([
            ("RNACOS_SDK_HOST", "127.0.0.1"),
            ("RNACOS_HTTP_PORT", &port.to_string()),
            ("RNACOS_GRPC_PORT", &(port + GRPC_PORT_OFFSET).to_string()),
            ("RNACOS_HTTP_CONSOLE_PORT", "0"),
            ("RUST_LOG", "warn"),
        ]);
        let server = Self::start(&command, port, home)?;
        // Until it has elected itself it acknowledges writes and drops them.
        let form = [("dataId", "elected"), ("group", GROUP), ("content", "yes")];
        let path = server.path("elected");
        crate::support::eventually(Duration::from_secs(15), || {
            post(port, "/nacos/v1/cs/configs").form(&form).ask()?.ok()?;
            get(port, &path).ask()?.ok()
        })?;
        Ok(server)
    }

    fn of(confluo: Confluo) -> Result<Self> {
        Self::start(&confluo.command(), confluo.nacos_port, confluo)
    }

    fn start(command: &Command, port: u16, home: impl Send + 'static) -> Result<Self> {
        let mut command = Core::Server.pin(command);
        let mut process = Process::spawn(&mut command)?;
        process.wait_for(|| connect(port).and(connect(port + GRPC_PORT_OFFSET)))?;
        Ok(Self { process, port, token: None, command, _home: Box::new(home) })
    }

    /// Stops the server, starts it on the same data, and gives the time from that start until `path` is answered.
    pub(super) fn restart(&mut self, path: &str) -> Result<Duration> {
        self.process.terminate()?;
        let start = std::time::Instant::now();
        self.process = Process::spawn(&mut self.command)?;
        self.process.wait_for(|| get(self.port, path).ask()?.ok())?;
        Ok(start.elapsed())
    }

    fn log_in(&self, user: &str) -> Result<String> {
        let form = [("username", user), ("password", PASSWORD)];
        let answer = post(self.port, "/nacos/v1/auth/login").form(&form).ask()?.ok()?.json()?;
        Ok(answer["accessToken"].as_str().context("the login gave no token")?.to_owned())
    }

    /// The HTTP path that reads a configuration.
    pub(super) fn path(&self, data_id: &str) -> String {
        let token = self.token.as_ref().map(|token| format!("&accessToken={token}")).unwrap_or_default();
        format!("/nacos/v1/cs/configs?dataId={data_id}&group={GROUP}{token}")
    }

    pub(super) async fn client(&self) -> Result<Client> {
        let Client { session, pushes } = Client::open(self.port).await?;
        Ok(Client { pushes, session: self.token.iter().fold(session, |session, token| session.with_token(token)) })
    }

    /// A client for each connection of a load.
    pub(super) async fn clients(&self) -> Result<Vec<Client>> {
        let mut clients = Vec::new();
        for _ in 0..CONNECTIONS {
            clients.push(self.client().await?);
        }
        Ok(clients)
    }

    /// Publishes the first `count` configurations.
    pub(super) async fn fill(&self, count: usize, size: usize) -> Result<()> {
        let writers = self.clients().await?.into_iter().enumerate().map(|(first, client)| async move {
            for number in (first..count).step_by(CONNECTIONS) {
                client.publish(&data_id(number), content(number, size)).await?;
            }
            Ok(())
        });
        all(writers).await.map(drop)
    }
}
