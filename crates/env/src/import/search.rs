//! From locations to files, each of which is loaded once.

use std::collections::BTreeMap;

use compact_str::{CompactString, format_compact};
use foldhash::HashSet;

use super::location::{Import, Location, Rules, Schemes, Target, clean_folder, leaves_root};
use super::tree::Remote;
use super::{Entry, Files, ImportError, Invalid, Place};
use crate::{Format, ParsedFile, Property};

/// The most files and folders that one run may look for, found or not.
const MAX_LOOKUPS: usize = 100_000;
/// The deepest folders in a `configtree:`, which also ends a loop of links.
const MAX_TREE_DEPTH: usize = 32;

type Outcome<T, F> = Result<T, ImportError<<F as Files>::Error>>;

/// What was not loaded before.
pub(super) enum Found<T> {
    File(FoundFile<T>),
    /// The engine loads it, as it needs all that is known.
    Remote(Remote),
}

pub(super) struct FoundFile<T> {
    pub(super) path: CompactString,
    pub(super) file: T,
    pub(super) location: CompactString,
    /// Where its relative imports start, if not in its own folder.
    pub(super) base: Option<CompactString>,
    pub(super) profile_specific: bool,
}

pub(super) struct Search<'a, F: Files> {
    pub(super) files: &'a F,
    names: Vec<CompactString>,
    /// Whether a location without `optional:` has to be there.
    must_exist: bool,
    /// Makes a file of a `configtree:`. A config server has none: it is confined to its root.
    tree_file: Option<fn(ParsedFile) -> F::File>,
    loaded: HashSet<CompactString>,
    lookups: usize,
}

/// The state of one sweep over the locations of one import.
struct Sweep<'p, T> {
    place: Place<'p>,
    /// Weakest first.
    found: Vec<Found<T>>,
    /// Reused, as most of the paths tried do not exist.
    path: String,
}

impl<F: Files> Schemes for F {
    fn has(&self, name: &str) -> bool {
        self.has_scheme(name)
    }
}

impl<'a, F: Files> Search<'a, F> {
    pub(super) fn new(
        files: &'a F,
        names: Vec<CompactString>,
        must_exist: bool,
        tree_file: Option<fn(ParsedFile) -> F::File>,
    ) -> Result<Self, Invalid> {
        if names.iter().any(|name| name.contains('*')) {
            return Err(Place::default().invalid("the name of an application cannot contain *"));
        }
        Ok(Self { files, names, must_exist, tree_file, loaded: HashSet::default(), lookups: 0 })
    }

    pub(super) fn rules(&self) -> Rules<'a> {
        Rules { confined: self.tree_file.is_none(), schemes: self.files }
    }

    /// The new files of some imports, strongest first: those of `profiles`, and the plain ones if `plain`.
    pub(super) fn find(
        &mut self,
        imports: &[Import],
        plain: bool,
        profiles: &[CompactString],
        place: Place<'_>,
    ) -> Outcome<Vec<Found<F::File>>, F> {
        let mut strongest_first = Vec::new();
        let mut sweep = Sweep { place, found: Vec::new(), path: String::with_capacity(128) };
        for import in imports.iter().rev() {
            sweep.place = place.at(import.position);
            for profile in profiles {
                for location in &import.locations {
                    self.look(location, Some(profile), &mut sweep)?;
                }
            }
            strongest_first.extend(sweep.found.drain(..).rev());
            if plain {
                self.plain_files(import, &mut sweep)?;
                strongest_first.extend(sweep.found.drain(..).rev());
            }
        }
        Ok(strongest_first)
    }

    fn plain_files(&mut self, import: &Import, sweep: &mut Sweep<'_, F::File>) -> Outcome<(), F> {
        let required = self.must_exist && !import.optional;
        let mut any_exists = false;
        let mut missing = None;
        for location in &import.locations {
            let mut exists = self.look(location, None, sweep)?;
            if required && !exists && !location.optional {
                exists = matches!(location.target, Target::Folder(_)) && self.has_folder(location, sweep.place)?;
                // One folder of a group is enough, but every file that is named has to be there.
                let is_named = !location.wildcard && matches!(location.target, Target::File { .. } | Target::Tree);
                if is_named {
                    return Err(not_found(location, sweep.place).into());
                }
                missing = missing.or(Some(location));
            }
            any_exists |= exists;
        }
        match missing {
            Some(location) if !any_exists => Err(not_found(location, sweep.place).into()),
            _ => Ok(()),
        }
    }

    /// Loads what one location has for one profile, and says whether it has anything.
    fn look(&mut self, location: &Location, profile: Option<&str>, sweep: &mut Sweep<'_, F::File>) -> Outcome<bool, F> {
        let matches = if location.wildcard { self.subfolders(&location.folder, sweep.place)? } else { Vec::new() };
        let folders = if location.wildcard { &matches[..] } else { std::slice::from_ref(&location.folder) };
        let (dash, suffix) = profile.map_or(("", ""), |profile| ("-", profile));
        let mut exists = false;
        let mut try_file = |search: &mut Self, stem: &str, extension: &str, format| -> Outcome<(), F> {
            for folder in folders {
                sweep.path.clear();
                sweep.path.extend([folder, stem, dash, suffix, extension]);
                if sweep.path.as_bytes()[folder.len()..].iter().any(|byte| matches!(byte, b'/' | b'\\')) {
                    search.clean_path(sweep)?;
                }
                exists |= search.load(format, location, profile.is_some(), sweep)?;
            }
            Ok(())
        };
        match &location.target {
            Target::Folder(only) => {
                for index in 0..if only.is_some() { 1 } else { self.names.len() } {
                    let name = only.as_ref().unwrap_or_else(|| &self.names[index]).clone();
                    for &(extension, format) in self.rules().extensions() {
                        try_file(self, &name, extension, format)?;
                    }
                }
            }
            Target::File { stem, extension, format } => try_file(self, stem, extension, *format)?,
            Target::Tree if profile.is_none() => {
                for folder in folders {
                    exists |= self.load_tree(folder, location, sweep)?;
                }
            }
            Target::Scheme(scheme, rest) if profile.is_none() => {
                exists = true;
                if self.loaded.insert(format_compact!("{scheme}:{rest}")) {
                    let optional = location.optional || !self.must_exist;
                    sweep.found.push(Found::Remote(Remote {
                        scheme: scheme.clone(),
                        location: rest.clone(),
                        optional,
                    }));
                }
            }
            Target::Tree | Target::Nothing | Target::Scheme(..) => {}
        }
        Ok(exists)
    }

    /// Deals with a name or profile that has a slash in it.
    fn clean_path(&self, sweep: &mut Sweep<'_, F::File>) -> Result<(), Invalid> {
        let (folder, name) = sweep.path.split_at(sweep.path.rfind(['/', '\\']).map_or(0, |at| at + 1));
        let folder = clean_folder(folder);
        if self.rules().confined && leaves_root(&folder, name) {
            return Err(sweep.place.invalid("a name or profile leads out of the repository"));
        }
        sweep.path = format!("{folder}{name}");
        Ok(())
    }

    fn load(
        &mut self,
        format: Format,
        location: &Location,
        profile_specific: bool,
        sweep: &mut Sweep<'_, F::File>,
    ) -> Outcome<bool, F> {
        self.count_lookup(sweep.place)?;
        let path = sweep.path.as_str();
        if self.loaded.contains(path) {
            return Ok(true);
        }
        let Some(file) = self.files.load(path, format).map_err(ImportError::Files)? else { return Ok(false) };
        self.loaded.insert(path.into());
        // Spring resolves the imports of a file that a wildcard found against the pattern, not the match.
        let base = location.wildcard.then(|| format_compact!("{}*/", location.folder));
        // And those of `classpath:name`, with no slash, against the working directory.
        let is_bare = location.written.contains("classpath:") && !location.written.contains('/');
        let base = base.or(is_bare.then(CompactString::default));
        let location = location.written.clone();
        sweep.found.push(Found::File(FoundFile { path: path.into(), file, location, base, profile_specific }));
        Ok(true)
    }

    fn load_tree(&mut self, folder: &str, location: &Location, sweep: &mut Sweep<'_, F::File>) -> Outcome<bool, F> {
        if self.loaded.contains(folder) {
            return Ok(true);
        }
        let Some(tree_file) = self.tree_file else { return Ok(false) };
        let mut values = BTreeMap::new();
        if !self.read_tree(folder, "", 0, &mut values, sweep.place)? {
            return Ok(false);
        }
        self.loaded.insert(folder.into());
        sweep.found.push(Found::File(FoundFile {
            path: folder.into(),
            file: tree_file(vec![values.into_iter().collect()].into()),
            location: location.written.clone(),
            base: Some("".into()),
            profile_specific: false,
        }));
        Ok(true)
    }

    fn read_tree(
        &mut self,
        folder: &str,
        prefix: &str,
        depth: usize,
        values: &mut BTreeMap<String, Property>,
        place: Place<'_>,
    ) -> Outcome<bool, F> {
        if depth > MAX_TREE_DEPTH {
            return Err(place
                .invalid(format!("{folder} is more than {MAX_TREE_DEPTH} folders deep in a configtree"))
                .into());
        }
        let Some(entries) = self.list(folder, place)? else { return Ok(false) };
        for Entry { name, is_folder } in entries {
            if is_folder {
                self.read_tree(&format!("{folder}{name}/"), &format!("{prefix}{name}."), depth + 1, values, place)?;
                continue;
            }
            self.count_lookup(place)?;
            if let Some(text) = self.files.read(&format!("{folder}{name}")).map_err(ImportError::Files)? {
                let single_line =
                    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).filter(|line| !line.contains('\n'));
                values.insert(format!("{prefix}{name}"), Property::new(single_line.unwrap_or(&text), None));
            }
        }
        Ok(true)
    }

    fn has_folder(&mut self, location: &Location, place: Place<'_>) -> Outcome<bool, F> {
        let entries = self.list(&location.folder, place)?;
        Ok(entries.is_some_and(|entries| !location.wildcard || entries.iter().any(|entry| entry.is_folder)))
    }

    fn subfolders(&mut self, folder: &str, place: Place<'_>) -> Outcome<Vec<CompactString>, F> {
        let entries = self.list(folder, place)?.unwrap_or_default().into_iter().filter(|entry| entry.is_folder);
        Ok(entries.map(|entry| format_compact!("{folder}{}/", entry.name)).collect())
    }

    /// Sorted, and without the `..data` entries by which Kubernetes swaps a mounted folder's content.
    fn list(&mut self, folder: &str, place: Place<'_>) -> Outcome<Option<Vec<Entry>>, F> {
        self.count_lookup(place)?;
        Ok(self.files.list(folder).map_err(ImportError::Files)?.map(|mut entries| {
            entries.retain(|entry| !entry.name.starts_with(".."));
            entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
            entries
        }))
    }

    fn count_lookup(&mut self, place: Place<'_>) -> Result<(), Invalid> {
        self.lookups += 1;
        if self.lookups > MAX_LOOKUPS {
            return Err(
                place.invalid(format!("names, profiles and locations make more than {MAX_LOOKUPS} paths to try"))
            );
        }
        Ok(())
    }
}

fn not_found(location: &Location, place: Place<'_>) -> Invalid {
    place.invalid(format!("`{}` does not exist; put optional: in front if it may be missing", location.written))
}
