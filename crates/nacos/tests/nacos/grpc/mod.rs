//! The gRPC protocol. A test that is about time pauses the clock once its writes are done.

mod configs;
mod fuzzy;
mod limits;
mod listening;
mod naming;
mod rights;
mod sessions;

use confluo_protocol::nacos::client::{Error, Pushes, Session, expect};
use confluo_protocol::nacos::config::{
    ConfigBatchListenRequest, ConfigChangeNotifyRequest, ConfigPublishRequest, ConfigQueryRequest, ListenContext,
};
use confluo_protocol::nacos::session::ConnectionSetupRequest;
use confluo_protocol::nacos::{Call, Payload};
use tokio::io::{DuplexStream, duplex};

use crate::support::{PEER, Server};

const GROUP: &str = "DEFAULT_GROUP";

/// A new connection, on which nothing has been said.
fn socket(server: &Server) -> DuplexStream {
    let (ours, theirs) = duplex(64 << 10);
    let nacos = server.nacos.clone();
    tokio::spawn(async move { nacos.serve_grpc(theirs, PEER.into()).await });
    ours
}

async fn connect(server: &Server) -> Session {
    Session::connect(socket(server), "nacos").await.unwrap()
}

struct Client {
    session: Session,
    pushes: Pushes,
}

impl Client {
    async fn open(server: &Server) -> Self {
        Self::set_up(server, &ConnectionSetupRequest::default(), "").await
    }

    async fn log_in(server: &Server, token: &str) -> Self {
        let Self { session, pushes } = Self::open(server).await;
        Self { session: session.with_token(token), pushes }
    }

    async fn set_up(server: &Server, setup: &ConnectionSetupRequest, address: &str) -> Self {
        let session = connect(server).await;
        Self { pushes: session.set_up(setup, address).await.unwrap(), session }
    }

    /// The content, or the error code.
    async fn read(&self, data_id: &str) -> Result<String, i32> {
        self.session.call(&query(data_id)).await.map(|found| found.content.unwrap()).map_err(code_of)
    }

    /// The code and message of a call that must fail.
    async fn refusal<T: Call>(&self, request: &T) -> (i32, String) {
        match self.session.call(request).await {
            Err(Error::Refused { code, message }) => (code, message),
            other => panic!("not refused: {:?}", other.err()),
        }
    }

    /// The answer's type and JSON.
    async fn raw(&self, kind: &'static str, json: impl Into<String>) -> (String, serde_json::Value) {
        let answer = self.session.send(self.session.frame(Payload::new(kind, json.into()))).await.unwrap();
        (answer.kind().to_owned(), answer.body().unwrap())
    }

    /// Listens in the default namespace, holding nothing, and gives the data ids that differ from that.
    async fn listen(&self, data_ids: &[&str]) -> Result<Vec<String>, i32> {
        let answer = self.session.call(&listen(data_ids.iter().map(|data_id| context("", data_id, "")))).await;
        Ok(answer.map_err(code_of)?.changed_configs.into_iter().map(|changed| changed.data_id).collect())
    }

    /// The next push, which must be a `T`. It is acked.
    async fn push<T: Call>(&mut self) -> T {
        let push = self.pushes.next().await.unwrap().unwrap();
        self.pushes.ack::<T>(&push).unwrap();
        expect(&push).unwrap()
    }

    /// The data id in the next push. Pushes come in order, so a later change shows that an earlier one was not pushed.
    async fn changed(&mut self) -> String {
        self.push::<ConfigChangeNotifyRequest>().await.data_id
    }
}

fn code_of(error: Error) -> i32 {
    error.code().unwrap_or_else(|| panic!("no answer: {error}"))
}

fn query(data_id: &str) -> ConfigQueryRequest {
    ConfigQueryRequest { data_id: data_id.into(), group: GROUP.into(), ..Default::default() }
}

fn publish(data_id: &str, content: &str) -> ConfigPublishRequest {
    ConfigPublishRequest { data_id: data_id.into(), group: GROUP.into(), content: content.into(), ..Default::default() }
}

fn context(tenant: &str, data_id: &str, md5: &str) -> ListenContext {
    ListenContext { data_id: data_id.into(), group: GROUP.into(), tenant: tenant.into(), md5: md5.into() }
}

fn listen(contexts: impl IntoIterator<Item = ListenContext>) -> ConfigBatchListenRequest {
    ConfigBatchListenRequest { listen: None, config_listen_contexts: contexts.into_iter().collect() }
}
