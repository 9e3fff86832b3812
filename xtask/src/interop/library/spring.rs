//! The library as a client of the real Spring Cloud Config Server.

use anyhow::{Result, ensure};
use confluo_client::{Builder, Config};
use tempfile::TempDir;

use crate::interop::{Checks, same};
use crate::support::git::Repository;
use crate::support::net::{Ask, free_port, get, url};
use crate::support::process::Process;
use crate::support::spring::{self, setting};
use crate::support::toolchains::QUICK_JVM;

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let (home, port) = (TempDir::new()?, free_port()?);
    let repository = Repository::create(&home.path().join("config-dev"))?;
    let commit = repository.commit(&[
        ("application.yml", "shared: all\nbig: 123456789012345678901234567890"),
        ("shop.yml", "spring.profiles.active: dev\nwho: plain\nlocal: loses\nsize: 1\nhosts: [a, b]"),
        ("shop-default.yml", "leak: 1"),
        ("shop-dev.yml", "who: ${shared}-dev"),
        ("locked.yml", "password: '{cipher}00'"),
    ])?;
    let mut command = spring::server(QUICK_JVM, home.path(), port)?;
    let mut server = Process::spawn(command.arg(setting("git.uri", repository.uri())).arg("--encrypt.key=key"))?;
    server.wait_for(|| get(port, "/shop/default").ask()?.ok())?;

    let uris = format!("{},{}", url(free_port()?, ""), url(port, ""));
    let client = |name: &str| -> Builder {
        let builder =
            Config::builder().arguments([""]).directory(home.path()).default("spring.cloud.config.uri", &uris);
        let builder =
            builder.default("spring.application.name", name).default("spring.cloud.config.label", "gone,main");
        builder.resource("application-dev.yml", b"who: local\nlocal: wins")
    };
    let importing = |name| client(name).resource("application.yml", b"spring.config.import: 'configserver:'").load();
    let config = importing("shop")?;
    checks.check("it passes a dead server and a missing label, and takes the server's profile", || {
        let environment = config.environment();
        let values = ["who", "local", "big", "leak"].map(|key| environment.get(key).ok().flatten().unwrap_or_default());
        same(values, ["all-dev", "wins", "123456789012345678901234567890", ""])?;
        same(environment.bind::<Vec<String>>("hosts")?, ["a", "b"])?;
        let origin = environment.origin("size").map(|it| it.to_string()).unwrap_or_default();
        ensure!(origin.ends_with(&format!("shop.yml:4:7, version {commit})")), "the origin is {origin}");
        Ok(())
    });
    checks.check("in bootstrap mode the server outranks local files", || {
        same(client("shop").bootstrap().environment()?.get("local")?.as_deref(), Some("loses"))
    });
    checks.check("a secret that the server cannot open is an error", || {
        let error = importing("locked").err().map(|error| error.to_string()).unwrap_or_default();
        ensure!(error.contains("cannot decrypt `password`"), "the error is `{error}`");
        Ok(())
    });
    checks.check("a reload takes a commit, and fails while the server is down", || {
        let size = config.live::<u8>("size")?;
        repository.commit(&[("shop.yml", "spring.profiles.active: dev\nsize: 2")])?;
        same(config.reload()?, ["hosts[0]", "hosts[1]", "size"])?;
        drop(server);
        same((config.reload().is_err(), *size.read()), (true, 2))
    });
    Ok(())
}
