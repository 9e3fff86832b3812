//! The unary calls that are open on a connection, and the memory that they may hold.
//!
//! Most calls arrive whole and are answered on the spot. Only the others are kept here.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use confluo_protocol::grpc::FrameError;
use confluo_protocol::nacos::{Payload, code};
use h2::server::SendResponse;
use tokio::time::{Sleep, sleep};

use super::answer::{Answer, Kind, Refusal};
use super::requests::{Handling, Peer, Writing};
use super::wire::{self, Reader};

/// The largest request, as in Nacos and its SDKs.
const MAX_MESSAGE: usize = 10 << 20;
/// The bytes that a connection's open calls may hold, until it has shown a valid token and afterwards.
const MAX_HELD_BY_STRANGER: usize = 64 << 10;
const MAX_HELD: usize = 32 << 20;
/// How long a call waits for the setup that it has overtaken. Older SDKs only sleep 100 ms between the two.
const SETUP_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Call>,
    /// The bytes that they have received.
    held: usize,
}

struct Call {
    reader: Reader,
    respond: SendResponse<Bytes>,
    stage: Stage,
}

enum Stage {
    Reading,
    /// The message is whole. An answer before the end of the client's stream would have to reset that.
    Ending(Bytes),
    AwaitingSetup(Box<Payload>, Pin<Box<Sleep>>),
    Writing(Writing),
}

impl Calls {
    pub(super) fn open(&mut self, cx: &mut Context<'_>, peer: &mut Peer, reader: Reader, respond: SendResponse<Bytes>) {
        let mut call = Call { reader, respond, stage: Stage::Reading };
        if call.stays_open(cx, peer, &mut self.held) {
            self.open.push(call);
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>, peer: &mut Peer) {
        self.open.retain_mut(|call| call.stays_open(cx, peer, &mut self.held));
    }
}

impl Call {
    /// Advances the call, and keeps `held` true.
    fn stays_open(&mut self, cx: &mut Context<'_>, peer: &mut Peer, held: &mut usize) -> bool {
        let before = self.reader.received();
        *held -= before;
        let outcome = self.poll(cx, peer, *held);
        peer.heard |= self.reader.received() != before;
        match outcome {
            Poll::Pending => *held += self.reader.received(),
            Poll::Ready(None) => {}
            Poll::Ready(Some(ref answer)) => {
                peer.shared.grpc.answered(answer);
                // A client that has given up needs no answer.
                let _ = wire::answer(&mut self.respond, answer.message.clone());
            }
        }
        outcome.is_pending()
    }

    /// Gives `None` if the client has cancelled. `others` is what the connection's other calls hold.
    fn poll(&mut self, cx: &mut Context<'_>, peer: &mut Peer, others: usize) -> Poll<Option<Answer>> {
        loop {
            let handling = match &mut self.stage {
                Stage::Reading => {
                    let read = self.reader.poll_next(cx, MAX_MESSAGE);
                    let start =
                        || if let Poll::Ready(Ok(Some(whole))) = &read { whole.clone() } else { self.reader.partial() };
                    if let Some(refused) = refuse_excess(peer, others + self.reader.received(), start) {
                        return Poll::Ready(Some(refused));
                    }
                    match ready!(read) {
                        Ok(Some(message)) => self.stage = Stage::Ending(message),
                        Ok(None) => return Poll::Ready(None),
                        Err(error) => return Poll::Ready(Some(unreadable(&error, self.reader.partial()))),
                    }
                    continue;
                }
                Stage::Ending(message) => {
                    ready!(self.reader.poll_end(cx));
                    match Payload::decode(std::mem::take(message)) {
                        Ok(request) => peer.handle(request),
                        Err(error) => Handling::Done(Kind::Other.refuse(error.into())),
                    }
                }
                Stage::AwaitingSetup(..) | Stage::Writing(_) if self.respond.poll_reset(cx).is_ready() => {
                    return Poll::Ready(None);
                }
                Stage::AwaitingSetup(request, _) if peer.session.is_some() => peer.handle(std::mem::take(request)),
                Stage::AwaitingSetup(_, wait) => {
                    ready!(wait.as_mut().poll(cx));
                    let refusal = Refusal::new(code::NO_SESSION, "this connection has no session: connect again");
                    Handling::Done(Kind::Other.refuse(refusal))
                }
                Stage::Writing(writing) => Handling::Done(ready!(writing.as_mut().poll(cx))),
            };
            self.stage = match handling {
                Handling::Done(answer) => return Poll::Ready(Some(answer)),
                Handling::NeedsSession(request) => Stage::AwaitingSetup(Box::new(request), Box::pin(sleep(SETUP_WAIT))),
                Handling::Writing(writing) => Stage::Writing(writing),
            };
        }
    }
}

/// Refuses the call that makes a connection hold too much. The `start` of its message may have a token that allows more.
fn refuse_excess(peer: &mut Peer, held: usize, start: impl FnOnce() -> Bytes) -> Option<Answer> {
    if held <= if peer.is_known { MAX_HELD } else { MAX_HELD_BY_STRANGER } {
        return None;
    }
    let request = Payload::peek(start()).unwrap_or_default();
    let refusal = if held > MAX_HELD {
        Refusal::new(code::OVER_LIMIT, format!("this connection's open requests exceed {MAX_HELD} bytes"))
    } else {
        peer.caller(&request).err()?
    };
    Some(Kind::of(&request).refuse(refusal))
}

/// The refusal has the request's own type where that can be told, so that Java does not send it all again.
fn unreadable(error: &FrameError, start: Bytes) -> Answer {
    Kind::of(&Payload::peek(start).unwrap_or_default()).refuse(Refusal::new(code::INVALID, error.to_string()))
}
