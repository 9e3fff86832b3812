//! Joins each adapter to a port.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::ConnectInfo;
use confluo_nacos::Nacos;
use confluo_spring::Spring;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::service::Service;
use hyper::{Request, Response};
use hyper_util::service::TowerToHyperService;
use tokio_util::sync::CancellationToken;

use super::listen::{Handler, Protocol, Stream};

impl Handler for Spring {
    type Body = Full<Bytes>;

    fn handle(
        &self,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> impl Future<Output = Response<Self::Body>> + Send {
        self.serve(request, peer.ip())
    }
}

impl Handler for Nacos {
    type Body = Full<Bytes>;

    fn handle(
        &self,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> impl Future<Output = Response<Self::Body>> + Send {
        self.serve_http(request, peer)
    }
}

/// Its connections end on [`Nacos::shut_down`], which first asks the clients to go elsewhere.
impl Protocol for Nacos {
    const ALPN: &[u8] = b"h2";

    fn serve(&self, stream: impl Stream, peer: SocketAddr, _: &CancellationToken) -> impl Future<Output = ()> + Send {
        self.serve_grpc(stream, peer)
    }
}

impl Handler for Router {
    type Body = axum::body::Body;

    async fn handle(&self, mut request: Request<Incoming>, peer: SocketAddr) -> Response<Self::Body> {
        request.extensions_mut().insert(ConnectInfo(peer));
        let Ok(response) = TowerToHyperService::new(self.clone()).call(request).await;
        response
    }
}
