//! A stock Spring Cloud Alibaba application, fed from the store and from a mounted Git repository.

use anyhow::Result;
use tempfile::TempDir;

use super::{PASSWORD, Server, USER, jvm_options};
use crate::interop::{Checks, same};
use crate::support::git::Repository;
use crate::support::net::{Ask, free_port, get};
use crate::support::process::Process;
use crate::support::toolchains::Java;

const FILE: &str = "app.yml";
const MOUNT: &str = "from-git";

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let java = Java::build("nacos-spring", &[])?;
    let folder = TempDir::new()?;
    let repository = Repository::create(folder.path())?;
    repository.commit(&[(FILE, "greeting: hello from Git\n")])?;
    let mount = [format!("--confluo.mounts.{MOUNT}.git.uri={}", repository.uri())];
    let (server, _process) = Server::start(&checks.binary, &mount)?;
    server.publish("", FILE, "greeting: hello from the store\n")?;

    let start = |namespace: &str| {
        let import = format!("--spring.config.import=nacos:{FILE}");
        let namespace = format!("--spring.cloud.nacos.config.namespace={namespace}");
        Application::start(&java, &server, &[&import, &namespace, "--spring.cloud.nacos.discovery.enabled=false"])
    };
    let (mut stored, mut mounted) = (start("")?, start(MOUNT)?);
    checks.check("it starts from the store", || stored.greets("hello from the store"));
    checks.check("it starts from Git", || mounted.greets("hello from Git"));
    // The first change may be found as the listener is added. The second has to be pushed.
    let greetings = ["你好", "bonjour"];
    checks.check("a publish refreshes it", || {
        greetings.into_iter().try_for_each(|greeting| {
            server.publish("", FILE, &format!("greeting: {greeting}\n"))?;
            stored.greets(greeting)
        })
    });
    checks.check("a commit refreshes it", || {
        greetings.into_iter().try_for_each(|greeting| {
            repository.commit(&[(FILE, format!("greeting: {greeting}\n"))])?;
            mounted.greets(greeting)
        })
    });
    Ok(())
}

pub(super) struct Application {
    process: Process,
    pub(super) port: u16,
    _home: TempDir,
}

impl Application {
    pub(super) fn start(java: &Java, server: &Server, arguments: &[&str]) -> Result<Self> {
        let (home, port) = (TempDir::new()?, free_port()?);
        let mut command = java.command(&jvm_options(), "interop.Main");
        command.current_dir(&home).args(arguments).args([
            "--server.address=127.0.0.1",
            &format!("--server.port={port}"),
            &format!("--spring.cloud.nacos.server-addr={}", server.address()),
            &format!("--spring.cloud.nacos.username={USER}"),
            &format!("--spring.cloud.nacos.password={PASSWORD}"),
        ]);
        Ok(Self { process: Process::spawn(&mut command)?, port, _home: home })
    }

    pub(super) fn greets(&mut self, greeting: &str) -> Result<()> {
        self.process.wait_for(|| same(get(self.port, "/greeting").ask()?.ok()?.text(), greeting))
    }
}
