//! From coordinates to configuration: check the source, pass the gate, merge, and check the caller's rights.

mod answers;
mod checks;
mod error;
mod explain;
mod inventory;
mod offline;
mod reads;
mod status;
mod validate;
mod view;

use std::sync::Arc;
use std::time::Duration;

use confluo_cipher::Keys;
use confluo_env::import::Platform;
use confluo_env::{Charset, Document, ParsedFile, Property};
use confluo_sources::{Backend, Coordinates, Source, SourceError};
use confluo_store::{Store, StoreError};
use indexmap::IndexMap;
use parking_lot::Mutex;
pub use quick_cache::Equivalent;
use tokio::sync::Semaphore;

pub use self::answers::{Answer, Answers};
pub use self::checks::Checks;
pub use self::error::ViewError;
pub use self::explain::{Candidate, Explained, Explanation};
pub use self::inventory::Inventory;
pub use self::offline::{Effective, Inspected, Inspector};
use self::reads::Reads;
pub use self::status::Status;
pub use self::validate::{validate, validate_path};
pub use self::view::{Layer, LayerFile, View};
use crate::access::{Access, Caller};
pub use crate::cache::Weigh;
pub use crate::gate::Hold;
use crate::gate::{ConfigFile, FileCache, FileHandle, Gate, Ledger, Past, SHARED, Saver};
use crate::release::Pin;
use crate::rollout::Steering;

/// How often a held application is judged again, so that a fix shows even if nobody asks for it.
const REVIEW_EVERY: Duration = Duration::from_secs(10);

/// How files become views.
pub struct Settings {
    /// The encoding of files that have no byte order mark.
    pub charset: Charset,
    /// Where the server runs, which decides the documents that have `on-cloud-platform`.
    pub platform: Platform,
    /// The keys for `{cipher}` values, or `None` to serve cipher text as it is.
    pub keys: Option<Arc<Keys>>,
    /// Values that outrank every file.
    pub overrides: IndexMap<String, String>,
    /// The most memory that parsed files may take.
    pub cache_bytes: u64,
    /// The back end is the built-in store, so rights on namespaces apply.
    pub stored: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let (charset, platform, overrides) = Default::default();
        Self { charset, platform, keys: None, overrides, cache_bytes: 64 << 20, stored: false }
    }
}

impl Settings {
    fn gate(self, ledger: Ledger) -> Gate {
        let overrides = self.overrides.iter().map(|(key, value)| (key.as_str(), Property::new(&**value, None)));
        let overrides = Some(overrides.collect::<Document>()).filter(|document| !document.is_empty());
        Gate {
            files: FileCache::new(self.cache_bytes, self.charset, self.keys),
            ledger,
            platform: self.platform,
            overrides: overrides.map(|it| FileHandle(Arc::new(ConfigFile::new(ParsedFile::from(vec![it]), None)))),
            steering: Steering::default(),
        }
    }
}

/// The configuration of every application, behind the gate.
pub struct Views {
    backend: Arc<dyn Backend>,
    access: Arc<Access>,
    gate: Gate,
    saver: Saver,
    stored: bool,
    takes_passes: bool,
    /// Bounds the threads that cold reads take.
    workers: Arc<Semaphore>,
}

/// One try at answering a request from one source.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    source: &'a dyn Source,
    at: &'a Coordinates,
    pin: &'a Pin,
    caller: Option<&'a Caller>,
    checks: &'a Checks,
    stale: bool,
    /// If this source does not exist, there is another to try.
    has_next: bool,
}

impl Views {
    /// Loads the last good versions from `store`.
    pub async fn open(
        backend: Arc<dyn Backend>,
        store: Store,
        access: Arc<Access>,
        settings: Settings,
    ) -> Result<Arc<Self>, StoreError> {
        let ledger = Ledger::default();
        let saver = Saver::open(store, &ledger).await?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Arc::new(Self {
            takes_passes: backend.takes_passes(),
            backend,
            access,
            stored: settings.stored,
            gate: settings.gate(ledger),
            saver,
            workers: Arc::new(Semaphore::new(2 + 2 * cores)),
        }))
    }

    /// Reads the sources that must be there before the server is ready. What their default labels point at becomes
    /// the first candidate for a last good version.
    pub async fn warm(self: &Arc<Self>) -> Result<(), ViewError> {
        for source in self.backend.eager() {
            source.clone().check().state().await?;
            let views = self.clone();
            let observe = move || {
                let at = shared_coordinates();
                let ticket = views.gate.ledger.ticket();
                // A repository may lack the default label and still serve others.
                for head in source.heads(&at).into_iter().flatten().filter(|head| !head.exact) {
                    views.gate.observe(&*source, &head, &at, ticket);
                }
            };
            self.blocking(observe).await?;
        }
        Ok(())
    }

    /// Saves the last good versions and reviews what is held back. Never returns.
    pub async fn maintain(self: Arc<Self>) {
        let review = async {
            loop {
                tokio::time::sleep(REVIEW_EVERY).await;
                self.review().await;
            }
        };
        tokio::join!(self.saver.run(&self.gate.ledger), review);
    }

    /// Saves what [`Self::maintain`] has not saved yet.
    pub async fn save(&self) -> Result<(), StoreError> {
        self.saver.save(&self.gate.ledger).await
    }

    /// Reads a view once, without caching it. `caller` is `None` for the server's own needs.
    pub async fn read<T, E>(
        self: &Arc<Self>,
        at: Coordinates,
        caller: Option<&Caller>,
        encode: impl Fn(&mut View<'_>) -> Result<T, E> + Send + Sync + 'static,
    ) -> Result<Arc<Answer<T>>, E>
    where
        T: Send + Sync + 'static,
        E: From<ViewError> + Send + 'static,
    {
        self.read_pinned(at, Pin::default(), caller, &mut Checks::default(), encode).await
    }

    /// The same with a pin. `checks` are those that need not be made again, and gets those that were made.
    pub(crate) async fn read_pinned<T, E>(
        self: &Arc<Self>,
        at: Coordinates,
        pin: Pin,
        caller: Option<&Caller>,
        checks: &mut Checks,
        encode: impl Fn(&mut View<'_>) -> Result<T, E> + Send + Sync + 'static,
    ) -> Result<Arc<Answer<T>>, E>
    where
        T: Send + Sync + 'static,
        E: From<ViewError> + Send + 'static,
    {
        self.run(at, pin, caller, checks, move |views, attempt| views.answer(attempt, &encode)).await
    }

    /// The source of an application, and what it takes to return it to an earlier version.
    pub(crate) async fn past(
        self: &Arc<Self>,
        at: Coordinates,
        to: Option<String>,
    ) -> Result<(Arc<dyn Source>, Past), ViewError> {
        self.read(at.clone(), None, |_| Ok::<_, ViewError>(())).await?;
        let (views, sources) = (self.clone(), self.backend.sources(&at)?);
        let find = move || {
            let mut heads = sources.into_iter().filter_map(|source| Some((source.heads(&at).ok()?.pop()?, source)));
            let (head, source) = heads.next().ok_or_else(|| SourceError::NoSuchRepository(at.name.clone()))?;
            views.gate.past(&*source, &head, &at, to.as_deref()).map(|past| (source, past))
        };
        self.blocking(find).await?
    }

    pub(crate) fn steering(&self) -> &Steering {
        &self.gate.steering
    }

    /// Whether the back end is the built-in store.
    pub fn is_stored(&self) -> bool {
        self.stored
    }

    /// Whether answers depend on what a request carries for the back end.
    pub fn takes_passes(&self) -> bool {
        self.takes_passes
    }

    /// Refuses a request that is malformed, or that the caller may not make whatever the files are.
    pub(crate) fn admit(&self, caller: &Caller, at: &Coordinates) -> Result<(), ViewError> {
        validate(at)?;
        Ok(caller.may_ask(at)?)
    }

    /// Has the sources of a request catch up, as the request would.
    pub(crate) async fn check(&self, at: &Coordinates) {
        for source in self.backend.sources(at).into_iter().flatten() {
            if source.check().state().await.is_ok() {
                return;
            }
        }
    }

    /// Makes the next check of the default sources read them, even if they are polled.
    pub(crate) fn invalidate_sources(&self) {
        self.backend.sources(&shared_coordinates()).into_iter().flatten().for_each(|source| source.invalidate());
    }

    /// Has every application judged again that is held, blocked or being rolled out. One check of each source serves
    /// them all.
    pub async fn review(self: &Arc<Self>) {
        let mut checks = Checks::default();
        let held = self.gate.ledger.holds().into_iter().map(|hold| (hold.request.clone(), Some(hold)));
        let steered = self.steering().busy_applications().into_iter().map(|at| (at, None));
        for (at, hold) in held.chain(steered).collect::<Vec<_>>() {
            for source in self.backend.sources(&at).into_iter().flatten() {
                _ = checks.state(&source).await;
            }
            let job = |views: &Self, attempt: Attempt<'_>| views.answer(attempt, &|_| Ok::<_, ViewError>(()));
            let outcome = self.run(at, Pin::default(), None, &mut checks.clone(), job).await;
            if let Err(ViewError::Source(SourceError::NoSuchLabel(_))) = outcome
                && let Some(hold) = hold.filter(|hold| hold.request.labels().count() <= 1)
            {
                self.gate.ledger.forget(&hold);
            }
        }
    }

    /// Gives `job` each source that may answer, until one does.
    async fn run<T, E>(
        self: &Arc<Self>,
        at: Coordinates,
        pin: Pin,
        caller: Option<&Caller>,
        checks: &mut Checks,
        job: impl Fn(&Self, Attempt<'_>) -> Result<Option<Arc<Answer<T>>>, E> + Send + Sync + 'static,
    ) -> Result<Arc<Answer<T>>, E>
    where
        T: Send + Sync + 'static,
        E: From<ViewError> + Send + 'static,
    {
        validate(&at)?;
        // Before any source is touched, so that a caller without the right causes no fetch and learns nothing.
        caller.map_or(Ok(()), |caller| caller.may_ask(&at)).map_err(ViewError::from)?;
        let sources = self.backend.sources(&at).map_err(ViewError::from)?;
        let work = Arc::new((at, pin, caller.cloned(), job));
        for (index, source) in sources.iter().enumerate() {
            let has_next = index + 1 < sources.len();
            let stale = match checks.state(source).await {
                Err(SourceError::NoSuchRepository(_)) if has_next => continue,
                state => state.map_err(ViewError::from)?.stale,
            };
            let (views, work, source, checks) = (self.clone(), work.clone(), source.clone(), checks.clone());
            let attempt = move || {
                let (at, pin, caller, job) = &*work;
                job(
                    &views,
                    Attempt { source: &*source, at, pin, caller: caller.as_ref(), checks: &checks, stale, has_next },
                )
            };
            let Some(answer) = self.blocking(attempt).await?? else { continue };
            caller.map_or(Ok(()), |caller| self.permit(caller, &answer))?;
            if answer.hold.is_some() {
                // The caller now relies on the hold, so it must survive a crash. A failure is logged and retried.
                _ = self.save().await;
            }
            return Ok(answer);
        }
        Err(ViewError::from(SourceError::NoSuchRepository(work.0.name.clone())).into())
    }

    /// `None` moves on to the next source. Blocks.
    fn answer<T, E: From<ViewError>>(
        &self,
        Attempt { source, at, pin, caller, checks, stale, has_next }: Attempt<'_>,
        encode: &impl Fn(&mut View<'_>) -> Result<T, E>,
    ) -> Result<Option<Arc<Answer<T>>>, E> {
        let (ticket, epoch) = (self.gate.ledger.ticket(), self.gate.steering.epoch());
        let heads = match source.heads(at) {
            Err(SourceError::NoSuchRepository(_)) if has_next => return Ok(None),
            heads => heads.map_err(ViewError::from)?,
        };
        let releases = heads.iter().map(|head| self.gate.release(source, head, at, pin, ticket));
        let releases = releases.collect::<Result<Vec<_>, _>>()?;
        let reads = Reads::new(at, &releases, self.stored);
        let overrides = self.gate.overrides.as_ref();
        let mut view = View { at, source, releases: &releases, overrides, gate: &self.gate, reads };
        let content = encode(&mut view).or_else(|error| {
            // An error can quote the keys of a file, so it is shown only to those who may read the file.
            caller.map_or(Ok(()), |caller| self.may_read(caller, &view.reads))?;
            Err(error)
        })?;
        let (hold, at, basis) = (view.hold().cloned(), at.clone(), checks.clone());
        Ok(Some(Arc::new(Answer {
            content,
            hold,
            stale,
            missing: view.missing(),
            at,
            basis,
            epoch,
            reads: view.reads,
            permitted: Mutex::default(),
        })))
    }

    pub(crate) fn permit<T>(&self, caller: &Caller, answer: &Answer<T>) -> Result<(), ViewError> {
        if caller.reads_every_application() {
            return Ok(());
        }
        let rules = Some([caller.id(), self.access.epoch(), self.gate.ledger.applications_epoch()]);
        if *answer.permitted.lock() != rules {
            caller.may_ask(&answer.at)?;
            self.may_read(caller, &answer.reads)?;
            *answer.permitted.lock() = rules;
        }
        Ok(())
    }

    fn may_read(&self, caller: &Caller, reads: &Reads) -> Result<(), ViewError> {
        Ok(reads.ask(|reading| caller.may_read(reading, &|name| self.gate.ledger.is_application(name)))?)
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, ViewError> {
        let turn = self.workers.clone().acquire_owned().await.map_err(|_| ViewError::Interrupted)?;
        let work = move || {
            let _turn = turn;
            work()
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| ViewError::Interrupted)
    }
}

/// A request for the shared files on the default label.
pub fn shared_coordinates() -> Coordinates {
    Coordinates::new(SHARED, "default", None)
}
