//! The thread that reloads: when it is asked to, when files change, and after an outage.
//!
//! Files are polled. That costs some fifty `stat` calls a round, and unlike notifications it needs no special case for
//! swapped links, folders that appear later, or network file systems.

use std::sync::Weak;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use crate::backoff::Backoff;
use crate::config::Shared;
use crate::remote::Occasion;
use crate::{Config, Error};

/// How long changed files must rest, so that one that is being written is not read.
const REST: Duration = Duration::from_millis(100);
/// How often the thread looks up when it has no files to watch.
const IDLE: Duration = Duration::from_secs(1);

/// Asks for a reload in the background. Requests that arrive together make one.
#[derive(Clone, Debug)]
pub struct Trigger(SyncSender<()>);

pub(crate) type Triggered = Receiver<()>;

pub(crate) fn channel() -> (Trigger, Triggered) {
    let (sender, receiver) = sync_channel(1);
    (Trigger(sender), receiver)
}

impl Trigger {
    /// Never blocks. The outcome is published as an event.
    pub fn reload(&self) {
        _ = self.0.try_send(());
    }
}

pub(crate) fn spawn(shared: Weak<Shared>, triggered: Triggered, poll: Option<Duration>) -> Result<(), Error> {
    let thread = std::thread::Builder::new().name("confluo-reload".to_owned());
    let started = thread.spawn(move || run(&shared, &triggered, poll));
    started.map(drop).map_err(|error| Error::Build { what: "the reloading thread", cause: error.to_string() })
}

fn run(shared: &Weak<Shared>, triggered: &Triggered, poll: Option<Duration>) {
    let (mut backoff, mut retry_at) = (Backoff::default(), None);
    let mut unrested = None;
    loop {
        let pause =
            poll.unwrap_or(IDLE).clamp(Duration::from_millis(1), unrested.as_ref().map_or(Duration::MAX, |_| REST));
        let is_asked = match triggered.recv_timeout(pause) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.is_ok(),
        };
        let Some(config) = shared.upgrade().map(Config) else { return };

        let stamps = poll.map(|_| config.0.loader.lock().stamps.clone());
        let changed = stamps.and_then(|stamps| Some(stamps.again()).filter(|now| *now != stamps));
        let has_rested = changed.is_some() && changed == unrested;
        unrested = changed.filter(|_| !has_rested);

        if is_asked || has_rested || retry_at.take_if(|at| *at <= Instant::now()).is_some() {
            // A refusal is logged and published.
            _ = config.reload_with(Occasion::Change, |_| {});
        }
        if config.status().outages.is_empty() {
            (backoff, retry_at) = (Backoff::default(), None);
        } else {
            retry_at.get_or_insert_with(|| Instant::now() + backoff.pause());
        }
    }
}
