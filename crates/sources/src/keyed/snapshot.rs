//! One version of what a service holds for one application.
//!
//! An address that nobody had asked for when the version was read counts as having held what it is first seen to hold.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::source::KeyedSource;
use super::{Address, Found, Outcome};
use crate::walk::{RULES, is_reserved};
use crate::{ContentId, Coordinates, Entry, Record, Records, Shape, Snapshot, SourceError};

pub(super) type Holdings = BTreeMap<Address, Outcome>;

pub(super) struct KeyedSnapshot {
    version: String,
    pub(super) holdings: Holdings,
    late: Mutex<Holdings>,
    source: Weak<KeyedSource>,
}

/// What tells two outcomes apart.
fn print(outcome: &Outcome) -> Result<Option<(ContentId, Option<&str>)>, ()> {
    outcome.as_ref().map(|found| found.as_ref().map(|found| (found.id, found.version.as_deref()))).map_err(drop)
}

impl KeyedSnapshot {
    pub(super) fn new(source: &Arc<KeyedSource>, holdings: Holdings) -> Arc<Self> {
        // Empty addresses are left out, so that asking for one changes no version.
        let present = holdings.iter().filter(|(_, outcome)| !matches!(outcome, Ok(None)));
        let prints: Vec<_> =
            present.map(|(at, it)| (at, print(it).ok().flatten().map(|(id, it)| (id.0, it)))).collect();
        let version = source.shared.digest(&serde_json::to_vec(&prints).unwrap_or_default());
        Arc::new(Self { version, holdings, late: Mutex::default(), source: Arc::downgrade(source) })
    }

    pub(super) fn holds(&self, other: &Holdings) -> bool {
        self.holdings.iter().map(|(at, it)| (at, print(it))).eq(other.iter().map(|(at, it)| (at, print(it))))
    }

    fn source(&self) -> Result<Arc<KeyedSource>, SourceError> {
        self.source.upgrade().ok_or_else(|| SourceError::unavailable(&self.version, "it is no longer kept"))
    }

    fn look_up(&self, addresses: &[Address]) -> Result<Vec<Option<Arc<Found>>>, SourceError> {
        let source = self.source()?;
        let known =
            |address: &Address| self.holdings.get(address).cloned().or_else(|| self.late.lock().get(address).cloned());
        let lacking: Vec<_> = addresses.iter().filter(|address| known(address).is_none()).cloned().collect();
        let learned = if lacking.is_empty() { Holdings::new() } else { source.learn(&lacking)? };
        for address in lacking {
            if let Some(found @ Ok(Some(_))) = learned.get(&address) {
                self.late.lock().entry(address).or_insert_with(|| found.clone());
            }
        }
        let outcomes = addresses.iter().map(|it| known(it).or_else(|| learned.get(it).cloned()).unwrap_or(Ok(None)));
        outcomes.map(|outcome| outcome.map_err(|fault| source.error(&fault))).collect()
    }

    fn file(&self, path: &str) -> Result<Option<Arc<Found>>, SourceError> {
        let source = self.source()?;
        let Some(address) = source.shared.service.file(source.scope.label.as_deref(), path) else { return Ok(None) };
        Ok(self.look_up(&[address])?.pop().flatten())
    }

    fn served_file(&self, path: &str) -> Result<Option<Arc<Found>>, SourceError> {
        let label = self.source()?.scope.label.clone().unwrap_or_default();
        if label.split(['/', ',']).chain(path.split('/')).any(is_reserved) { Ok(None) } else { self.file(path) }
    }

    fn field(&self, source: &KeyedSource, text: &str) -> Result<String, SourceError> {
        let refuse = |cause| SourceError::refused(&format!("{{vault}}{text}"), cause);
        let parts = text.strip_prefix(':').and_then(|text| text.split_once('#'));
        let parts = parts.filter(|(key, field)| !key.is_empty() && !field.is_empty() && !key.contains(".."));
        let (key, field) = parts.ok_or_else(|| refuse("the form is {vault}:key#field"))?;
        let found = self.look_up(source.shared.service.reference(key).as_slice())?.pop().flatten();
        let found = found.ok_or_else(|| refuse("there is no such secret"))?;
        let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(&found.bytes).unwrap_or_default();
        let value = fields.get(field).and_then(|json| confluo_env::Value::from_json(json).ok());
        Ok(value.ok_or_else(|| refuse("the secret has no such field"))?.to_string())
    }
}

impl Records for KeyedSnapshot {
    fn records(&self, at: &Coordinates) -> Result<Vec<Record>, SourceError> {
        let source = self.source()?;
        let plan = source.plan(at)?;
        let found = self.look_up(&plan.iter().map(|wanted| wanted.address.clone()).collect::<Vec<_>>())?;
        let at = Coordinates { label: source.scope.label.clone(), ..at.clone() };
        source.shared.service.records(&at, &plan.into_iter().zip(found).collect::<Vec<_>>())
    }

    fn has_own(&self, application: &str) -> bool {
        self.source().is_ok_and(|source| source.owns(&self.holdings, |owner| owner == application))
    }

    fn reference(&self, text: &str) -> Option<Result<String, SourceError>> {
        let source = self.source().ok()?;
        source.shared.service.reference("").map(|_| self.field(&source, text))
    }
}

impl Snapshot for KeyedSnapshot {
    fn version(&self) -> &str {
        &self.version
    }

    fn public_version(&self) -> Option<&str> {
        None
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Records(self)
    }

    fn find(&self, path: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.served_file(path)?.map(|found| found.id))
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(self.served_file(path)?.map(|found| found.bytes.clone()))
    }

    fn list(&self, _: &str, _: &str) -> Result<Vec<Entry>, SourceError> {
        Ok(Vec::new())
    }

    fn find_rule(&self, _: &str, name: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(self.file(&format!("{RULES}/{name}"))?.map(|found| found.id))
    }

    fn read_rule(&self, _: &str, name: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(self.file(&format!("{RULES}/{name}"))?.map(|found| found.bytes.clone()))
    }

    fn list_rules(&self, _: &str) -> Result<Vec<String>, SourceError> {
        Ok(Vec::new())
    }
}
