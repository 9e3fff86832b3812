//! Documents of a MongoDB collection.

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, ConnectionString, Credential};
use mongodb::{Client, Database};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::jdbc::wanted;
use crate::keyed::{Fault, Found, Nature, Order, Outcome, Query, Service, Wanted};
use crate::{Coordinates, KeyedBackend, Pass, SettingsError, Surroundings};

/// The settings under `spring.cloud.config.server.mongodb`.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct MongoSettings {
    collection: String,
    default_label: String,
}

impl Default for MongoSettings {
    fn default() -> Self {
        Self { collection: "properties".to_owned(), default_label: "master".to_owned() }
    }
}

/// The settings under `spring.mongodb`, or before Boot 4 under `spring.data.mongodb`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct MongoConnection {
    uri: Option<SecretString>,
    host: Option<String>,
    port: Option<u16>,
    additional_hosts: Vec<String>,
    replica_set_name: Option<String>,
    database: Option<String>,
    authentication_database: Option<String>,
    username: Option<String>,
    password: Option<SecretString>,
    ssl: Ssl,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Ssl {
    enabled: bool,
}

struct Mongo {
    nature: Nature,
    connection: ConnectionString,
    database_name: String,
    collection: String,
    patience: std::time::Duration,
    /// Made on first use, as a `mongodb+srv:` URI needs a lookup.
    database: OnceCell<Database>,
}

impl MongoSettings {
    /// Errors about the connection have keys that start with `spring.`.
    pub fn open(&self, to: &MongoConnection, surroundings: Surroundings) -> Result<KeyedBackend, SettingsError> {
        let first = format!("{}:{}", to.host.as_deref().unwrap_or("localhost"), to.port.unwrap_or(27017));
        let composed =
            format!("mongodb://{}/?tls={}", [&[first], &to.additional_hosts[..]].concat().join(","), to.ssl.enabled);
        let uri = to.uri.as_ref().map_or(composed.as_str(), ExposeSecret::expose_secret);
        let refuse =
            |_| SettingsError::new("spring.mongodb.uri", "expected a mongodb: or mongodb+srv: URI with known options");
        let mut connection = ConnectionString::parse(uri).map_err(refuse)?;
        let database_name = to.database.clone().or(connection.default_database.clone()).unwrap_or("test".into());
        if to.uri.is_none() {
            connection.replica_set.clone_from(&to.replica_set_name);
            connection.credential = to.username.clone().map(|user| {
                let password = to.password.as_ref().map(|password| password.expose_secret().to_owned());
                let source = to.authentication_database.clone().unwrap_or(database_name.clone());
                Credential::builder().username(user).password(password).source(source).build()
            });
        }
        let hosts = uri.split(['/', '?']).nth(2).and_then(|it| it.rsplit('@').next()).unwrap_or_default();
        let nature = Nature {
            name: format!("mongodb://{hosts}/{database_name}/{}", self.collection),
            default_label: Some(self.default_label.clone()),
            is_secret: false,
            takes_passes: false,
        };
        // Short of the round's timeout, so that the cause is told.
        let (patience, collection) = (surroundings.reading.timeout.0.mul_f32(0.8), self.collection.clone());
        let mongo = Mongo { nature, connection, database_name, collection, patience, database: OnceCell::new() };
        Ok(KeyedBackend::new(mongo, surroundings))
    }
}

impl Mongo {
    async fn database(&self) -> Result<&Database, Error> {
        let connect = async || {
            let mut options = ClientOptions::parse(self.connection.clone()).await?;
            options.server_selection_timeout.get_or_insert(self.patience);
            Ok(Client::with_options(options)?.database(&self.database_name))
        };
        self.database.get_or_try_init(connect).await
    }

    async fn find(&self, queries: &[Query]) -> Result<Vec<Outcome>, Fault> {
        let filter = |Query { address, .. }: &Query| {
            doc! { "application": &address.key, "profile": &address.profile, "label": &address.label }
        };
        let database = self.database().await.map_err(fault)?;
        let (collection, filters) = (database.collection::<Document>(&self.collection), queries.iter().map(filter));
        let cursor = collection.find(doc! { "$or": filters.collect::<Vec<_>>() }).await.map_err(fault)?;
        let mut found: Vec<Document> = cursor.try_collect().await.map_err(fault)?;
        // MongoDB finds nothing in a collection that is not there, and says no more.
        if found.is_empty() {
            let own = doc! { "listCollections": 1, "nameOnly": true, "authorizedCollections": true, "filter": { "name": &self.collection } };
            if !database.run_cursor_command(own).await.map_err(fault)?.advance().await.map_err(fault)? {
                return Err(Fault::Missing(format!("the collection `{}`", self.collection)));
            }
        }
        found.sort_by_key(|document| document.get_object_id("_id").ok());
        let outcome = |query| {
            let filter = filter(query);
            let fits = |document: &&Document| filter.iter().all(|(name, wanted)| has(document.get(name), wanted));
            let properties = found.iter().filter(fits).filter_map(|document| document.get_document("properties").ok());
            Found::documents(
                properties.map(|it| it.iter().map(|(key, value)| (key.clone(), value)).collect::<IndexMap<_, _>>()),
            )
        };
        Ok(queries.iter().map(outcome).collect())
    }
}

/// As a query matches: null stands for a missing field too, and a list for each of its items.
fn has(field: Option<&Bson>, wanted: &Bson) -> bool {
    match field.unwrap_or(&Bson::Null) {
        Bson::Array(items) => items.contains(wanted),
        value => value == wanted,
    }
}

fn fault(error: Error) -> Fault {
    match &*error.kind {
        ErrorKind::Authentication { message, .. } => Fault::Expired(401, message.clone()),
        ErrorKind::Command(failed) if failed.code == 13 => Fault::Denied("it may not find in this collection".into()),
        // Too many requests, in MongoDB's code and in Cosmos DB's.
        ErrorKind::Command(failed) if matches!(failed.code, 462 | 16500) => Fault::Throttled(failed.code_name.clone()),
        ErrorKind::ServerSelection { .. } | ErrorKind::Io(_) | ErrorKind::DnsResolve { .. } => {
            Fault::Unreachable(error.kind.to_string())
        }
        other => Fault::other(other),
    }
}

impl Service for Mongo {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        Order::standard(at).on_label(at.label.as_deref()).places().map(wanted).collect()
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        Box::pin(self.find(queries))
    }
}
