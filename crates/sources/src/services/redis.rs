//! Hashes in Redis: one server, one found by Sentinel, or a cluster.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisError, TlsMode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::idle::Idle;
use crate::keyed::{Fault, Found, Nature, Order, Outcome, Query, Service, Wanted};
use crate::{Coordinates, KeyedBackend, Pass, SettingsError, Surroundings};

/// The settings under `spring.data.redis`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct RedisConnection {
    url: Option<SecretString>,
    host: Option<String>,
    port: Option<u16>,
    username: Option<String>,
    password: Option<SecretString>,
    database: i64,
    ssl: Ssl,
    sentinel: Nodes,
    cluster: Nodes,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Ssl {
    enabled: bool,
    bundle: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Nodes {
    nodes: Vec<String>,
    master: String,
    username: Option<String>,
    password: Option<SecretString>,
}

struct Redis {
    nature: Nature,
    topology: Topology,
    idle: Idle<Connection>,
}

enum Topology {
    Single(Client),
    Sentinel { sentinels: Vec<ConnectionInfo>, master: String, node: SentinelNodeConnectionInfo },
    Cluster(Box<ClusterClient>),
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl RedisConnection {
    /// Errors have keys that start with `spring.`.
    pub fn open(&self, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        let refuse = |cause: &dyn std::fmt::Display| SettingsError::new("spring.data.redis", cause);
        if self.ssl.bundle.is_some() {
            return Err(refuse(
                &"`ssl.bundle` is not supported; set `ssl.enabled`, and SSL_CERT_FILE for a private CA",
            ));
        }
        let (topology, place) = self.topology().map_err(|error| refuse(&error))?;
        let nature =
            Nature { name: format!("redis://{place}"), default_label: None, is_secret: false, takes_passes: false };
        Ok(KeyedBackend::new(Redis { nature, topology, idle: Idle::default() }, surroundings))
    }

    fn topology(&self) -> Result<(Topology, String), RedisError> {
        let node = |address: &str, user: &Option<String>, password: &Option<SecretString>, database| {
            let info =
                format!("redis{}://{address}", if self.ssl.enabled { "s" } else { "" }).into_connection_info()?;
            let login =
                user.iter().fold(info.redis_settings().clone().set_db(database), |it, user| it.set_username(user));
            let login = password.iter().fold(login, |it, password| it.set_password(password.expose_secret()));
            Ok::<_, RedisError>(info.set_redis_settings(login))
        };
        let own = |address: &str| node(address, &self.username, &self.password, self.database);
        let Self { sentinel, cluster, .. } = self;
        if !sentinel.nodes.is_empty() {
            let sentinels =
                sentinel.nodes.iter().map(|address| node(address, &sentinel.username, &sentinel.password, 0));
            let node = SentinelNodeConnectionInfo::default()
                .set_redis_connection_info(own("master")?.redis_settings().clone());
            let node = if self.ssl.enabled { node.set_tls_mode(TlsMode::Secure) } else { node };
            let (sentinels, master) = (sentinels.collect::<Result<_, _>>()?, sentinel.master.clone());
            return Ok((
                Topology::Sentinel { sentinels, master, node },
                format!("{}/{}", sentinel.master, self.database),
            ));
        }
        if !cluster.nodes.is_empty() {
            let nodes = cluster.nodes.iter().map(|address| own(address)).collect::<Result<Vec<_>, _>>()?;
            return Ok((Topology::Cluster(ClusterClient::new(nodes)?.into()), cluster.nodes.join(",")));
        }
        let info = match &self.url {
            Some(url) => url.expose_secret().into_connection_info()?,
            None => own(&format!("{}:{}", self.host.as_deref().unwrap_or("localhost"), self.port.unwrap_or(6379)))?,
        };
        let place = format!("{}/{}", ConnectionAddr::to_string(info.addr()), info.redis_settings().db());
        Ok((Topology::Single(Client::open(info)?), place))
    }
}

impl Topology {
    async fn connect(&self) -> Result<Connection, RedisError> {
        let client = match self {
            Self::Cluster(client) => return client.get_async_connection().await.map(Connection::Cluster),
            Self::Single(client) => client.clone(),
            Self::Sentinel { sentinels, master, node } => {
                Sentinel::build(sentinels.clone())?.async_master_for(master, Some(node)).await?
            }
        };
        // The round has the one timeout.
        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        // Without a password, Redis would hang up on a transaction and not say why.
        redis::cmd("HLEN")
            .arg("")
            .exec_async(&mut connection)
            .await
            .or_else(|it| if it.code() == Some("NOAUTH") { Err(it) } else { Ok(()) })?;
        Ok(Connection::Single(connection))
    }
}

/// Sorted, because the order of a large hash changes as it is resized.
type Hash = BTreeMap<String, String>;

impl Connection {
    async fn hashes(&mut self, queries: &[Query]) -> Result<Vec<Hash>, RedisError> {
        let commands = queries.iter().map(|query| redis::Cmd::hgetall(&query.address.key));
        match self {
            Self::Single(connection) => {
                let mut all = redis::pipe();
                all.atomic();
                commands.for_each(|command| _ = all.add_command(command));
                all.query_async(connection).await
            }
            Self::Cluster(connection) => {
                let mut hashes = Vec::new();
                for command in commands.collect::<Vec<_>>() {
                    hashes.push(command.query_async(connection).await?);
                }
                Ok(hashes)
            }
        }
    }
}

fn fault(error: RedisError) -> Fault {
    let said = error.to_string();
    match error.kind() {
        _ if said.contains("NOPERM") || said.contains("NoPerm") => Fault::Denied(said),
        redis::ErrorKind::AuthenticationFailed => Fault::Expired(401, said),
        _ if said.contains("NOAUTH") => Fault::Expired(401, said),
        _ if said.contains("max number of clients") => Fault::Throttled(said),
        redis::ErrorKind::Io => Fault::Unreachable(said),
        // Its message would quote the value.
        redis::ErrorKind::Parse | redis::ErrorKind::UnexpectedReturnType => {
            Fault::other("a hash does not hold UTF-8 text")
        }
        _ => Fault::Other(said),
    }
}

impl Service for Redis {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let order = Order::standard(at).on_label(None);
        order.places().map(|place| place.keyed(place.joined("-"), "redis:")).collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        let connect = async { self.topology.connect().await.map_err(fault) };
        Box::pin(self.idle.with(connect, move |mut connection| async move {
            let hashes = connection.hashes(queries).await.map_err(fault)?;
            Ok((connection, hashes.into_iter().map(|hash| Found::documents([hash.into_iter().collect()])).collect()))
        }))
    }

    fn serves_empty(&self, _: usize) -> bool {
        true
    }
}
