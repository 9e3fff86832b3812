//! The client's side of one gRPC connection.

use std::sync::Arc;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Request, Uri, header};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;

use super::{CONTENT_TYPE, Deframer, FrameError, MESSAGE, STATUS};

/// The largest message that is read. It leaves room for 10 MiB of text in which much is escaped.
const MAX_MESSAGE: usize = 32 << 20;
/// How much the server may send ahead of the reader.
const WINDOW: u32 = 1 << 20;

/// Why a call failed below its messages.
#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error(transparent)]
    Transport(#[from] h2::Error),
    #[error(transparent)]
    Address(#[from] http::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("the server answered with gRPC status {code}: {message}")]
    Status { code: String, message: String },
    #[error("the server ended the call with no answer")]
    NoAnswer,
}

/// One HTTP/2 connection, which closes when the last clone is dropped. It does not reconnect.
#[derive(Clone)]
pub struct Channel {
    requests: SendRequest<Bytes>,
    authority: Authority,
    _driver: Arc<Driver>,
}

struct Driver(AbortHandle);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Channel {
    /// Speaks HTTP/2 on `io`, from a task of its own. `authority` is the server's `host:port`.
    pub async fn open<T>(io: T, authority: &str) -> Result<Self, ChannelError>
    where
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let authority = authority.parse().map_err(http::Error::from)?;
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW).enable_push(false);
        let (requests, connection) = builder.handshake(io).await?;
        Ok(Self { requests, authority, _driver: Arc::new(Driver(tokio::spawn(connection).abort_handle())) })
    }

    /// Sends one [framed](super::frame) message and returns the answer, without its prefix.
    pub async fn unary(&self, path: &'static str, framed: Bytes) -> Result<Bytes, ChannelError> {
        let (mut outgoing, mut incoming) = self.stream(path).await?;
        outgoing.send_data(framed, true)?;
        let answer = incoming.next().await?.ok_or(ChannelError::NoAnswer)?;
        while incoming.next().await?.is_some() {}
        Ok(answer)
    }

    /// Opens a call on which both sides send any number of messages.
    pub async fn stream(&self, path: &'static str) -> Result<(SendStream<Bytes>, Incoming), ChannelError> {
        let uri = Uri::builder().scheme(Scheme::HTTP).authority(self.authority.clone());
        let request = Request::post(uri.path_and_query(PathAndQuery::from_static(path)).build()?)
            .header(header::CONTENT_TYPE, CONTENT_TYPE)
            .header(header::TE, HeaderValue::from_static("trailers"))
            .body(())?;
        let (response, outgoing) = self.requests.clone().ready().await?.send_request(request, false)?;
        Ok((outgoing, Incoming { response, body: None, deframer: Deframer::default() }))
    }
}

/// The server's messages on one call.
pub struct Incoming {
    response: ResponseFuture,
    body: Option<RecvStream>,
    deframer: Deframer,
}

impl Incoming {
    /// The next message, or `None` once the call has ended well. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Bytes>, ChannelError> {
        let body = match &mut self.body {
            Some(body) => body,
            None => {
                let (head, body) = (&mut self.response).await?.into_parts();
                check(&head.headers)?;
                self.body.insert(body)
            }
        };
        loop {
            if let Some(message) = self.deframer.pop(MAX_MESSAGE)? {
                return Ok(Some(message));
            }
            let Some(chunk) = body.data().await.transpose()? else {
                return body.trailers().await?.as_ref().map_or(Ok(()), check).map(|()| None);
            };
            body.flow_control().release_capacity(chunk.len())?;
            self.deframer.push(chunk);
        }
    }
}

fn check(headers: &HeaderMap) -> Result<(), ChannelError> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    match headers.get(STATUS) {
        Some(code) if code != "0" => {
            Err(ChannelError::Status { code: text(code), message: headers.get(MESSAGE).map(text).unwrap_or_default() })
        }
        _ => Ok(()),
    }
}
