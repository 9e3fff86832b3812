//! The changes that a writer can ask for, and what each does to one configuration.

use std::sync::Arc;

use confluo_store::{Revision, now_ms};

use super::error::check_length;
use super::key::check_name;
use super::{Config, ConfigError, Gray, Key, Kind, Metadata, Version};
use crate::audit::Actor;

/// The largest content.
pub const MAX_CONTENT_BYTES: usize = 10 << 20;
/// The most gray releases of one configuration.
pub const MAX_GRAYS: usize = 10;

const MAX_DATA_KEY: usize = 1024;
const MAX_TAG: usize = 64;
const MAX_BETA_LIST: usize = 32_768;

/// One change of a write.
#[expect(clippy::large_enum_variant, reason = "nearly every edit is a publish")]
pub enum Edit {
    /// Sets the formal version or a gray one. The others stay.
    Publish(Publish),
    /// Removes a configuration with its gray releases. It need not exist.
    Remove(Key),
    /// Ends the gray release with this name. It need not exist.
    StopGray(Key, String),
}

/// New content for a configuration.
#[derive(Clone)]
pub struct Publish {
    /// The configuration.
    pub key: Key,
    /// Kept byte for byte.
    pub content: String,
    /// What the content must parse as.
    pub kind: Kind,
    /// The wrapped key of content that the client encrypted, or empty.
    pub data_key: String,
    /// The fields to change.
    pub metadata: Metadata,
    /// Whom it is for, unless it is the formal version.
    pub gray: Option<Gray>,
    /// What must be true for it to happen.
    pub condition: Condition,
    /// Keeps content that does not parse, flagged. An import must not lose what clients already run on.
    pub keep_malformed: bool,
}

/// What must be true for a publish to happen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    /// Nothing.
    #[default]
    Always,
    /// The version that it replaces, if there is one, has this checksum.
    Md5(String),
    /// The configuration is at this revision, or is absent for `None`.
    Revision(Option<Revision>),
}

impl Publish {
    /// An unconditional publish of formal text.
    pub fn new(key: Key, content: impl Into<String>) -> Self {
        Self {
            key,
            content: content.into(),
            kind: Kind::Text,
            data_key: String::new(),
            metadata: Metadata::default(),
            gray: None,
            condition: Condition::Always,
            keep_malformed: false,
        }
    }

    /// Makes every check that needs nothing stored, and gives the flaw that the content would be kept with.
    pub fn check(&self) -> Result<Option<String>, ConfigError> {
        let key = &self.key;
        if self.content.len() > MAX_CONTENT_BYTES {
            return Err(ConfigError::TooLarge { key: key.clone(), limit: MAX_CONTENT_BYTES as u64 });
        }
        if self.content.trim_start().is_empty() {
            return Err(ConfigError::Invalid(format!("the content of {key} is blank")));
        }
        check_length("data key", &self.data_key, MAX_DATA_KEY)?;
        for ((field, limit), text) in Metadata::LIMITS.into_iter().zip(self.metadata.fields()) {
            check_length(field, text.unwrap_or_default(), limit)?;
        }
        match &self.gray {
            Some(Gray::Beta(addresses)) => check_length("list of beta addresses", addresses, MAX_BETA_LIST)?,
            Some(Gray::Tag(tag)) => check_name("tag", tag, MAX_TAG)?,
            None => {}
        }
        if key.is_encrypted() {
            // Some key services encrypt without a data key, so its absence proves nothing.
            return Ok(self.data_key.is_empty().then(|| "it has no data key, so it may not be encrypted".to_owned()));
        }
        match self.kind.check(&self.content) {
            Ok(()) => Ok(None),
            Err(cause) if self.keep_malformed => Ok(Some(format!("it is not valid {}: {cause}", self.kind.name()))),
            Err(cause) => Err(ConfigError::Malformed { key: key.clone(), kind: self.kind, cause }),
        }
    }
}

/// An edit that has been checked, with its costly work done, so that trying it again is cheap.
#[derive(Clone)]
pub(super) struct Step {
    pub(super) key: Key,
    pub(super) action: Action,
}

#[derive(Clone)]
pub(super) enum Action {
    Publish { version: Arc<Version>, metadata: Box<Metadata>, condition: Condition },
    Remove,
    StopGray(String),
}

impl Step {
    pub(super) fn new(edit: Edit, actor: &Actor, keys: Option<&confluo_cipher::Keys>) -> Result<Self, ConfigError> {
        let (key, action) = match edit {
            Edit::Remove(key) => (key, Action::Remove),
            Edit::StopGray(key, name) => (key, Action::StopGray(name)),
            Edit::Publish(publish) => {
                let flaw = publish.check()?;
                let Publish { key, content, kind, data_key, metadata, gray, condition, keep_malformed } = publish;
                let version = Version {
                    data_key: data_key.into(),
                    author: Some(actor.clone()),
                    gray,
                    flaw: flaw.map(Into::into),
                    ..Version::new(content.into(), kind, now_ms())
                };
                super::rules::check_content(&key, &version, keys.filter(|_| !keep_malformed))?;
                (key, Action::Publish { version: Arc::new(version), metadata: Box::new(metadata), condition })
            }
        };
        Ok(Self { key, action })
    }

    /// What the audit trail calls it.
    pub(super) fn name(&self) -> &'static str {
        match &self.action {
            Action::Publish { version, .. } if version.gray.is_some() => "config.gray.publish",
            Action::Publish { .. } => "config.publish",
            Action::Remove => "config.delete",
            Action::StopGray(_) => "config.gray.stop",
        }
    }

    /// Whether it asks for what is so already: the removal of something that does not exist.
    pub(super) fn is_moot(&self, before: Option<&Config>) -> bool {
        match &self.action {
            Action::Publish { .. } => false,
            Action::Remove => before.is_none(),
            Action::StopGray(name) => before.and_then(|config| config.gray(name)).is_none(),
        }
    }

    /// What the configuration becomes.
    pub(super) fn apply(&self, before: Option<&Config>) -> Result<Option<Config>, ConfigError> {
        match &self.action {
            Action::Remove => Ok(None),
            Action::StopGray(name) => {
                let after = before.cloned().map(|mut config| {
                    config.release.withdraw(name);
                    Config { changed: name.into(), ..config }
                });
                Ok(after.filter(|config| config.release.versions().next().is_some()))
            }
            Action::Publish { version, metadata, condition } => {
                let mut config = before.cloned().unwrap_or_else(|| Config::new(self.key.clone(), version.modified_ms));
                config.changed = version.gray.as_ref().map(Gray::name).unwrap_or_default();
                let holds = match condition {
                    Condition::Always => true,
                    Condition::Md5(md5) => config.named(&config.changed).is_none_or(|old| old.md5.as_str() == md5),
                    Condition::Revision(revision) => before.map(|config| config.revision) == *revision,
                };
                if !holds {
                    return Err(ConfigError::Conflict { key: self.key.clone() });
                }
                config.put(version.clone());
                if config.release.variants().len() > MAX_GRAYS {
                    return Err(ConfigError::TooManyGrays { key: self.key.clone() });
                }
                config.set_metadata(config.metadata().updated_by(metadata));
                Ok(Some(config))
            }
        }
    }
}
