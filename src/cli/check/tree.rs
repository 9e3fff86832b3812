//! One directory, read for every application and profile that its files suggest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use confluo_cipher::Keys;
use confluo_core::views::{self, Inspected, Inspector, ViewError, shared_coordinates};
use confluo_env::Charset;
use confluo_sources::{Backend, NativeBackend, NativeSettings};

use super::finding::Finding;
use crate::cli::error::CliError;

pub(super) struct Reading {
    pub(super) search_paths: Vec<String>,
    pub(super) keys: Option<Arc<Keys>>,
    pub(super) charset: Charset,
}

pub(super) struct Tree {
    pub(super) root: PathBuf,
    /// By application and profile.
    pub(super) views: BTreeMap<(String, String), Inspected>,
    inspector: Inspector,
}

impl Tree {
    /// `root` must be canonical.
    pub(super) fn read(root: &Path, reading: &Reading) -> Result<Self, CliError> {
        let folders = [""].into_iter().chain(reading.search_paths.iter().map(|path| path.trim_matches('/')));
        let location = |folder| format!("file:{}/", root.join(folder).display().to_string().trim_end_matches('/'));
        let search_locations = folders.map(location).collect();
        let settings =
            NativeSettings { search_locations, add_label_locations: false, watch: false, ..Default::default() };
        let backend = NativeBackend::new(&settings, &[]).map_err(|error| CliError::new(error.cause))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(CliError::new)?;
        let open = async {
            let source = backend.sources(&shared_coordinates())?.pop().ok_or(ViewError::Interrupted)?;
            source.clone().check().state().await?;
            Inspector::new(
                source,
                None,
                views::Settings { keys: reading.keys.clone(), charset: reading.charset, ..Default::default() },
            )
        };
        let inspector = runtime.block_on(open).map_err(CliError::new)?;
        let mut tree = Self { root: root.to_owned(), views: BTreeMap::new(), inspector };
        for (name, profiles) in tree.inspector.inventory().map_err(CliError::new)? {
            for profile in &profiles {
                // Where there are profiles, `default` is only the first half of a load.
                tree.add(&name, profile, profile != "default" || profiles.len() == 1)?;
            }
        }
        Ok(tree)
    }

    fn add(&mut self, name: &str, profile: &str, is_whole: bool) -> Result<(), CliError> {
        let inspected = self.inspect(name, profile, is_whole)?;
        self.views.insert((name.to_owned(), profile.to_owned()), inspected);
        Ok(())
    }

    pub(super) fn inspect(&self, name: &str, profile: &str, is_whole: bool) -> Result<Inspected, CliError> {
        self.inspector.inspect(name, profile, is_whole).map_err(CliError::new)
    }

    /// How the source names the root.
    pub(super) fn prefix(&self) -> String {
        format!("file:{}/", self.root.display())
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = Finding> {
        let prefix = self.prefix();
        let problems = self.views.iter().flat_map(|(at, view)| view.problems.iter().map(move |problem| (at, problem)));
        problems.map(move |((name, profile), problem)| match problem.strip_prefix(&prefix) {
            Some(placed) => Finding::of_problem(&placed.replace(&prefix, "")),
            None => Finding::error(format!("{}, with profile {profile} of {name}", problem.replace(&prefix, ""))),
        })
    }
}
