//! Decides when a source is read again, and lets concurrent callers share each reading.
//!
//! Readings are numbered rounds, run one at a time by a task that lives only while there is something to do.
//! A caller waits for the first round that starts after it arrived.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, timeout, timeout_at};

use crate::pace::{Crowd, Pace};
use crate::{Check, SourceError, SourceStatus, State};

/// How long callers wait for a round before they get the last known content: three times the usual, within these.
const MIN_PATIENCE: Duration = Duration::from_secs(1);
const MAX_PATIENCE: Duration = Duration::from_secs(10);
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(4);
/// How long a remote that a request named, and that gave nothing, is left alone.
const REMEMBER_FAILURE: Duration = Duration::from_secs(5);

/// A longer `refresh-rate` is as good as never.
const MAX_REFRESH_SECONDS: u64 = 1 << 30;

/// Checks may answer without a round.
const READY: u64 = 1;
const STALE: u64 = 2;
const FLAGS: u64 = READY | STALE;

/// Shared by all sources, so that one that is dropped and made anew never repeats a state.
static GENERATIONS: AtomicU64 = AtomicU64::new(1);

fn new_generation() -> u64 {
    GENERATIONS.fetch_add(1, Ordering::Relaxed) << FLAGS.count_ones()
}

/// A source that is read in rounds.
pub(crate) trait Refresh: Send + Sync + 'static {
    fn freshness(&self) -> &Arc<Freshness>;

    /// Reads the source and says whether it may have changed.
    fn refresh(self: Arc<Self>) -> Reading;

    /// Whether there is anything to serve. Never blocks.
    fn has_content(&self) -> bool;

    /// Whether callers may be given that while a round is slow.
    fn may_be_stale(&self) -> bool {
        self.has_content()
    }
}

pub(crate) type Reading = Pin<Box<dyn Future<Output = Result<bool, SourceError>> + Send>>;

/// A reading that blocks.
pub(crate) fn blocking<S: Refresh>(source: Arc<S>, read: fn(&S) -> Result<bool, SourceError>) -> Reading {
    Box::pin(async move {
        let freshness = source.freshness().clone();
        let outcome = tokio::task::spawn_blocking(move || read(&source)).await;
        outcome.unwrap_or_else(|error| Err(SourceError::unavailable(&freshness.name, error)))
    })
}

/// What calls for a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schedule {
    /// The first check after [`Freshness::invalidate`]. For local sources.
    WhenInvalid,
    EveryCheck,
    Every(Duration),
    Once,
}

impl Schedule {
    /// For a remote with this `refresh-rate`, in seconds.
    pub(crate) fn at_rate(seconds: i64) -> Self {
        match u64::try_from(seconds) {
            Ok(0) => Self::EveryCheck,
            Ok(seconds) => Self::Every(Duration::from_secs(seconds.min(MAX_REFRESH_SECONDS))),
            Err(_) => Self::Once,
        }
    }
}

/// The state of one source, and its rounds.
pub(crate) struct Freshness {
    name: String,
    schedule: Schedule,
    pace: Pace,
    /// Set for remotes that requests name. They take turns, and are not retried unasked while they have nothing.
    turns: Option<Arc<Semaphore>>,
    /// The generation and the flags. Written only with `rounds` locked.
    word: AtomicU64,
    rounds: Mutex<Rounds>,
    finished: watch::Sender<u64>,
    called: Notify,
}

#[derive(Default)]
struct Rounds {
    started: u64,
    refreshes: u64,
    driving: bool,
    /// The running round has outlasted the callers' patience.
    overdue: bool,
    /// Something changed since the last round started.
    invalid: bool,
    /// How many callers wait for the next round, and when the last one came.
    queue: Option<(u32, Instant)>,
    crowd: Crowd,
    usual: Option<Duration>,
    backoff: Duration,
    failure: Option<Failure>,
}

struct Failure {
    error: SourceError,
    since: SystemTime,
    latest: Instant,
}

impl Freshness {
    pub(crate) fn new(name: &str, schedule: Schedule, turns: Option<Arc<Semaphore>>) -> Arc<Self> {
        Self::paced(name, schedule, Pace::FETCHES, turns)
    }

    pub(crate) fn paced(name: &str, schedule: Schedule, pace: Pace, turns: Option<Arc<Semaphore>>) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            schedule,
            pace,
            turns,
            word: AtomicU64::new(new_generation()),
            rounds: Mutex::default(),
            finished: watch::Sender::new(0),
            called: Notify::new(),
        })
    }

    pub(crate) fn check(source: Arc<impl Refresh>) -> Check {
        match source.freshness().ready() {
            Some(state) => Check::Done(state),
            None => Check::Pending(Box::pin(next_round(source))),
        }
    }

    pub(crate) fn state(&self) -> State {
        decode(self.word.load(Ordering::SeqCst))
    }

    pub(crate) fn fetches(&self) -> bool {
        self.schedule == Schedule::EveryCheck
    }

    pub(crate) fn glance(source: Arc<impl Refresh>) -> Check {
        let freshness = source.freshness();
        if freshness.fetches() { Check::Done(freshness.state()) } else { Self::check(source) }
    }

    fn ready(&self) -> Option<State> {
        let word = self.word.load(Ordering::SeqCst);
        (word & READY != 0).then(|| decode(word))
    }

    /// Makes the next check wait for a round.
    pub(crate) fn invalidate(&self) {
        let mut rounds = self.rounds.lock();
        rounds.invalid = true;
        if !rounds.overdue {
            self.word.fetch_and(!READY, Ordering::SeqCst);
        }
    }

    /// Starts a new generation, for a change that needs no round.
    pub(crate) fn advance(&self) {
        let _rounds = self.rounds.lock();
        self.word.store(new_generation() | self.word.load(Ordering::SeqCst) & FLAGS, Ordering::SeqCst);
    }

    /// The error for what cannot be answered because the last round failed or none has run.
    pub(crate) fn outage(&self) -> SourceError {
        match &self.rounds.lock().failure {
            Some(failure) => failure.error.clone(),
            None => SourceError::unavailable(&self.name, "it has not been read yet"),
        }
    }

    pub(crate) fn status(&self) -> SourceStatus {
        let rounds = self.rounds.lock();
        let failure = rounds.failure.as_ref().map(|failure| match &failure.error {
            SourceError::Unavailable { cause, .. } => (cause.clone(), failure.since),
            other => (other.to_string(), failure.since),
        });
        SourceStatus { name: self.name.clone(), failure, refreshes: rounds.refreshes }
    }

    pub(crate) fn failed_lately(&self) -> bool {
        self.rounds.lock().failure.as_ref().is_some_and(|failure| failure.latest.elapsed() < 12 * REMEMBER_FAILURE)
    }

    fn is_remote(&self) -> bool {
        self.schedule != Schedule::WhenInvalid
    }

    /// Numbers a new round and gives its patience.
    fn begin(&self) -> (u64, Duration) {
        let mut rounds = self.rounds.lock();
        rounds.started += 1;
        rounds.refreshes += 1;
        rounds.queue = None;
        rounds.invalid = false;
        (rounds.started, (rounds.usual.unwrap_or_default() * 3).clamp(MIN_PATIENCE, MAX_PATIENCE))
    }

    /// Lets every caller go on with the last known content while the round goes on.
    fn give_up_waiting(&self, patience: Duration) {
        let mut rounds = self.rounds.lock();
        rounds.overdue = true;
        if self.ready().is_none() {
            self.note_failure(&mut rounds, self.too_slow(patience));
            self.word.fetch_or(READY | STALE, Ordering::SeqCst);
            self.release_queue(&mut rounds);
        }
    }

    fn too_slow(&self, patience: Duration) -> SourceError {
        SourceError::unavailable(&self.name, format!("no answer within {} ms", patience.as_millis()))
    }

    fn release_queue(&self, rounds: &mut Rounds) {
        rounds.started += 1;
        rounds.queue = None;
        self.finished.send_replace(rounds.started);
    }

    fn note_failure(&self, rounds: &mut Rounds, error: SourceError) {
        if rounds.failure.is_none() && !matches!(error, SourceError::NoSuchRepository(_)) {
            tracing::warn!(source = self.name, %error, "cannot read the source");
        }
        let since = rounds.failure.as_ref().map_or_else(SystemTime::now, |failure| failure.since);
        rounds.failure = Some(Failure { error, since, latest: Instant::now() });
    }

    /// Publishes a round's outcome, and says how long until the next one if no caller asks sooner.
    fn finish(&self, round: Round, has_content: bool) -> Option<Duration> {
        let mut rounds = self.rounds.lock();
        rounds.crowd.release();
        let overdue = std::mem::take(&mut rounds.overdue);
        let changed = round.result == Ok(true);
        let failure = match round.result {
            Err(error) => Some(error),
            // Callers would be kept waiting again, so a remote that has turned slow is not back yet.
            Ok(_) if overdue && self.schedule == Schedule::EveryCheck && rounds.usual.is_some() => {
                Some(self.too_slow(round.patience))
            }
            Ok(_) => None,
        };
        let failed = failure.is_some();
        if let Some(error) = failure {
            self.note_failure(&mut rounds, error);
            rounds.backoff = (rounds.backoff * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
        } else {
            if rounds.failure.take().is_some() {
                tracing::info!(source = self.name, "the source is back");
            }
            rounds.backoff = Duration::ZERO;
            rounds.usual = Some(rounds.usual.map_or(round.took, |usual| round.took.min((usual * 3 + round.took) / 4)));
        }

        let ready = has_content
            && match self.schedule {
                Schedule::WhenInvalid => !rounds.invalid,
                Schedule::EveryCheck => failed,
                Schedule::Every(_) | Schedule::Once => true,
            };
        let generation = if changed { new_generation() } else { self.word.load(Ordering::SeqCst) & !FLAGS };
        self.word.store(generation | (u64::from(ready) * READY) | (u64::from(failed) * STALE), Ordering::SeqCst);
        if ready || (failed && self.is_remote()) {
            self.release_queue(&mut rounds);
        } else {
            self.finished.send_modify(|finished| *finished = round.number.max(*finished));
        }

        match self.schedule {
            _ if failed => (has_content || (self.is_remote() && self.turns.is_none())).then_some(rounds.backoff),
            Schedule::Every(period) => Some(period),
            _ => None,
        }
    }

    /// Holds the next fetch back while callers keep arriving, so that a crowd costs one.
    async fn gather(&self) {
        let latest = Instant::now() + self.pace.longest;
        loop {
            let until = {
                let mut rounds = self.rounds.lock();
                let Some((callers, last)) = rounds.queue else { return };
                let until = latest.min(last + self.pace.quiet(callers));
                if until <= Instant::now() || rounds.crowd.is_complete(callers) {
                    return rounds.crowd.note(callers, self.pace);
                }
                until
            };
            _ = timeout_at(until, self.called.notified()).await;
        }
    }

    /// Waits until another round is due. False if none is, which ends the driving task.
    async fn rest(&self, pause: Option<Duration>) -> bool {
        let due = pause.map(|pause| Instant::now() + pause);
        loop {
            {
                let mut rounds = self.rounds.lock();
                if rounds.queue.is_some() {
                    break;
                }
                rounds.driving = due.is_some();
            }
            let Some(due) = due else { return false };
            if timeout_at(due, self.called.notified()).await.is_err() {
                return true;
            }
        }
        if self.is_remote() {
            self.gather().await;
        }
        true
    }
}

fn decode(word: u64) -> State {
    State { generation: word >> FLAGS.count_ones(), stale: word & STALE != 0 }
}

struct Round {
    number: u64,
    patience: Duration,
    took: Duration,
    result: Result<bool, SourceError>,
}

async fn next_round(source: Arc<dyn Refresh>) -> Result<State, SourceError> {
    let freshness = source.freshness();
    let (wanted, driving) = {
        let mut rounds = freshness.rounds.lock();
        if let Some(state) = freshness.ready() {
            return Ok(state);
        }
        if let Some(failure) = &rounds.failure
            && freshness.is_remote()
            && !source.has_content()
            && (rounds.driving && freshness.turns.is_none() || failure.latest.elapsed() < REMEMBER_FAILURE)
        {
            return Err(failure.error.clone());
        }
        rounds.queue = Some((rounds.queue.map_or(1, |(callers, _)| callers.saturating_add(1)), Instant::now()));
        (rounds.started + 1, std::mem::replace(&mut rounds.driving, true))
    };
    if driving {
        freshness.called.notify_one();
    } else {
        tokio::spawn(drive(Arc::downgrade(&source), Driving(Some(freshness.clone()))));
    }
    // The sender lives in `source`, so the wait cannot fail.
    let _ = freshness.finished.subscribe().wait_for(|finished| *finished >= wanted).await;
    if source.has_content() { Ok(freshness.state()) } else { Err(freshness.outage()) }
}

/// Lets a later check start a new task if this one is dropped with its runtime.
struct Driving(Option<Arc<Freshness>>);

impl Drop for Driving {
    fn drop(&mut self) {
        if let Some(freshness) = &self.0 {
            let mut rounds = freshness.rounds.lock();
            (rounds.driving, rounds.overdue) = (false, false);
            freshness.word.fetch_and(!READY, Ordering::SeqCst);
        }
    }
}

/// Runs rounds until none is due or the source is dropped.
async fn drive(source: Weak<dyn Refresh>, mut driving: Driving) {
    if let Some(freshness) = driving.0.clone().filter(|it| it.rounds.lock().crowd.is_returning()) {
        freshness.gather().await;
    }
    while let Some(source) = source.upgrade() {
        let freshness = source.freshness().clone();
        let round = run(&source).await;
        let pause = freshness.finish(round, source.has_content());
        drop(source);
        if !freshness.rest(pause).await {
            break;
        }
    }
    driving.0 = None;
}

async fn run(source: &Arc<dyn Refresh>) -> Round {
    let freshness = source.freshness();
    let (number, patience) = freshness.begin();
    let began = Instant::now();
    let mut work = std::pin::pin!(async {
        let _turn = match &freshness.turns {
            Some(turns) => turns.acquire().await.ok(),
            None => None,
        };
        source.clone().refresh().await
    });
    let result = loop {
        match timeout(patience, &mut work).await {
            Ok(result) => break result,
            Err(_) if source.may_be_stale() => freshness.give_up_waiting(patience),
            Err(_) => {}
        }
    };
    Round { number, patience, took: began.elapsed(), result }
}
