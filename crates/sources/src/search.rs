//! Search paths: their placeholders and wildcards.

use indexmap::IndexSet;

use crate::{Coordinates, Snapshot, SourceError};

pub(crate) const APPLICATION: &str = "{application}";
pub(crate) const PROFILE: &str = "{profile}";
pub(crate) const LABEL: &str = "{label}";

/// The most folders that the search paths may visit for one request.
const MAX_VISITS: usize = 50_000;

/// Whether `text` matches `pattern`, where `*` is any run of characters and `?` is one.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut after_star = None;
    loop {
        let before = text.clone();
        match (pattern.next(), text.next()) {
            (Some('*'), _) => {
                text = before;
                after_star = Some((pattern.clone(), text.clone()));
            }
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
            _ => {
                // Let the last star take one more character.
                let Some((star_pattern, star_text)) = &mut after_star else { return false };
                if star_text.next().is_none() {
                    return false;
                }
                (pattern, text) = (star_pattern.clone(), star_text.clone());
            }
        }
    }
}

/// Says what is wrong with the braces in a setting, if anything is.
pub(crate) fn check_placeholders(template: &str) -> Result<(), String> {
    let rest = [APPLICATION, PROFILE, LABEL].iter().fold(template.to_owned(), |rest, known| rest.replace(known, ""));
    if rest.contains(['{', '}']) {
        return Err(format!("the only placeholders are {APPLICATION}, {PROFILE} and {LABEL}"));
    }
    Ok(())
}

/// A configured path of folders within a snapshot.
#[derive(Clone, Debug)]
pub(crate) struct SearchPath(String);

impl SearchPath {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        check_placeholders(text).map_err(|cause| format!("`{text}`: {cause}"))?;
        if text.split('/').any(|segment| segment == "..") {
            return Err(format!("`{text}` may not contain `..`"));
        }
        Ok(Self(text.trim().to_owned()))
    }

    pub(crate) fn has_placeholder(&self) -> bool {
        self.0.contains('{')
    }

    /// The same path, one folder further down.
    pub(crate) fn join(&self, label: &str) -> Result<Self, SourceError> {
        Ok(Self(format!("{}/{}", self.0, literal(label)?)))
    }
}

/// Request text, if it means only itself in a search path.
fn literal(text: &str) -> Result<&str, SourceError> {
    if text.contains(['*', '?', '{', '}']) || text.split('/').any(|segment| segment == "..") {
        return Err(SourceError::BadRequest(format!("{text:?} cannot be part of a search path")));
    }
    Ok(text)
}

/// Collects the folders of a snapshot that search paths name, each at its first mention.
pub(crate) struct Search<'a> {
    snapshot: &'a dyn Snapshot,
    found: IndexSet<String>,
    visits: usize,
}

impl<'a> Search<'a> {
    pub(crate) fn new(snapshot: &'a dyn Snapshot) -> Self {
        Self { snapshot, found: IndexSet::new(), visits: 0 }
    }

    /// Adds the matches of `path` beneath `base`, for each profile and within that for each application.
    pub(crate) fn add(
        &mut self,
        base: &str,
        path: &SearchPath,
        at: &Coordinates,
        label: &str,
    ) -> Result<(), SourceError> {
        let mut patterns = vec![path.0.clone()];
        let lists = [(LABEL, vec![label]), (PROFILE, at.profile_list().collect()), (APPLICATION, at.names().collect())];
        for (placeholder, values) in lists.iter().filter(|(placeholder, _)| path.0.contains(placeholder)) {
            self.spend(patterns.len() * values.len(), path)?;
            let pairs = patterns.iter().flat_map(|pattern| values.iter().map(move |value| (pattern, value)));
            patterns = pairs
                .map(|(pattern, value)| Ok(pattern.replace(placeholder, literal(value)?)))
                .collect::<Result<_, SourceError>>()?;
        }
        for pattern in patterns {
            let segments: Vec<_> = pattern.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
            self.expand(base, &segments, path)?;
        }
        Ok(())
    }

    fn expand(&mut self, base: &str, segments: &[&str], path: &SearchPath) -> Result<(), SourceError> {
        let mut pending = vec![(base.to_owned(), segments)];
        while let Some((folder, segments)) = pending.pop() {
            self.spend(1, path)?;
            match *segments {
                [] if self.snapshot.has_folder(&folder)? => drop(self.found.insert(folder)),
                [] => {}
                [segment, ref rest @ ..] => {
                    let Some(wildcard) = segment.find(['*', '?']) else {
                        pending.push((format!("{folder}{segment}/"), rest));
                        continue;
                    };
                    let is_deep = segment == "**";
                    for entry in self.snapshot.list(&folder, &segment[..wildcard])?.iter().rev() {
                        if entry.is_folder && matches(segment, &entry.name) {
                            pending.push((format!("{folder}{}/", entry.name), if is_deep { segments } else { rest }));
                        }
                    }
                    if is_deep {
                        pending.push((folder, rest));
                    }
                }
            }
        }
        Ok(())
    }

    fn spend(&mut self, visits: usize, path: &SearchPath) -> Result<(), SourceError> {
        self.visits += visits;
        if self.visits > MAX_VISITS {
            return Err(SourceError::refused(
                &path.0,
                format!("the search paths cover more than {MAX_VISITS} folders"),
            ));
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Vec<String> {
        self.found.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn wildcards() {
        for (pattern, text) in [("*", ""), ("a*c", "abbc"), ("*/dev", "a/b/dev"), ("a?c", "aéc"), ("*a*a", "banana")] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("", "a"), ("a", ""), ("a*c", "abcd"), ("*/dev", "a/dev,x"), ("a?", "a")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
