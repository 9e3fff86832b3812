//! Binds the keys beneath a prefix to any serde type.
//!
//! The target type decides what keys mean: `a.b` is one key of a map of texts, but two steps into a map of structs.
//! Serde tells a value's type only once its key has been handed over. So the binder guesses, notes in a [`Shape`] what
//! the type then asks for, and starts again if that proves the guess wrong. Each place in the type costs at most one
//! new start, however many keys there are.

mod access;
mod deserializer;
mod error;
mod faults;
mod group;
mod node;
mod path;
mod scalar;
mod shape;
mod units;

use std::cell::Cell;
use std::fmt::Display;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

pub use error::{BindError, Problem};
pub use units::{DataSize, Seconds};

use crate::Environment;
use crate::placeholder::Mode;
use faults::Faults;
use node::Node;
use path::{Path, Step};
use shape::Shape;

/// What all steps of one binding share.
struct Binder<'e> {
    environment: &'e Environment,
    mode: Mode,
    /// Set when a guess proved wrong. It is kept apart from errors because a type may swallow those.
    start_again: Cell<bool>,
    faults: Faults,
}

/// Collects what a check across fields finds wrong.
pub struct Violations<'a> {
    environment: &'a Environment,
    prefix: &'a str,
    errors: Vec<BindError>,
}

impl Violations<'_> {
    /// Reports a key beneath the bound prefix, with its origin. `cause` is logged, so keep secrets out of it.
    pub fn add(&mut self, key: &str, cause: impl Display) {
        let key = Path::root(self.prefix).child(Step::Entry(key)).to_string();
        self.errors.push(BindError::invalid(&key, self.environment.origin(&key), cause));
    }
}

impl Environment {
    /// Binds what stands at or beneath a prefix. The error lists every key that is missing or does not fit, up to
    /// 100. An unresolved placeholder is one of them.
    ///
    /// | Target | Takes |
    /// |---|---|
    /// | struct | Each field from the strongest source that has it, under any spelling. A field with the alias `$value` takes a value that stands at the struct's own key |
    /// | map | Keys from all sources, in their case and order. For single values, lists and enums the whole dotted remainder is the key |
    /// | list | All items from the strongest source that has any: indexed, or one text with commas |
    /// | text | The value as written, so `0123` and `1.10` stay as they are |
    /// | number, boolean, enum | `0x1f`; `true on yes 1` and `false off no 0`; variants in any spelling. An empty value counts as not set |
    /// | `Duration`, [`Seconds`], [`DataSize`] | `10s`, `PT10S`; `10MB` |
    /// | `IgnoredAny` | Everything beneath the key |
    ///
    /// ```
    /// use confluo_env::{Environment, Inputs};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Database {
    ///     url: String,
    ///     max_conns: u32,
    /// }
    ///
    /// let environment = Environment::load(&Inputs {
    ///     arguments: vec!["--app.db.url=postgres://${DB_HOST:localhost}/shop".into()],
    ///     variables: vec![("APP_DB_MAX_CONNS".into(), "20".into())],
    ///     ..Inputs::default()
    /// })?;
    /// let database: Database = environment.bind("app.db")?;
    /// assert_eq!((database.url.as_str(), database.max_conns), ("postgres://localhost/shop", 20));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn bind<T: DeserializeOwned>(&self, prefix: &str) -> Result<T, BindError> {
        self.bind_in(Mode::Strict, prefix)
    }

    /// Like [`bind`](Self::bind), and then has `check` look at the whole value.
    pub fn bind_checked<T: DeserializeOwned>(
        &self,
        prefix: &str,
        check: impl FnOnce(&T, &mut Violations<'_>),
    ) -> Result<T, BindError> {
        let value = self.bind(prefix)?;
        let mut violations = Violations { environment: self, prefix, errors: Vec::new() };
        check(&value, &mut violations);
        BindError::all(violations.errors).map(|()| value)
    }

    /// Fails, naming them all, unless each key has a value or keys beneath it.
    pub fn require(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), BindError> {
        BindError::all(keys.into_iter().filter_map(|key| match self.get(key.as_ref()) {
            Ok(None) if self.origin(key.as_ref()).is_none() => Some(BindError::invalid(key.as_ref(), None, "not set")),
            found => found.err(),
        }))
    }

    /// Like [`bind`](Self::bind), but an unresolved placeholder stays as it is written.
    pub fn bind_lenient<T: DeserializeOwned>(&self, prefix: &str) -> Result<T, BindError> {
        self.bind_in(Mode::Lenient, prefix)
    }

    fn bind_in<T: DeserializeOwned>(&self, mode: Mode, prefix: &str) -> Result<T, BindError> {
        let binder = Binder { environment: self, mode, start_again: Cell::new(false), faults: Faults::default() };
        let (keys, shape, path) = (self.keys_under(prefix), Shape::default(), Path::root(prefix));
        loop {
            let root = Node { binder: &binder, keys: &keys, shape: &shape, path: &path };
            let result = if root.is_set() { root.bind_on_trial(PhantomData) } else { root.emptied().bind(PhantomData) };
            match result {
                _ if binder.start_again.take() => {}
                Ok(value) => return binder.faults.finish().map(|()| value),
                Err(error) => {
                    if !binder.faults.note(error, prefix) {
                        return binder.faults.finish().and(Err(error::Cause::NotSet.into()));
                    }
                }
            }
        }
    }
}
