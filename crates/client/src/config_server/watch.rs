//! Follows one view on a Confluo server, and reports what became of each change.

use std::sync::Arc;

use confluo_env::Loaded;
use confluo_protocol::watch::{
    self, Event, Hello, Outcome, POLL_PATH, Report, Request, SILENCE, Shadowed, UPGRADE, WATCH_PATH,
};
use parking_lot::Mutex;
use reqwest::{Method, Url, header};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::answer;
use super::servers::{Servers, public};
use crate::backoff::Backoff;
use crate::remote::Verdict;
use crate::runtime::{self, Task};
use crate::{Trigger, net};

/// So many shadowed keys are reported.
const MAX_SHADOWED: usize = 32;
const MAX_REASON: usize = 500;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Ends when it is dropped.
pub(super) struct Watch {
    shared: Arc<Shared>,
    _task: Task,
}

struct Shared {
    servers: Servers,
    http: reqwest::Client,
    hello: Hello,
    trigger: Trigger,
    state: Mutex<State>,
    has_report: Notify,
}

#[derive(Default)]
struct State {
    /// What the server sent last, for as long as nothing newer is known.
    pushed: Option<(Sent, Vec<Loaded>)>,
    /// What the load that is under way, or the last one, has taken.
    taken: Option<Sent>,
    applied: Option<Report>,
    rejected: Option<Report>,
}

#[derive(Clone)]
struct Sent {
    digest: String,
    version: String,
}

impl Watch {
    pub(super) fn start(servers: Servers, http: reqwest::Client, hello: Hello, trigger: Trigger) -> Self {
        let (state, has_report) = Default::default();
        let shared = Arc::new(Shared { servers, http, hello, trigger, state, has_report });
        Self { _task: runtime::spawn(shared.clone().run()), shared }
    }

    pub(super) fn view(&self) -> &watch::View {
        &self.shared.hello.views[0]
    }

    /// What was pushed last, unless the caller wants to fetch. A fetch is at least as new, so the push is dropped.
    pub(super) fn take(&self, will_fetch: bool) -> Option<Vec<Loaded>> {
        let mut state = self.shared.state.lock();
        if will_fetch && state.pushed.take().is_some() {
            // With no report to go by, the server sends its newest again, and so learns what became of it.
            (state.applied, state.rejected) = (None, None);
            self.shared.has_report.notify_one();
        }
        let (sent, sources) = state.pushed.clone().unzip();
        state.taken = sent;
        sources
    }

    pub(super) fn settle(&self, verdict: Verdict<'_>) {
        let mut state = self.shared.state.lock();
        let Some(Sent { digest, version }) = state.taken.clone() else { return };
        let report =
            Report { digest, version, outcome: Outcome::Applied, reason: None, healthy: None, shadowed: vec![] };
        let before = (state.applied.clone(), state.rejected.clone());
        match verdict {
            Verdict::Checked(health) => {
                if let Some(applied) = &mut state.applied {
                    applied.healthy = Some(health.is_ok());
                    applied.reason = health.err().map(|cause| cause.chars().take(MAX_REASON).collect());
                }
            }
            Verdict::Applied(environment) => {
                // A reload that brings nothing new leaves the application as well or ill as it was.
                let report = state.applied.take().filter(|before| before.digest == report.digest).unwrap_or(report);
                let shadowed = environment.shadowed().into_iter().take(MAX_SHADOWED);
                let shadowed = shadowed.map(|(key, by)| Shadowed { key, by }).collect();
                (state.applied, state.rejected) = (Some(Report { shadowed, ..report }), None);
            }
            Verdict::Rejected(error) => {
                let reason = Some(error.redacted().chars().take(MAX_REASON).collect());
                state.rejected = Some(Report { outcome: Outcome::Rejected, reason, ..report });
            }
        }
        if before != (state.applied.clone(), state.rejected.clone()) {
            self.shared.has_report.notify_one();
        }
    }
}

impl Shared {
    async fn run(self: Arc<Self>) {
        let mut backoff = Backoff::default();
        for server in self.servers.urls.iter().cycle() {
            let Err(error) = self.follow(server, &mut backoff).await else { continue };
            tracing::warn!(server = %public(server), cause = net::describe(&*error), "the watch for changes has ended");
            sleep(backoff.pause()).await;
        }
    }

    fn hello(&self) -> Hello {
        let state = self.state.lock();
        Hello { reports: state.applied.iter().chain(&state.rejected).cloned().collect(), ..self.hello.clone() }
    }

    /// Returns `Ok` to start again at once.
    async fn follow(&self, server: &Url, backoff: &mut Backoff) -> Result<(), Failure> {
        let request = self.servers.request(&self.http, Method::GET, server, WATCH_PATH.split('/').skip(1));
        let request = request.header(header::CONNECTION, "upgrade").header(header::UPGRADE, UPGRADE);
        let response = timeout(SILENCE, request.send()).await??;
        match response.status().as_u16() {
            101 => self.stream(response.upgrade().await?, backoff).await,
            401 | 403 | 429 | 500.. => Err(format!("it answered {}", response.status()).into()),
            // A proxy has not passed the upgrade on.
            _ => self.poll(server, backoff).await,
        }
    }

    async fn stream(&self, socket: reqwest::Upgraded, backoff: &mut Backoff) -> Result<(), Failure> {
        let (mut socket, mut line) = (BufReader::new(socket), Vec::new());
        let mut request = Some(Request::Hello(self.hello()));
        loop {
            if let Some(request) = request.take() {
                timeout(SILENCE, socket.write_all(&watch::line(&request)?)).await??;
            }
            let mut bounded = (&mut socket).take((net::MAX_ANSWER - line.len()) as u64);
            tokio::select! {
                // What is read of a line stays in `line` when the other branch wins.
                read = timeout(SILENCE, bounded.read_until(b'\n', &mut line)) => {
                    if read?? == 0 || !line.ends_with(b"\n") {
                        return Err("the server has closed the stream".into());
                    }
                    request = self.receive(&std::mem::take(&mut line), backoff)?.then_some(Request::Pong);
                }
                () = self.has_report.notified() => match self.hello().reports.pop() {
                    Some(report) => request = Some(Request::Report(report)),
                    None => return Ok(()),
                },
            }
        }
    }

    async fn poll(&self, server: &Url, backoff: &mut Backoff) -> Result<(), Failure> {
        loop {
            let request = self.servers.request(&self.http, Method::POST, server, POLL_PATH.split('/').skip(1));
            let ask = async {
                let response = request.json(&self.hello()).timeout(SILENCE).send().await?.error_for_status()?;
                Ok::<_, Failure>(net::body(response).await?)
            };
            tokio::select! {
                body = ask => if !self.receive(&body?, backoff)? {
                    // Without a report the server would send the same again at once.
                    _ = timeout(watch::HEARTBEAT, self.has_report.notified()).await;
                },
                () = self.has_report.notified() => {}
            }
        }
    }

    /// Whether it was a ping.
    fn receive(&self, message: &[u8], backoff: &mut Backoff) -> Result<bool, Failure> {
        match Event::<Box<RawValue>>::parse(message).map_err(|_| "the server has sent something unknown")? {
            Event::Config(watch::Config { digest, version, environments }) => {
                let json = environments.first().ok_or("the server has sent no environment")?;
                let sources = answer::parse(json.get().as_bytes(), &self.hello.views[0].profiles)?;
                self.state.lock().pushed = Some((Sent { digest, version }, sources));
                self.trigger.reload();
            }
            Event::Error { status: 400..=403, message } => return Err(message.into()),
            Event::Error { status, message } => tracing::warn!(status, message, "the server has nothing to send"),
            Event::Ping | Event::Unknown => {
                *backoff = Backoff::default();
                return Ok(true);
            }
        }
        *backoff = Backoff::default();
        Ok(false)
    }
}
