//! Staged rollouts and rollback.
//!
//! ```text
//! gate ── offers ──> line ──> stored ──> shown: pins for applications, steering for keys
//!                     ^
//!   people ───────────┴─── watch: chooses canaries, gathers evidence, decides
//! ```
//!
//! A line holds one unit's stable version, its rollout and what is blocked. Each rollout has a task of its own.

mod commands;
mod evidence;
mod keys;
mod line;
mod saved;
#[cfg(test)]
mod simulation;
mod steering;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use confluo_store::{Store, StoreError};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub use self::commands::{Command, RolledBack, RolloutError, Target};
pub(crate) use self::line::Offer;
pub use self::line::{Action, Blocked, Decision, Line, Run, Unit};
pub(crate) use self::steering::Steering;
use crate::configs::Configs;
use crate::fleet::{Call, Fleet, Standing};
use crate::views::Views;

/// How often the namespaces are looked at for new versions.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

/// What rollouts need from the network. Each call has a time limit of its own.
pub trait Senses: Send + Sync {
    /// Whether a GET of this URL succeeds. Fails if there is no answer, or if the address is not allowed.
    fn probe<'a>(&'a self, url: &'a str) -> Call<'a, Result<bool, String>>;

    /// The highest value that a Prometheus query gives, if it gives any.
    fn query<'a>(&'a self, query: &'a str) -> Call<'a, Result<Option<f64>, String>>;

    /// Passes on a decision that has been stored. It must not wait.
    fn announce(&self, unit: &Unit, decision: &Decision);
}

/// A line, and what its rollout is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// What is decided.
    #[serde(flatten)]
    pub line: Line,
    /// What it waits for, and what to do about it.
    pub waiting: Option<String>,
}

/// Drives all rollouts.
pub struct Rollouts {
    views: Arc<Views>,
    configs: Configs,
    fleet: Arc<Fleet>,
    store: Store,
    senses: Arc<dyn Senses>,
    keys: Mutex<keys::Keys>,
    /// Held while lines are saved, so that their states reach the store in order.
    saved: tokio::sync::Mutex<saved::Saved>,
    /// By unit, for those that a task watches.
    waiting: Mutex<HashMap<Unit, String>>,
}

impl Rollouts {
    /// Takes up what was stored. Call it before anything is served.
    pub async fn open(
        views: Arc<Views>,
        configs: Configs,
        fleet: Arc<Fleet>,
        store: Store,
        senses: Arc<dyn Senses>,
    ) -> Result<Arc<Self>, StoreError> {
        let (keys, saved, waiting) = Default::default();
        let rollouts = Arc::new(Self { views, configs, fleet, store, senses, keys, saved, waiting });
        rollouts.restore().await?;
        rollouts.configs.attach(Arc::downgrade(&rollouts));
        rollouts.follow_keys();
        Ok(rollouts)
    }

    /// Never returns.
    pub async fn run(self: Arc<Self>) {
        let mut watches = JoinSet::new();
        loop {
            if let Err(error) = self.settle().await {
                tracing::warn!(%error, "rollouts go no further until they can be saved");
                sleep(RETRY).await;
            }
            while watches.try_join_next().is_some() {}
            for Line { unit, .. } in self.steering().lines(|line| line.run.is_some()) {
                if let std::collections::hash_map::Entry::Vacant(free) = self.waiting.lock().entry(unit.clone()) {
                    free.insert("it is starting".to_owned());
                    watches.spawn(self.clone().watch(unit));
                }
            }
            _ = timeout(LOOK_EVERY, self.steering().changed.notified()).await;
        }
    }

    /// Takes in the versions of governed keys, and saves and shows all that has been decided.
    pub async fn settle(&self) -> Result<(), StoreError> {
        self.follow_keys();
        self.save().await
    }

    /// The lines that `wanted` chooses, in order.
    pub fn list(&self, wanted: impl Fn(&Line) -> bool) -> Vec<Progress> {
        self.follow_keys();
        let progress = |line: Line| {
            let waiting = line.run.as_ref().and_then(|_| self.waiting.lock().get(&line.unit).cloned());
            Progress { line, waiting }
        };
        self.steering().lines(wanted).into_iter().map(progress).collect()
    }

    /// The instances that get their version from a unit, those that are gone included.
    pub fn members(&self, unit: &Unit) -> Vec<Standing> {
        self.fleet.members(unit)
    }

    fn steering(&self) -> &Steering {
        self.views.steering()
    }

    fn show(&self, line: &Line) {
        self.steering().show(line);
        self.steer_key(&line.unit);
    }
}
