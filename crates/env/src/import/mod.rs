//! Which documents an application reads, and which of them wins: Spring Boot's config data, without any I/O.
//!
//! One engine has two entry points. [`for_request`] does what a config server does for a client, and
//! [`for_application`] does what Boot does as an application starts. The caller supplies the [`Files`].

mod engine;
mod location;
mod platform;
mod profiles;
mod search;
mod settings;
mod tree;

use std::fmt;

use compact_str::CompactString;

pub use platform::Platform;

use crate::directives::{Directive, Item};
use crate::{Document, Format, ParsedFile, Position};
use engine::Engine;
use location::Import;
use search::Search;
use settings::Settings;

/// The root of the resources that are compiled into a program.
pub const CLASSPATH: &str = "classpath:/";

/// Where the engine gets its files. Paths use `/`.
///
/// Those from [`for_request`] are relative and have no `.`, `..` or empty segment. Those from [`for_application`] may
/// also be absolute or start with `../` or [`CLASSPATH`].
pub trait Files {
    /// A handle to a parsed file, cheap to clone.
    type File: AsRef<ParsedFile> + Clone;
    /// A failure to read or parse, which should name the file.
    type Error;

    /// A parsed file, or `None` if no file has this path.
    fn load(&self, path: &str, format: Format) -> Result<Option<Self::File>, Self::Error>;

    /// What a folder holds, in any order, or `None` if there is no such folder. `folder` is empty or ends in `/`.
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, Self::Error>;

    /// The text of a file in a `configtree:`, or `None` to leave it out. [`for_request`] never asks.
    fn read(&self, _path: &str) -> Result<Option<String>, Self::Error> {
        Ok(None)
    }

    /// Whether [`Self::load_scheme`] knows locations that start with this name and a colon.
    fn has_scheme(&self, _name: &str) -> bool {
        false
    }

    /// What such a location holds, strongest first. It is asked before the profiles are known and again after, and
    /// the second answer replaces the first. [`for_request`] never asks.
    fn load_scheme(&self, _call: &SchemeCall<'_, Self::File>) -> Result<Vec<Fetched<Self::File>>, Self::Error> {
        Ok(Vec::new())
    }
}

/// An import of a scheme, and what is known at that point.
pub struct SchemeCall<'a, T> {
    /// What stands before the colon.
    pub scheme: &'a str,
    /// What stands after it.
    pub location: &'a str,
    /// Whether the run may go on without it.
    pub optional: bool,
    /// The profiles in effect, once they are known.
    pub profiles: Option<&'a [CompactString]>,
    /// The documents that are active so far, strongest first.
    pub known: &'a [&'a Source<T>],
}

/// A file from a scheme. Its own imports are not followed.
pub struct Fetched<T> {
    /// What origins call it.
    pub name: CompactString,
    /// Its documents.
    pub file: T,
    /// Whether it outranks the local files of the profiles.
    pub for_profile: bool,
}

/// A file or folder in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name, without the folder's path.
    pub name: String,
    /// Whether this is a folder, or a link to one.
    pub is_folder: bool,
}

/// What a client asks a config server for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The applications, weakest first. `application` is always put in front.
    pub names: &'a [&'a str],
    /// The profiles, weakest first.
    pub profiles: &'a [&'a str],
    /// The folders to search, weakest first. The root is empty; the others are relative and end in `/`.
    pub folders: &'a [&'a str],
    /// Where the server runs, for `spring.config.activate.on-cloud-platform`.
    pub platform: Platform,
}

/// The outcome of a run.
#[derive(Clone, Debug)]
pub struct Resolved<T> {
    /// The active documents, strongest first.
    pub sources: Vec<Source<T>>,
    /// The profiles in effect, weakest first: the default ones if none is active.
    pub profiles: Vec<CompactString>,
}

/// One document of one file.
#[derive(Clone, Debug)]
pub struct Source<T> {
    /// The path of the file, or of the folder of a `configtree:`.
    pub path: CompactString,
    /// What [`Files::load`] gave for it.
    pub file: T,
    /// The document's place among those of the file.
    pub index: usize,
    /// What led to the file: a search folder, or an import as it was written.
    pub location: CompactString,
}

impl<T: AsRef<ParsedFile>> Source<T> {
    /// The document's keys and values.
    pub fn document(&self) -> &Document {
        &self.file.as_ref().documents()[self.index]
    }
}

/// Why a run failed.
#[derive(Debug, thiserror::Error)]
pub enum ImportError<E> {
    /// A file could not be read or parsed.
    #[error(transparent)]
    Files(E),
    /// The files break a rule about imports or profiles.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

/// A broken rule, and where it was broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// The file, unless the fault is in the request or in what stands outside files.
    pub path: Option<String>,
    /// The place in the file.
    pub position: Option<Position>,
    /// What is wrong.
    pub cause: String,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => f.write_str(&crate::format::locate(path, self.position, &self.cause)),
            None => f.write_str(&self.cause),
        }
    }
}

/// The place that an error would name.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    path: Option<&'a str>,
    position: Option<Position>,
}

impl Place<'_> {
    fn at(self, position: Option<Position>) -> Self {
        Self { position, ..self }
    }

    fn invalid(self, cause: impl ToString) -> Invalid {
        Invalid { path: self.path.map(Into::into), position: self.position, cause: cause.to_string() }
    }
}

/// The documents that a config server sends for a request.
///
/// Imports never leave the root, and their placeholders see the files and the request alone.
pub fn for_request<F: Files>(files: &F, request: &Request<'_>) -> Result<Resolved<F::File>, ImportError<F::Error>> {
    let names = std::iter::once("application").chain(request.names.iter().copied());
    let outside = |key: &str| match key {
        "spring.profiles.active" => Some(request.profiles.join(",")),
        "spring.config.name" => Some(names.clone().collect::<Vec<_>>().join(",")),
        _ => None,
    };
    let search = Search::new(files, names.clone().map(|name| name.trim().into()).collect(), false, None)?;
    let mut engine = Engine::new(search, Settings::for_request(&outside, request.profiles));
    engine.start_at(vec![Import::search_folders(request.folders)]);
    let mut resolved = engine.run(request.platform)?;
    resolved.sources.retain(|source| request.folders.iter().any(|folder| source.path.starts_with(folder)));
    Ok(resolved)
}

/// The documents that Spring Boot would give an application that starts in the root of `files`.
///
/// `outside` gives what arguments and variables say about a key, and outranks every file. It is asked for canonical
/// keys such as `spring.config.additional-location` and `spring.profiles.active[0]`, for the keys of placeholders, and
/// for the variables that tell the [`Platform`]. `defaults` is asked in the same way, and ranks beneath every file.
/// With `bootstrap`, the files of that mode are read too, and rank beneath the others.
pub fn for_application<F: Files>(
    files: &F,
    outside: &dyn Fn(&str) -> Option<String>,
    defaults: &dyn Fn(&str) -> Option<String>,
    bootstrap: bool,
) -> Result<Resolved<F::File>, ImportError<F::Error>>
where
    F::File: From<ParsedFile>,
{
    const DEFAULT_LOCATIONS: &[&str] = &[
        "optional:classpath:/;optional:classpath:/config/",
        "optional:file:./;optional:file:./config/;optional:file:./config/*/",
    ];
    let settings = Settings::for_application(outside, defaults);
    let list = |key, default: &[&str]| -> Result<Vec<Item>, Invalid> {
        let default = || default.iter().map(|&text| Item { text: text.into(), position: None }).collect();
        Ok(settings.outside_list(key)?.unwrap_or_else(default))
    };
    let names = list("spring.config.name", &["application"])?.into_iter().map(|name| name.text).collect();
    let must_exist = match list("spring.config.on-not-found", &[])?.first() {
        Some(action) if action.text.eq_ignore_ascii_case("ignore") => false,
        Some(action) if !action.text.eq_ignore_ascii_case("fail") => {
            return Err(Place::default().invalid("spring.config.on-not-found must be `fail` or `ignore`").into());
        }
        _ => true,
    };
    // Strongest first. Each location ranks with its own profile files, while the imports share theirs.
    let mut starts = vec![(list(Directive::Import.key(), &[])?, None)];
    let mut places = vec![("spring.config.additional-location", "spring.config.location", None)];
    if bootstrap {
        let name = list("spring.cloud.bootstrap.name", &["bootstrap"])?.pop().map(|name| name.text);
        places.push(("spring.cloud.bootstrap.additional-location", "spring.cloud.bootstrap.location", name));
    }
    for (additional, usual, name) in places {
        for locations in [list(additional, &[])?, list(usual, DEFAULT_LOCATIONS)?] {
            starts.extend(locations.into_iter().rev().map(|location| (vec![location], name.clone())));
        }
    }
    let search = Search::new(files, names, must_exist, Some(F::File::from))?;
    let parse = |(items, name): (Vec<Item>, Option<CompactString>)| {
        let imports = items.iter().map(|item| Import::parse(item, "", search.rules(), Place::default()));
        imports.map(|import| Ok(import?.named(name.as_ref()))).collect::<Result<Vec<_>, Invalid>>()
    };
    let starts = starts.into_iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    let mut engine = Engine::new(search, settings);
    starts.into_iter().for_each(|imports| engine.start_at(imports));
    engine.run(Platform::detect(outside))
}
