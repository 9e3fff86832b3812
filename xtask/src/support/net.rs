//! Free ports and HTTP on the loopback address.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;

/// Nacos serves gRPC this far above its HTTP port.
pub(crate) const GRPC_OFFSET: u16 = 1000;

/// A port that is free, as is the one `GRPC_OFFSET` above it. Both lie below the range of outgoing connections.
pub(crate) fn free_port() -> Result<u16> {
    // Each run starts elsewhere, so that two at once seldom race for a port.
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..5000)));
    let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    (0..5000)
        .map(|_| (NEXT.fetch_add(1, Ordering::Relaxed) % 5000) as u16)
        .map(|slot| 20_000 + slot / GRPC_OFFSET * 2 * GRPC_OFFSET + slot % GRPC_OFFSET)
        .find(|&port| is_free(port) && is_free(port + GRPC_OFFSET))
        .context("no free port")
}

pub(crate) fn connect(port: u16) -> Result<TcpStream> {
    Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?)
}

pub(crate) fn url(port: u16, path: &str) -> String {
    format!("http://127.0.0.1:{port}{path}")
}

pub(crate) fn get(port: u16, path: &str) -> RequestBuilder {
    CLIENT.get(url(port, path))
}

pub(crate) fn post(port: u16, path: &str) -> RequestBuilder {
    CLIENT.post(url(port, path))
}

/// The one HTTP client, which ignores any proxy in the environment.
pub(crate) static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let builder = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(60));
    builder.build().expect("these settings are valid")
});

/// A whole response.
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    /// Fails unless the status is 200.
    pub(crate) fn ok(self) -> Result<Self> {
        ensure!(self.status == 200, "status {}: {}", self.status, self.text());
        Ok(self)
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub(crate) fn json(&self) -> Result<serde_json::Value> {
        serde_json::from_slice(&self.body).with_context(|| format!("not JSON: {}", self.text()))
    }
}

pub(crate) trait Ask {
    /// Sends the request and reads the response, whatever its status.
    fn ask(self) -> Result<Reply>;
}

impl Ask for RequestBuilder {
    fn ask(self) -> Result<Reply> {
        let response = self.send()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, body: response.bytes()?.into() })
    }
}
