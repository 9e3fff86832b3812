//! Accepts connections on one port, with or without TLS.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A whole fleet connects at once after a restart.
const BACKLOG: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For the head of a request, and so for an idle connection. Longer than load balancers keep one, which is a minute.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// What is spoken on a port.
pub(super) trait Protocol: Send + Sync + 'static {
    const ALPN: &[u8];

    fn serve(&self, stream: impl Stream, peer: SocketAddr, stop: &CancellationToken)
    -> impl Future<Output = ()> + Send;
}

/// Every open connection, and the signal for them to end.
#[derive(Clone, Default)]
pub(super) struct Connections {
    stop: CancellationToken,
    tasks: TaskTracker,
}

pub(super) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Connections {
    /// Serves `listener` in the background until [`Self::close`].
    pub(super) fn accept<P: Protocol>(&self, listener: TcpListener, tls: Option<&ServerConfig>, protocol: P) {
        let tls = tls.cloned().map(|mut config| {
            config.alpn_protocols = vec![P::ALPN.to_vec()];
            TlsAcceptor::from(Arc::new(config))
        });
        let (all, protocol) = (self.clone(), Arc::new(protocol));
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(async move {
            loop {
                let (stream, peer) = match listener.accept().await {
                    Ok(accepted) => accepted,
                    Err(error) => {
                        // Mostly a lack of descriptors, which only time cures.
                        tracing::warn!(%error, "a connection could not be accepted");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                        continue;
                    }
                };
                _ = stream.set_nodelay(true);
                let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
                let (protocol, stop) = (protocol.clone(), all.stop.clone());
                // Two kinds of task, so that a plain connection does not carry the size of a TLS session.
                match tls.clone() {
                    None => all.tasks.spawn(async move {
                        #[cfg(target_os = "linux")]
                        let stream = super::socket::Socket(stream);
                        protocol.serve(stream, peer, &stop).await;
                    }),
                    Some(tls) => all.tasks.spawn(async move {
                        if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                            protocol.serve(stream, peer, &stop).await;
                        }
                    }),
                };
            }
        }));
    }

    /// Stops accepting, and gives the requests under way `grace` to finish. Tells whether they did.
    pub(super) async fn close(&self, grace: Duration) -> bool {
        self.stop.cancel();
        self.tasks.close();
        tokio::time::timeout(grace, self.tasks.wait()).await.is_ok()
    }
}

/// Answers HTTP requests.
pub(super) trait Handler: Send + Sync + 'static {
    type Body: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static;

    fn handle(&self, request: Request<Incoming>, peer: SocketAddr)
    -> impl Future<Output = Response<Self::Body>> + Send;
}

/// HTTP/1.1 for a [`Handler`].
pub(super) struct Http<H>(pub(super) H);

impl<H: Handler> Protocol for Http<H> {
    const ALPN: &[u8] = b"http/1.1";

    async fn serve(&self, stream: impl Stream, peer: SocketAddr, stop: &CancellationToken) {
        let service = service_fn(|request| async move { Ok::<_, Infallible>(self.0.handle(request, peer).await) });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
        // A token of its own, because every poll of a token takes that token's lock.
        if stop.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            // A client that goes away is no fault of the server's.
            _ = connection.await;
        }
    }
}
