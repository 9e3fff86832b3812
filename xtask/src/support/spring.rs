//! The real Spring Cloud Config Server, and the names of its protocol.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::toolchains::Java;

/// The media type of an environment with origins.
pub(crate) const V2: &str = "application/vnd.spring-cloud.config-server.v2+json";

pub(crate) const USER: &str = "reader";
pub(crate) const PASSWORD: &str = "open-sesame-7";

/// The arguments that let `USER` in.
pub(crate) fn user_settings() -> Vec<String> {
    vec![format!("--spring.security.user.name={USER}"), format!("--spring.security.user.password={PASSWORD}")]
}

/// An argument for a setting under `spring.cloud.config.server`, which both servers take.
pub(crate) fn setting(name: &str, value: impl std::fmt::Display) -> String {
    format!("--spring.cloud.config.server.{name}={value}")
}

/// The command that runs Spring's server with `home` as its working and temporary directory; settings can follow.
pub(crate) fn server(jvm_options: &[&str], home: &Path, port: u16) -> Result<Command> {
    server_of("config-server", jvm_options, home, port)
}

/// The same with the libraries of every back end. Boot would insist on each database, so `yaml` says which are used.
pub(crate) fn backend_server(jvm_options: &[&str], home: &Path, port: u16, yaml: &str) -> Result<Command> {
    let unused = [
        ("datasource", "jdbc.autoconfigure.DataSourceAutoConfiguration"),
        ("redis", "data.redis.autoconfigure.DataRedisAutoConfiguration"),
        ("mongodb", "mongodb.autoconfigure.MongoAutoConfiguration"),
        ("mongodb", "data.mongodb.autoconfigure.DataMongoAutoConfiguration"),
    ];
    let unused =
        unused.iter().filter(|(word, _)| !yaml.contains(word)).map(|(_, it)| format!("org.springframework.boot.{it}"));
    super::write(&home.join("server.yml"), yaml)?;
    let mut command = server_of("backend-server", jvm_options, home, port)?;
    command.args(["--spring.config.location=file:server.yml", "--logging.level.root=WARN"]);
    command.arg(format!("--spring.autoconfigure.exclude={}", unused.collect::<Vec<_>>().join(",")));
    Ok(command)
}

fn server_of(module: &str, jvm_options: &[&str], home: &Path, port: u16) -> Result<Command> {
    let temporary = format!("-Djava.io.tmpdir={}", home.display());
    let mut command = Java::build(module, &[])?.command(&[jvm_options, &[&temporary]].concat(), "interop.Main");
    command.current_dir(home).env("XDG_CONFIG_HOME", home);
    command.args(["--server.address=127.0.0.1", &format!("--server.port={port}")]);
    Ok(command)
}

/// The strongest value of a key in a v1 or v2 environment; null if it has none.
pub(crate) fn property<'a>(environment: &'a Value, key: &str) -> &'a Value {
    let mut sources = environment["propertySources"].as_array().into_iter().flatten();
    let found = sources.find_map(|source| source["source"].get(key)).unwrap_or(&Value::Null);
    found.get("value").unwrap_or(found)
}
