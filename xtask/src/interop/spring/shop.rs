//! A stock Spring Boot service that names itself, with a refresh-scoped bean that throws on `workers=0`.

use anyhow::Result;

use crate::support::brokers::Broker;
use crate::support::net::{Ask, Reply, free_port, get, url};
use crate::support::process::Process;
use crate::support::spring::{PASSWORD, USER};
use crate::support::toolchains::{Java, QUICK_JVM};

/// The Maven properties of each release train; the newest is the default.
pub(crate) const TRAINS: [(&str, &[&str]); 2] =
    [("Boot 4.2", &[]), ("Boot 3.5", &["boot.version=3.5.16", "cloud.version=2025.0.0"])];

pub(crate) struct Shop {
    pub(crate) port: u16,
    process: Process,
}

impl Shop {
    /// Starts the instance `id` on one of [`TRAINS`], loading from `server`. On a Bus it has no route for a refresh.
    pub(crate) fn spawn(id: &str, train: usize, server: u16, broker: Option<&Broker>) -> Result<Self> {
        let starter = broker.map(|broker| format!("bus={}", broker.starter));
        let properties: Vec<_> = TRAINS[train].1.iter().copied().chain(starter.as_deref()).collect();
        let (mut command, port) =
            (Java::build("bus-client", &properties)?.command(QUICK_JVM, "interop.Main"), free_port()?);
        let refresh = if broker.is_some() { "busrefresh" } else { "refresh" };
        command.args(broker.iter().flat_map(|broker| &broker.plain)).args([
            "--server.address=127.0.0.1",
            &format!("--server.port={port}"),
            "--spring.application.name=shop",
            "--spring.profiles.active=prod",
            &format!("--spring.config.import=configserver:{}", url(server, "")),
            &format!("--spring.cloud.config.username={USER}"),
            &format!("--spring.cloud.config.password={PASSWORD}"),
            &format!("--management.endpoints.web.exposure.include=health,env,{refresh}"),
        ]);
        command.env("SPRING_CLOUD_CONFIG_HEADERS_X_CONFLUO_INSTANCE", id).env("REGION", "local");
        command.env("SPRING_CLOUD_CONFIG_HEADERS_X_CONFLUO_ACTUATOR", url(port, "/actuator"));
        Ok(Self { port, process: Process::spawn(&mut command)? })
    }

    pub(crate) fn wait_until_up(&mut self) -> Result<()> {
        self.process.wait_for(|| get(self.port, "/actuator/health").ask()?.ok()).map(drop)
    }

    pub(crate) fn get(&self, path: &str) -> Result<Reply> {
        get(self.port, path).ask()
    }

    pub(crate) fn text(&self, path: &str) -> Result<String> {
        Ok(self.get(path)?.ok()?.text())
    }
}
