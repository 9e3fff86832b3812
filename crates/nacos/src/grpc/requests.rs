//! What each request does: who is asking, and where it goes.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

use confluo_core::access::Caller;
use confluo_protocol::nacos::session::ServerCheckResponse;
use confluo_protocol::nacos::{ACCESS_TOKEN, Payload, Reply, code};

use super::answer::{Answer, Kind, Refusal};
use super::naming;
use super::query::query;
use super::session::Session;
use crate::Shared;

/// The largest body of any request but a publish. A listen to 3,000 of the longest names fits.
const MAX_BODY: usize = 2 << 20;
/// How much of an unknown type's name is repeated in its refusal.
const MAX_NAME_SHOWN: usize = 80;

/// A write on its way to the store.
pub(super) type Writing = Pin<Box<dyn Future<Output = Answer> + Send>>;

pub(super) enum Handling {
    Done(Answer),
    /// The request, given back.
    NeedsSession(Payload),
    Writing(Writing),
}

/// The client at the other end of a connection.
pub(super) struct Peer {
    pub(super) shared: Arc<Shared>,
    pub(super) address: SocketAddr,
    connected_ms: u128,
    pub(super) session: Option<Session>,
    /// Whether it has ever shown a valid token. That allows it more memory, and nothing else.
    pub(super) is_known: bool,
    /// Whether it has sent anything since the last tick.
    pub(super) heard: bool,
}

impl Peer {
    pub(super) fn new(shared: Arc<Shared>, address: SocketAddr) -> Self {
        let connected_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        Self { shared, address, connected_ms, session: None, is_known: false, heard: false }
    }

    /// The user whose token the request carries.
    pub(super) fn caller(&mut self, request: &Payload) -> Result<Caller, Refusal> {
        let caller = self.shared.access.by_token(request.header(ACCESS_TOKEN), self.address.ip());
        self.is_known |= caller.is_ok();
        Ok(caller?)
    }

    pub(super) fn handle(&mut self, request: Payload) -> Handling {
        let kind = Kind::of(&request);
        Handling::Done(match kind {
            Kind::ServerCheck => self.server_check(),
            _ if self.session.is_none() => return Handling::NeedsSession(request),
            Kind::HealthCheck => kind.conclude(Ok(())),
            Kind::Other => kind.refuse(unsupported(request.kind())),
            _ => {
                return self
                    .handle_guarded(kind, &request)
                    .unwrap_or_else(|refusal| Handling::Done(kind.refuse(refusal)));
            }
        })
    }

    fn server_check(&self) -> Answer {
        let connection_id = format!("{}_{}_{}", self.connected_ms, self.address.ip(), self.address.port());
        let response = ServerCheckResponse { connection_id, support_ability_negotiation: true };
        Kind::ServerCheck.answer(Payload::reply(&Reply::ok(response)).frame())
    }

    /// A stranger's body is never parsed.
    fn handle_guarded(&mut self, kind: Kind, request: &Payload) -> Result<Handling, Refusal> {
        let caller = self.caller(request)?;
        if kind != Kind::Publish && request.json().len() > MAX_BODY {
            return Err(Refusal::new(code::INVALID, format!("a {} may have {MAX_BODY} bytes", kind.name())));
        }
        let ip = self.address.ip();
        let answer = match (kind, &mut self.session) {
            (Kind::Publish, _) => {
                let (shared, body) = (self.shared.clone(), request.body()?);
                return Ok(writing(kind, async move { Ok(shared.publish(&caller, ip, body).await?) }));
            }
            (Kind::Remove, _) => {
                let (shared, body) = (self.shared.clone(), request.body()?);
                return Ok(writing(kind, async move { Ok(shared.remove(&caller, ip, body).await?) }));
            }
            (Kind::Query, Some(session)) => {
                kind.answer(query(&self.shared.configs, &caller, session.client(), &request.body()?)?)
            }
            (Kind::Listen, Some(session)) => {
                kind.answer(Payload::reply(&session.listen(&caller, request.body()?)?).frame())
            }
            (Kind::FuzzyWatch, Some(session)) => kind.conclude(session.watch(caller, &request.body()?)),
            (_, Some(session)) => return naming::handle(session.naming(), caller, ip, kind, request),
            (_, None) => return Err(unsupported(request.kind())),
        };
        Ok(Handling::Done(answer))
    }
}

fn writing(kind: Kind, write: impl Future<Output = Result<(), Refusal>> + Send + 'static) -> Handling {
    Handling::Writing(Box::pin(async move { kind.conclude(write.await) }))
}

fn unsupported(name: &str) -> Refusal {
    let shown = &name[..name.floor_char_boundary(MAX_NAME_SHOWN)];
    Refusal::new(code::NO_HANDLER, format!("{shown} is not supported"))
}
