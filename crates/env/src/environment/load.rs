//! From inputs to an environment.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use super::local::{FileError, LocalFiles};
use super::{Environment, Resources, Scheme, SchemeError, Source, SourceKind, Stamps, bootstrap, outside};
use crate::import::{self, ImportError};
use crate::{BindError, Charset, ParseError};

/// What an environment is made from. Nothing is taken from the process but the files.
#[derive(Clone, Default)]
pub struct Inputs {
    /// `--key=value`, or `--key` for an empty value. Others are ignored, and repeated keys join with commas.
    pub arguments: Vec<String>,
    /// Environment variables, `SPRING_APPLICATION_JSON` among them.
    pub variables: Vec<(String, String)>,
    /// What relative locations resolve against; the working directory if empty.
    pub directory: PathBuf,
    /// Values for keys that nothing else sets. They can choose files and profiles too.
    pub defaults: Vec<(String, String)>,
    /// What `classpath:` finds.
    pub resources: Resources,
    /// The kinds of location besides files. Of two with one name, the later counts.
    pub schemes: Vec<Arc<dyn Scheme>>,
    /// The program's own sources, added in this order. They play no part in choosing files or profiles.
    pub sources: Vec<(Rank, Source)>,
    /// The encoding of files that have no byte order mark.
    pub charset: Charset,
}

/// Where a source is added. A file is named by its path, as its origins show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rank {
    /// Above all others.
    First,
    /// Beneath all others.
    Last,
    /// Just above the source of this name.
    Before(String),
    /// Just beneath it.
    After(String),
}

/// The sources could not be loaded.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct EnvironmentError {
    cause: Box<Cause>,
    stamps: Stamps,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{}", .0.in_file(Source::JSON))]
    Json(ParseError),
    #[error(transparent)]
    Import(#[from] ImportError<FileError>),
    #[error(transparent)]
    Setting(#[from] BindError),
    #[error("there is no source `{0}` to add another beside")]
    NoSuchSource(String),
}

impl EnvironmentError {
    /// The paths that were tried before the failure. A change to one of them may be the cure.
    pub fn stamps(&self) -> &Stamps {
        &self.stamps
    }

    /// The scheme's error, if it was one that failed.
    pub fn scheme_error(&self) -> Option<&SchemeError> {
        match &*self.cause {
            Cause::Import(ImportError::Files(FileError::Scheme(_, error))) => Some(error),
            _ => None,
        }
    }
}

impl From<Cause> for EnvironmentError {
    fn from(cause: Cause) -> Self {
        Self { cause: cause.into(), stamps: Stamps::default() }
    }
}

impl Environment {
    /// Reads what the inputs select.
    pub fn load(inputs: &Inputs) -> Result<Self, EnvironmentError> {
        let stamps = RefCell::default();
        match Self::load_noting(inputs, &stamps) {
            Ok(environment) => Ok(Self { stamps: stamps.into_inner(), ..environment }),
            Err(cause) => Err(EnvironmentError { cause: cause.into(), stamps: stamps.into_inner() }),
        }
    }

    fn load_noting(inputs: &Inputs, stamps: &RefCell<Stamps>) -> Result<Self, Cause> {
        let mut sources = outside::sources(&inputs.arguments, &inputs.variables)?;
        sources.push(Source::of(SourceKind::Random, Source::RANDOM, None, []));
        let defaults = inputs.defaults.iter().rev().map(|(key, value)| (key, value));
        sources.push(Source::from_texts(SourceKind::Defaults, Source::DEFAULTS, defaults));
        let (directory, resources) = (inputs.directory.clone(), inputs.resources.clone());
        let base = Self { sources, profiles: Vec::new(), stamps: Stamps::default(), directory, resources };

        let is_on = |key| base.lookup(key).is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        if is_on("spring.cloud.bootstrap.enabled") {
            return bootstrap::load(inputs, |profiles| base.clone().with_files(inputs, stamps, true, profiles));
        }
        base.with_files(inputs, stamps, false, None)
    }

    /// `profiles` replaces what the sources say about the active ones.
    fn with_files(
        mut self,
        inputs: &Inputs,
        stamps: &RefCell<Stamps>,
        bootstrap: bool,
        profiles: Option<&str>,
    ) -> Result<Self, Cause> {
        let outside = |key: &str| match profiles {
            Some(profiles) if key == "spring.profiles.active" => Some(profiles.to_owned()),
            _ => Self::lookup_in(&self.sources[..self.sources.len() - 1], key).map(Cow::into_owned),
        };
        let defaults = |key: &str| Self::lookup_in(&self.sources[self.sources.len() - 1..], key).map(Cow::into_owned);
        let files = LocalFiles { inputs, base: &self, stamps };
        let resolved = import::for_application(&files, &outside, &defaults, bootstrap)?;
        self.profiles = resolved.profiles.into_iter().map(String::from).collect();
        self.add_files(resolved.sources.into_iter().map(Source::from));
        self.add_all(inputs)?;
        Ok(self)
    }

    /// Adds them above the defaults, which are last so far.
    pub(super) fn add_files(&mut self, files: impl Iterator<Item = Source>) {
        let defaults = self.sources.pop();
        self.sources.extend(files.chain(defaults));
    }

    pub(super) fn add_all(&mut self, inputs: &Inputs) -> Result<(), Cause> {
        inputs.sources.iter().try_for_each(|(rank, source)| self.insert(rank, [source.clone()]))
    }

    /// Adds a source. It fails if `rank` names one that is not there.
    pub fn add(&mut self, rank: &Rank, source: Source) -> Result<(), EnvironmentError> {
        Ok(self.insert(rank, [source])?)
    }

    pub(super) fn insert(&mut self, rank: &Rank, sources: impl IntoIterator<Item = Source>) -> Result<(), Cause> {
        let mut names = self.sources.iter().map(Source::name);
        let missing = |name: &String| Cause::NoSuchSource(name.clone());
        let at = match rank {
            Rank::First => 0,
            Rank::Last => self.sources.len(),
            Rank::Before(name) => names.position(|found| found == name).ok_or_else(|| missing(name))?,
            Rank::After(name) => names.rposition(|found| found == name).ok_or_else(|| missing(name))? + 1,
        };
        self.sources.splice(at..at, sources);
        Ok(())
    }
}
