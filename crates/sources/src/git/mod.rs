//! Git repositories, read from their objects and never checked out.
//!
//! ```text
//! GitBackend ─> Route ─(Expansions)─> GitSource ─> Repo ─> Objects     in place, watched by LocalRefs
//!               pattern  placeholders  labels       │  └─> Mirror ─> Transport
//!                                                   └────> Submodules ─> Repo
//! ```

mod expansions;
mod files;
mod hidden;
mod known_hosts;
mod labels;
mod library;
mod local;
mod mirror;
mod objects;
mod packs;
mod repo;
mod restore;
mod route;
mod settings;
mod snapshot;
mod source;
mod submodules;
mod transport;
mod tree;
mod uri;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::Oid;

use self::hidden::Hidden;
use self::route::{Route, parse_uri};
pub use self::settings::GitSettings;
use self::tree::TreeCache;
use self::uri::Uri;
use crate::freshness::Refresh;
use crate::search::SearchPath;
use crate::{Backend, Coordinates, SettingsError, Source, SourceError, SourceStatus};

/// Serves the default repository and those under `repos`.
pub struct GitBackend {
    /// In the order in which they are tried, so the default one is last.
    routes: Vec<Route>,
}

/// What the repositories and submodules of one route share.
struct Context {
    settings: GitSettings,
    /// As configured, perhaps with placeholders.
    uri: Uri,
    /// The root first.
    search_paths: Vec<SearchPath>,
    trees: Arc<TreeCache>,
    hidden: Arc<Hidden>,
    ssh_home: PathBuf,
}

impl GitBackend {
    /// Checks the settings, and contacts nothing. Remotes are copied beneath `cache`, which is this back end's alone.
    ///
    /// The `hidden` files are never served: no copy of their present content, and no version of them where they lie in
    /// a local work tree.
    pub fn new(settings: &GitSettings, cache: &Path, hidden: &[PathBuf]) -> Result<Self, SettingsError> {
        library::prepare();
        let cache = std::path::absolute(cache).unwrap_or_else(|_| cache.to_owned());
        let (trees, hidden) = (Arc::default(), Arc::new(Hidden::new(hidden)));
        let default_host = parse_uri(settings)?.host;
        let mut routes = Vec::new();
        for (id, entry) in &settings.repos {
            let route = parse_uri(entry).and_then(|uri| {
                Route::new(Some(id), entry.inheriting(settings, uri.host == default_host), &cache, &trees, &hidden)
            });
            routes.push(route.map_err(|error| SettingsError { key: format!("repos.{id}.{}", error.key), ..error })?);
        }
        routes.push(Route::new(None, settings.clone(), &cache, &trees, &hidden)?);
        Ok(Self { routes })
    }
}

impl Backend for GitBackend {
    fn sources(&self, at: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError> {
        let mut sources = Vec::new();
        for route in self.routes.iter().filter(|route| route.takes(at)) {
            route.add_sources(at, &mut sources)?;
            if route.is_final() {
                break;
            }
        }
        Ok(sources)
    }

    fn eager(&self) -> Vec<Arc<dyn Source>> {
        self.routes.iter().filter_map(Route::eager).collect()
    }

    fn status(&self) -> Vec<SourceStatus> {
        self.routes.iter().flat_map(Route::in_use).map(|source| source.freshness().status()).collect()
    }
}

fn oid(bytes: [u8; 20]) -> Oid {
    // Only another length is refused.
    Oid::from_bytes(&bytes).unwrap_or(Oid::ZERO_SHA1)
}
