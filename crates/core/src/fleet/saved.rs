//! Keeps the Spring instances in a file. They call only when told to, so a server that forgot them could tell nobody.
//!
//! It holds names and keyed digests, never a value. It is not in the store because it changes with every deployment and
//! its history is of no use.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use compact_str::CompactString;
use confluo_sources::Coordinates;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::instance::{Facts, Instance, Mark};
use super::reads::Reader;
use super::roster::KeyRef;
use super::{Arrival, Content, Digest, Fleet, Protocol};
use crate::release::Pin;

const SAVE_EVERY: Duration = Duration::from_millis(500);

/// A stored format: every later release must read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Saved {
    V1(Vec<Record>),
}

#[derive(Serialize, Deserialize)]
struct Record {
    application: CompactString,
    id: CompactString,
    named: bool,
    address: CompactString,
    labels: Vec<(CompactString, CompactString)>,
    actuator: Option<Arc<str>>,
    answered: bool,
    label: Option<String>,
    /// The profiles, digest and version of the answers to its first and second request.
    parts: [Option<(String, Digest, Arc<str>)>; 2],
    digest: Digest,
    version: Arc<str>,
    sources: Vec<Arc<str>>,
    removed: Vec<u64>,
    token: Option<Digest>,
    /// What it has been notified of and still lacks.
    owed: Option<Digest>,
    sent_ms: u64,
    heard_ms: u64,
}

impl Fleet {
    /// Writes the file if it is out of date.
    pub async fn save(self: &Arc<Self>) {
        let Some(file) = self.file.clone().filter(|_| self.unsaved.swap(false, Ordering::Relaxed)) else { return };
        let (fleet, now) = (self.clone(), Instant::now());
        let work = move || {
            let mut records = Vec::new();
            fleet.roster.each_reader(now, |instance, facts| records.extend(record(instance, facts, now)));
            write(&file, &Saved::V1(records))
        };
        if let Err(error) = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into())) {
            tracing::warn!(%error, "the list of instances is not saved, so a restart would forget them");
        }
    }

    pub(super) async fn keep_saved(self: &Arc<Self>) {
        while self.file.is_some() {
            let began = Instant::now();
            self.save().await;
            // A huge fleet is saved less often.
            sleep(SAVE_EVERY.max(began.elapsed() * 20)).await;
        }
    }

    /// A file that cannot be read costs only what the instances' next loads bring back.
    pub(super) fn restore(&self) {
        let Some(file) = &self.file else { return };
        match std::fs::read(file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
            Ok(Saved::V1(records)) => records.into_iter().for_each(|record| self.recall(record)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => tracing::warn!(file = %file.display(), %error, "the saved list of instances is skipped"),
        }
    }

    fn recall(&self, record: Record) {
        let Record { application, id, named, address, labels, actuator, label, parts, digest, version, .. } = record;
        let key = KeyRef { application: &application, id: &id, protocol: Protocol::Spring };
        if parts.iter().all(Option::is_none) {
            return;
        }
        let Some(instance) = self.admit(key, named, || Arrival { address, labels, actuator }) else { return };
        let content = |(profiles, digest, version)| {
            let at = Coordinates::new(application.to_string(), profiles, label.clone());
            Arc::new(Content { at, digest, version, pin: Pin::default(), units: Vec::new(), layers: None })
        };
        let (now, now_ms) = (Instant::now(), confluo_store::now_ms());
        let instant = |ms: u64| now.checked_sub(Duration::from_millis(now_ms.saturating_sub(ms))).unwrap_or(now);
        let Record { sources, removed, token, .. } = record;
        let mut reader =
            Reader { parts: parts.map(|it| it.map(content)), sources, removed, token, ..Reader::default() };
        (reader.inspections.answered, reader.repair.target) = (record.answered, record.owed);
        let mut facts = instance.facts.lock();
        facts.reader = Some(Box::new(reader));
        (facts.heard, facts.sent) =
            (instant(record.heard_ms), Some(Mark { digest, version, at: instant(record.sent_ms) }));
        self.subscribe(&instance, &mut facts);
    }
}

fn record(instance: &Instance, facts: &Facts, now: Instant) -> Option<Record> {
    let (reader, sent) = facts.reader.as_ref().zip(facts.sent.as_ref())?;
    let milliseconds = |at: Instant| confluo_store::now_ms().saturating_sub((now - at).as_millis() as u64);
    let part = |part: &Arc<Content>| (part.at.profiles.clone(), part.digest, part.version.clone());
    Some(Record {
        application: instance.key.application.clone(),
        id: instance.key.id.clone(),
        named: instance.named,
        address: facts.about.address.clone(),
        labels: facts.about.labels.clone(),
        actuator: facts.about.actuator.clone(),
        answered: reader.inspections.answered,
        label: reader.parts().next()?.at.label.clone(),
        parts: reader.parts.each_ref().map(|it| it.as_ref().map(part)),
        digest: sent.digest,
        version: sent.version.clone(),
        sources: reader.sources.clone(),
        removed: reader.removed.clone(),
        token: reader.token,
        owed: reader.repair.target.filter(|_| !reader.repair.stuck),
        sent_ms: milliseconds(sent.at),
        heard_ms: milliseconds(facts.heard),
    })
}

/// Whole or not at all, and for the owner's eyes only.
fn write(file: &Path, saved: &Saved) -> io::Result<()> {
    let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?);
    serde_json::to_writer(&mut draft, saved)?;
    draft.flush()?;
    let draft = draft.into_inner().map_err(io::IntoInnerError::into_error)?;
    draft.as_file().sync_data()?;
    draft.persist(file)?;
    Ok(())
}
