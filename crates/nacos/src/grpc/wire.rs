//! gRPC's headers, trailers and messages on one `h2` stream.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use confluo_protocol::grpc::{self, Deframer, FrameError};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, HeaderValue, Response, header};

const OK: HeaderValue = HeaderValue::from_static("0");
const UNIMPLEMENTED: HeaderValue = HeaderValue::from_static("12");
const UNAVAILABLE: HeaderValue = HeaderValue::from_static("14");

/// The client's messages on one stream.
pub(super) struct Reader {
    body: RecvStream,
    deframer: Deframer,
    /// How many bytes have arrived in all.
    received: usize,
}

impl Reader {
    pub(super) fn new(body: RecvStream) -> Self {
        Self { body, deframer: Deframer::default(), received: 0 }
    }

    /// The next message, or `None` once the stream has ended or was reset.
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>, limit: usize) -> Poll<Result<Option<Bytes>, FrameError>> {
        loop {
            if let Some(message) = self.deframer.pop(limit)? {
                return Poll::Ready(Ok(Some(message)));
            }
            let Some(Ok(chunk)) = ready!(self.body.poll_data(cx)) else { return Poll::Ready(Ok(None)) };
            // This fails only for more than was received.
            let _ = self.body.flow_control().release_capacity(chunk.len());
            self.received = self.received.wrapping_add(chunk.len());
            self.deframer.push(chunk);
        }
    }

    /// Whether the client has ended the stream. Anything more that it sends is dropped.
    pub(super) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.body.is_end_stream()
            && let Some(Ok(chunk)) = ready!(self.body.poll_data(cx))
        {
            let _ = self.body.flow_control().release_capacity(chunk.len());
        }
        Poll::Ready(())
    }

    pub(super) fn received(&self) -> usize {
        self.received
    }

    /// As much of the next message as has arrived.
    pub(super) fn partial(&self) -> Bytes {
        self.deframer.partial()
    }
}

fn head() -> Response<()> {
    let mut response = Response::new(());
    response.headers_mut().insert(header::CONTENT_TYPE, grpc::CONTENT_TYPE);
    response
}

/// Starts a response. This and the rest fail only once the client has reset the stream.
pub(super) fn begin(respond: &mut SendResponse<Bytes>) -> Result<SendStream<Bytes>, h2::Error> {
    respond.send_response(head(), false)
}

/// Ends a response. Nacos reports failures inside messages, so the status is OK.
pub(super) fn end(stream: &mut SendStream<Bytes>) -> Result<(), h2::Error> {
    end_with(stream, OK)
}

/// Ends a response as a lost connection would.
pub(super) fn break_off(stream: &mut SendStream<Bytes>) -> Result<(), h2::Error> {
    end_with(stream, UNAVAILABLE)
}

fn end_with(stream: &mut SendStream<Bytes>, status: HeaderValue) -> Result<(), h2::Error> {
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert(grpc::STATUS, status);
    stream.send_trailers(trailers)
}

/// Answers a unary call with a framed message.
pub(super) fn answer(respond: &mut SendResponse<Bytes>, message: Bytes) -> Result<(), h2::Error> {
    let mut stream = begin(respond)?;
    stream.send_data(message, false)?;
    end(&mut stream)
}

/// Answers a call to a method that does not exist.
pub(super) fn no_such_method(respond: &mut SendResponse<Bytes>) -> Result<(), h2::Error> {
    let mut response = head();
    response.headers_mut().insert(grpc::STATUS, UNIMPLEMENTED);
    response
        .headers_mut()
        .insert(grpc::MESSAGE, HeaderValue::from_static("this port serves only Nacos's gRPC methods"));
    respond.send_response(response, true).map(drop)
}
