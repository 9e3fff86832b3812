//! Finding the repository behind a submodule, and deciding whether it may be contacted.

use std::path::PathBuf;
use std::sync::Arc;

use git2::Oid;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::repo::Repo;
use super::uri::{Scheme, Uri};
use super::{Context, files, objects};
use crate::SourceError;

/// The most submodule addresses of one repository. Past it, the first is dropped with its cache.
const MAX_SUBMODULES: usize = 64;
const DECLARATIONS: &str = ".gitmodules";

/// The submodules of one repository, by address.
pub(super) struct Submodules {
    cache: PathBuf,
    repos: Mutex<IndexMap<String, Arc<Repo>>>,
}

impl Submodules {
    pub(super) fn new(cache: PathBuf) -> Self {
        Self { cache, repos: Mutex::default() }
    }

    fn get(&self, context: &Arc<Context>, uri: Uri) -> Arc<Repo> {
        let mut repos = self.repos.lock();
        let name = uri.name();
        if repos.len() >= MAX_SUBMODULES
            && !repos.contains_key(&name)
            && let Some((dropped, _)) = repos.shift_remove_index(0)
        {
            // What cannot be removed only takes room.
            let _ = files::remove_folder(&self.cache.join(files::folder_name(&dropped)));
        }
        let cache = self.cache.join(files::folder_name(&name));
        repos.entry(name).or_insert_with(|| Arc::new(Repo::new(context.clone(), uri, cache))).clone()
    }
}

/// The repository of the submodule at `path` in the commit whose tree is `root`, or `None` if it is left out.
pub(super) fn find(parent: &Repo, root: Oid, path: &str, commit: Oid) -> Result<Option<Arc<Repo>>, SourceError> {
    let context = &parent.context;
    if !context.settings.clone_submodules && parent.mirror.is_some() {
        return Ok(None);
    }
    let text = match parent.tree(root)?.get(DECLARATIONS) {
        Some(entry) => parent.blob(super::oid(entry.id), DECLARATIONS)?,
        None => bytes::Bytes::new(),
    };
    let declared = declarations(&String::from_utf8_lossy(&text)).into_iter().find(|each| each.path == path);
    if let Some(checked_out) = declared.as_ref().and_then(|declared| in_place(parent, &declared.name))
        && (!context.settings.clone_submodules || checked_out.pinned(commit).is_ok())
    {
        return Ok(Some(checked_out));
    }
    if !context.settings.clone_submodules {
        return Ok(None);
    }
    let refused = |cause: &str| SourceError::refused(path, format!("this submodule {cause}"));
    let declared = declared.ok_or_else(|| refused("is not declared in .gitmodules"))?;
    let mut uri = parent.uri.join(&declared.url).map_err(|cause| refused(&format!("has a bad address: {cause}")))?;
    permit(context, &parent.uri, &uri).map_err(|cause| refused(&cause))?;
    if uri.user.is_none() && uri.scheme == context.uri.scheme {
        (uri.user, uri.password) = (context.uri.user.clone(), context.uri.password.clone());
    }
    Ok(Some(parent.submodules.get(context, uri)))
}

/// Git's own copy of a local repository's submodule, if it has been checked out.
fn in_place(parent: &Repo, name: &str) -> Option<Arc<Repo>> {
    if parent.mirror.is_some() || name.split('/').any(|segment| matches!(segment, "" | "..")) {
        return None;
    }
    let path = parent.objects.with_refs(|repository| Ok(repository.path().join("modules").join(name))).ok()?;
    let uri = Uri::parse(path.to_str()?).ok()?;
    let is_known = parent.submodules.repos.lock().contains_key(&uri.name());
    (is_known || objects::open(&path).is_ok()).then(|| parent.submodules.get(&parent.context, uri))
}

/// Whoever can commit chooses a submodule's address, so it must lead only where the operator's settings do.
fn permit(context: &Context, parent: &Uri, uri: &Uri) -> Result<(), String> {
    let configured = &context.uri;
    if uri.scheme == Scheme::File {
        return if parent.scheme == Scheme::File { Ok(()) } else { Err("names a path on the server".to_owned()) };
    }
    if uri.scheme == Scheme::Http && !matches!(configured.scheme, Scheme::Http | Scheme::Git | Scheme::File) {
        return Err("would be sent the credentials without encryption".to_owned());
    }
    let is_usual_port = uri.port == uri.scheme.default_port();
    let address = format!("{}:{}", uri.host, uri.port);
    let is_listed = context.settings.submodule_hosts.iter().any(|listed| {
        let listed = listed.trim().replace(['[', ']'], "").to_ascii_lowercase();
        listed == address || (listed == uri.host && is_usual_port)
    });
    if is_listed || (uri.host == configured.host && (uri.port == configured.port || is_usual_port)) {
        return Ok(());
    }
    Err(format!("is on {address}, which is not in `submodule-hosts`"))
}

#[derive(Default)]
struct Declaration {
    name: String,
    path: String,
    url: String,
}

/// Reads `.gitmodules`. libgit2 parses this format only from disk, and would follow its `include` directives.
fn declarations(text: &str) -> Vec<Declaration> {
    let mut declared: Vec<Declaration> = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let name = header.split('"').nth(1).unwrap_or_default().to_owned();
            declared.push(Declaration { name, ..Declaration::default() });
        } else if let (Some((key, value)), Some(section)) = (line.split_once('='), declared.last_mut()) {
            let value = match value.trim().strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split(['#', ';']).next().map(str::trim),
            };
            match key.trim().to_ascii_lowercase().as_str() {
                "path" => section.path = value.unwrap_or_default().trim_end_matches('/').to_owned(),
                "url" => section.url = value.unwrap_or_default().to_owned(),
                _ => {}
            }
        }
    }
    declared
}
