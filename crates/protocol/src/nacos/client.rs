//! A client for one session. Timeouts, logging in and reconnecting are left to its user.

use bytes::Bytes;
use h2::SendStream;
use tokio::io::{AsyncRead, AsyncWrite};

use super::session::{
    Abilities, ClientDetectionRequest, ConnectionSetupRequest, ErrorResponse, HealthCheckRequest, ServerCheckRequest,
    SetupAckRequest,
};
use super::{ACCESS_TOKEN, CALL_PATH, Call, Message, Payload, PayloadError, Reply, STREAM_PATH, Status, code};
use crate::grpc::{Channel, ChannelError, Incoming};

/// How many health checks may overtake the setup, on a server that neither acks it nor holds them.
const MAX_EARLY_CHECKS: usize = 100;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Channel(#[from] ChannelError),
    #[error(transparent)]
    Payload(#[from] PayloadError),
    /// The server's own answer, with one of the [`code`]s.
    #[error("{message} (code {code})")]
    Refused { code: i32, message: String },
    #[error("the server sent {found} in place of {expected}")]
    Unexpected { expected: &'static str, found: String },
}

impl Error {
    /// The code that the server answered with, if it answered.
    pub fn code(&self) -> Option<i32> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }
}

/// Makes calls. The session ends when its [`Pushes`] are dropped.
#[derive(Clone)]
pub struct Session {
    channel: Channel,
    token: Option<Bytes>,
}

impl Session {
    /// Connects on `io` to the server at `authority`. Until [`Self::set_up`], only a server check is answered.
    pub async fn connect<T>(io: T, authority: &str) -> Result<Self, Error>
    where
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        Ok(Self { channel: Channel::open(io, authority).await?, token: None })
    }

    /// Opens the session. The server matches `client_ip` against beta releases.
    pub async fn set_up(&self, setup: &ConnectionSetupRequest, client_ip: &str) -> Result<Pushes, Error> {
        let negotiates = self.call(&ServerCheckRequest {}).await?.support_ability_negotiation;
        let (outgoing, incoming) = self.channel.stream(STREAM_PATH).await?;
        let mut pushes = Pushes { outgoing, incoming, abilities: Abilities::new(), _channel: self.channel.clone() };
        pushes.send(&Payload::request(setup, "").with_client_ip(client_ip.to_owned()))?;
        if negotiates && setup.ability_table.is_some() {
            let ack = pushes.next_payload().await?.ok_or(ChannelError::NoAnswer)?;
            pushes.abilities = expect::<SetupAckRequest>(&ack)?.ability_table;
            return Ok(pushes);
        }
        for _ in 1..MAX_EARLY_CHECKS {
            match self.call(&HealthCheckRequest {}).await {
                Err(error) if error.code() == Some(code::NO_SESSION) => {}
                checked => return checked.map(|_| pushes),
            }
        }
        self.call(&HealthCheckRequest {}).await.map(|_| pushes)
    }

    /// The same session, with the token from a login on each call.
    pub fn with_token(self, token: &str) -> Self {
        Self { token: Some(token.to_owned().into()), ..self }
    }

    /// Makes a call and parses its answer.
    pub async fn call<T: Call>(&self, request: &T) -> Result<T::Response, Error> {
        parse::<T>(&self.send(self.frame(Payload::request(request, ""))).await?)
    }

    /// Adds the session's headers to a request and encodes it, to be sent any number of times.
    pub fn frame(&self, request: Payload) -> Bytes {
        match &self.token {
            Some(token) => request.with_header(ACCESS_TOKEN, token.clone()).frame(),
            None => request.frame(),
        }
    }

    /// Sends an encoded request and returns its answer, whatever that says.
    pub async fn send(&self, framed: Bytes) -> Result<Payload, Error> {
        Ok(Payload::decode(self.channel.unary(CALL_PATH, framed).await?)?)
    }
}

/// Reads the answer to a `T`.
pub fn parse<T: Call>(answer: &Payload) -> Result<T::Response, Error> {
    let status = answer.status()?;
    if !status.is_ok() || answer.kind() == ErrorResponse::TYPE {
        return Err(Error::Refused { code: status.error_code, message: status.message });
    }
    expect(answer)
}

/// Reads a message that must be a `T`.
pub fn expect<T: Message>(payload: &Payload) -> Result<T, Error> {
    if payload.kind() != T::TYPE {
        return Err(Error::Unexpected { expected: T::TYPE, found: payload.kind().to_owned() });
    }
    Ok(payload.body()?)
}

/// What the server sends unasked. Keep reading it, or the server takes the session for dead.
pub struct Pushes {
    outgoing: SendStream<Bytes>,
    incoming: Incoming,
    abilities: Abilities,
    _channel: Channel,
}

impl Pushes {
    /// What the server said that it can do.
    pub fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    /// The next push, or `None` when the server has ended the session. Probes are answered here. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Payload>, Error> {
        loop {
            match self.next_payload().await? {
                Some(probe) if probe.kind() == ClientDetectionRequest::TYPE => {
                    self.ack::<ClientDetectionRequest>(&probe)?
                }
                other => return Ok(other),
            }
        }
    }

    /// The next push of any type, probes included.
    pub async fn next_payload(&mut self) -> Result<Option<Payload>, Error> {
        Ok(self.incoming.next().await?.map(Payload::decode).transpose()?)
    }

    /// Tells the server that `push` has arrived.
    pub fn ack<T: Call>(&mut self, push: &Payload) -> Result<(), Error> {
        let status = Status { request_id: push.status()?.request_id, ..Status::ok() };
        self.send(&Payload::reply(&Reply { status, body: T::Response::default() }))
    }

    /// Sends any message on the stream.
    pub fn send(&mut self, message: &Payload) -> Result<(), Error> {
        Ok(self.outgoing.send_data(message.frame(), false).map_err(ChannelError::from)?)
    }
}
