//! Files that are compiled into the program, and finding files of either kind by pattern.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use super::Environment;
use crate::import::{CLASSPATH, Entry};
use crate::pattern;

/// The deepest folder that `**` reaches, which also ends a loop of links.
const MAX_DEPTH: usize = 32;

/// What `classpath:` locations find.
#[derive(Clone, Default)]
pub struct Resources(BTreeMap<String, &'static [u8]>);

/// A file that a pattern found.
#[derive(Clone)]
pub struct Resource {
    /// Its path, which starts with `classpath:/` if it is compiled in.
    pub location: String,
    /// What it holds.
    pub bytes: Cow<'static, [u8]>,
}

impl Resources {
    /// Adds a file, such as `("config/application.yml", include_bytes!("application.yml"))`.
    pub fn insert(&mut self, path: &str, bytes: &'static [u8]) {
        self.0.insert(format!("{CLASSPATH}{}", path.trim_start_matches('/')), bytes);
    }

    pub(super) fn get(&self, path: &str) -> Option<&'static [u8]> {
        self.0.get(path).copied()
    }

    pub(super) fn list(&self, folder: &str) -> Option<Vec<Entry>> {
        let entry = |rest: &str| Entry { name: rest.split('/').take(1).collect(), is_folder: rest.contains('/') };
        let mut entries: Vec<_> = self.0.keys().filter_map(|path| path.strip_prefix(folder)).map(entry).collect();
        entries.dedup();
        (!entries.is_empty()).then_some(entries)
    }
}

impl Environment {
    /// The files that an Ant [pattern](pattern::matches) finds, sorted by path: compiled-in ones after `classpath:`,
    /// and otherwise those on disk.
    pub fn resources(&self, pattern: &str) -> io::Result<Vec<Resource>> {
        if let Some(pattern) = pattern.strip_prefix("classpath:").or(pattern.strip_prefix("classpath*:")) {
            let found =
                self.resources.0.iter().filter(|(it, _)| pattern::matches(pattern, &it[CLASSPATH.len()..], '/'));
            return Ok(found.map(|(path, &bytes)| Resource { location: path.clone(), bytes: bytes.into() }).collect());
        }
        let pattern = pattern.strip_prefix("file:").unwrap_or(pattern);
        let fixed = &pattern[..pattern.find(['*', '?']).unwrap_or(pattern.len())];
        let (folder, rest) = pattern.split_at(fixed.rfind('/').map_or(0, |at| at + 1));
        let depth = if rest.contains("**") { MAX_DEPTH } else { rest.matches('/').count() };
        let mut found = Vec::new();
        walk(&self.directory, folder, pattern, depth, &mut found)?;
        found.sort_by(|left, right| left.location.cmp(&right.location));
        Ok(found)
    }
}

fn walk(base: &Path, folder: &str, pattern: &str, depth: usize, found: &mut Vec<Resource>) -> io::Result<()> {
    let entries = match fs::read_dir(Path::new(".").join(base).join(folder)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let (location, path) = (format!("{folder}{name}"), entry.path());
        // Kubernetes keeps a second copy of a volume under such a name.
        if path.is_dir() && depth > 0 && !name.starts_with("..") {
            walk(base, &format!("{location}/"), pattern, depth - 1, found)?;
        } else if path.is_file() && pattern::matches(pattern, &location, '/') {
            found.push(Resource { location, bytes: fs::read(path)?.into() });
        }
    }
    Ok(())
}
