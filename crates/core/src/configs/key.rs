//! The names of configurations, and patterns over them.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use md5::Digest;

use super::ConfigError;
use super::error::check_length;
use crate::access::wildcard_matches;

/// The namespace that an empty one stands for.
pub const DEFAULT_NAMESPACE: &str = "public";
/// The group that an empty one stands for.
pub const DEFAULT_GROUP: &str = "DEFAULT_GROUP";

const MAX_NAMESPACE: usize = 64;
const MAX_GROUP: usize = 128;
const MAX_DATA_ID: usize = 256;

/// Names a configuration. Clones are cheap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// `namespace/group/data id`. No part can hold a slash.
    text: Arc<str>,
    group_start: u16,
    data_id_start: u16,
}

impl Key {
    /// Checks the names. An empty namespace or group is the default one.
    pub fn new(namespace: &str, group: &str, data_id: &str) -> Result<Self, ConfigError> {
        let namespace = namespace_id(namespace)?;
        let group = if group.is_empty() { DEFAULT_GROUP } else { group };
        check_group(group)?;
        check_name("data id", data_id, MAX_DATA_ID)?;
        let group_start = namespace.len() + 1;
        Ok(Self {
            text: [namespace, group, data_id].join("/").into(),
            group_start: group_start as u16,
            data_id_start: (group_start + group.len() + 1) as u16,
        })
    }

    /// Reads `namespace/group/data id`, as a key prints.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        match text.splitn(3, '/').collect::<Vec<_>>()[..] {
            [namespace, group, data_id] => Self::new(namespace, group, data_id),
            _ => Err(ConfigError::Invalid(format!("{text:?} is not of the form namespace/group/data id"))),
        }
    }

    /// The namespace's id, never empty.
    pub fn namespace(&self) -> &str {
        &self.text[..usize::from(self.group_start) - 1]
    }

    /// The group, never empty.
    pub fn group(&self) -> &str {
        &self.text[self.group_start.into()..usize::from(self.data_id_start) - 1]
    }

    /// The data id.
    pub fn data_id(&self) -> &str {
        &self.text[self.data_id_start.into()..]
    }

    /// A number for interfaces that address configurations by one. It has 53 bits, which JavaScript keeps exactly.
    pub fn id(&self) -> u64 {
        (u128::from_be_bytes(md5::Md5::digest(self.as_str()).into()) >> (128 - 53)) as u64
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the data id says that clients encrypt the content.
    pub(super) fn is_encrypted(&self) -> bool {
        self.data_id().starts_with("cipher-")
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The keys of one namespace whose group and data id match, where `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub(super) namespace: String,
    group: String,
    data_id: String,
}

impl Pattern {
    /// Checks the namespace, which is exact, and the lengths of the rest.
    pub fn new(namespace: &str, group: &str, data_id: &str) -> Result<Self, ConfigError> {
        // Room for a star at each end of the longest name.
        check_length("group pattern", group, MAX_GROUP + 2)?;
        check_length("data id pattern", data_id, MAX_DATA_ID + 2)?;
        Ok(Self {
            namespace: namespace_id(namespace)?.to_owned(),
            group: group.to_owned(),
            data_id: data_id.to_owned(),
        })
    }

    /// Whether `key` is one of them.
    pub fn matches(&self, key: &Key) -> bool {
        self.namespace == key.namespace()
            && wildcard_matches(&self.group, key.group())
            && wildcard_matches(&self.data_id, key.data_id())
    }

    /// What every matching key starts with.
    pub(super) fn prefix(&self) -> String {
        let mut text = format!("{}/{}/{}", self.namespace, self.group, self.data_id);
        text.truncate(text.find('*').unwrap_or(text.len()));
        text
    }
}

/// Checks a namespace's id, and spells the default one out.
pub(crate) fn namespace_id(id: &str) -> Result<&str, ConfigError> {
    check_length("namespace id", id, MAX_NAMESPACE)?;
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')) {
        return Err(ConfigError::Invalid(format!(
            "the namespace id {id:?} may hold only A-Z, a-z, digits, `_` and `-`"
        )));
    }
    Ok(if id.is_empty() { DEFAULT_NAMESPACE } else { id })
}

pub(crate) fn check_group(group: &str) -> Result<(), ConfigError> {
    check_name("group", group, MAX_GROUP)
}

/// Allows letters of any script, as older Nacos servers do, so that their data can move here.
pub(super) fn check_name(field: &str, name: &str, limit: usize) -> Result<(), ConfigError> {
    check_length(field, name, limit)?;
    let cause = if name.is_empty() {
        "is missing".to_owned()
    } else if matches!(name, "." | "..") {
        format!("cannot be `{name}`")
    } else if !name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | ':' | '-')) {
        format!("{name:?} may hold only letters, digits, `_`, `.`, `:` and `-`")
    } else {
        return Ok(());
    };
    Err(ConfigError::Invalid(format!("the {field} {cause}")))
}
