//! Nacos's gRPC calls on the loopback address, for configurations in the default namespace and group.

use std::net::Ipv4Addr;

use anyhow::Result;
use confluo_protocol::nacos::client::{Pushes, Session};
use confluo_protocol::nacos::config::{
    ConfigBatchListenRequest, ConfigPublishRequest, ConfigQueryRequest, ConfigQueryResponse, ListenContext,
};
use confluo_protocol::nacos::session::ConnectionSetupRequest;
use confluo_protocol::nacos::{GRPC_PORT_OFFSET, code};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

pub(crate) const GROUP: &str = "DEFAULT_GROUP";

/// A runtime on the calling thread alone.
pub(crate) fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

/// Runs the tasks at once and gives their results in order, or the first error.
pub(crate) async fn all<T: Send + 'static>(
    tasks: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let mut running: JoinSet<_> =
        tasks.into_iter().enumerate().map(|(n, task)| async move { (n, task.await) }).collect();
    let mut results = Vec::new();
    while let Some((n, result)) = running.join_next().await.transpose()? {
        results.push((n, result?));
    }
    results.sort_by_key(|(n, _)| *n);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

pub(crate) async fn connect(port: u16) -> Result<TcpStream> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// One session, on a connection of its own.
pub(crate) struct Client {
    pub(crate) session: Session,
    pub(crate) pushes: Pushes,
}

impl Client {
    /// Opens a session with the server whose HTTP port is `port`.
    pub(crate) async fn open(port: u16) -> Result<Self> {
        let port = port + GRPC_PORT_OFFSET;
        let session = Session::connect(connect(port).await?, &format!("127.0.0.1:{port}")).await?;
        let labels = [("source", "sdk"), ("module", "config")].map(|(name, value)| (name.into(), Some(value.into())));
        let setup = ConnectionSetupRequest { labels: labels.into(), ..Default::default() };
        Ok(Self { pushes: session.set_up(&setup, "127.0.0.1").await?, session })
    }

    /// Publishes as plain text.
    pub(crate) async fn publish(&self, data_id: &str, content: String) -> Result<()> {
        self.session.call(&publish_request(data_id, content)).await?;
        Ok(())
    }

    /// `None` if there is no such configuration.
    pub(crate) async fn query(&self, data_id: &str) -> Result<Option<ConfigQueryResponse>> {
        match self.session.call(&query_request(data_id)).await {
            Err(error) if error.code() == Some(code::NOT_FOUND) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    /// `None` if there is no such configuration.
    pub(crate) async fn content(&self, data_id: &str) -> Result<Option<String>> {
        Ok(self.query(data_id).await?.and_then(|found| found.content))
    }

    /// Listens to data ids, each with the md5 that is held, and gives those that differ already.
    pub(crate) async fn listen(&self, held: impl IntoIterator<Item = (String, String)>) -> Result<Vec<String>> {
        let context = |(data_id, md5)| ListenContext { data_id, group: GROUP.into(), tenant: String::new(), md5 };
        let config_listen_contexts = held.into_iter().map(context).collect();
        let answer =
            self.session.call(&ConfigBatchListenRequest { listen: Some(true), config_listen_contexts }).await?;
        Ok(answer.changed_configs.into_iter().map(|changed| changed.data_id).collect())
    }
}

pub(crate) fn query_request(data_id: &str) -> ConfigQueryRequest {
    ConfigQueryRequest { data_id: data_id.into(), group: GROUP.into(), ..Default::default() }
}

pub(crate) fn publish_request(data_id: &str, content: String) -> ConfigPublishRequest {
    ConfigPublishRequest { data_id: data_id.into(), group: GROUP.into(), content, ..Default::default() }
}
