//! Finds configurations.

use std::sync::Arc;

use super::config::starting_with;
use super::{Config, ConfigError, Configs, Key, Kind, Pattern};
use crate::access::wildcard_matches;
use crate::overview::{Hit, Needle};

/// What to look for in one namespace. An empty filter matches anything.
#[derive(Clone, Debug, Default)]
pub struct Search<'a> {
    /// The namespace's id. Empty is the default one.
    pub namespace: &'a str,
    /// The group.
    pub group: &'a str,
    /// The data id.
    pub data_id: &'a str,
    /// The application in the metadata.
    pub app: &'a str,
    /// A comma list, of which one must be among the metadata's tags.
    pub tags: &'a str,
    /// Text that the formal content must contain.
    pub content: &'a str,
    /// The types to accept.
    pub kinds: &'a [Kind],
    /// Makes `*` stand for any text in the group, the data id and the content.
    pub blur: bool,
}

/// A part of a longer list.
#[derive(Clone, Debug)]
pub struct Paged<T> {
    /// The length of the whole list.
    pub total: usize,
    /// This part.
    pub items: Vec<T>,
}

impl Configs {
    /// The matches that have a formal version, in key order. Those not `allowed` are neither listed nor counted.
    pub fn search(
        &self,
        search: &Search<'_>,
        allowed: impl Fn(&Key) -> bool,
        skip: usize,
        limit: usize,
    ) -> Result<Paged<Arc<Config>>, ConfigError> {
        let names = [search.group, search.data_id];
        let [group, data_id] = names.map(|name| if name.is_empty() { "*" } else { name });
        let mut found = self.matching(&Pattern::new(search.namespace, group, data_id)?)?;
        let possible = search.blur || !names.iter().any(|name| name.contains('*'));
        let content = format!("*{}*", search.content);
        found.retain(|config| possible && allowed(&config.key) && search.accepts(config, &content));
        Ok(Paged { total: found.len(), items: found.into_iter().skip(skip).take(limit).collect() })
    }

    /// About the first `most` places in any namespace where `needle` is part of a key or of a data id.
    pub fn find(&self, needle: &Needle, allowed: impl Fn(&Key) -> bool, most: usize) -> Result<Vec<Hit>, ConfigError> {
        let mut hits = Vec::new();
        for namespace in self.namespaces() {
            for config in self.all_in(&namespace.id)?.values().filter(|config| allowed(&config.key)) {
                if hits.len() >= most {
                    return Ok(hits);
                }
                let file = || Hit { file: config.key.to_string(), stored: true, ..Hit::default() };
                hits.extend(config.formal().iter().flat_map(|it| needle.find(file, config.key.data_id(), &it.content)));
            }
        }
        Ok(hits)
    }

    /// The matches that have a formal version, in key order.
    pub(super) fn matching(&self, pattern: &Pattern) -> Result<Vec<Arc<Config>>, ConfigError> {
        let (all, prefix) = (self.all_in(&pattern.namespace)?, pattern.prefix());
        Ok(starting_with(&all, &prefix)
            .filter(|config| config.formal().is_some() && pattern.matches(&config.key))
            .cloned()
            .collect())
    }
}

impl Search<'_> {
    fn accepts(&self, config: &Config, content_pattern: &str) -> bool {
        let Some(formal) = config.formal() else { return false };
        let metadata = config.metadata();
        let has_tag = |tag| words(metadata.tags.as_deref().unwrap_or_default()).any(|own| own == tag);
        let has_content = || {
            if self.blur {
                wildcard_matches(content_pattern, formal.text())
            } else {
                formal.text().contains(self.content)
            }
        };
        (self.app.is_empty() || metadata.app.as_deref() == Some(self.app))
            && (self.tags.is_empty() || words(self.tags).any(has_tag))
            && (self.kinds.is_empty() || self.kinds.contains(&formal.kind))
            && (self.content.is_empty() || has_content())
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|word| !word.is_empty())
}
