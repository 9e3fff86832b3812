//! Rights follow the content: whose file is this?
//!
//! Names alone cannot say whether `pay-gateway.yml` is profile `gateway` of `pay` or an application of its own. So a
//! grant reaches only what is certainly its own, and the operator spells out the rest.
//!
//! | A grant on `pay` reaches | If |
//! |---|---|
//! | profile `default` | always |
//! | a profile that it spells out | always |
//! | a usual profile | it has no `profile=`, and no grant names `pay-PROFILE` |
//! | a profile by wildcard | no known application is called `PROFILE` or `pay-PROFILE` |
//! | `pay.yml`, `pay-PROFILE.yml` | no folder on the way is another application's |
//! | `application.yml`, `application-PROFILE.yml` | the same, to read, and the request did not steer to the folder |
//! | any file in a folder `pay` | it is not limited to some profiles |
//! | any other file | `file=` matches its path |

use std::collections::BTreeSet;
use std::iter;

use compact_str::format_compact;

use super::grant::{Applications, Grant, Right, Scope};

/// The name of the files that every application reads.
const SHARED: &str = "application";
pub(super) const DEFAULT_PROFILE: &str = "default";
/// Only these are cut from a file's name, since `pay.gateway` may be an application too.
const EXTENSIONS: [&str; 6] = ["yml", "yaml", "properties", "xml", "json", "toml"];

/// A request, and everything that its answer reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading<'a> {
    /// The applications asked for.
    pub names: &'a [&'a str],
    /// The profiles asked for, and those that the files activate.
    pub profiles: &'a [&'a str],
    /// The labels that answered, so never empty.
    pub labels: &'a [&'a str],
    /// The files.
    pub files: &'a [FileRead<'a>],
}

/// One file of a [`Reading`].
#[derive(Clone, Copy, Debug)]
pub struct FileRead<'a> {
    /// Its path from the root of its source.
    pub path: &'a str,
    /// Its namespace, if it is in the built-in store.
    pub namespace: Option<&'a str>,
    /// How the request came to it.
    pub selected: Selected<'a>,
}

/// How a request came to a file.
#[derive(Clone, Copy, Debug)]
pub enum Selected<'a> {
    /// It was found in a search location as `name` or `name-profile`.
    ByName {
        /// An application, or `application`.
        name: &'a str,
        /// The profile in the file's name.
        profile: Option<&'a str>,
    },
    /// It was imported, or asked for as a plain file.
    ByPath,
}

/// The names that the settings and everybody's grants give a meaning.
#[derive(Debug, Default)]
pub(super) struct Vocabulary {
    usual_profiles: BTreeSet<String>,
    profiles: BTreeSet<String>,
    applications: BTreeSet<String>,
}

impl Vocabulary {
    pub(super) fn new<'a>(usual_profiles: &[String], grants: impl Iterator<Item = &'a Grant>) -> Self {
        let usual_profiles: BTreeSet<String> = usual_profiles.iter().cloned().collect();
        let mut known = Self { profiles: usual_profiles.clone(), usual_profiles, applications: BTreeSet::new() };
        for grant in grants {
            if let Scope::Applications(scope) = &grant.scope {
                known.applications.extend(scope.names.iter().filter_map(fixed_start).filter(|name| name != SHARED));
                known.profiles.extend(scope.profiles.iter().flat_map(|list| list.iter()).filter_map(fixed_start));
            }
        }
        known
    }
}

/// `pay-gateway*` and `pay-gateway-*` both tell of `pay-gateway`.
fn fixed_start(pattern: &str) -> Option<String> {
    let start = pattern.split('*').next()?.trim_end_matches('-');
    (!start.is_empty()).then(|| start.to_owned())
}

/// One grant on applications, with what is needed to judge how far it reaches.
pub(super) struct Reach<'a> {
    pub(super) scope: &'a Applications,
    pub(super) right: Right,
    pub(super) vocabulary: &'a Vocabulary,
    /// Knows the applications that have been served.
    pub(super) is_served: &'a dyn Fn(&str) -> bool,
}

impl Reach<'_> {
    pub(super) fn label(&self, label: &str) -> bool {
        self.scope.labels.as_ref().is_none_or(|labels| labels.matches(label))
    }

    pub(super) fn application(&self, name: &str, profile: &str) -> bool {
        (self.owns(name) || (name == SHARED && self.right != Right::Write)) && self.profile(name, profile)
    }

    pub(super) fn file(&self, path: &str, selected: Selected<'_>, request: &Reading<'_>) -> bool {
        let listed = self.scope.files.as_ref().is_some_and(|files| files.matches(path));
        if listed || (self.scope.names.is_any() && !self.limits_profiles()) {
            return true;
        }
        let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
        if folders(folder).any(|folder| self.is_foreign(folder)) {
            return false;
        }
        match selected {
            Selected::ByName { name, profile } => {
                self.application(name, profile.unwrap_or(DEFAULT_PROFILE))
                    && (name != SHARED || !self.is_steered(folder, request))
            }
            Selected::ByPath => self.file_by_path(folder, file),
        }
    }

    fn file_by_path(&self, folder: &str, file: &str) -> bool {
        let in_own_folder = folders(folder).any(|folder| self.owns(folder));
        if in_own_folder && !self.limits_profiles() {
            return true;
        }
        if folders(folder).any(|folder| self.is_withheld_profile(folder)) {
            return false;
        }
        let stem = file.rsplit_once('.').filter(|(_, end)| EXTENSIONS.contains(end)).map_or(file, |(stem, _)| stem);
        iter::once((stem, DEFAULT_PROFILE)).chain(splits(stem)).any(|(name, profile)| {
            self.application(name, profile) && (name != SHARED || folder.is_empty() || in_own_folder)
        })
    }

    fn owns(&self, name: &str) -> bool {
        let names = &self.scope.names;
        // A wildcard must not let `pay-prod` pass for an application and so get round `profile=dev`.
        let hides_profile = |(head, tail): (&str, &str)| {
            let extends = || head == SHARED || (names.matches(head) && self.is_known(head) && !self.is_known(name));
            self.is_withheld_profile(tail) || (!self.lists_profile(tail) && extends())
        };
        names.spells(name) || (names.matches(name) && !(self.limits_profiles() && splits(name).any(hides_profile)))
    }

    fn profile(&self, name: &str, profile: &str) -> bool {
        // The applications that `name-profile` could be, or be a profile of.
        let mut rivals =
            splits(profile).map(|(head, _)| head).chain([profile]).map(|end| format_compact!("{name}-{end}"));
        match &self.scope.profiles {
            _ if profile == DEFAULT_PROFILE => true,
            Some(profiles) if profiles.spells(profile) => true,
            Some(profiles) if !profiles.matches(profile) => false,
            None if self.scope.names.is_any() => true,
            // What was served does not count here, or one stray request for `pay-prod` would lock `pay` out.
            _ if self.vocabulary.usual_profiles.contains(profile) => {
                !rivals.any(|rival| self.vocabulary.applications.contains(&*rival) && !self.scope.names.matches(&rival))
            }
            None => false,
            Some(_) => {
                !folders(profile).any(|part| self.is_foreign(part)) && !rivals.any(|rival| self.is_foreign(&rival))
            }
        }
    }

    /// Whether the request may have led to somebody else's folder, by a search path such as `{application}*` or by a
    /// label that is a folder.
    fn is_steered(&self, folder: &str, request: &Reading<'_>) -> bool {
        folder.split('/').any(|part| {
            let by_name = request.names.iter().any(|name| part.contains(name));
            let by_label = self.scope.labels.is_none()
                && request.labels.iter().any(|label| label.split('/').any(|piece| piece == part));
            let is_own = || {
                self.application(part, DEFAULT_PROFILE)
                    || splits(part).any(|(name, profile)| self.application(name, profile))
            };
            !part.is_empty() && (by_name || by_label) && !is_own()
        })
    }

    fn limits_profiles(&self) -> bool {
        self.scope.profiles.as_ref().is_some_and(|profiles| !profiles.is_any())
    }

    fn lists_profile(&self, profile: &str) -> bool {
        profile == DEFAULT_PROFILE || self.scope.profiles.as_ref().is_none_or(|profiles| profiles.matches(profile))
    }

    fn is_withheld_profile(&self, word: &str) -> bool {
        self.vocabulary.profiles.contains(word) && !self.lists_profile(word)
    }

    fn is_known(&self, name: &str) -> bool {
        name != SHARED && (self.vocabulary.applications.contains(name) || (self.is_served)(name))
    }

    fn is_foreign(&self, name: &str) -> bool {
        !self.scope.names.matches(name) && self.is_known(name)
    }
}

/// Every way to read `text` as `head-tail`.
fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices('-').map(|(at, _)| (&text[..at], &text[at + 1..]))
}

/// What the folders of a path can be named after: for `a/b` these are `a`, `b` and `a/b`.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    let starts = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]).skip(1);
    path.split('/').chain(starts).filter(|name| !name.is_empty())
}
