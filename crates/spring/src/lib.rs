//! The routes of Spring Cloud Config Server.
//!
//! A warm read is the reason for the shape of this crate: it looks the raw request target up in a cache, asks the
//! source whether anything changed, and sends bytes that were encoded before. Only a miss parses the path.

mod accept;
mod body;
mod bus;
mod cipher;
mod environment;
mod failure;
mod file;
mod health;
mod instance;
mod merged;
mod metrics;
mod monitor;
mod pass;
mod placeholders;
mod read;
mod route;
mod settings;
mod stamps;
mod trace;
mod watch;

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use confluo_cipher::Keys;
use confluo_core::access::{Access, Credentials};
use confluo_core::fleet::{Encoder, Fleet};
use confluo_core::views::{Answers, Views};
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Body;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

pub use self::bus::BusLink;
use self::failure::Failure;
use self::instance::Reader;
use self::metrics::Metrics;
pub use self::monitor::MonitorSettings;
use self::read::{Encoded, Key};
pub use self::route::INVENTORY;
use self::route::Route;
pub use self::settings::{HealthCheck, HealthSettings, Settings};
pub use self::stamps::inspect;

type Reply = Response<Full<Bytes>>;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const TEXT: HeaderValue = HeaderValue::from_static("text/plain;charset=UTF-8");

/// Answers the requests of Spring clients.
pub struct Spring {
    settings: Arc<Settings>,
    views: Arc<Views>,
    answers: Answers<Key, Encoded>,
    access: Arc<Access>,
    keys: Arc<Keys>,
    fleet: Arc<Fleet>,
    bus: Option<Arc<BusLink>>,
    /// One for all watchers, as it is part of what tells topics apart.
    encoder: Encoder,
    stopping: CancellationToken,
    metrics: Metrics,
}

/// What the routes are served from.
pub struct Parts<'a> {
    /// What applications are served.
    pub views: Arc<Views>,
    /// Users and their rights.
    pub access: Arc<Access>,
    /// The keys for `{cipher}` values.
    pub keys: Arc<Keys>,
    /// Is told who was sent what.
    pub fleet: Arc<Fleet>,
    /// The Bus, if there is one.
    pub bus: Option<Arc<BusLink>>,
    /// Ends held polls and watches when it is cancelled.
    pub stopping: CancellationToken,
    /// Gets the metrics, under the prefix `spring`.
    pub metrics: &'a mut Registry,
}

impl Spring {
    /// Starts nothing: all work happens for a request.
    pub fn new(settings: Settings, Parts { views, access, keys, fleet, bus, stopping, metrics }: Parts<'_>) -> Self {
        let (answers, metrics) = (Answers::new(views.clone(), settings.cache_bytes), Metrics::new(metrics));
        let (settings, encoder) = (Arc::new(settings), watch::encoder());
        Self { settings, views, answers, access, keys, fleet, bus, encoder, stopping, metrics }
    }

    /// Answers one request from `peer`.
    pub async fn serve<B>(&self, request: Request<B>, peer: IpAddr) -> Reply
    where
        B: Body<Error: std::error::Error + Send + Sync + 'static>,
    {
        let (head, body) = request.into_parts();
        let forwarded = head.headers.get_all("x-forwarded-for").into_iter().map(HeaderValue::as_bytes);
        let client = self.access.network().client(peer, forwarded);
        let credentials = head.headers.get(AUTHORIZATION).map(HeaderValue::as_bytes);
        let credentials = credentials.map_or(Credentials::None, Credentials::Header);

        let (reader, mut checks) = (Reader::of(&head.headers), None);
        if head.method == Method::GET
            && !matches!(reader, Reader::Named(_))
            && let Some(caller) = self.access.recognize(credentials, client)
        {
            match self.answers.get(&self.key(&head), &caller).await {
                Ok(answer) => return self.metrics.count(self.reply_unnamed(&answer, reader, &head, client)),
                Err(made) => checks = Some(made),
            }
        }
        // Boxed, so that a warm read does not pay for the size of everything below.
        let cold = Box::pin(async {
            let route = route::parse(&head.method, &head.uri, &self.settings);
            let caller = self.access.authenticate(credentials, client);
            match route {
                Ok(Route::Health(probe)) => self.health(probe, client).await,
                Ok(Route::Read(read)) => self.read(read, &head, (&caller.await?, client), checks).await,
                Ok(Route::Cipher(operation)) => self.cipher(operation, &head.headers, body, &caller.await?).await,
                Ok(Route::Inventory) => self.inventory(&caller.await?).await,
                Ok(Route::Watch) => self.upgrade(&head, caller.await?, client),
                Ok(Route::Poll) => self.poll(&head, body, caller.await?, client).await,
                Ok(Route::Monitor) => self.monitor(&head.headers, body, caller.await).await,
                Ok(Route::Bus(call)) => self.bus(call, &head, body, &caller.await?).await,
                Err(failure) => Err(caller.await.map_or_else(Failure::from, |_| failure)),
            }
        });
        self.metrics.count(cold.await.unwrap_or_else(|failure: Failure| failure.reply(head.uri.path())))
    }
}

/// Answers hold secrets, so nothing on the way may keep them.
fn reply(status: StatusCode, content_type: HeaderValue, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, content_type);
    reply.headers_mut().insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    reply
}
