//! Binds the keys beneath a prefix to any serde type.
//!
//! The target type decides what keys mean: `a.b` is one key of a map of texts, but two steps into a map of structs.
//! Serde tells a value's type only once its key has been handed over. So the binder guesses, notes in a [`Shape`] what
//! the type then asks for, and starts again if that proves the guess wrong. Each place in the type costs at most one
//! new start, however many keys there are.

mod access;
mod deserializer;
mod error;
mod group;
mod node;
mod path;
mod scalar;
mod shape;
mod units;

use std::cell::Cell;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

pub use error::BindError;
pub use units::{DataSize, Seconds};

use crate::Environment;
use crate::placeholder::Mode;
use node::Node;
use path::Path;
use shape::Shape;

/// What all steps of one binding share.
struct Binder<'e> {
    environment: &'e Environment,
    mode: Mode,
    /// Set when a guess proved wrong. It is kept apart from errors because a type may swallow those.
    start_again: Cell<bool>,
}

impl Environment {
    /// Binds what stands at or beneath a prefix. An unresolved placeholder is an error.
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
    /// let environment = Environment::load(Inputs {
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

    /// Like [`bind`](Self::bind), but an unresolved placeholder stays as it is written.
    pub fn bind_lenient<T: DeserializeOwned>(&self, prefix: &str) -> Result<T, BindError> {
        self.bind_in(Mode::Lenient, prefix)
    }

    fn bind_in<T: DeserializeOwned>(&self, mode: Mode, prefix: &str) -> Result<T, BindError> {
        let binder = Binder { environment: self, mode, start_again: Cell::new(false) };
        let (keys, shape, path) = (self.keys_under(prefix), Shape::default(), Path::root(prefix));
        loop {
            let root = Node { binder: &binder, keys: &keys, shape: &shape, path: &path };
            let result = if root.is_set() { root.bind_on_trial(PhantomData) } else { root.emptied().bind(PhantomData) };
            if !binder.start_again.take() {
                return result;
            }
        }
    }
}
