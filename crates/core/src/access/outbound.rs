//! The addresses that the server may call. Instances name their own, so none is called unless the operator allows it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::Deserialize;
use tokio::net::{TcpStream, lookup_host};

use super::network::contains;
use super::{Cidr, CidrError};

/// Ranges of addresses. Empty allows none.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct AllowList(Arc<[Cidr]>);

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// Nothing was sent.
    #[error("the address is not in confluo.outbound.allow")]
    NotAllowed,
    /// The name does not resolve, or the host does not answer.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl TryFrom<Vec<String>> for AllowList {
    type Error = CidrError;

    fn try_from(ranges: Vec<String>) -> Result<Self, CidrError> {
        ranges.iter().map(|range| range.parse()).collect::<Result<_, _>>().map(Self)
    }
}

impl AllowList {
    /// Whether nothing may be called.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The allowed addresses of `host`. Connect to these, not to the name, which may resolve differently next time.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, CallError> {
        if self.is_empty() {
            return Err(CallError::NotAllowed);
        }
        let found = lookup_host((host, port)).await?;
        let allowed: Vec<_> = found.filter(|found| contains(&self.0, found.ip().to_canonical())).collect();
        if allowed.is_empty() { Err(CallError::NotAllowed) } else { Ok(allowed) }
    }

    /// Connects to the first allowed address of `host` that answers.
    pub async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, CallError> {
        Ok(TcpStream::connect(&self.resolve(host, port).await?[..]).await?)
    }
}
