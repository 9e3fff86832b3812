//! What all schemes have in common: an outage never takes values away, and never goes unnoticed.

use std::sync::{Arc, OnceLock};

use confluo_env::{Environment, Inputs, Loaded, Request, Scheme, SchemeError};
use parking_lot::Mutex;

use crate::last_good::Memory;
use crate::{Error, Trigger, cipher};

/// Why the sources are being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// A server that is down is covered by the copy on disk, or by `optional:`.
    Start,
    /// Somebody asked for the newest values, and is told if they cannot be had.
    Call,
    /// Something changed. A server that is down is covered by its last answer.
    Change,
}

/// What became of a load.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "config-server"), expect(dead_code, reason = "only a config server takes reports"))]
pub(crate) enum Verdict<'a> {
    Applied(&'a Environment),
    Rejected(&'a Error),
    /// The application's own check of what it runs, with the cause of a failure.
    Checked(Result<(), &'a str>),
}

type Observer = Box<dyn Fn(Verdict<'_>) + Send>;

/// Shared by one configuration's schemes. Its loads take turns.
pub(crate) struct Remotes {
    pub(crate) trigger: Trigger,
    pub(crate) memory: Memory,
    occasion: Mutex<Occasion>,
    /// What the present load could not reach.
    outages: Mutex<Vec<String>>,
    observers: Mutex<Vec<Observer>>,
    instance: OnceLock<String>,
}

impl Remotes {
    pub(crate) fn new(trigger: Trigger, inputs: &Inputs) -> Self {
        Self {
            trigger,
            memory: Memory::new(inputs.directory.clone()),
            occasion: Mutex::new(Occasion::Start),
            outages: Mutex::default(),
            observers: Mutex::default(),
            instance: OnceLock::new(),
        }
    }

    pub(crate) fn guard(self: &Arc<Self>, scheme: Arc<dyn Scheme>) -> Arc<dyn Scheme> {
        Arc::new(Guarded { scheme, remotes: self.clone() })
    }

    pub(crate) fn begin(&self, occasion: Occasion) {
        *self.occasion.lock() = occasion;
        self.outages.lock().clear();
        self.memory.begin();
    }

    pub(crate) fn occasion(&self) -> Occasion {
        *self.occasion.lock()
    }

    pub(crate) fn outages(&self) -> Vec<String> {
        self.outages.lock().clone()
    }

    #[cfg(feature = "config-server")]
    pub(crate) fn observe(&self, observer: impl Fn(Verdict<'_>) + Send + 'static) {
        self.observers.lock().push(Box::new(observer));
    }

    pub(crate) fn settle(&self, verdict: Verdict<'_>) {
        self.observers.lock().iter().for_each(|observer| observer(verdict));
    }

    /// The name of this process in the fleet, which never changes.
    pub(crate) fn instance(&self, environment: &Environment) -> &str {
        self.instance.get_or_init(|| {
            let setting = |key| environment.get(key).ok().flatten().filter(|text| !text.is_empty());
            let host = || setting("HOSTNAME").unwrap_or_else(|| "instance".to_owned());
            setting("confluo.client.instance").unwrap_or_else(|| format!("{}:{:08x}", host(), fastrand::u32(..)))
        })
    }
}

struct Guarded {
    scheme: Arc<dyn Scheme>,
    remotes: Arc<Remotes>,
}

impl Scheme for Guarded {
    fn name(&self) -> &str {
        self.scheme.name()
    }

    fn load(&self, request: &Request<'_>) -> Result<Vec<Loaded>, SchemeError> {
        // The scheme's own password may be encrypted. What does not open is reported at the end of the load.
        let mut environment = request.environment.clone();
        _ = cipher::decrypt(&mut environment);
        let mut request = *request;
        request.environment = &environment;

        let Remotes { memory, outages, .. } = &*self.remotes;
        let key = format!("{}:{} {:?}", self.name(), self.scheme.identity(&request), request.profiles);
        let loaded = match self.scheme.load(&request) {
            Err(SchemeError::Unavailable(cause)) => {
                let outage = format!("{}: {cause}", self.name());
                if !outages.lock().contains(&outage) {
                    tracing::warn!(cause = outage, "a source of configuration cannot be reached");
                    outages.lock().push(outage);
                }
                let copy = memory.recall(&key, &environment).filter(|_| self.remotes.occasion() != Occasion::Call);
                copy.ok_or(SchemeError::Unavailable(cause))?
            }
            loaded => loaded?,
        };
        memory.note(key, loaded.clone());
        Ok(loaded)
    }

    /// `optional:` lets a program start without a source. It does not let a reload drop one.
    fn is_required(&self, request: &Request<'_>) -> bool {
        let was_loaded = self.remotes.memory.has_values(&format!("{}:{} ", self.name(), self.scheme.identity(request)));
        was_loaded && self.remotes.occasion() != Occasion::Start || self.scheme.is_required(request)
    }

    fn is_bootstrapped(&self, environment: &Environment) -> bool {
        self.scheme.is_bootstrapped(environment)
    }
}
