//! Looks through a source's files by their names, so that it stays quick where there are very many.

use std::collections::VecDeque;
use std::sync::Arc;

use confluo_env::Format;
use confluo_sources::{Shape, Snapshot};

use super::{File, Inventory, MAX_ENTRIES, MAX_FOLDER_DEPTH, guess};
use crate::access::Caller;
use crate::gate::SHARED;
use crate::overview::{Hit, Needle};
use crate::rules::profile_of;
use crate::views::{Answer, View, ViewError, Views, shared_coordinates};

impl Views {
    /// [`Self::inventory`] without the profiles that only a file's content names.
    pub async fn listing(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Answer<Inventory>>, ViewError> {
        let list = |view: &View<'_>| Ok(guess(&Vec::from_iter(paths(view)?.iter().filter_map(|it| file(&it.1)))));
        self.look_at_all(caller, list).await
    }

    /// The first `most` places on the default label where `needle` is part of a key or of a file's name.
    pub async fn find(self: &Arc<Self>, caller: &Caller, needle: Needle, most: usize) -> Result<Vec<Hit>, ViewError> {
        let search = move |view: &View<'_>| {
            let (paths, mut hits) = (paths(view)?, Vec::new());
            let inventory = guess(&Vec::from_iter(paths.iter().filter_map(|(_, path)| file(path))));
            for (snapshot, path) in &paths {
                let content = snapshot.read(path)?.unwrap_or_default();
                hits.extend(needle.find(|| place(path, &inventory), path, &content));
                if hits.len() >= most {
                    break;
                }
            }
            Ok(hits)
        };
        Ok(self.look_at_all(caller, search).await?.content.clone())
    }

    async fn look_at_all<T: Send + Sync + 'static>(
        self: &Arc<Self>,
        caller: &Caller,
        look: impl Fn(&View<'_>) -> Result<T, ViewError> + Send + Sync + 'static,
    ) -> Result<Arc<Answer<T>>, ViewError> {
        match caller.reads_every_application() {
            true => self.read(shared_coordinates(), Some(caller), move |view| look(view)).await,
            false => Err(ViewError::Denied(format!("user {} may read only some applications", caller.name()))),
        }
    }
}

/// The files of a format that is served, breadth first. A database or a secret manager has none.
fn paths<'a>(view: &View<'a>) -> Result<Vec<(&'a dyn Snapshot, String)>, ViewError> {
    let parts = view.releases.iter().flat_map(|release| view.reader(release).parts(&release.folders));
    let mut paths = Vec::new();
    for part in parts.filter(|part| matches!(part.reader.snapshot.shape(), Shape::Files)) {
        let (snapshot, mut visited) = (part.reader.snapshot, foldhash::HashSet::default());
        let mut queue = VecDeque::from(part.folders.to_vec());
        queue.push_back(String::new());
        while let Some(folder) = queue.pop_front().filter(|_| visited.len() + paths.len() < MAX_ENTRIES) {
            if folder.matches('/').count() > MAX_FOLDER_DEPTH || !visited.insert(folder.clone()) {
                continue;
            }
            for entry in snapshot.list(&folder, "")?.iter().filter(|entry| !entry.name.starts_with('.')) {
                let path = format!("{folder}{}", entry.name);
                match entry.is_folder {
                    true => queue.push_back(path + "/"),
                    false => paths.extend(Format::from_path(&path).map(|_| (snapshot, path))),
                }
            }
        }
    }
    Ok(paths)
}

/// Most XML is there to be served whole, and its name is no application's.
fn file(path: &str) -> Option<File> {
    let mut steps = path.rsplit('/');
    let (stem, _) = steps.next()?.rsplit_once('.').filter(|(_, extension)| *extension != "xml")?;
    Some(File { folder: steps.next().map(str::to_owned), stem: stem.to_owned(), profiles: Vec::new() })
}

fn place(path: &str, inventory: &Inventory) -> Hit {
    let File { folder, stem, .. } =
        file(path).unwrap_or(File { folder: None, stem: SHARED.into(), profiles: Vec::new() });
    let mut names = [stem.as_str()].into_iter().chain(stem.rmatch_indices('-').map(|(at, _)| &stem[..at]));
    let name = names.find(|name| *name == SHARED || inventory.contains_key(*name)).unwrap_or(&stem);
    Hit {
        file: path.to_owned(),
        profile: profile_of(&stem, name).map(str::to_owned),
        application: Some(folder.filter(|_| name == SHARED).unwrap_or_else(|| name.to_owned())),
        ..Hit::default()
    }
}
