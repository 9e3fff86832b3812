//! The official Nacos SDKs and Spring Cloud Alibaba against the server, with authentication on.

mod driver;
pub(super) mod naming;
pub(super) mod rollout;
pub(super) mod sdks;
pub(super) mod spring;

use std::path::Path;

use anyhow::Result;

use super::same;
use crate::support::confluo::Confluo;
use crate::support::nacos::GROUP;
use crate::support::net::{Ask, get, post};
use crate::support::process::Process;
use crate::support::toolchains::QUICK_JVM;

const ADMIN_PASSWORD: &str = "admin-sesame-9";
/// The clients' user, who may read and write only the data ids and services that start with `app`.
const USER: &str = "service";
const PASSWORD: &str = "open-sesame-7";
const CONFIGS: &str = "/nacos/v1/cs/configs";

/// A server, and what its administrator does with it.
struct Server(Confluo);

impl Server {
    /// Starts a server and creates [`USER`] as a Nacos deploy script would.
    fn start(binary: &Path, settings: &[String]) -> Result<(Self, Process)> {
        let password = format!("--confluo.admin.password={ADMIN_PASSWORD}");
        let server = Self(Confluo::new(binary, settings.iter().chain([&password]))?);
        let process = server.0.start()?;
        server.post("/nacos/v3/auth/user", &[("username", USER), ("password", PASSWORD)])?;
        server.post("/nacos/v3/auth/role", &[("username", USER), ("role", "apps")])?;
        for resource in ["*:*:config/app*", "*:*:naming/app*"] {
            server.post("/nacos/v3/auth/permission", &[("role", "apps"), ("resource", resource), ("action", "rw")])?;
        }
        Ok((server, process))
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.0.nacos_port)
    }

    fn publish(&self, namespace: &str, data_id: &str, content: &str) -> Result<()> {
        let form = [("tenant", namespace), ("group", GROUP), ("dataId", data_id), ("content", content)];
        same(self.post(CONFIGS, &form)?, "true")
    }

    /// `None` if there is no such configuration.
    fn content(&self, namespace: &str, data_id: &str) -> Result<Option<String>> {
        let request =
            get(self.0.nacos_port, CONFIGS).query(&[("tenant", namespace), ("group", GROUP), ("dataId", data_id)]);
        let reply = request.basic_auth("admin", Some(ADMIN_PASSWORD)).ask()?;
        Ok(if reply.status == 404 { None } else { Some(reply.ok()?.text()) })
    }

    fn post(&self, path: &str, form: &[(&str, &str)]) -> Result<String> {
        Ok(post(self.0.nacos_port, path).basic_auth("admin", Some(ADMIN_PASSWORD)).form(form).ask()?.ok()?.text())
    }
}

/// Keeps the Java SDK's logs and snapshots in the working directory, and the JVM from asking DNS for this host's name.
fn jvm_options() -> Vec<&'static str> {
    [QUICK_JVM, &["-Duser.home=.", "-Djdk.net.hosts.file=/etc/hosts"]].concat()
}
