//! The server's own token: obtained once, renewed before it expires, and replaced when it cannot be.

use std::sync::Arc;
use std::time::Duration;

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::login::Login;
use crate::keyed::Fault;
use crate::services::http::{Http, Reply, send};

/// How often a token is looked at.
const TICK: Duration = Duration::from_millis(500);
/// Vault locks a role out after five failed logins, and a missing right is not cured by a new token.
const LOGIN_PAUSE: Duration = Duration::from_secs(5);
const MAX_LEASE: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) struct Api {
    pub(super) http: Http,
    pub(super) namespace: Option<String>,
    pub(super) timeout: Duration,
}

impl Api {
    pub(super) fn prepare(&self, request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
        let request = self.namespace.iter().fold(request, |request, name| request.header("x-vault-namespace", name));
        token.and_then(|token| HeaderValue::from_str(token).ok()).into_iter().fold(request, |request, mut token| {
            token.set_sensitive(true);
            request.header("x-vault-token", token)
        })
    }

    /// Posts `body`, or gets if there is none.
    pub(super) async fn call(&self, path: &str, token: Option<&str>, body: Option<Value>) -> Result<Value, Fault> {
        let request = body.map_or_else(|| self.http.get(path), |body| self.http.post(path).json(&body));
        let reply = timeout(self.timeout, send(self.prepare(request, token))).await;
        let reply = reply.map_err(|_| Fault::Timeout(self.timeout.as_secs()))??;
        if reply.status == 200 { reply.json() } else { Err(fault(&reply, path)) }
    }
}

pub(super) fn fault(reply: &Reply, path: &str) -> Fault {
    match reply.said("/errors/0") {
        said if reply.status == 403 && said.contains("invalid token") => Fault::Expired(403, "invalid token".into()),
        said => reply.fault(format!("{path}: {said}")),
    }
}

pub(super) struct Lease {
    pub(super) token: Arc<SecretString>,
    /// Zero for a token that does not expire, or whose life is not known.
    pub(super) life: Duration,
    pub(super) is_renewable: bool,
}

impl Lease {
    pub(super) fn of(answer: &Value) -> Result<Self, Fault> {
        let auth = &answer["auth"];
        let token = auth["client_token"].as_str().ok_or_else(|| Fault::other("its answer to a login has no token"))?;
        Ok(Self::new(token.into(), &auth["lease_duration"], &auth["renewable"]))
    }

    pub(super) fn new(token: SecretString, seconds: &Value, is_renewable: &Value) -> Self {
        let life = Duration::from_secs(seconds.as_u64().unwrap_or_default()).min(MAX_LEASE);
        Self { token: Arc::new(token), life, is_renewable: *is_renewable == true }
    }
}

pub(super) struct Session {
    api: Arc<Api>,
    login: Login,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lease: Option<Lease>,
    renew_at: Option<Instant>,
    /// When the last login was tried, and how it failed.
    tried: Option<(Instant, Option<Fault>)>,
}

impl State {
    fn take(&mut self, lease: Lease) -> Arc<SecretString> {
        self.renew_at = (!lease.life.is_zero()).then(|| Instant::now() + lease.life / 2);
        self.lease.insert(lease).token.clone()
    }

    fn tried_lately(&self) -> Option<&Option<Fault>> {
        self.tried.as_ref().filter(|(at, _)| at.elapsed() < LOGIN_PAUSE).map(|(_, fault)| fault)
    }
}

impl Session {
    pub(super) fn start(api: Arc<Api>, login: Login) -> Arc<Self> {
        let session = Arc::new(Self { api, login, state: Mutex::default() });
        let weak = Arc::downgrade(&session);
        tokio::spawn(async move {
            // A token expires whether or not anybody asks for configuration.
            let mut is_first = true;
            while let Some(session) = weak.upgrade() {
                let outcome =
                    if std::mem::take(&mut is_first) { session.token().await.map(drop) } else { session.renew().await };
                if let Err(error) = outcome {
                    tracing::warn!(vault = session.api.http.base, %error, "there is no fresh token");
                }
                drop(session);
                sleep(TICK).await;
            }
        });
        session
    }

    pub(super) async fn token(&self) -> Result<Arc<SecretString>, Fault> {
        let mut state = self.state.lock().await;
        match (&state.lease, state.tried_lately()) {
            (Some(lease), _) => Ok(lease.token.clone()),
            (None, Some(Some(fault))) => Err(fault.clone()),
            (None, _) => self.log_in(&mut state).await,
        }
    }

    /// Another token than the one that was refused, if one is to be had.
    pub(super) async fn replace(&self, refused: &Arc<SecretString>) -> Result<Option<Arc<SecretString>>, Fault> {
        let mut state = self.state.lock().await;
        match &state.lease {
            Some(lease) if !Arc::ptr_eq(&lease.token, refused) => Ok(Some(lease.token.clone())),
            _ if !self.login.gives_new_tokens() || state.tried_lately().is_some() => Ok(None),
            _ => self.log_in(&mut state).await.map(Some),
        }
    }

    async fn log_in(&self, state: &mut State) -> Result<Arc<SecretString>, Fault> {
        let outcome = self.login.run(&self.api).await.map_err(|fault| match fault {
            Fault::Denied(said) => Fault::Expired(403, said),
            other => other,
        });
        state.tried = Some((Instant::now(), outcome.as_ref().err().cloned()));
        Ok(state.take(outcome?))
    }

    async fn renew(&self) -> Result<(), Fault> {
        let (token, life, is_renewable) = match &mut *self.state.lock().await {
            State { lease: Some(lease), renew_at: Some(at), .. } if *at <= Instant::now() => {
                *at = Instant::now() + (lease.life / 8).clamp(TICK, 12 * LOGIN_PAUSE);
                (lease.token.clone(), lease.life, lease.is_renewable)
            }
            _ => return Ok(()),
        };
        let renewed = match is_renewable {
            true => {
                self.api.call("auth/token/renew-self", Some(token.expose_secret()), Some(serde_json::json!({}))).await
            }
            false => Err(Fault::other("the token cannot be renewed")),
        };
        let mut state = self.state.lock().await;
        match renewed.and_then(|answer| Lease::of(&answer)) {
            // A shorter lease means that the token is near the end of its longest life.
            Ok(lease) if lease.life >= life || !self.login.gives_new_tokens() => drop(state.take(lease)),
            Err(fault) if !self.login.gives_new_tokens() => return Err(fault),
            _ => drop(self.log_in(&mut state).await?),
        }
        Ok(())
    }
}
