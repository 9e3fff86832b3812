//! All that a database or secret manager has to say for itself: where documents are, and how to read one.

use std::sync::Arc;

use bytes::Bytes;
use confluo_env::{Document, Property, Value};
use futures_util::future::{BoxFuture, join_all};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Fault, Wanted};
use crate::{ContentId, Coordinates, Pass, Record, SourceError};

/// Where one thing is stored. A service uses the parts that it has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) key: String,
    pub(crate) profile: Option<String>,
    pub(crate) label: Option<String>,
}

impl Address {
    pub(crate) fn key(key: impl Into<String>) -> Self {
        Self { key: key.into(), profile: None, label: None }
    }
}

/// What is stored at an address.
pub(crate) struct Found {
    pub(crate) bytes: Bytes,
    pub(crate) id: ContentId,
    /// The version that clients are told.
    pub(crate) version: Option<String>,
    /// Lets the next reading ask only for a change.
    pub(crate) tag: Option<String>,
}

impl Found {
    pub(crate) fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { id: ContentId::of(&[&bytes]), bytes, version: None, tag: None }
    }

    /// In the form that [`Service::documents`] reads by default. Empty documents count as absent.
    pub(crate) fn documents<V: Serialize>(documents: impl IntoIterator<Item = IndexMap<String, V>>) -> Outcome {
        let documents: Vec<_> = documents.into_iter().filter(|document| !document.is_empty()).collect();
        let json = serde_json::to_vec(&documents).map_err(Fault::other)?;
        Ok((!documents.is_empty()).then(|| Arc::new(Self::new(json))))
    }
}

/// `None` is "no such key".
pub(crate) type Outcome = Result<Option<Arc<Found>>, Fault>;

/// An address to read, and what it held the last time.
pub(crate) struct Query {
    pub(crate) address: Address,
    pub(crate) known: Option<Arc<Found>>,
}

/// What does not change while the server runs.
pub(crate) struct Nature {
    /// With no credentials.
    pub(crate) name: String,
    pub(crate) default_label: Option<String>,
    /// Nothing of it may reach the disk, and its values are masked.
    pub(crate) is_secret: bool,
    pub(crate) takes_passes: bool,
}

pub(crate) trait Service: Send + Sync + 'static {
    fn nature(&self) -> &Nature;

    /// The documents that a request looks for, strongest first. Its label has been defaulted.
    fn plan(&self, at: &Coordinates) -> Vec<Wanted>;

    /// One outcome for each query.
    fn read<'a>(&'a self, queries: &'a [Query], pass: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>>;

    /// The part of a request's pass that counts. Requests that differ in it share nothing.
    fn admit(&self, _presented: &Pass) -> Result<Pass, SourceError> {
        Ok(Pass::default())
    }

    /// Whether the document of this rank is served even if it is empty.
    fn serves_empty(&self, _rank: usize) -> bool {
        false
    }

    /// The documents in what was found. An error never quotes it.
    fn documents(&self, found: &Found) -> Result<Vec<Document>, String> {
        let not_json = |_| "it is not a JSON object".to_owned();
        let objects: Vec<IndexMap<String, &RawValue>> = serde_json::from_slice(&found.bytes).map_err(not_json)?;
        let property = |(key, json)| Ok((key, Property::new(Value::from_json(json).map_err(not_json)?, None)));
        objects.into_iter().map(|object| object.into_iter().map(property).collect()).collect()
    }

    /// What a request gets, given what its plan found.
    fn records(&self, _at: &Coordinates, found: &[(Wanted, Option<Arc<Found>>)]) -> Result<Vec<Record>, SourceError> {
        let mut records = Vec::new();
        for (rank, (wanted, found)) in found.iter().enumerate() {
            let documents = found.as_deref().map_or(Ok(Vec::new()), |found| self.documents(found));
            let mut documents = documents.map_err(|cause| SourceError::refused(&wanted.name, cause))?;
            documents.retain(|document| !document.is_empty());
            documents.extend((documents.is_empty() && self.serves_empty(rank)).then(Document::default));
            records.extend(documents.into_iter().map(|document| wanted.record(document, self.nature().is_secret)));
        }
        Ok(records)
    }

    /// Where the plain file at `path` would be, if the service has files.
    fn file(&self, _label: Option<&str>, _path: &str) -> Option<Address> {
        None
    }

    /// Where the field that a `{vault}` value names would be, if the service resolves those.
    fn reference(&self, _key: &str) -> Option<Address> {
        None
    }
}

/// For a service that reads each address with a call of its own.
pub(crate) fn each<'a, F: Future<Output = Outcome> + Send + 'a>(
    queries: &'a [Query],
    read: impl Fn(&'a Query) -> F + Send + 'a,
) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
    /// Keeps one round within the services' rate limits.
    const AT_ONCE: usize = 16;
    Box::pin(async move {
        let mut outcomes = Vec::new();
        for queries in queries.chunks(AT_ONCE) {
            let calls: Vec<_> = queries.iter().map(&read).collect();
            outcomes.extend(join_all(calls).await);
        }
        Ok(outcomes)
    })
}
