//! One configured repository: which requests it takes, and which sources it stands for.

use std::path::Path;
use std::sync::Arc;

use secrecy::ExposeSecret;

use super::expansions::Expansions;
use super::hidden::Hidden;
use super::labels::{MAIN, MASTER};
use super::source::GitSource;
use super::tree::TreeCache;
use super::uri::{Scheme, Uri};
use super::{Context, GitSettings, files, library, transport};
use crate::freshness::Refresh;
use crate::search::{LABEL, PROFILE, SearchPath, matches};
use crate::{Coordinates, SettingsError, Source, SourceError};

pub(super) struct Route {
    /// Empty for the default repository, which takes everything.
    patterns: Vec<String>,
    context: Arc<Context>,
    target: Target,
}

enum Target {
    Fixed(Arc<GitSource>),
    Template(Arc<Expansions>),
}

pub(super) fn parse_uri(settings: &GitSettings) -> Result<Uri, SettingsError> {
    let text = settings.uri.as_ref().ok_or_else(|| SettingsError::new("uri", "name the repository to serve"))?;
    Uri::parse(text.expose_secret()).map_err(|cause| SettingsError::new("uri", cause))
}

impl Route {
    /// `id` is the entry's key in `repos`, or `None` for the default repository.
    pub(super) fn new(
        id: Option<&str>,
        settings: GitSettings,
        cache: &Path,
        trees: &Arc<TreeCache>,
        hidden: &Arc<Hidden>,
    ) -> Result<Self, SettingsError> {
        let uri = parse_uri(&settings)?;
        transport::check_settings(&settings, &uri)?;
        let paths = std::iter::once("").chain(settings.search_paths.iter().map(String::as_str));
        let search_paths = paths.map(SearchPath::parse).collect::<Result<_, _>>();
        let search_paths = search_paths.map_err(|cause| SettingsError::new("search-paths", cause))?;
        if settings.default_label.trim().is_empty() {
            return Err(SettingsError::new("default-label", "it is empty"));
        }
        let patterns = match id {
            None if !settings.pattern.is_empty() => {
                return Err(SettingsError::new("pattern", "only an entry of `repos` has a pattern"));
            }
            Some(_) if !settings.repos.is_empty() => return Err(SettingsError::new("repos", "they cannot be nested")),
            None => Vec::new(),
            Some(id) if settings.pattern.is_empty() => widen(id),
            Some(_) => settings.pattern.iter().flat_map(|pattern| widen(pattern.trim())).collect(),
        };
        library::allow_silence(settings.timeout);
        let ssh_home = library::ssh_home(&cache.join("ssh")).map_err(|error| SettingsError::new("uri", error))?;

        let cache = cache.join(files::folder_name(&format!("{} {}", id.unwrap_or_default(), uri.name())));
        let (trees, hidden) = (trees.clone(), hidden.clone());
        let context = Arc::new(Context { settings, uri: uri.clone(), search_paths, trees, hidden, ssh_home });
        let target = if uri.has_placeholder() {
            Target::Template(Expansions::new(context.clone(), cache))
        } else {
            Target::Fixed(GitSource::new(&context, uri, cache, None))
        };
        Ok(Self { patterns, context, target })
    }

    pub(super) fn takes(&self, at: &Coordinates) -> bool {
        if self.patterns.is_empty() {
            return true;
        }
        let matched = |profiles: &str| {
            let text = format!("{}/{profiles}", at.name);
            self.patterns.iter().any(|pattern| matches(pattern, &text))
        };
        // Spring holds the whole list of profiles against the pattern only if the address has no placeholder.
        at.profile_list().any(matched) && (!self.is_final() || matched(&at.profiles))
    }

    /// Whether no later route can be reached once this one takes a request.
    pub(super) fn is_final(&self) -> bool {
        matches!(self.target, Target::Fixed(_))
    }

    pub(super) fn add_sources(&self, at: &Coordinates, sources: &mut Vec<Arc<dyn Source>>) -> Result<(), SourceError> {
        let expansions = match &self.target {
            Target::Template(expansions) => expansions,
            Target::Fixed(source) => {
                sources.push(source.clone());
                return Ok(());
            }
        };
        let Context { settings, uri, .. } = &*self.context;
        let is_per_profile = uri.contains(PROFILE) && !self.patterns.is_empty();
        let profiles = if is_per_profile { at.profile_list().rev().collect() } else { vec![at.profiles.as_str()] };
        let label = at.label.as_deref().unwrap_or(&settings.default_label);
        let fallback = (label == MAIN && settings.try_master_branch && uri.contains(LABEL)).then_some(MASTER);
        for label in std::iter::once(label).chain(fallback) {
            for profile in &profiles {
                sources.push(expansions.get(uri.expand(&at.name, profile, label)?)?);
            }
        }
        Ok(())
    }

    pub(super) fn eager(&self) -> Option<Arc<dyn Source>> {
        let is_eager = self.context.settings.clone_on_start || self.context.uri.scheme == Scheme::File;
        if let (Target::Fixed(source), true) = (&self.target, is_eager) { Some(source.clone()) } else { None }
    }

    pub(super) fn in_use(&self) -> Vec<Arc<GitSource>> {
        match &self.target {
            Target::Fixed(source) => vec![source.clone()],
            Target::Template(expansions) => {
                let exists =
                    |source: &Arc<GitSource>| !matches!(source.freshness().outage(), SourceError::NoSuchRepository(_));
                expansions.all().into_iter().filter(exists).collect()
            }
        }
    }
}

/// A pattern without a profile takes any, and one with a profile also takes lists that start with it.
fn widen(pattern: &str) -> Vec<String> {
    let any_profile = (!pattern.contains('/')).then(|| format!("{pattern}/*"));
    let more_profiles = (!pattern.ends_with('*')).then(|| format!("{pattern},*"));
    [Some(pattern.to_owned()), any_profile, more_profiles].into_iter().flatten().collect()
}
