//! One etcd node, and the two calls of its gRPC API that the comparison needs.

use std::process::Command;

use anyhow::{Context, Result};
use confluo_protocol::grpc::{Channel, frame};
use prost::Message;
use tempfile::TempDir;

use crate::support::nacos::connect;
use crate::support::net::{Ask, free_port, get, url};
use crate::support::process::{Core, Process, output};

pub(super) struct Etcd {
    pub(super) process: Process,
    port: u16,
    _home: TempDir,
}

impl Etcd {
    pub(super) fn start() -> Result<Self> {
        output(Command::new("etcd").arg("--version")).context("install etcd (in Debian, `etcd-server`)")?;
        let (port, home) = (free_port()?, TempDir::new()?);
        let (clients, peers) = (url(port, ""), url(free_port()?, ""));
        let mut command = Command::new("etcd");
        command.arg("--data-dir").arg(home.path().join("data")).args([
            format!("--listen-client-urls={clients}"),
            format!("--advertise-client-urls={clients}"),
            format!("--listen-peer-urls={peers}"),
            format!("--initial-advertise-peer-urls={peers}"),
            format!("--initial-cluster=default={peers}"),
            // Like Confluo it keeps every version, and long runs outgrow its default of 2 GiB.
            format!("--quota-backend-bytes={}", 8_u64 << 30),
        ]);
        let mut process = Process::spawn(&mut Core::Server.pin(&command))?;
        process.wait_for(|| get(port, "/health").ask()?.ok())?;
        Ok(Self { process, port, _home: home })
    }

    pub(super) async fn client(&self) -> Result<Client> {
        Ok(Client(Channel::open(connect(self.port).await?, &format!("127.0.0.1:{}", self.port)).await?))
    }
}

pub(super) struct Client(Channel);

impl Client {
    pub(super) async fn put(&self, key: &str, value: String) -> Result<()> {
        self.0.unary("/etcdserverpb.KV/Put", frame(&Request { key: key.to_owned(), value })).await?;
        Ok(())
    }

    pub(super) async fn get(&self, key: &str) -> Result<Option<String>> {
        let request = frame(&Request { key: key.to_owned(), value: String::new() });
        let mut found = RangeResponse::decode(self.0.unary("/etcdserverpb.KV/Range", request).await?)?;
        Ok(found.pairs.pop().map(|pair| pair.value))
    }
}

/// A `PutRequest` and, with no value, a `RangeRequest` for one key.
#[derive(Message)]
struct Request {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RangeResponse {
    #[prost(message, repeated, tag = "2")]
    pairs: Vec<KeyValue>,
}

#[derive(Message)]
struct KeyValue {
    #[prost(string, tag = "5")]
    value: String,
}
