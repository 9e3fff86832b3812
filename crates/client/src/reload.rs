//! Makes the next generation: reads the sources, binds every type, and only then builds what derives from them.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use confluo_env::{BindError, Environment, Inputs, Rank, Source, Stamps};

use crate::error::guarded;
use crate::remote::{Occasion, Remotes};
use crate::{Error, cipher};

/// The name that Spring gives to the source of values that were set at run time.
const OVERRIDES: &str = "manager";
/// How often a load starts again because a file changed under it.
const MAX_RESTARTS: usize = 3;

pub(crate) type Slot = Arc<dyn Any + Send + Sync>;

/// One environment with all that was made from it. Readers see one whole, or the next.
#[derive(Clone)]
pub(crate) struct Generation {
    pub(crate) number: u64,
    pub(crate) environment: Arc<Environment>,
    /// By handle. Empty once the handle is dropped.
    pub(crate) slots: Vec<Option<Slot>>,
}

/// How one handle's value is made.
pub(crate) struct Recipe {
    pub(crate) what: &'static str,
    pub(crate) handle: Weak<()>,
    pub(crate) method: Method,
}

type Bind = Box<dyn Fn(&Environment) -> Result<Slot, BindError> + Send>;
type Build = Box<dyn Fn(&Slot) -> Result<Slot, String> + Send>;

pub(crate) enum Method {
    Bind {
        prefix: String,
        bind: Bind,
    },
    /// `_alive` keeps the value that it derives from up to date.
    Derive {
        from: usize,
        _alive: Arc<()>,
        build: Build,
    },
}

impl Recipe {
    pub(crate) fn make(&self, generation: &Generation) -> Result<Slot, Error> {
        let failed = |cause| Error::Build { what: self.what, cause };
        match &self.method {
            Method::Bind { bind, .. } => Ok(guarded(|| bind(&generation.environment)).map_err(failed)??),
            Method::Derive { from, build, .. } => {
                let from = generation.slots[*from].as_ref().expect("a derived value keeps its origin alive");
                guarded(|| build(from)).flatten().map_err(failed)
            }
        }
    }
}

pub(crate) struct Loader {
    inputs: Inputs,
    required: Vec<String>,
    pub(crate) remotes: Arc<Remotes>,
    pub(crate) overrides: BTreeMap<String, String>,
    /// By slot.
    pub(crate) recipes: BTreeMap<usize, Recipe>,
    /// As of the last load, whether or not it passed.
    pub(crate) stamps: Stamps,
}

impl Loader {
    pub(crate) fn new(inputs: Inputs, required: Vec<String>, remotes: Arc<Remotes>) -> Self {
        let (overrides, recipes, stamps) = Default::default();
        Self { inputs, required, remotes, overrides, recipes, stamps }
    }

    pub(crate) fn load(&mut self, occasion: Occasion) -> Result<Environment, Error> {
        let mut restarts = 0;
        let mut environment = loop {
            self.remotes.begin(occasion);
            let loaded = Environment::load(&self.inputs);
            let stamps = loaded.as_ref().map_or_else(|error| error.stamps(), |it| it.stamps());
            // Files that are swapped together must not be read half before the swap and half after.
            if restarts == MAX_RESTARTS || stamps.is_one_moment() {
                self.stamps = stamps.clone();
                break loaded?;
            }
            restarts += 1;
        };
        if !self.overrides.is_empty() {
            environment.add(&Rank::First, Source::new(OVERRIDES, &self.overrides))?;
        }
        cipher::decrypt(&mut environment)?;
        environment.require(&self.required)?;
        Ok(environment)
    }

    /// What nothing has changed for is carried over, so a pool is not rebuilt and `${random.uuid}` stays.
    pub(crate) fn next(&mut self, old: &Generation, occasion: Occasion) -> Result<Generation, Error> {
        let mut new = Generation { environment: Arc::new(self.load(occasion)?), ..old.clone() };
        for (slot, _) in self.recipes.extract_if(.., |_, recipe| recipe.handle.strong_count() == 0) {
            new.slots[slot] = None;
        }
        let mut problems = Vec::new();
        for (&slot, recipe) in &self.recipes {
            if let Method::Bind { prefix, .. } = &recipe.method
                && new.environment.differs_under(&old.environment, prefix)
            {
                match recipe.make(&new) {
                    Err(Error::Invalid(problem)) => problems.push(problem),
                    made => new.slots[slot] = Some(made?),
                }
            }
        }
        BindError::all(problems)?;
        for (&slot, recipe) in &self.recipes {
            if let Method::Derive { from, .. } = recipe.method
                && new.slots[from].as_ref().zip(old.slots[from].as_ref()).is_some_and(|(a, b)| !Arc::ptr_eq(a, b))
            {
                new.slots[slot] = Some(recipe.make(&new)?);
            }
        }
        Ok(new)
    }
}
