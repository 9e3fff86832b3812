//! The Bus as a RabbitMQ topic exchange, to which each member binds a queue of its own.

use std::sync::Arc;
use std::time::Duration;

use confluo_cipher::pem;
use confluo_env::Environment;
use futures_util::StreamExt;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::tcp::{OwnedIdentity, OwnedTLSConfig};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{BasicProperties, Channel, Connection, Consumer, ExchangeKind};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::{Broker, BusError, Event, Health, Outlet, Sending};

const PREFIX: &str = "spring.rabbitmq";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
/// Two missed heartbeats end a connection.
const HEARTBEAT_SECONDS: u16 = 10;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    addresses: Vec<SecretString>,
    host: Option<String>,
    port: Option<u16>,
    username: Option<String>,
    password: Option<SecretString>,
    virtual_host: Option<String>,
    ssl: Ssl,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ssl {
    enabled: bool,
    bundle: Option<String>,
    key_store: Option<String>,
    key_store_password: Option<SecretString>,
    trust_store: Option<String>,
    trust_store_password: Option<SecretString>,
}

#[derive(Clone)]
struct Rabbit {
    /// Tried in turn.
    servers: Vec<AMQPUri>,
    trusted: Option<String>,
    /// Certificates and key.
    identity: Option<(String, String)>,
}

#[derive(Clone)]
struct Publisher {
    channel: Arc<Mutex<Option<Channel>>>,
    exchange: String,
}

pub(crate) fn read(environment: &Environment) -> Result<Box<dyn Broker>, BusError> {
    let settings: Settings = environment.bind(PREFIX)?;
    let invalid = |key: &'static str| move |cause: Failure| BusError::setting(&format!("{PREFIX}.{key}"), cause);
    let ssl = &settings.ssl;
    // Ignoring it would send the password in clear.
    if ssl.bundle.is_some() {
        return Err(invalid("ssl.bundle")("set `ssl.enabled` and `ssl.trust-store` instead".into()));
    }
    let host = settings.host.as_deref().unwrap_or("localhost");
    let single = settings.port.map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
    let addresses = settings.addresses.iter().map(ExposeSecret::expose_secret);
    let addresses = addresses.chain(settings.addresses.is_empty().then_some(single.as_str()));
    let servers = addresses.map(|address| settings.uri(address)).collect::<Option<_>>();
    let trusted = ssl.trust_store.as_ref().map(|store| pem::trusted(store, exposed(&ssl.trust_store_password)));
    let identity = ssl.key_store.as_ref().map(|store| pem::identity(store, exposed(&ssl.key_store_password), None));
    Ok(Box::new(Rabbit {
        servers: servers.ok_or_else(|| invalid("addresses")("expected host:port or an amqp:// URL".into()))?,
        trusted: trusted.transpose().map_err(invalid("ssl.trust-store"))?,
        identity: identity.transpose().map_err(invalid("ssl.key-store"))?,
    }))
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret)
}

impl Settings {
    /// As in Boot, what an address says beats the other settings.
    fn uri(&self, address: &str) -> Option<AMQPUri> {
        let usual = if self.ssl.enabled { "amqps" } else { "amqp" };
        let (scheme, rest) = address.split_once("://").unwrap_or((usual, address));
        let mut uri: AMQPUri = format!("{scheme}://{rest}").parse().ok()?;
        if self.ssl.enabled {
            uri.scheme = AMQPScheme::AMQPS;
        }
        if !rest.contains('@') {
            uri.authority.userinfo.username = self.username.as_deref().unwrap_or("guest").to_owned();
            uri.authority.userinfo.password = exposed(&self.password).unwrap_or("guest").to_owned();
        }
        if !rest.contains('/') || uri.vhost.is_empty() {
            uri.vhost = self.virtual_host.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| "/".into());
        }
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        Some(uri)
    }
}

impl Broker for Rabbit {
    fn open(&self, topic: &str, events: mpsc::Sender<Event>, health: Arc<Health>) -> Result<Box<dyn Outlet>, BusError> {
        let publisher = Publisher { channel: Arc::default(), exchange: topic.to_owned() };
        let (rabbit, shared) = (self.clone(), publisher.clone());
        tokio::spawn(async move {
            let stay = async {
                for server in rabbit.servers.iter().cycle() {
                    let Err(error) = rabbit.listen(server, &shared, &events, &health).await;
                    *shared.channel.lock() = None;
                    health.set(Some(format!("{}:{}: {error}", server.authority.host, server.authority.port)));
                    sleep(RETRY).await;
                }
            };
            tokio::select! { () = stay => {}, () = events.closed() => *shared.channel.lock() = None }
        });
        Ok(Box::new(publisher))
    }
}

impl Rabbit {
    async fn listen(
        &self,
        server: &AMQPUri,
        publisher: &Publisher,
        events: &mpsc::Sender<Event>,
        health: &Health,
    ) -> Result<std::convert::Infallible, Failure> {
        let (_connection, channel, mut consumer) =
            timeout(CONNECT_TIMEOUT, self.connect(server, &publisher.exchange)).await??;
        *publisher.channel.lock() = Some(channel);
        health.set(None);
        while let Some(delivery) = consumer.next().await {
            let delivery = delivery?;
            if let Some(event) = health.decode(&delivery.data) {
                events.send(event).await?;
            }
            delivery.ack(Default::default()).await?;
        }
        Err("the broker has ended the subscription".into())
    }

    async fn connect(&self, server: &AMQPUri, exchange: &str) -> Result<(Connection, Channel, Consumer), Failure> {
        let identity =
            self.identity.clone().map(|(pem, key)| OwnedIdentity::PKCS8 { pem: pem.into(), key: key.into() });
        let (tls, runtime) =
            (OwnedTLSConfig { identity, cert_chain: self.trusted.clone() }, lapin::runtime::default_runtime()?);
        let connection = Connection::connect_uri_with_config(server.clone(), Default::default(), tls, runtime).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        channel.basic_qos(64, Default::default()).await?;
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel.exchange_declare(exchange.into(), ExchangeKind::Topic, durable, Default::default()).await?;
        let queue = format!("{exchange}.anonymous.{}", uuid::Uuid::new_v4().simple());
        let (queue, own) =
            (queue.as_str(), QueueDeclareOptions { exclusive: true, auto_delete: true, ..Default::default() });
        channel.queue_declare(queue.into(), own, Default::default()).await?;
        channel.queue_bind(queue.into(), exchange.into(), "#".into(), Default::default(), Default::default()).await?;
        let consumer =
            channel.basic_consume(queue.into(), "".into(), BasicConsumeOptions::default(), Default::default()).await?;
        Ok((connection, channel, consumer))
    }
}

impl Outlet for Publisher {
    fn send<'a>(&'a self, body: &'a [u8]) -> Sending<'a> {
        let publish = async move {
            let channel = self.channel.lock().clone().ok_or("it is not connected")?;
            let (name, json) =
                (self.exchange.as_str(), BasicProperties::default().with_content_type("application/json".into()));
            let confirmation =
                channel.basic_publish(name.into(), name.into(), Default::default(), body, json).await?.await?;
            if confirmation.is_ack() { Ok(()) } else { Err(Failure::from("it has refused the event")) }
        };
        Box::pin(async { publish.await.map_err(|error| error.to_string()) })
    }
}
