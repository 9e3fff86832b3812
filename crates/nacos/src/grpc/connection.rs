//! One connection from its first byte to its end: HTTP/2, liveness and shutdown.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use confluo_protocol::nacos::{CALL_PATH, STREAM_PATH};
use h2::RecvStream;
use h2::server::{Builder, SendResponse};
use http::Request;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep, timeout};

use super::calls::Calls;
use super::cork::Cork;
use super::metrics::{Ending, Held};
use super::pushes::Subject;
use super::requests::Peer;
use super::signal::{Signal, when_woken};
use super::stream::Stream;
use super::wire::{self, Reader};
use crate::Shared;

/// The calls that may be open at once. Clients queue any more.
const MAX_CALLS: u32 = 64;
/// The most bytes of HTTP/2 headers on a call. Nacos's own headers travel in the message.
const MAX_HEADER_BYTES: u32 = 8 << 10;
/// How much a client may send ahead. It is read at once, so this is not what a connection may hold.
const WINDOW: u32 = 1 << 20;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Silence and retries are counted in ticks, so that a request touches neither a clock nor a timer.
const TICK: Duration = Duration::from_secs(5);
const SILENT_TICKS_TO_PROBE: u8 = 4;
/// A connection with no session counts as silent, whatever it sends.
const SILENT_TICKS_TO_CLOSE: u8 = 6;
/// How long calls in flight may take once the server is stopping.
const GRACE: Duration = Duration::from_secs(3);

/// What interrupts a connection's ordinary work.
enum Alert {
    Tick,
    Rights,
    Stop,
}

/// Serves one connection until it ends.
pub(crate) async fn serve<T: AsyncRead + AsyncWrite + Unpin>(shared: &Arc<Shared>, io: T, address: SocketAddr) {
    let _counted = Held::new(&shared.grpc.connections);
    let signal = Signal::new();
    // Boxed, so that the handshake's state is not part of the connection for all its life.
    let Some(mut connection) = Box::pin(Connection::accept(shared, io, address)).await else { return };
    let mut rights = shared.access.watch();
    let mut tick = std::pin::pin!(sleep(TICK));
    let mut stopping = false;
    let ending = loop {
        let alert = when_woken(async {
            tokio::select! {
                () = &mut tick => Alert::Tick,
                Ok(()) = rights.changed() => Alert::Rights,
                () = shared.stopped(), if !stopping => Alert::Stop,
            }
        });
        let alert = tokio::select! {
            biased;
            ending = poll_fn(|task| signal.poll(task, |cx| connection.step(cx, &signal))) => break ending,
            // The work above may have used up the task's budget, and a busy client must not put off its timer.
            alert = tokio::task::unconstrained(alert) => alert,
        };
        match alert {
            Alert::Tick if stopping => break Ending::Closed,
            Alert::Tick if !connection.tick() => break Ending::Silent,
            Alert::Tick => tick.as_mut().reset(Instant::now() + TICK),
            Alert::Rights => connection.peer.session.iter_mut().for_each(|session| session.check_rights()),
            Alert::Stop => {
                stopping = true;
                tick.as_mut().reset(Instant::now() + GRACE);
                connection.stop();
            }
        }
        signal.waker().wake_by_ref();
    };
    shared.grpc.ended(ending);
    tracing::debug!(%address, ?ending, "a Nacos connection ended");
}

struct Connection<T> {
    h2: h2::server::Connection<Cork<T>, Bytes>,
    cork: Cork<T>,
    peer: Peer,
    calls: Calls,
    stream: Option<Stream>,
    silent_ticks: u8,
}

impl<T: AsyncRead + AsyncWrite + Unpin> Connection<T> {
    async fn accept(shared: &Arc<Shared>, io: T, address: SocketAddr) -> Option<Box<Self>> {
        let (cork, corked) = Cork::pair(io);
        let handshake = Builder::new()
            .max_concurrent_streams(MAX_CALLS + 1)
            .max_header_list_size(MAX_HEADER_BYTES)
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .handshake(corked);
        let mut handshake = std::pin::pin!(timeout(HANDSHAKE_TIMEOUT, handshake));
        let handshake = poll_fn(|cx| {
            let outcome = handshake.as_mut().poll(cx);
            // Our settings go out first. A failure shows again at the next read.
            let _ = cork.poll_send(cx);
            outcome
        });
        let h2 = tokio::select! {
            outcome = handshake => outcome.ok()?,
            () = shared.stopped() => return None,
        };
        let h2 = h2.inspect_err(|error| tracing::debug!(%address, %error, "not a gRPC client")).ok()?;
        let peer = Peer::new(shared.clone(), address);
        Some(Box::new(Self { h2, cork, peer, calls: Calls::default(), stream: None, silent_ticks: 0 }))
    }

    /// Does all that can be done now. Ready means that the connection is over.
    fn step(&mut self, cx: &mut Context<'_>, signal: &Signal) -> Poll<Ending> {
        loop {
            signal.clear();
            match self.h2.poll_accept(cx) {
                Poll::Ready(Some(Ok((request, respond)))) => self.open(cx, request, respond),
                Poll::Ready(Some(Err(error))) if !error.is_io() => return Poll::Ready(Ending::Broken),
                Poll::Ready(_) => return Poll::Ready(Ending::Closed),
                Poll::Pending => break,
            }
        }
        if let Some(stream) = &mut self.stream
            && stream.poll_read(cx, &mut self.peer).is_ready()
        {
            self.end_session();
        }
        self.calls.poll(cx, &mut self.peer);
        if let Some((stream, session)) = self.stream.as_mut().zip(self.peer.session.as_mut()) {
            session.read_mailbox();
            if session.pushes.is_overfull() {
                return Poll::Ready(Ending::Behind);
            }
            stream.push(cx, session);
        }
        if !signal.is_woken() && matches!(self.cork.poll_send(cx), Poll::Ready(Err(_))) {
            return Poll::Ready(Ending::Closed);
        }
        Poll::Pending
    }

    fn open(&mut self, cx: &mut Context<'_>, request: Request<RecvStream>, mut respond: SendResponse<Bytes>) {
        let (head, body) = request.into_parts();
        match head.uri.path() {
            CALL_PATH => self.calls.open(cx, &mut self.peer, Reader::new(body), respond),
            STREAM_PATH => {
                self.end_session();
                self.stream = wire::begin(&mut respond).ok().map(|out| Stream::new(Reader::new(body), out));
            }
            _ => drop(wire::no_such_method(&mut respond)),
        }
    }

    fn end_session(&mut self) {
        self.peer.session = None;
        self.stream.take().into_iter().for_each(Stream::end);
    }

    /// False if the client has been silent for too long.
    fn tick(&mut self) -> bool {
        let heard = std::mem::take(&mut self.peer.heard) && self.peer.session.is_some();
        self.silent_ticks = if heard { 0 } else { self.silent_ticks + 1 };
        if let Some(session) = &mut self.peer.session {
            session.pushes.tick(&self.peer.shared.grpc);
            if self.silent_ticks == SILENT_TICKS_TO_PROBE {
                session.pushes.raise(Subject::Probe);
            }
        }
        self.silent_ticks < SILENT_TICKS_TO_CLOSE
    }

    /// Sends the client elsewhere. The session stays, for the calls that are already on their way.
    fn stop(&mut self) {
        self.stream.take().into_iter().for_each(Stream::reset);
        self.h2.graceful_shutdown();
    }
}
