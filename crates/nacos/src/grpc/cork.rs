//! Gathers what `h2` writes, so that it reaches the socket in one call.
//!
//! `h2` writes and flushes after each data frame: twice for an answer of 1 KB, eight times for 100 KB. One system call
//! costs more than copying all of that.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// The most that is gathered, and so the most that is kept for a client that does not read.
const MAX_GATHERED: usize = 256 << 10;

thread_local! {
    /// The buffer goes from one connection to the next, so an idle connection has none.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A socket whose flush does nothing. `h2` owns one handle, and the connection calls [`Self::poll_send`] on another.
pub(super) struct Cork<T>(Arc<Mutex<Inner<T>>>);

struct Inner<T> {
    io: T,
    gathered: Vec<u8>,
    sent: usize,
}

impl<T: AsyncWrite + Unpin> Cork<T> {
    pub(super) fn pair(io: T) -> (Self, Self) {
        let inner = Arc::new(Mutex::new(Inner { io, gathered: Vec::new(), sent: 0 }));
        (Self(inner.clone()), Self(inner))
    }

    /// Sends all that has been written.
    pub(super) fn poll_send(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().poll_send(cx)
    }
}

impl<T: AsyncWrite + Unpin> Inner<T> {
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.gathered.is_empty() {
            return Poll::Ready(Ok(()));
        }
        while self.sent < self.gathered.len() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.gathered[self.sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.sent += written,
            }
        }
        ready!(Pin::new(&mut self.io).poll_flush(cx))?;
        self.sent = 0;
        self.gathered.clear();
        SPARE.set(mem::take(&mut self.gathered));
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Cork<T> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().io).poll_read(cx, into)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Cork<T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut inner = self.0.lock();
        if inner.gathered.len() == MAX_GATHERED {
            ready!(inner.poll_send(cx))?;
        }
        if inner.gathered.is_empty() {
            inner.gathered = SPARE.take();
        }
        let before = inner.gathered.len();
        for part in parts {
            let room = MAX_GATHERED - inner.gathered.len();
            inner.gathered.extend_from_slice(&part[..part.len().min(room)]);
        }
        Poll::Ready(Ok(inner.gathered.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut inner = self.0.lock();
        ready!(inner.poll_send(cx))?;
        Pin::new(&mut inner.io).poll_shutdown(cx)
    }
}
