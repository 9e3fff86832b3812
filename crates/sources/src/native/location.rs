//! Search locations, and where each lies in a snapshot.

use std::path::{Path, PathBuf};

use super::hidden::Hidden;
use crate::SettingsError;
use crate::search::SearchPath;

const KEY: &str = "search-locations";

/// One entry of `search-locations`.
pub(super) struct Location {
    /// The part before any placeholder or wildcard, as configured: `file:config/`.
    pub(super) shown: String,
    /// The same part as an absolute path.
    pub(super) root: PathBuf,
    /// The same part as a folder of the snapshot.
    pub(super) base: String,
    pub(super) rest: SearchPath,
    pub(super) optional: bool,
    /// It lies in no other location.
    pub(super) outermost: bool,
}

/// Parses the locations, and checks that those that must exist do.
pub(super) fn parse_all(texts: &[String], hidden: &Hidden) -> Result<Vec<Location>, SettingsError> {
    let mut locations = Vec::new();
    for text in texts.iter().map(|text| text.trim()).filter(|text| !text.is_empty()) {
        if text.starts_with("optional:classpath:") {
            tracing::warn!(location = text, "there is no class path, so this search location is skipped");
            continue;
        }
        locations.push(parse(text, hidden).map_err(|cause| SettingsError::new(KEY, format!("`{text}`: {cause}")))?);
    }
    if locations.is_empty() {
        return Err(SettingsError::new(KEY, "name the directories to serve, such as `file:config/`"));
    }

    let roots: Vec<_> = locations.iter().map(|location| location.root.clone()).collect();
    let mut outermost: Vec<&Path> = Vec::new();
    for (root, location) in roots.iter().zip(&mut locations) {
        let is_nested = roots.iter().any(|other| other != root && beneath(root, other).is_some());
        location.outermost = !is_nested && !outermost.contains(&root.as_path());
        outermost.extend(location.outermost.then_some(root.as_path()));
    }
    for location in &mut locations {
        let places = outermost.iter().enumerate().map(|(number, outer)| (number, beneath(&location.root, outer)));
        if let Some((number, rest)) = places.filter_map(|(number, rest)| Some((number, rest?))).next() {
            location.base = if outermost.len() > 1 { format!("{number}/{rest}") } else { rest };
        }
    }
    Ok(locations)
}

/// The way from `outer` down to `path` as a snapshot's folder, if a snapshot can spell it.
fn beneath(path: &Path, outer: &Path) -> Option<String> {
    let names = path.strip_prefix(outer).ok()?.iter();
    names.map(|name| name.to_str().filter(|name| !name.starts_with("..")).map(|name| format!("{name}/"))).collect()
}

fn parse(text: &str, hidden: &Hidden) -> Result<Location, String> {
    let (optional, text) = text.strip_prefix("optional:").map_or((false, text), |text| (true, text));
    let path = match text.split_once(':') {
        Some(("file", path)) => path.strip_prefix("//").unwrap_or(path),
        Some(("classpath" | "classpath*", _)) => {
            return Err("there is no class path; copy the files to a directory and name it with `file:`".to_owned());
        }
        Some((scheme, _)) if !scheme.contains('/') => return Err("only `file:` locations can be served".to_owned()),
        _ => text,
    };
    if [".yml", ".yaml", ".properties"].iter().any(|extension| path.ends_with(extension)) {
        return Err("name the directory, not a file in it".to_owned());
    }
    let path = if path.ends_with('/') { path.to_owned() } else { format!("{path}/") };
    let variable = path.find(['{', '*']).unwrap_or(path.len());
    let (fixed, rest) = path.split_at(path[..variable].rfind('/').map_or(0, |slash| slash + 1));
    let rest = SearchPath::parse(rest)?;
    let root = std::path::absolute(Path::new(".").join(fixed)).map_err(|error| error.to_string())?;
    match root.canonicalize() {
        Ok(real) if real.parent().is_none() => return Err("the whole file system cannot be served".to_owned()),
        Ok(real) if hidden.covers(&real) => return Err("it lies within the server's own files".to_owned()),
        Ok(_) => {}
        Err(_) if optional || rest.has_placeholder() => {}
        Err(error) => return Err(format!("{error}; write `optional:` before it if it may be missing")),
    }
    Ok(Location { shown: format!("file:{fixed}"), root, base: String::new(), rest, optional, outermost: false })
}
