//! Why a configuration was not taken.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use confluo_env::{BindError, EnvironmentError};

/// Why a configuration was not taken. The library's own words never quote a value.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A source could not be read.
    #[error(transparent)]
    Load(#[from] EnvironmentError),
    /// Values are missing or do not fit.
    #[error(transparent)]
    Invalid(#[from] BindError),
    /// The application's own code failed or panicked.
    #[error("{what} could not be built: {cause}")]
    Build {
        /// The name of the type.
        what: &'static str,
        /// The application's words, which may quote a value.
        cause: String,
    },
}

impl Error {
    /// As it prints, but without the application's words about an object that it could not build.
    pub fn redacted(&self) -> String {
        match self {
            Self::Build { what, .. } => format!("{what} could not be built; the instance's log has the cause"),
            other => other.to_string(),
        }
    }
}

/// As it prints, so that `fn main() -> Result<..>` shows one problem a line.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Runs the application's code, and turns a panic into its message.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic: Box<dyn Any + Send>| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("it panicked: {}", message.unwrap_or_default())
    })
}
