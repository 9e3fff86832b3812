//! The application's handle on its configuration.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use confluo_env::{Environment, Explanation};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::background::{self, Triggered};
use crate::reload::{Generation, Loader};
use crate::remote::{Occasion, Remotes, Verdict};
use crate::{Changed, Error, Events, Rejected, Snapshot, Trigger};

/// A configuration that follows its sources. Clones are cheap, and it stops once the last handle is dropped.
#[derive(Clone)]
pub struct Config(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) current: ArcSwap<Generation>,
    /// Held for the whole of a reload. Readers never take it.
    pub(crate) loader: Mutex<Loader>,
    pub(crate) remotes: Arc<Remotes>,
    status: Mutex<Status>,
    events: Events,
}

/// Whether the configuration is as new as its sources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Why the last reload was refused, if it was.
    pub rejected: Option<String>,
    /// The sources that the last load could not reach. They are tried again in the background.
    pub outages: Vec<String>,
}

#[derive(Deserialize)]
struct Files {
    watch: Option<bool>,
    interval: Option<Duration>,
}

impl Config {
    pub(crate) fn start(mut loader: Loader, triggered: Triggered) -> Result<Self, Error> {
        let environment = Arc::new(loader.load(Occasion::Start)?);
        let Files { watch, interval } = environment.bind("confluo.client.files")?;
        let remotes = loader.remotes.clone();
        remotes.memory.keep(&environment);
        remotes.settle(Verdict::Applied(&environment));
        let config = Self(Arc::new(Shared {
            current: ArcSwap::from_pointee(Generation { number: 1, environment, slots: Vec::new() }),
            loader: Mutex::new(loader),
            status: Mutex::new(Status { rejected: None, outages: remotes.outages() }),
            remotes,
            events: Events::default(),
        }));
        let interval = interval.unwrap_or(Duration::from_millis(500));
        background::spawn(Arc::downgrade(&config.0), triggered, watch.unwrap_or(true).then_some(interval))?;
        Ok(config)
    }

    /// The sources as they are now, for single keys, profiles and resources. It does not change.
    pub fn environment(&self) -> Arc<Environment> {
        self.0.current.load().environment.clone()
    }

    /// The present generation, in which several handles can be read together.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.0)
    }

    /// The winner and the losers for a key, with file, line and version.
    pub fn explain(&self, key: &str) -> Option<Explanation> {
        self.environment().explain(key)
    }

    /// The name by which servers know this process: `confluo.client.instance`, or the host and a random number.
    pub fn instance(&self) -> &str {
        self.0.remotes.instance(&self.environment())
    }

    /// Where [`Changed`], [`Rejected`] and the application's own events are published.
    pub fn events(&self) -> &Events {
        &self.0.events
    }

    /// Whether a reload was refused or a server is out of reach.
    pub fn status(&self) -> Status {
        self.0.status.lock().clone()
    }

    /// Tells a Confluo server whether the application works on its present values. A failure on a canary takes the
    /// change back. Operators see the cause, so it should hold no secret.
    pub fn report_health(&self, health: Result<(), &str>) {
        self.0.remotes.settle(Verdict::Checked(health));
    }

    /// A handle that asks for a reload without waiting for it.
    pub fn trigger(&self) -> Trigger {
        self.0.remotes.trigger.clone()
    }

    /// Reads all sources again, and gives the keys that changed. After an error nothing has changed.
    ///
    /// It blocks. Listeners may call it, but checks and builders may not.
    pub fn reload(&self) -> Result<Vec<String>, Error> {
        self.reload_with(Occasion::Call, |_| {})
    }

    /// [`Self::reload`] on one of tokio's blocking threads.
    #[cfg(feature = "async")]
    pub async fn reload_async(&self) -> Result<Vec<String>, Error> {
        let config = self.clone();
        crate::runtime::unblock(move || config.reload()).await
    }

    /// Sets a value above all sources for the life of the process, unless the result is refused.
    pub fn set(&self, key: &str, value: &str) -> Result<Vec<String>, Error> {
        self.set_all([(key.to_owned(), value.to_owned())])
    }

    /// Sets several values at once, or none.
    pub fn set_all(&self, values: impl IntoIterator<Item = (String, String)>) -> Result<Vec<String>, Error> {
        self.reload_with(Occasion::Change, |loader| loader.overrides.extend(values))
    }

    /// Takes back what [`Self::set`] did.
    pub fn unset(&self, key: &str) -> Result<Vec<String>, Error> {
        self.reload_with(Occasion::Change, |loader| drop(loader.overrides.remove(key)))
    }

    pub(crate) fn reload_with(&self, occasion: Occasion, edit: impl FnOnce(&mut Loader)) -> Result<Vec<String>, Error> {
        let Shared { current, loader, remotes, status, events } = &*self.0;
        let mut loader = loader.lock();
        let (old, overrides) = (current.load_full(), loader.overrides.clone());
        edit(&mut loader);
        let was_edited = loader.overrides != overrides;
        let outcome = match loader.next(&old, occasion) {
            Ok(mut new) => {
                let keys = new.environment.changes_since(&old.environment);
                if !keys.is_empty() {
                    new.number += 1;
                    tracing::info!(generation = new.number, ?keys, "the configuration has changed");
                    events.enqueue(Changed { keys: keys.clone(), generation: new.number });
                }
                let environment = new.environment.clone();
                current.store(Arc::new(new));
                remotes.memory.keep(&environment);
                remotes.settle(Verdict::Applied(&environment));
                *status.lock() = Status { rejected: None, outages: remotes.outages() };
                Ok(keys)
            }
            // The sources are not to blame.
            Err(error) if was_edited => {
                loader.overrides = overrides;
                Err(error)
            }
            Err(error) => {
                let reason = error.to_string();
                let before = std::mem::replace(
                    &mut *status.lock(),
                    Status { rejected: Some(reason.clone()), outages: remotes.outages() },
                );
                if before.rejected.as_ref() != Some(&reason) {
                    tracing::warn!(reason, "the new configuration is refused, and the last good one stays");
                    events.enqueue(Rejected { reason });
                }
                remotes.settle(Verdict::Rejected(&error));
                Err(error)
            }
        };
        drop(loader);
        events.deliver();
        outcome
    }
}

/// Shows no value.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Config").field(&self.environment()).finish()
    }
}
