//! The syntax of locations: `optional:`, prefixes, `;`, `*/` and `[.yaml]`.

use compact_str::{CompactString, format_compact};

use super::{CLASSPATH, Invalid, Place};
use crate::directives::Item;
use crate::format::Extensions;
use crate::{Format, Position};

const LEAVES_ROOT: &str = "this import leaves the repository; use a path relative to this file that stays inside it";

/// One entry of `spring.config.import` or its like: locations, weakest first, that share their profile files' rank.
pub(super) struct Import {
    pub(super) locations: Vec<Location>,
    pub(super) optional: bool,
    pub(super) position: Option<Position>,
}

pub(super) struct Location {
    pub(super) written: CompactString,
    pub(super) optional: bool,
    /// Empty or ending in `/`.
    pub(super) folder: CompactString,
    /// Whether each folder in `folder` is meant instead.
    pub(super) wildcard: bool,
    pub(super) target: Target,
}

pub(super) enum Target {
    /// Every name with every extension, or only this name.
    Folder(Option<CompactString>),
    /// A profile's suffix goes between stem and extension.
    File { stem: CompactString, extension: CompactString, format: Format },
    /// `configtree:`, where each file is one value.
    Tree,
    /// `classpath:` on a config server, which has none.
    Nothing,
    /// A scheme, and what follows its colon.
    Scheme(CompactString, CompactString),
}

/// What a location may name.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    /// Nothing may leave the root, as on a config server.
    pub(super) confined: bool,
    pub(super) schemes: &'a dyn Schemes,
}

pub(super) trait Schemes {
    fn has(&self, name: &str) -> bool;
}

impl Rules<'_> {
    pub(super) fn extensions(self) -> Extensions {
        if self.confined { Format::SERVED } else { Format::ALL }
    }
}

impl Import {
    pub(super) fn search_folders(folders: &[&str]) -> Self {
        let location = |&folder: &&str| Location {
            written: folder.into(),
            optional: true,
            folder: folder.into(),
            wildcard: false,
            target: Target::Folder(None),
        };
        Self { locations: folders.iter().map(location).collect(), optional: true, position: None }
    }

    /// Has its folders searched for one name in place of the application's.
    pub(super) fn named(mut self, name: Option<&CompactString>) -> Self {
        for location in &mut self.locations {
            if let Target::Folder(only) = &mut location.target {
                *only = name.cloned();
            }
        }
        self
    }

    /// Relative paths start at `base`.
    pub(super) fn parse(item: &Item, base: &str, rules: Rules<'_>, place: Place<'_>) -> Result<Self, Invalid> {
        let locations = item.text.split(';').filter_map(|text| Location::parse(text, base, rules).transpose());
        let locations: Vec<_> =
            locations.collect::<Result<_, _>>().map_err(|cause| place.at(item.position).invalid(cause))?;
        let optional = item.text.starts_with("optional:") || locations.is_empty();
        Ok(Self { locations, optional, position: item.position })
    }
}

impl Location {
    /// `None` for what Spring skips: a blank, or something optional that it cannot read.
    ///
    /// Errors do not quote the location, since a URL may hold a password.
    fn parse(written: &str, base: &str, rules: Rules<'_>) -> Result<Option<Self>, &'static str> {
        let confined = rules.confined;
        let optional = written.starts_with("optional:");
        let text = written.strip_prefix("optional:").unwrap_or(written);
        let text = text.strip_prefix("resource:").unwrap_or(text);
        if text.trim().is_empty() {
            return Ok(None);
        }
        let skip_or = |cause| if optional { Ok(None) } else { Err(cause) };
        let location =
            |folder, wildcard, target| Ok(Some(Self { written: written.into(), optional, folder, wildcard, target }));
        let (prefix, path) = split_prefix(text);
        let path = match prefix {
            None if path.starts_with('/') => path.into(),
            None => format_compact!("{base}{path}"),
            Some("classpath" | "classpath*") if confined => return location("".into(), false, Target::Nothing),
            Some("classpath" | "classpath*") => format_compact!("{CLASSPATH}{path}"),
            Some("file" | "configtree" | "http" | "https" | "ftp" | "jar") if confined => return Err(LEAVES_ROOT),
            Some("file" | "configtree") => path.into(),
            Some(name) if rules.schemes.has(name) => {
                return location("".into(), false, Target::Scheme(name.into(), path.into()));
            }
            Some(_) => return skip_or("this kind of location is unknown; use a path, file: or configtree:"),
        };
        let (path, hint) = split_hint(&path);
        let (folder, name) = path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1));
        let wildcard = folder == "*/" || folder.ends_with("/*/");
        let folder = if wildcard { &folder[..folder.len() - 2] } else { folder };
        let folder = clean_folder(folder);
        if confined && leaves_root(&folder, name) {
            return Err(LEAVES_ROOT);
        }
        if folder.contains('*') || name.contains('*') {
            return Err("a location may have one *, as the whole name of its last folder");
        }
        let target = match (prefix, name) {
            (Some("configtree"), "") => Target::Tree,
            (Some("configtree"), _) => return Err("a configtree: location must end in /"),
            (_, "") => Target::Folder(None),
            _ => {
                let (stem, extension) = name.split_at(name.rfind('.').filter(|_| hint.is_none()).unwrap_or(name.len()));
                let promised = hint.unwrap_or(extension).rsplit_once('.').map(|(_, extension)| extension);
                let Some(format) = promised.and_then(|extension| Format::among(rules.extensions(), extension)) else {
                    return skip_or(
                        "unknown file extension; a folder must end in /, and [.yaml] after a name sets the format",
                    );
                };
                Target::File { stem: stem.into(), extension: extension.into(), format }
            }
        };
        location(folder, wildcard, target)
    }
}

fn split_prefix(text: &str) -> (Option<&str>, &str) {
    let is_scheme = |prefix: &str| {
        prefix.starts_with(|first: char| first.is_ascii_alphabetic())
            && prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'*')
    };
    text.split_once(':')
        .filter(|(prefix, _)| is_scheme(prefix))
        .map_or((None, text), |(prefix, path)| (Some(prefix), path))
}

/// Takes off the hints in brackets, and gives the extension that one of them names.
fn split_hint(mut path: &str) -> (&str, Option<&str>) {
    let mut extension = None;
    while let Some((rest, hint)) = path.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
        let (name, value) = hint.split_once('=').unwrap_or(("extension", hint));
        if name.trim() == "extension" && value.trim().starts_with('.') {
            extension = extension.or(Some(value.trim()));
        }
        path = rest;
    }
    (path, extension)
}

/// Resolves `.` and `..` in the text alone. The result is empty or ends in `/`.
pub(super) fn clean_folder(folder: &str) -> CompactString {
    let mut segments = Vec::new();
    for segment in folder.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let root = folder.starts_with(['/', '\\']).then_some("/");
    root.into_iter().chain(segments.into_iter().flat_map(|segment| [segment, "/"])).collect()
}

/// Whether a name in a cleaned folder is out of reach of a config server.
pub(super) fn leaves_root(folder: &str, name: &str) -> bool {
    folder.starts_with('/') || folder.starts_with("../") || matches!(name, "." | "..")
}
