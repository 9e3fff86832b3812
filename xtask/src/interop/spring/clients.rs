//! Unmodified Java, Node and Python clients on one Confluo, with authentication on, through a series of commits.

use std::process::Command;

use anyhow::{Result, ensure};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::shop::TRAINS;
use crate::interop::{Checks, same};
use crate::support::confluo::Confluo;
use crate::support::git::Repository;
use crate::support::net::{Ask, free_port, get, post, url};
use crate::support::process::{Process, output};
use crate::support::spring::{PASSWORD, USER, setting, user_settings};
use crate::support::toolchains::{Java, QUICK_JVM, node, python};

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let home = TempDir::new()?;
    let repository = Repository::create(home.path())?;
    repository.commit(&[("application.yml", "shared: all\nlevel: shared"), ("banner.txt", "edition ${edition}")])?;
    let settings = [setting("git.uri", repository.uri()), "--encrypt.key=client-key".to_owned()];
    let confluo = Confluo::new(&checks.binary, [&user_settings()[..], &settings].concat())?;
    let mut server = confluo.start()?;
    let port = confluo.port;

    let cipher = post(port, "/encrypt").basic_auth(USER, Some(PASSWORD)).header(CONTENT_TYPE, "text/plain");
    let cipher = cipher.body("hunter2").ask()?.ok()?.text();
    let commit = |edition: u32, profile_file: &str| {
        let plain_file = format!("edition: {edition}\nlevel: plain\npassword: '{{cipher}}{cipher}'");
        repository.commit(&[("shop.yml", plain_file.as_str()), ("shop-dev.yml", profile_file)])
    };
    commit(1, "level: dev-1")?;

    let mut applications = Vec::new();
    for (train, properties) in TRAINS {
        let java = Java::build("config-client", properties)?;
        let import = [format!("--spring.config.import=configserver:{}", url(port, ""))];
        let bootstrap = [
            "--spring.cloud.bootstrap.enabled=true".to_owned(),
            format!("--spring.cloud.config.uri={}", url(port, "")),
        ];
        applications.push(Application::spawn(format!("{train}, import"), &java, &import)?);
        applications.push(Application::spawn(format!("{train}, bootstrap"), &java, &bootstrap)?);
    }
    let mut all_have = |checks: &mut Checks, step: &str, refresh: bool, edition: u32| {
        for application in &mut applications {
            checks.check(&format!("{}: {step}", application.name.clone()), || application.has(edition, refresh));
        }
        checks.check(&format!("Node: {step}"), || {
            same(load(node("spring-client.js")?, port, PASSWORD)?, values(edition))
        });
        checks.check(&format!("Python: {step}"), || {
            let wanted =
                json!({"config": values(edition), "banner": format!("edition {edition}"), "secret": "round trip"});
            same(load(python("spring_client.py")?, port, PASSWORD)?, wanted)
        });
    };
    all_have(checks, "starts", false, 1);
    commit(2, "level: dev-2")?;
    all_have(checks, "gets a change", true, 2);
    // The sound half of this commit would reach a Java client with its first request, if the gate let it.
    commit(3, "level: [unclosed")?;
    all_have(checks, "keeps the last good values after a broken commit", true, 2);
    checks.check("the held-back answer says so", || {
        let reply = get(port, "/shop/dev").basic_auth(USER, Some(PASSWORD)).ask()?.ok()?;
        ensure!(reply.headers.contains_key("X-Confluo-Held"), "the headers are {:?}", reply.headers);
        Ok(())
    });
    commit(4, "level: dev-4")?;
    all_have(checks, "gets the repair", true, 4);

    checks.check("a wrong password is refused", || {
        same(get(port, "/shop/dev").ask()?.status, 401)?;
        let refusal = load(node("spring-client.js")?, port, "wrong").map_err(|error| error.to_string());
        ensure!(refusal.as_ref().is_err_and(|error| error.contains("401")), "the client got {refusal:?}");
        Ok(())
    });
    checks.check("the server is healthy, stops cleanly and has logged no secret", || {
        same(&get(port, "/actuator/health").basic_auth(USER, Some(PASSWORD)).ask()?.ok()?.json()?["status"], "UP")?;
        same(server.terminate()?.code(), Some(0))?;
        same(["hunter2", "client-key", PASSWORD].into_iter().find(|secret| server.log().contains(secret)), None)
    });
    Ok(())
}

fn values(edition: u32) -> Value {
    json!({"shared": "all", "edition": edition, "level": format!("dev-{edition}"), "password": "hunter2"})
}

fn load(mut script: Command, port: u16, password: &str) -> Result<Value> {
    Ok(serde_json::from_str(&output(script.args([&url(port, ""), USER, password, "shop", "dev"]))?)?)
}

/// A running Spring Boot application.
struct Application {
    name: String,
    port: u16,
    process: Process,
}

impl Application {
    fn spawn(name: String, java: &Java, mode: &[String]) -> Result<Self> {
        let port = free_port()?;
        let mut command = java.command(QUICK_JVM, "interop.Main");
        command.args(mode).args([
            "--server.address=127.0.0.1",
            &format!("--server.port={port}"),
            "--spring.application.name=shop",
            "--spring.profiles.active=dev",
            "--spring.cloud.config.fail-fast=true",
            &format!("--spring.cloud.config.username={USER}"),
            &format!("--spring.cloud.config.password={PASSWORD}"),
            "--management.endpoints.web.exposure.include=health,refresh",
        ]);
        Ok(Self { name, port, process: Process::spawn(&mut command)? })
    }

    fn has(&mut self, edition: u32, refresh: bool) -> Result<()> {
        self.process.wait_for(|| get(self.port, "/actuator/health").ask()?.ok())?;
        if refresh {
            post(self.port, "/actuator/refresh").ask()?.ok()?;
        }
        for (key, value) in values(edition).as_object().into_iter().flatten() {
            let text = get(self.port, &format!("/property/{key}")).ask()?.ok()?.text();
            same(text, value.as_str().map_or(value.to_string(), str::to_owned))?;
        }
        Ok(())
    }
}
