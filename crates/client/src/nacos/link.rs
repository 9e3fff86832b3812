//! A session with a Nacos server that is opened on demand, and again after it is lost.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use confluo_env::{BindError, Environment, SchemeError};
use confluo_protocol::nacos::client::{self, Pushes, Session};
use confluo_protocol::nacos::session::{ConnectResetRequest, ConnectionSetupRequest, HealthCheckRequest};
use confluo_protocol::nacos::{Call, GRPC_PORT_OFFSET, Message, Payload, code};
use reqwest::Url;
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, timeout};

use crate::backoff::Backoff;
use crate::net::{self, Tls};
use crate::runtime::{self, Task};

pub(crate) const DEFAULT_GROUP: &str = "DEFAULT_GROUP";
/// As in the official SDKs.
const CHECK_EVERY: Duration = Duration::from_secs(5);

/// Where the servers are. `spring.cloud.nacos.config.*` or `.discovery.*` beats `spring.cloud.nacos.*`.
#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    servers: Vec<Url>,
    login: Option<(String, String)>,
    pub(crate) namespace: String,
    pub(crate) group: String,
    timeout: Duration,
    /// What the session says of this process.
    pub(crate) labels: BTreeMap<String, String>,
}

impl Settings {
    pub(crate) fn read(environment: &Environment, module: &str) -> Result<Self, BindError> {
        let get = |name: &str| -> Result<_, BindError> {
            let own = environment.get(&format!("spring.cloud.nacos.{module}.{name}"))?;
            Ok(own.or(environment.get(&format!("spring.cloud.nacos.{name}"))?).filter(|text| !text.is_empty()))
        };
        let is_secure = environment.bind::<Option<bool>>("spring.cloud.nacos.tls.enabled")? == Some(true);
        let path = get("context-path")?.unwrap_or_else(|| "nacos".to_owned());
        let server = |address: &str| {
            let (scheme, rest) =
                address.split_once("://").unwrap_or((if is_secure { "https" } else { "http" }, address));
            // Under a scheme with no port of its own, 80 and 443 are kept as they are written.
            let port = Url::parse(&format!("nacos://{rest}")).ok()?.port().unwrap_or(8848);
            let mut url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
            url.set_port(Some(port)).ok()?;
            url.set_path(&path);
            Some(url)
        };
        let addresses = get("server-addr")?.unwrap_or_else(|| "127.0.0.1:8848".to_owned());
        let servers: Option<_> = addresses.split([',', ';']).map(str::trim).map(server).collect();
        let patience: Option<Duration> = environment.bind(&format!("spring.cloud.nacos.{module}.timeout"))?;
        let own: BTreeMap<String, String> = environment.bind("confluo.client.labels")?;
        let application = environment.get("spring.application.name")?.map(|name| ("AppName".to_owned(), name));
        Ok(Self {
            labels: own.into_iter().map(|(name, value)| (format!("app_{name}"), value)).chain(application).collect(),
            servers: servers.ok_or_else(|| {
                BindError::invalid("spring.cloud.nacos.server-addr", None, "expected a list of host:port")
            })?,
            login: get("username")?.zip(get("password")?),
            namespace: get("namespace")?.unwrap_or_default(),
            group: get("group")?.unwrap_or_else(|| DEFAULT_GROUP.to_owned()),
            timeout: patience.unwrap_or(Duration::from_secs(3)),
        })
    }
}

/// Acknowledges a push that it knows, and acts on it.
type OnPush = Arc<dyn Fn(&mut Pushes, &Payload) -> Result<(), client::Error> + Send + Sync>;

pub(crate) struct Link {
    pub(crate) settings: Settings,
    module: &'static str,
    http: reqwest::Client,
    tls: Option<tokio_rustls::TlsConnector>,
    on_push: OnPush,
    state: Mutex<State>,
    /// The session is lost, or there is something new to tell the server.
    pub(crate) stir: Arc<Notify>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// Counts the sessions, and picks the server to try first.
    opened: usize,
}

struct Open {
    session: Session,
    server: Url,
    /// When to log in again.
    renew_at: Option<Instant>,
    is_over: Arc<std::sync::atomic::AtomicBool>,
    _pump: Task,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    access_token: String,
    token_ttl: u32,
}

impl Link {
    pub(crate) fn new(
        environment: &Environment,
        module: &'static str,
        settings: Settings,
        on_push: impl Fn(&mut Pushes, &Payload) -> Result<(), client::Error> + Send + Sync + 'static,
    ) -> Result<Arc<Self>, SchemeError> {
        let tls: Tls = environment.bind("spring.cloud.nacos.tls").map_err(SchemeError::invalid)?;
        let tls = settings.servers.iter().any(|server| server.scheme() == "https").then_some(&tls);
        let http = net::http_client(tls, settings.timeout).map_err(SchemeError::Invalid)?;
        let tls = tls.map(|tls| tls.config(b"h2")).transpose().map_err(SchemeError::Invalid)?;
        let (tls, state, stir) = (tls.map(|config| Arc::new(config).into()), Mutex::default(), Arc::default());
        Ok(Arc::new(Self { settings, module, http, tls, on_push: Arc::new(on_push), state, stir }))
    }

    /// The answer, or `None` if the server says that there is no such thing.
    pub(crate) async fn call<T: Call>(&self, request: &T) -> Result<Option<T::Response>, SchemeError> {
        let (number, session) = self.session().await?;
        let cause = match timeout(self.settings.timeout, session.call(request)).await {
            Ok(Ok(answer)) => return Ok(Some(answer)),
            Ok(Err(error)) => match error.code() {
                Some(code::NOT_FOUND) => return Ok(None),
                Some(code::INVALID | code::OVER_LIMIT) => return Err(SchemeError::invalid(error)),
                Some(code::DENIED) => {
                    // The token may be one that the server has forgotten.
                    self.state.lock().await.open.iter_mut().for_each(|open| open.renew_at = Some(Instant::now()));
                    return Err(SchemeError::invalid(error));
                }
                Some(code::FAILED) => return Err(SchemeError::Unavailable(error.to_string())),
                _ => error.to_string(),
            },
            Err(_) => "the server did not answer in time".to_owned(),
        };
        let mut state = self.state.lock().await;
        if state.opened == number {
            state.open = None;
            self.stir.notify_one();
        }
        Err(SchemeError::Unavailable(cause))
    }

    /// Calls `tell` for each new session and after each stir, until it has succeeded. Never returns.
    pub(crate) async fn keep<F: Future<Output = Result<(), SchemeError>>>(&self, tell: impl Fn() -> F) {
        let mut backoff = Backoff::default();
        loop {
            let told = async {
                let (number, _) = self.session().await?;
                tell().await?;
                backoff = Backoff::default();
                while timeout(CHECK_EVERY, self.stir.notified()).await.is_err() && self.session().await?.0 == number {
                    self.call(&HealthCheckRequest {}).await?;
                }
                Ok::<_, SchemeError>(())
            };
            if let Err(cause) = told.await {
                tracing::warn!(module = self.module, %cause, "the Nacos server is asked again");
                sleep(backoff.pause()).await;
            }
        }
    }

    async fn session(&self) -> Result<(usize, Session), SchemeError> {
        let State { open, opened } = &mut *self.state.lock().await;
        open.take_if(|open| open.is_over.load(std::sync::atomic::Ordering::Acquire));
        let (servers, mut failure) = (&self.settings.servers, String::new());
        for server in servers.iter().cycle().skip(*opened % servers.len()).take(servers.len()) {
            if open.is_some() {
                break;
            }
            *opened += 1;
            match timeout(self.settings.timeout, self.connect(server)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(connected) => *open = Some(connected),
                Err(error) => failure = format!("{}: {}", server.authority(), net::describe(&*error)),
            }
        }
        let open = open.as_mut().ok_or(SchemeError::Unavailable(failure))?;
        if let Some(login) = &self.settings.login
            && open.renew_at.is_none_or(|at| at <= Instant::now())
        {
            let Token { access_token, token_ttl } = self.log_in(&open.server, login).await?;
            open.session = open.session.clone().with_token(&access_token);
            open.renew_at = Some(Instant::now() + Duration::from_secs(token_ttl.into()) / 2);
        }
        Ok((*opened, open.session.clone()))
    }

    async fn connect(&self, server: &Url) -> Result<Open, Box<dyn std::error::Error + Send + Sync>> {
        let host = server.host_str().unwrap_or_default();
        let port = server.port_or_known_default().unwrap_or_default().saturating_add(GRPC_PORT_OFFSET);
        let authority = format!("{host}:{port}");
        let socket = TcpStream::connect(&authority).await?;
        socket.set_nodelay(true)?;
        let own_address = socket.local_addr()?.ip().to_string();
        let session = match self.tls.as_ref().filter(|_| server.scheme() == "https") {
            Some(tls) => {
                let name = host.trim_matches(['[', ']']).to_owned().try_into()?;
                Session::connect(tls.connect(name, socket).await?, &authority).await?
            }
            None => Session::connect(socket, &authority).await?,
        };
        let module = if self.module == "config" { "config" } else { "naming" };
        let labels = self.settings.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let labels = labels.chain([("source", "sdk"), ("module", module)]);
        let setup = ConnectionSetupRequest {
            client_version: concat!("Confluo-Rust-Client:v", env!("CARGO_PKG_VERSION")).to_owned(),
            tenant: self.settings.namespace.clone(),
            labels: labels.map(|(name, value)| (name.into(), Some(value.into()))).collect(),
            ability_table: None,
        };
        let mut pushes = session.set_up(&setup, &own_address).await?;
        let is_over = Arc::new(std::sync::atomic::AtomicBool::new(false));
        let (on_push, stir, flag) = (self.on_push.clone(), self.stir.clone(), is_over.clone());
        let pump = runtime::spawn(async move {
            while let Ok(Some(push)) = pushes.next().await {
                if push.kind() == ConnectResetRequest::TYPE || on_push(&mut pushes, &push).is_err() {
                    break;
                }
            }
            flag.store(true, std::sync::atomic::Ordering::Release);
            stir.notify_one();
        });
        Ok(Open { session, server: server.clone(), renew_at: None, is_over, _pump: pump })
    }

    /// Nacos 3 has moved the route, and may have the old one switched off.
    async fn log_in(&self, server: &Url, (name, password): &(String, String)) -> Result<Token, SchemeError> {
        let down = |cause| SchemeError::Unavailable(format!("logging in at {}: {cause}", server.authority()));
        for route in ["v3/auth/user/login", "v1/auth/users/login"] {
            let url = format!("{}/{route}", server.as_str().trim_end_matches('/'));
            let request = self.http.post(url).form(&[("username", name), ("password", password)]);
            let response = request.timeout(self.settings.timeout).send().await;
            let response = response.map_err(|error| down(net::describe(&error)))?;
            match response.status().as_u16() {
                200 => {
                    let token = serde_json::from_slice(&net::body(response).await.map_err(down)?);
                    return token.map_err(|_| down("the answer has no token".to_owned()));
                }
                401 | 403 => return Err(SchemeError::Invalid(format!("the name or password of user {name} is wrong"))),
                404 | 501 => {}
                status => return Err(down(format!("status {status}"))),
            }
        }
        Err(down("it has no route for that".to_owned()))
    }
}
