//! A real Vault, in memory, with a plain port and one for TLS. `secret` is a mount of version 2, and `kv1` of 1.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::brokers::certify;
use super::net::{Ask, free_port, get, post};
use super::process::Process;
use super::toolchains::conda;
use super::write;

pub(crate) const ROOT: &str = "root-token-for-tests";

pub(crate) struct Vault {
    pub(crate) port: u16,
    pub(crate) tls_port: u16,
    pub(crate) process: Process,
    /// Holds its certificate.
    pub(crate) home: TempDir,
}

impl Vault {
    pub(crate) fn start() -> Result<Self> {
        let (home, port, tls_port) = (TempDir::new()?, free_port()?, free_port()?);
        certify(home.path())?;
        let listener = json!({ "address": format!("127.0.0.1:{tls_port}"), "tls_cert_file": "cert.pem", "tls_key_file": "key.pem" });
        write(
            &home.path().join("vault.json"),
            json!({ "listener": { "tcp": listener }, "disable_clustering": true }).to_string(),
        )?;
        let mut command = conda("vault")?;
        command.current_dir(&home).env("HOME", home.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command.args(["server", "-dev", "-dev-no-store-token", "-config=vault.json", "-log-level=warn"]);
        command.args([format!("-dev-root-token-id={ROOT}"), format!("-dev-listen-address=127.0.0.1:{port}")]);
        let mut process = Process::spawn(&mut command)?;
        process.wait_for(|| get(port, "/v1/secret/config").header("x-vault-token", ROOT).ask()?.ok())?;
        let vault = Self { port, tls_port, process, home };
        vault.post("sys/mounts/kv1", json!({ "type": "kv" }))?;
        Ok(vault)
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Result<Value> {
        let reply = post(self.port, &format!("/v1/{path}")).header("x-vault-token", ROOT).json(&body).ask()?;
        ensure!(reply.status < 300, "{path}: {}", reply.text());
        Ok(reply.json().unwrap_or_default())
    }

    /// Makes a policy that may read these paths.
    pub(crate) fn policy(&self, name: &str, paths: &[&str]) -> Result<()> {
        let rules: Vec<_> =
            paths.iter().map(|path| format!("path \"{path}\" {{ capabilities = [\"read\"] }}")).collect();
        self.post(&format!("sys/policies/acl/{name}"), json!({ "policy": rules.join("\n") })).map(drop)
    }

    pub(crate) fn token(&self, policy: &str, life: &str) -> Result<String> {
        let made = self.post("auth/token/create", json!({ "policies": [policy], "ttl": life }))?;
        Ok(made["auth"]["client_token"].as_str().context("no token")?.to_owned())
    }

    /// The settings that serve from here, with `more` of Vault's.
    pub(crate) fn settings(&self, more: &str) -> String {
        format!("spring.profiles.active: vault\nspring.cloud.config.server.vault: {{port: {}, {more}}}\n", self.port)
    }
}
