//! Locations that are not files: `configserver:`, `nacos:`, or an application's own.

use std::sync::Arc;

use super::Environment;
use crate::ParsedFile;

/// Loads the locations that start with one name and a colon.
///
/// ```
/// use confluo_env::{Charset, Environment, Format, Inputs, Loaded, Request, Scheme, SchemeError, parse};
///
/// struct Inline;
///
/// impl Scheme for Inline {
///     fn name(&self) -> &str {
///         "inline"
///     }
///
///     fn load(&self, request: &Request<'_>) -> Result<Vec<Loaded>, SchemeError> {
///         let file = parse(Format::Properties, request.location.as_bytes(), Charset::default());
///         Ok(vec![Loaded::new("inline", file.map_err(SchemeError::invalid)?)])
///     }
/// }
///
/// let environment = Environment::load(&Inputs {
///     arguments: vec!["--spring.config.import=inline:workers=8".into()],
///     schemes: vec![std::sync::Arc::new(Inline)],
///     ..Inputs::default()
/// })?;
/// assert_eq!(environment.bind::<u32>("workers")?, 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Scheme: Send + Sync {
    /// What stands before the colon: letters and digits.
    fn name(&self) -> &str;

    /// What a location holds, strongest first. It may block.
    ///
    /// Each load of an environment asks twice. The first answer, with no profiles, only helps to choose them, and may
    /// be empty. The second replaces it. Imports in either are not followed.
    fn load(&self, request: &Request<'_>) -> Result<Vec<Loaded>, SchemeError>;

    /// All that decides the answer besides the profiles. A copy of an answer stands in only for the same identity.
    fn identity(&self, request: &Request<'_>) -> String {
        request.location.to_owned()
    }

    /// Whether a failure is fatal even for an optional location, as with `fail-fast`.
    fn is_required(&self, _request: &Request<'_>) -> bool {
        false
    }

    /// Whether bootstrap mode loads it, with [`Request::bootstrap`] set and no location.
    fn is_bootstrapped(&self, _environment: &Environment) -> bool {
        false
    }
}

/// One location to load.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// What follows the colon.
    pub location: &'a str,
    /// Whether it has `optional:` in front.
    pub optional: bool,
    /// Whether bootstrap mode asks, and not an import.
    pub bootstrap: bool,
    /// The profiles in effect, weakest first, once they are known.
    pub profiles: Option<&'a [String]>,
    /// The local sources that are known so far, for the scheme's own settings.
    pub environment: &'a Environment,
}

/// A file that a scheme loaded.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// What origins call it.
    pub name: String,
    /// Its documents.
    pub file: Arc<ParsedFile>,
    /// The version that origins show.
    pub version: Option<String>,
    /// Whether it belongs to a profile, and so outranks the local files of the profiles.
    pub for_profile: bool,
}

impl Loaded {
    /// A file with no version, which ranks just above the document that imports it.
    pub fn new(name: impl Into<String>, file: ParsedFile) -> Self {
        Self { name: name.into(), file: Arc::new(file), version: None, for_profile: false }
    }
}

/// Why a location was not loaded. The text is logged, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemeError {
    /// It does not exist. `optional:` covers this.
    #[error("{0}")]
    Missing(String),
    /// It cannot be reached now. `optional:` covers this too.
    #[error("{0}")]
    Unavailable(String),
    /// It is refused, malformed or wrongly set up. Nothing covers this.
    #[error("{0}")]
    Invalid(String),
}

impl SchemeError {
    /// [`Self::Invalid`], from any error.
    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}
