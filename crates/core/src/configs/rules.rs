//! The gate for configurations that are addressed by key. In the store, the rules are those of the group `.confluo`.
//!
//! An application's result is what Spring would merge from the data ids of one group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use confluo_cipher::{Keys, MARKER};
use confluo_env::import::{self, Entry, Files, Request};
use confluo_env::{Charset, Format, ParseError, ParsedFile};
use confluo_sources::RULES;

use super::catalog::Space;
use super::config::{ConfigMap, starting_with};
use super::edit::{Action, Step};
use super::{Config, ConfigError, DEFAULT_GROUP, Key, Version};
use crate::gate::{ConfigFile, SHARED};
use crate::rules::{POLICY_FILE, Policies, SCHEMA_SUFFIX, Schema, profile_of};

pub(super) fn is_rule(key: &Key) -> bool {
    key.group() == RULES
}

pub(super) fn has_rules(space: &Space) -> bool {
    space.groups.contains_key(RULES)
}

pub(super) fn stored_policies(namespace: &str, space: &Space) -> Option<Arc<Policies>> {
    let version =
        has_rules(space).then(|| space.configs.get(&*format!("{namespace}/{RULES}/{POLICY_FILE}")))??.formal()?;
    policies_of(version).clone().ok()
}

fn policies_of(version: &Version) -> &Result<Arc<Policies>, ParseError> {
    version.encoded(|| Policies::parse(&version.content).map(Arc::new))
}

fn schema_of(version: &Version) -> &Result<Schema, ParseError> {
    version.encoded(|| Schema::parse(&version.content))
}

/// Whether a change to this data id can change the application's result.
pub(super) fn concerns(data_id: &str, application: &str) -> bool {
    let stem = data_id.rsplit_once('.').map_or(data_id, |(stem, _)| stem);
    profile_of(stem, application).or(profile_of(stem, SHARED)).is_some()
}

/// The formal versions of one group.
pub(super) struct Group<'a> {
    pub(super) configs: &'a ConfigMap,
    /// `namespace/group/`.
    pub(super) prefix: String,
}

impl Files for Group<'_> {
    type File = Arc<ParsedFile>;
    type Error = String;

    fn load(&self, data_id: &str, format: Format) -> Result<Option<Self::File>, String> {
        let Some(version) = self.configs.get(&*format!("{}{data_id}", self.prefix)).and_then(|it| it.formal()) else {
            return Ok(None);
        };
        let parsed = confluo_env::parse(format, &version.content, Charset::default());
        parsed.map(|file| Some(Arc::new(file))).map_err(|error| error.in_file(data_id))
    }

    fn list(&self, _: &str) -> Result<Option<Vec<Entry>>, String> {
        Ok(None)
    }
}

impl Group<'_> {
    /// By profile and key, what is wrong with an application's results.
    pub(super) fn faults(&self, application: &str, schema: &Schema) -> BTreeMap<String, String> {
        let own_prefix = format!("{}{application}", self.prefix);
        let own = starting_with(self.configs, &own_prefix).filter(|config| config.formal().is_some());
        let own = own.filter_map(|config| {
            let data_id = config.key.data_id();
            Some((data_id, Format::of(data_id)?, profile_of(data_id.rsplit_once('.')?.0, application)?))
        });
        let own: Vec<_> = own.collect();
        let profiles: BTreeSet<_> = own.iter().map(|(_, _, profile)| *profile).collect();
        let mut faults = BTreeMap::new();
        for &profile in &profiles {
            let request = Request { names: &[application], profiles: &[profile], folders: &[""], ..Request::default() };
            // JSON and TOML are for Nacos clients, and Spring's server does not look for them.
            let others =
                own.iter().filter(|(id, _, own)| Format::from_path(id).is_none() && [profile, "default"].contains(own));
            let others =
                others.map(|(id, format, _)| Ok((id.to_string(), self.load(id, *format)?.unwrap_or_default())));
            let read = import::for_request(self, &request).map_err(|error| error.to_string());
            let violations = others.collect::<Result<Vec<_>, String>>().and_then(|others| {
                let resolved = read?;
                let served = resolved.sources.iter().map(|source| (source.path.to_string(), source.document()));
                Ok(schema.check(
                    served.chain(others.iter().flat_map(|(id, it)| it.documents().iter().map(|it| (id.clone(), it)))),
                ))
            });
            match violations {
                Err(problem) => drop(faults.insert(profile.to_owned(), problem)),
                Ok(violations) => {
                    let counted =
                        violations.iter().filter(|it| !it.is_absence || profile != "default" || profiles.len() == 1);
                    let text = |it| format!("{it} (the schema of {application}, with profile {profile})");
                    faults.extend(counted.map(|it| (format!("{profile} {}", it.key), text(it))));
                }
            }
        }
        faults
    }
}

/// Refuses a write that brings a new fault. One that was there before blocks nothing, or it could not be mended in steps.
pub(super) fn check_write(namespace: &str, before: &ConfigMap, steps: &[&Step]) -> Result<(), ConfigError> {
    let mut after = before.clone();
    for Step { key, action } in steps {
        match action {
            Action::Remove => drop(after.remove(key)),
            Action::StopGray(_) => {}
            // A gray version is all that its audience gets, so it is tried in the place of the formal one.
            Action::Publish { version, .. } => {
                let mut config = Config::new(key.clone(), 0);
                config.release.stable = Some(version.clone());
                after.insert(key.clone(), Arc::new(config));
            }
        }
    }
    let rules = format!("{namespace}/{RULES}/");
    for config in starting_with(&after, &rules) {
        let application = config.key.data_id().strip_suffix(SCHEMA_SUFFIX);
        let Some((application, Ok(schema))) = application.zip(config.formal().map(|it| schema_of(it))) else {
            continue;
        };
        let is_new = steps.iter().any(|step| step.key == config.key);
        let changed = steps.iter().map(|step| &step.key).filter(|key| concerns(key.data_id(), application));
        let all =
            after.keys().take(if is_new { usize::MAX } else { 0 }).filter(|key| concerns(key.data_id(), application));
        let groups: BTreeSet<_> = changed.chain(all).filter(|key| !is_rule(key)).map(Key::group).collect();
        let old_schema = before.get(&config.key).and_then(|old| schema_of(old.formal()?).as_ref().ok());
        for group in groups {
            let faults = |configs, schema| {
                Group { configs, prefix: format!("{namespace}/{group}/") }.faults(application, schema)
            };
            let mut now = faults(&after, schema);
            let known = old_schema.filter(|_| !now.is_empty()).map(|schema| faults(before, schema)).unwrap_or_default();
            if let Some((_, fault)) = now.extract_if(.., |subject, _| !known.contains_key(subject)).next() {
                return Err(ConfigError::Invalid(fault));
            }
        }
    }
    Ok(())
}

/// Refuses a rule that cannot be read, and a secret that cannot be opened.
pub(super) fn check_content(key: &Key, version: &Version, keys: Option<&Keys>) -> Result<(), ConfigError> {
    let data_id = key.data_id();
    let fault = match keys {
        _ if is_rule(key) && data_id == POLICY_FILE => policies_of(version).as_ref().err().cloned(),
        _ if is_rule(key) && data_id.ends_with(SCHEMA_SUFFIX) => schema_of(version).as_ref().err().cloned(),
        _ if is_rule(key) => {
            return Err(ConfigError::Invalid(format!("the group {RULES} takes {POLICY_FILE} and NAME{SCHEMA_SUFFIX}")));
        }
        Some(keys) if key.group() == DEFAULT_GROUP && version.text().contains(MARKER) => {
            let parse = |format| confluo_env::parse(format, &version.content, Charset::default()).ok();
            Format::from_path(data_id).and_then(parse).and_then(|parsed| {
                let (documents, file) = (parsed.documents().len(), ConfigFile::new(parsed, Some(keys)));
                (0..documents).find_map(|index| file.secrets(index).failure.clone())
            })
        }
        _ => None,
    };
    fault.map_or(Ok(()), |fault| Err(ConfigError::Invalid(fault.in_file(data_id))))
}
