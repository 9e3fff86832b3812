//! Typed values that follow the configuration.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Index};
use std::sync::Arc;

use arc_swap::Guard;
use confluo_env::{Environment, Violations};
use serde::de::DeserializeOwned;

use crate::config::Shared;
use crate::reload::{Generation, Method, Recipe, Slot};
use crate::remote::Verdict;
use crate::{Config, Error};

const FILLED: &str = "a handle's slot holds its type for as long as the handle lives";

/// A value that follows the configuration. Clones are cheap. While one lives, a reload must satisfy it.
pub struct Live<T> {
    shared: Arc<Shared>,
    slot: usize,
    alive: Arc<()>,
    value: PhantomData<fn() -> T>,
}

/// A borrowed [`Live`] value, which does not change. To keep one for long, use [`Live::get`].
pub struct Read<'a, T> {
    generation: Guard<Arc<Generation>>,
    live: &'a Live<T>,
}

/// One generation of the configuration. Index it with handles to read several that must agree.
#[derive(Clone)]
pub struct Snapshot {
    generation: Arc<Generation>,
    shared: Arc<Shared>,
}

impl Config {
    /// Binds the keys beneath `prefix` as [`Environment::bind`] does, now and whenever one of them changes.
    pub fn live<T: DeserializeOwned + Send + Sync + 'static>(&self, prefix: &str) -> Result<Live<T>, Error> {
        self.live_checked(prefix, |_, _| {})
    }

    /// The same, with a check across fields that each new value must pass.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Pool {
    ///     min: u32,
    ///     max: u32,
    /// }
    ///
    /// let config = confluo_client::Config::builder().default("pool.min", 2).default("pool.max", 8).load()?;
    /// let pool = config.live_checked("pool", |pool: &Pool, violations| {
    ///     if pool.min > pool.max {
    ///         violations.add("min", "must not exceed max");
    ///     }
    /// })?;
    /// let refusal = config.set("pool.min", "9").unwrap_err();
    /// assert_eq!(refusal.to_string(), "pool.min (manager): must not exceed max");
    /// assert_eq!(pool.read().min, 2);
    /// # Ok::<(), confluo_client::Error>(())
    /// ```
    pub fn live_checked<T: DeserializeOwned + Send + Sync + 'static>(
        &self,
        prefix: &str,
        check: impl Fn(&T, &mut Violations<'_>) + Send + 'static,
    ) -> Result<Live<T>, Error> {
        let own = prefix.to_owned();
        let bind = move |environment: &Environment| Ok(Arc::new(environment.bind_checked(&own, &check)?) as Slot);
        Live::new(&self.0, Method::Bind { prefix: prefix.to_owned(), bind: Box::new(bind) })
    }
}

impl<T: Send + Sync + 'static> Live<T> {
    fn new(shared: &Arc<Shared>, method: Method) -> Result<Self, Error> {
        let mut loader = shared.loader.lock();
        let (mut generation, alive) = (Generation::clone(&shared.current.load()), Arc::new(()));
        let recipe = Recipe { what: type_name::<T>(), handle: Arc::downgrade(&alive), method };
        let value = recipe.make(&generation).inspect_err(|error| {
            shared.remotes.memory.retract();
            shared.remotes.settle(Verdict::Rejected(error));
        })?;
        let slot = generation.slots.len();
        generation.slots.push(Some(value));
        loader.recipes.insert(slot, recipe);
        shared.current.store(Arc::new(generation));
        Ok(Self { shared: shared.clone(), slot, alive, value: PhantomData })
    }

    /// The present value. It takes no lock and allocates nothing.
    #[inline]
    pub fn read(&self) -> Read<'_, T> {
        Read { generation: self.shared.current.load(), live: self }
    }

    /// The present value, to keep. It lives until its last user drops it, whatever has replaced it by then.
    pub fn get(&self) -> Arc<T> {
        self.shared.current.load().slots[self.slot].clone().and_then(|slot| slot.downcast().ok()).expect(FILLED)
    }

    /// An object that is built from this value, such as a pool or a client, and rebuilt when it changes.
    ///
    /// If `build` fails or panics, the reload is refused whole. It must not call the configuration.
    ///
    /// ```
    /// let config = confluo_client::Config::builder().default("upstream", "127.0.0.1:80").load()?;
    /// let address = config.live::<String>("upstream")?.derive(|text| text.parse::<std::net::SocketAddr>())?;
    /// config.set("upstream", "127.0.0.1:81")?;
    /// assert!(config.set("upstream", "nowhere").is_err());
    /// assert_eq!(address.read().port(), 81);
    /// # Ok::<(), confluo_client::Error>(())
    /// ```
    pub fn derive<U: Send + Sync + 'static, E: fmt::Display>(
        &self,
        build: impl Fn(&T) -> Result<U, E> + Send + 'static,
    ) -> Result<Live<U>, Error> {
        self.derive_shared(move |value| build(&value))
    }

    /// [`Self::derive`] for an object that is built on the caller's tokio runtime. Reload such a configuration with
    /// [`Config::reload_async`] from async code, as [`Config::reload`] would block the runtime that it waits for.
    #[cfg(feature = "async")]
    pub async fn derive_async<U, E, F>(&self, build: impl Fn(Arc<T>) -> F + Send + 'static) -> Result<Live<U>, Error>
    where
        U: Send + Sync + 'static,
        E: fmt::Display + Send + 'static,
        F: Future<Output = Result<U, E>> + Send + 'static,
    {
        let (live, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let build = move |value| match crate::runtime::wait_on(&runtime, build(value)) {
            Some(built) => built.map_err(|error| error.to_string()),
            None => Err("it panicked, or its runtime has stopped".to_owned()),
        };
        crate::runtime::unblock(move || live.derive_shared(build)).await
    }

    fn derive_shared<U: Send + Sync + 'static, E: fmt::Display>(
        &self,
        build: impl Fn(Arc<T>) -> Result<U, E> + Send + 'static,
    ) -> Result<Live<U>, Error> {
        let build = move |from: &Slot| match build(from.clone().downcast().expect(FILLED)) {
            Ok(built) => Ok(Arc::new(built) as Slot),
            Err(error) => Err(error.to_string()),
        };
        Live::new(&self.shared, Method::Derive { from: self.slot, _alive: self.alive.clone(), build: Box::new(build) })
    }

    #[inline]
    fn within<'g>(&self, generation: &'g Generation) -> Option<&'g T> {
        generation.slots.get(self.slot)?.as_deref()?.downcast_ref()
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), alive: self.alive.clone(), ..*self }
    }
}

/// Shows no value.
impl<T> fmt::Debug for Live<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Live<{}>", type_name::<T>())
    }
}

impl<T: Send + Sync + 'static> Deref for Read<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.live.within(&self.generation).expect(FILLED)
    }
}

impl Snapshot {
    pub(crate) fn of(shared: &Arc<Shared>) -> Self {
        Self { generation: shared.current.load_full(), shared: shared.clone() }
    }

    /// Counts the reloads that changed a value, from 1.
    pub fn generation(&self) -> u64 {
        self.generation.number
    }

    /// The sources of this generation.
    pub fn environment(&self) -> &Environment {
        &self.generation.environment
    }

    /// A handle's value, unless the handle is younger than the snapshot or belongs to another configuration.
    pub fn get<T: Send + Sync + 'static>(&self, live: &Live<T>) -> Option<&T> {
        live.within(&self.generation).filter(|_| Arc::ptr_eq(&self.shared, &live.shared))
    }
}

/// Panics where [`Snapshot::get`] gives nothing.
impl<T: Send + Sync + 'static> Index<&Live<T>> for Snapshot {
    type Output = T;

    fn index(&self, live: &Live<T>) -> &T {
        self.get(live).expect("the handle was made from this configuration, before the snapshot")
    }
}
