//! The stream that a session lives on: its setup and acks come in, and pushes go out.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use confluo_protocol::nacos::naming::PERSISTENT_BY_GRPC;
use confluo_protocol::nacos::session::{ConnectResetRequest, ConnectionSetupRequest, FUZZY_WATCH, SetupAckRequest};
use confluo_protocol::nacos::{Message, Payload, PayloadError};
use h2::SendStream;

use super::requests::Peer;
use super::session::Session;
use super::wire::{self, Reader};

/// The largest setup or ack. Neither carries credentials, so anyone may send one.
const MAX_MESSAGE: usize = 32 << 10;
/// The id of pushes whose ack nobody waits for. Those of the others count from 1.
const UNTRACKED: &str = "0";

pub(super) struct Stream {
    reader: Reader,
    out: SendStream<Bytes>,
}

impl Stream {
    pub(super) fn new(reader: Reader, out: SendStream<Bytes>) -> Self {
        Self { reader, out }
    }

    /// Takes in what the client has sent. Ready means that the stream is over.
    pub(super) fn poll_read(&mut self, cx: &mut Context<'_>, peer: &mut Peer) -> Poll<()> {
        while let Ok(Some(message)) = ready!(self.reader.poll_next(cx, MAX_MESSAGE)) {
            peer.heard = true;
            if let Err(error) = Payload::decode(message).and_then(|payload| self.receive(cx, peer, &payload)) {
                tracing::debug!(address = %peer.address, %error, "a message on a Nacos stream was skipped");
            }
        }
        Poll::Ready(())
    }

    fn receive(&mut self, cx: &Context<'_>, peer: &mut Peer, payload: &Payload) -> Result<(), PayloadError> {
        match &mut peer.session {
            // Go and Python ack under the wrong type, so whatever follows the setup is taken for an ack.
            Some(session) => session.acked(&payload.status()?),
            None if payload.kind() == ConnectionSetupRequest::TYPE => {
                let setup: ConnectionSetupRequest = payload.body()?;
                if setup.ability_table.is_some() {
                    let abilities = [FUZZY_WATCH, PERSISTENT_BY_GRPC].map(|name| (name.to_owned(), true));
                    let ack = SetupAckRequest { ability_table: abilities.into() };
                    self.send(Payload::request(&ack, UNTRACKED).frame());
                }
                peer.session = Some(Session::new(peer, &setup, payload.client_ip(), cx.waker().clone()));
            }
            None => {}
        }
        Ok(())
    }

    /// Sends pushes for as long as the client's window has room. The rest wait, at most one for each subject.
    pub(super) fn push(&mut self, cx: &mut Context<'_>, session: &mut Session) {
        while session.pushes.has_unsent() {
            self.out.reserve_capacity(1);
            while self.out.capacity() == 0 {
                let Poll::Ready(Some(Ok(_))) = self.out.poll_capacity(cx) else { return };
            }
            session.next_push().into_iter().for_each(|push| self.send(push));
        }
    }

    /// Asks the client to reconnect, and fails the stream for the SDKs that ignore the request. After a clean end
    /// Python would not reconnect, and would hear nothing until its sweep five minutes later.
    pub(super) fn reset(mut self) {
        self.send(Payload::request(&ConnectResetRequest {}, UNTRACKED).frame());
        let _ = wire::break_off(&mut self.out);
    }

    pub(super) fn end(mut self) {
        let _ = wire::end(&mut self.out);
    }

    /// If the stream was reset, the next read finds that out.
    fn send(&mut self, message: Bytes) {
        let _ = self.out.send_data(message, false);
    }
}
