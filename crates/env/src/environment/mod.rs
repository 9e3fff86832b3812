//! A program's own configuration: ordered sources, of which the first that has a key wins.

mod layer;
mod local;
mod origin;
mod outside;
mod random;

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

pub use origin::{Origin, SourceKind};

use crate::import::{self, ImportError};
use crate::name::{Name, Syntax};
use crate::placeholder::{self, Mode, PlaceholderError};
use layer::{Entry, Layer};
use local::{FileError, LocalFiles};

/// What an environment is made from. Nothing is taken from the process but the files.
#[derive(Default)]
pub struct Inputs {
    /// `--key=value`, or `--key` for an empty value. Others are ignored, and repeated keys join with commas.
    pub arguments: Vec<String>,
    /// Environment variables, `SPRING_APPLICATION_JSON` among them.
    pub variables: Vec<(String, String)>,
    /// What relative locations resolve against; the working directory if empty.
    pub directory: PathBuf,
    /// Values for keys that nothing else sets. They play no part in choosing files or profiles.
    pub defaults: Vec<(String, String)>,
}

/// The sources could not be loaded.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct EnvironmentError(#[from] Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("SPRING_APPLICATION_JSON: {0}")]
    Json(serde_json::Error),
    #[error("SPRING_APPLICATION_JSON: expected an object")]
    JsonRoot,
    #[error(transparent)]
    Import(ImportError<FileError>),
}

/// Sources in Spring Boot's order. Placeholders resolve against all of them when a value is read.
///
/// | Rank | Source |
/// |---|---|
/// | 1 | arguments |
/// | 2 | `SPRING_APPLICATION_JSON` |
/// | 3 | variables |
/// | 4 | `random.*`, for placeholders |
/// | 5 | `application.*` in `./config/*/`, `./config/` and `./`, with profile files and imports |
/// | 6 | defaults |
pub struct Environment {
    layers: Vec<Layer>,
    /// How many layers outrank `random.*` and the files.
    outside: usize,
    profiles: Vec<String>,
    files: Vec<PathBuf>,
}

/// A key of one layer, with the part of its name that is yet to be matched.
#[derive(Clone, Copy)]
pub(crate) struct Key<'e> {
    /// The layer's place; 0 is the strongest.
    pub(crate) rank: usize,
    pub(crate) entry: &'e Entry,
    pub(crate) rest: Name<'e>,
}

impl Environment {
    /// Reads the files that the inputs select.
    pub fn load(inputs: Inputs) -> Result<Self, EnvironmentError> {
        let layers = outside::layers(&inputs.arguments, inputs.variables)?;
        let mut environment = Self { outside: layers.len(), layers, profiles: Vec::new(), files: Vec::new() };

        let files = LocalFiles::new(&inputs.directory);
        let resolved = import::for_application(&files, &|key| environment.lookup(key).map(Cow::into_owned))
            .map_err(Cause::Import)?;
        for source in &resolved.sources {
            let properties = source.document().iter().map(|(key, property)| (key, property.clone()));
            environment.layers.push(Layer::new(SourceKind::File, &source.path, properties));
        }
        environment.layers.push(Layer::from_texts(SourceKind::Defaults, "default", inputs.defaults));
        environment.profiles = resolved.profiles.into_iter().map(String::from).collect();
        environment.files = files.into_opened();
        Ok(environment)
    }

    /// The profiles in effect. A later one wins.
    pub fn profiles(&self) -> &[String] {
        &self.profiles
    }

    /// The canonical paths of the files that were read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Where a key was set. Failing that, where the strongest key beneath it was.
    pub fn origin(&self, key: &str) -> Option<Origin> {
        let keys = self.keys_under(key);
        keys.iter().find(|key| key.rest.is_empty()).or(keys.first()).map(|key| self.origin_of(key))
    }

    /// The keys at or beneath a prefix that no binding or placeholder has read, strongest first.
    ///
    /// A key that lost to a stronger source counts as read.
    pub fn unused(&self, prefix: &str) -> Vec<Origin> {
        self.keys_under(prefix).iter().filter(|key| !key.entry.is_used()).map(|key| self.origin_of(key)).collect()
    }

    /// The keys at or beneath a prefix, strongest layer first and in declared order within it.
    pub(crate) fn keys_under(&self, prefix: &str) -> Vec<Key<'_>> {
        let prefix: Vec<_> = Name::new(prefix, Syntax::Dotted).steps().map(|(element, _)| element).collect();
        let ranked = self.layers.iter().enumerate().flat_map(|(rank, layer)| layer.entries().map(move |e| (rank, e)));
        ranked
            .filter_map(|(rank, (name, entry))| Some(Key { rank, entry, rest: name.strip_prefix(&prefix)? }))
            .collect()
    }

    pub(crate) fn origin_of(&self, key: &Key<'_>) -> Origin {
        self.layers[key.rank].origin(key.entry)
    }

    /// A key's text with its placeholders resolved.
    pub(crate) fn resolve<'e>(&self, key: &Key<'e>, mode: Mode) -> Result<Cow<'e, str>, PlaceholderError> {
        match key.entry.text() {
            Cow::Borrowed(text) => placeholder::resolve(text, |key| self.lookup(key), mode),
            number => Ok(number),
        }
    }

    fn lookup(&self, key: &str) -> Option<Cow<'_, str>> {
        let (outside, inside) = self.layers.split_at(self.outside);
        let [outside, inside] = [outside, inside].map(|layers| {
            let entries = layers.iter().filter_map(|layer| layer.get(key)).inspect(|entry| entry.mark_used());
            // Not `next`: the weaker ones must be marked too.
            entries.reduce(|strongest, _| strongest).map(Entry::text)
        });
        outside.or_else(|| random::get(key).map(Cow::Owned)).or(inside)
    }
}

/// Names the sources and shows no value.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<_> = self.layers.iter().map(Layer::source).collect();
        f.debug_struct("Environment").field("sources", &sources).field("profiles", &self.profiles).finish()
    }
}
