//! This node's ephemeral instances, kept in a file so that a restart does not make their services look empty.
//!
//! They are facts about this node's connections and need no history, so they stay out of the store. The file is JSON:
//! a [`Header`], then a [`Line`] for each service.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use confluo_store::now_ms;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::claim::{Claim, Keeper, Life};
use super::{Instance, Lease, Registry, ServiceKey, Shared};

const FILE: &str = "registry-roster.jsonl";
const FORMAT: u32 = 1;
/// After a save, the next waits this many times as long as it took. That bounds what saving costs under any load.
const REST: u32 = 50;
const MIN_REST: Duration = Duration::from_millis(100);
const MAX_REST: Duration = Duration::from_secs(5);
/// Added to stamps that have run ahead of the clock, for those that are handed out before the next save.
const STAMP_MARGIN: u64 = 10_000;

pub(super) struct Roster {
    path: PathBuf,
    is_stale: AtomicBool,
    wanted: Notify,
    writing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// No listing has had a higher stamp.
    stamp: u64,
}

#[derive(Serialize, Deserialize)]
struct Line {
    service: ServiceKey,
    instances: Vec<Saved>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    life: Life,
    instance: Arc<Instance>,
    healthy: bool,
    /// With whether it has had a heartbeat. Absent for an instance of a connection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lease: Option<(Lease, bool)>,
}

impl Saved {
    fn of(claim: &Claim) -> Option<Self> {
        let lease = match claim.keeper {
            Keeper::Member(_) | Keeper::Remembered => None,
            Keeper::Lease { lease, beaten, .. } => Some((lease, beaten)),
            Keeper::Store { .. } => return None,
        };
        Some(Self { life: claim.life, instance: claim.instance.clone(), healthy: claim.healthy, lease })
    }

    fn restore(self) -> Claim {
        let leased = |(lease, beaten)| Keeper::Lease { lease, beaten, renewed: Instant::now() };
        let keeper = self.lease.map_or(Keeper::Remembered, leased);
        Claim { instance: self.instance, keeper, life: self.life, healthy: self.healthy }
    }
}

impl Roster {
    pub(super) fn new(data_dir: &Path) -> Self {
        Self { path: data_dir.join(FILE), is_stale: false.into(), wanted: Notify::new(), writing: Mutex::new(()) }
    }

    /// Asks for a save.
    pub(super) fn touch(&self) {
        if !self.is_stale.swap(true, Ordering::AcqRel) {
            self.wanted.notify_one();
        }
    }
}

impl Shared {
    /// A damaged roster only costs what it is there to prevent, so the server starts with as much as can be read.
    pub(super) fn restore(&self) {
        if let Err(error) = self.read_roster()
            && error.kind() != io::ErrorKind::NotFound
        {
            let file = self.roster.path.display();
            tracing::warn!(%error, %file, "not all instances from before the restart could be read");
        }
    }

    fn read_roster(&self) -> io::Result<()> {
        let mut json = serde_json::Deserializer::from_reader(BufReader::new(File::open(&self.roster.path)?));
        let header = Header::deserialize(&mut json)?;
        self.highest_stamp.store(header.stamp, Ordering::Release);
        self.floor_stamp.store(header.stamp, Ordering::Release);
        if header.format != FORMAT {
            return Err(io::Error::other(format!("its format is {}, from a later release", header.format)));
        }
        for line in json.into_iter() {
            let Line { service, instances } = line?;
            self.edit(&service, |state| instances.into_iter().for_each(|saved| state.put(saved.restore())));
        }
        Ok(())
    }

    fn write_roster(&self) -> io::Result<()> {
        let _alone = self.roster.writing.lock();
        if !self.roster.is_stale.swap(false, Ordering::AcqRel) {
            return Ok(());
        }
        let draft = self.roster.path.with_extension("new");
        let mut out = BufWriter::with_capacity(64 << 10, File::create(&draft)?);
        let stamp = self.highest_stamp.load(Ordering::Acquire);
        let stamp = if stamp > now_ms() + 1 { stamp + STAMP_MARGIN } else { stamp };
        write_line(&mut out, &Header { format: FORMAT, stamp })?;
        for (service, found) in self.all() {
            let instances: Vec<_> = found.state.lock().claims.iter().filter_map(Saved::of).collect();
            if !instances.is_empty() {
                write_line(&mut out, &Line { service, instances })?;
            }
        }
        out.into_inner()?.sync_data()?;
        std::fs::rename(draft, &self.roster.path)
    }
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

impl Registry {
    /// Writes the roster if it is out of date. A failure is logged, and tried again: it must not stop discovery.
    pub async fn save(&self) {
        let shared = self.0.clone();
        let written = tokio::task::spawn_blocking(move || shared.write_roster()).await;
        if let Err(error) = written.map_err(io::Error::other).flatten() {
            tracing::warn!(%error, file = %self.0.roster.path.display(), "the registered instances could not be saved");
            self.0.roster.is_stale.store(true, Ordering::Release);
        }
    }

    /// Saves at once after a quiet time, and in batches under load.
    pub(super) async fn keep_saved(&self) {
        let roster = &self.0.roster;
        loop {
            // A failed save leaves the roster stale with nobody to ask for the next.
            let _ = tokio::time::timeout(MAX_REST, roster.wanted.notified()).await;
            if roster.is_stale.load(Ordering::Acquire) {
                let started = Instant::now();
                self.save().await;
                sleep((started.elapsed() * REST).clamp(MIN_REST, MAX_REST)).await;
            }
        }
    }
}
