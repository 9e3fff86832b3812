//! The library's watch, as a stream and as a long poll. The messages are those of [`confluo_protocol::watch`].

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use confluo_core::access::Caller;
use confluo_core::fleet::{self, Arrival, Encoder, Fleet, Wanted, Watcher};
use confluo_core::views::ViewError;
use confluo_protocol::watch::{self, Config, Event, HEARTBEAT, Hello, MAX_REQUEST, Outcome, Report, Request, SILENCE};
use confluo_sources::{Coordinates, Pass};
use http::header::{CONNECTION, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::{Instant, sleep, timeout};

use crate::body::{self, RequestBody};
use crate::environment::{self, Origins};
use crate::failure::Failure;
use crate::{JSON, Reply, Spring};

/// Holds a usual report. Each of many thousand connections has one.
const READ_BUFFER: usize = 256;
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn encoder() -> Encoder {
    Arc::new(|view, layers| match environment::encode(view, layers, Origins::Plain) {
        Ok(encoded) => Ok(encoded.body),
        Err(failure) => Err(ViewError::Broken(failure.message)),
    })
}

/// An instance that has not said yet who it is.
struct Guest {
    fleet: Arc<Fleet>,
    encoder: Encoder,
    caller: Caller,
    address: IpAddr,
    pass: Option<Arc<Pass>>,
}

struct Stream {
    socket: BufReader<TokioIo<Upgraded>>,
    /// What has come of the next message.
    line: Vec<u8>,
}

impl Spring {
    fn guest(&self, head: &Parts, caller: Caller, address: IpAddr) -> Guest {
        Guest {
            fleet: self.fleet.clone(),
            encoder: self.encoder.clone(),
            caller,
            address,
            pass: self.pass(&head.headers),
        }
    }

    pub(crate) fn upgrade(&self, head: &Parts, caller: Caller, address: IpAddr) -> Result<Reply, Failure> {
        let is_asked = head.headers.get(UPGRADE).is_some_and(|protocol| protocol == watch::UPGRADE);
        let upgrade = head.extensions.get::<OnUpgrade>().filter(|_| is_asked).cloned().ok_or_else(|| {
            Failure::new(StatusCode::UPGRADE_REQUIRED, format!("this route takes an upgrade to {}", watch::UPGRADE))
        })?;
        let guest = self.guest(head, caller, address);
        // It ends with the process. The client then finds another server.
        tokio::spawn(async move {
            let Ok(socket) = upgrade.await else { return };
            let socket = BufReader::with_capacity(READ_BUFFER, TokioIo::new(socket));
            if let Err(error) = (Stream { socket, line: Vec::new() }).serve(guest).await {
                tracing::debug!(%address, %error, "a watch has ended");
            }
        });
        let mut reply = Reply::default();
        *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("upgrade"));
        reply.headers_mut().insert(UPGRADE, HeaderValue::from_static(watch::UPGRADE));
        Ok(reply)
    }

    pub(crate) async fn poll(
        &self,
        head: &Parts,
        body: impl RequestBody,
        caller: Caller,
        address: IpAddr,
    ) -> Result<Reply, Failure> {
        let hello = serde_json::from_slice(&body::receive(body, MAX_REQUEST).await?).map_err(Failure::bad_request)?;
        let mut watcher = self.guest(head, caller, address).admit(hello, true).await?;
        let message = match self.stopping.run_until_cancelled(timeout(HEARTBEAT, watcher.next())).await {
            Some(Ok(next)) => config(&*next?),
            Some(Err(_)) => line(&Event::Ping),
            None => return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping")),
        };
        Ok(crate::reply(StatusCode::OK, JSON, message))
    }
}

impl Guest {
    async fn admit(self, Hello { instance, views, labels, reports }: Hello, polls: bool) -> Result<Watcher, Failure> {
        let labels = labels.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let about = Arrival { address: self.address.to_string().into(), labels, actuator: None };
        let at = |watch::View { name, profiles, label }| Coordinates { name, profiles, label, pass: self.pass.clone() };
        let views = views.into_iter().map(at).collect();
        let mut watcher = self.fleet.watch(self.caller, &instance, about, views, &self.encoder, polls).await?;
        reports.iter().filter_map(report).for_each(|report| watcher.recall(report));
        Ok(watcher)
    }
}

impl Stream {
    async fn serve(&mut self, guest: Guest) -> io::Result<()> {
        let Request::Hello(hello) = timeout(HELLO_TIMEOUT, self.receive()).await?? else {
            return self.send(&error(Failure::bad_request("the first message must be a hello"))).await;
        };
        // Boxed, so that its size is not part of the connection for all its life.
        let mut watcher = match Box::pin(guest.admit(hello, false)).await {
            Ok(watcher) => watcher,
            Err(failure) => return self.send(&error(failure)).await,
        };
        let (mut heard, mut beat) = (Instant::now(), std::pin::pin!(sleep(HEARTBEAT)));
        let mut next = Some(watcher.take().transpose());
        loop {
            match next.take().map(|next| next.map_err(Failure::from)) {
                Some(Ok(Some(wanted))) => self.send(&config(&wanted)).await?,
                Some(Ok(None)) => self.send(&line(&Event::Ping)).await?,
                Some(Err(failure)) if (400..=403).contains(&failure.status.as_u16()) => {
                    return self.send(&error(failure)).await;
                }
                Some(Err(failure)) => self.send(&error(failure)).await?,
                None => {}
            }
            tokio::select! {
                wanted = watcher.next() => next = Some(wanted.map(Some)),
                request = self.receive() => {
                    heard = Instant::now();
                    if let Request::Report(sent) = request? {
                        report(&sent).into_iter().for_each(|report| watcher.report(report));
                    }
                }
                () = &mut beat => {
                    if heard.elapsed() > SILENCE {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                    beat.as_mut().reset(Instant::now() + HEARTBEAT);
                    next = Some(watcher.heard().map(|()| None));
                }
            }
        }
    }

    /// Nothing is lost if the wait is given up.
    async fn receive(&mut self) -> io::Result<Request> {
        let room = MAX_REQUEST.saturating_sub(self.line.len()) as u64;
        (&mut self.socket).take(room).read_until(b'\n', &mut self.line).await?;
        if !self.line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_slice(&std::mem::take(&mut self.line))?)
    }

    async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let write = async {
            self.socket.write_all(message).await?;
            self.socket.flush().await
        };
        timeout(SILENCE, write).await?
    }
}

/// Made once for all who watch the same.
fn config(wanted: &Wanted) -> Bytes {
    let make = |bodies: &[&[u8]]| {
        let environments = bodies.iter().map(|body| serde_json::from_slice(body).expect("a view is JSON")).collect();
        line(&Event::Config(Config { digest: wanted.digest.into(), version: wanted.version.to_string(), environments }))
    };
    wanted.message(make).clone()
}

fn error(Failure { status, message, .. }: Failure) -> Bytes {
    line(&Event::Error { status: status.as_u16(), message })
}

fn line(event: &Event<&RawValue>) -> Bytes {
    watch::line(event).expect("an event is plain text").into()
}

/// `None` if it is about something that this server cannot have sent.
fn report(report: &Report) -> Option<fleet::Report<'_>> {
    let shadowed = report.shadowed.iter().cloned().map(|watch::Shadowed { key, by }| fleet::Shadowed { key, by });
    Some(fleet::Report {
        digest: report.digest.parse().ok()?,
        version: &report.version,
        outcome: match report.outcome {
            Outcome::Loaded => fleet::Outcome::Loaded,
            Outcome::Applied => fleet::Outcome::Applied,
            Outcome::Rejected => fleet::Outcome::Rejected,
        },
        reason: report.reason.as_deref(),
        healthy: report.healthy,
        shadowed: shadowed.collect(),
    })
}
