//! Every known instance, the best evidence of what it runs, and the work of bringing it up to date.
//!
//! ```text
//! sources ──> monitor ──> topics (wanted) ──┬──> watchers ────> the library
//!                                           └──> reconciler ──> actuator, Bus
//! reads, reports, listens, stamps ──> instances (seen)
//! ```
//!
//! A topic is what all instances with the same requests should have. An instance is behind when the digest of its
//! values differs from its topic's. No state is stored: it is worked out from the two whenever someone asks.

mod calls;
mod content;
mod delivery;
mod instance;
mod listens;
mod metrics;
mod monitor;
mod reads;
mod reconciler;
mod roster;
mod saved;
mod settings;
mod standing;
mod survey;
mod topic;
mod watcher;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use confluo_store::{Store, StoreError};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::calls::{Actuator, Call, CallError, Contact, Inspection};
use self::content::Digester;
pub use self::content::{Content, Digest};
pub use self::delivery::{Bus, BusMember, Destination};
use self::instance::Instance;
pub use self::instance::{Arrival, InstanceKey, MAX_LABELS, MAX_NAME, Presence, Protocol, Shadowed, State};
pub use self::listens::{Member, NAMELESS};
use self::metrics::Counters;
use self::monitor::Feeds;
pub use self::reads::{Extras, Sightings};
use self::roster::Roster;
pub use self::settings::{ActuatorSettings, Endpoint, Settings, Share};
pub use self::standing::Standing;
pub use self::survey::{ApplicationSummary, Directory, Query, Summary, Survey};
use self::topic::Topics;
pub use self::topic::{Encoder, Wanted};
pub use self::watcher::{Outcome, Report, WatchError, Watcher};
use crate::configs::Configs;
use crate::views::{View, Views};

/// Kept in the store, so that a digest means the same after a restart and on every node.
const KEY: &str = "fleet/key";
/// How often what is long gone is forgotten, and a reader known only by address is noted anew.
const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// The instances of all protocols.
pub struct Fleet {
    settings: Settings,
    views: Arc<Views>,
    configs: Configs,
    digester: Digester,
    roster: Roster,
    topics: Topics,
    feeds: Feeds,
    /// The last instance to name each actuator.
    occupants: Mutex<HashMap<Contact, Weak<Instance>>>,
    bus: OnceLock<Arc<dyn Bus>>,
    actuator: OnceLock<Arc<dyn Actuator>>,
    reconciler: reconciler::Reconciler,
    /// A clock that costs a warm read one load.
    sweeps: AtomicU64,
    file: Option<PathBuf>,
    unsaved: AtomicBool,
    /// Wakes the task that reads new topics.
    new_topic: Notify,
    counters: Counters,
}

impl Fleet {
    /// Recalls the Spring instances from `file`, since they never call by themselves. Nothing is delivered until
    /// [`Self::run`].
    pub async fn open(
        views: Arc<Views>,
        configs: Configs,
        store: &Store,
        file: Option<PathBuf>,
        settings: Settings,
    ) -> Result<Arc<Self>, StoreError> {
        let fleet = Self {
            settings,
            views,
            configs,
            digester: Digester::new(store.random_key(KEY).await?),
            roster: Roster::default(),
            topics: Topics::default(),
            feeds: Feeds::default(),
            occupants: Mutex::default(),
            bus: OnceLock::new(),
            actuator: OnceLock::new(),
            reconciler: reconciler::Reconciler::default(),
            sweeps: AtomicU64::new(1),
            file,
            unsaved: AtomicBool::new(false),
            new_topic: Notify::new(),
            counters: Counters::default(),
        };
        fleet.restore();
        Ok(Arc::new(fleet))
    }

    /// Follows the sources, delivers changes and keeps the list tidy. Never returns.
    pub async fn run(self: Arc<Self>) {
        let sweep = async {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                self.sweeps.fetch_add(1, Ordering::Relaxed);
                self.sweep();
                self.topics.sweep();
                self.occupants.lock().retain(|_, instance| instance.strong_count() > 0);
            }
        };
        tokio::join!(sweep, self.read_new_topics(), self.follow_gate(), self.reconcile(), self.keep_saved());
    }

    /// How it was set up.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The fingerprint of an answer that is made of `layers`.
    pub fn content(&self, view: &View<'_>, layers: &[crate::views::Layer<'_>]) -> Arc<Content> {
        Arc::new(self.digester.content(view, layers))
    }

    fn changed(&self, key: &Arc<InstanceKey>) {
        if key.protocol == Protocol::Spring {
            self.unsaved.store(true, Ordering::Relaxed);
        }
    }
}
