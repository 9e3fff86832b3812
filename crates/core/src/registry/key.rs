//! The names of services, and patterns over them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::RegistryError;
use super::error::{check_name, ensure};
use crate::access::{Caller, Right, wildcard_matches};
use crate::configs::DEFAULT_GROUP;
use crate::configs::key::{check_group, namespace_id};

const MAX_NAME: usize = 512;

/// Names a service. Clones are cheap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ServiceKey {
    /// `namespace/group/name`. Only the name can hold a slash.
    text: Arc<str>,
    group_start: u16,
    name_start: u16,
}

impl ServiceKey {
    /// Checks the names. An empty namespace or group is the default one.
    pub fn new(namespace: &str, group: &str, name: &str) -> Result<Self, RegistryError> {
        let namespace = namespace_id(namespace)?;
        let group = if group.is_empty() { DEFAULT_GROUP } else { group };
        check_group(group)?;
        let is_visible = |c: char| !c.is_whitespace() && !c.is_control();
        check_name("service name", name, MAX_NAME, is_visible, "may hold no space or control character")?;
        // Clients join a group and a name with `@@`.
        ensure(!name.starts_with('@') && !name.contains("@@"), || {
            format!("the service name {name:?} may neither start with `@` nor hold `@@`")
        })?;
        let group_start = namespace.len() + 1;
        Ok(Self {
            text: [namespace, group, name].join("/").into(),
            group_start: group_start as u16,
            name_start: (group_start + group.len() + 1) as u16,
        })
    }

    /// Reads what [`Display`](fmt::Display) writes.
    pub fn parse(text: &str) -> Result<Self, RegistryError> {
        let mut parts = text.splitn(3, '/');
        let [namespace, group, name] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        Self::new(namespace, group, name)
    }

    /// The namespace's id, never empty.
    pub fn namespace(&self) -> &str {
        &self.text[..usize::from(self.group_start) - 1]
    }

    /// The group, never empty.
    pub fn group(&self) -> &str {
        &self.text[self.group_start.into()..usize::from(self.name_start) - 1]
    }

    /// The name within the group.
    pub fn name(&self) -> &str {
        &self.text[self.name_start.into()..]
    }

    /// Whether its group and name match these patterns, in which `*` stands for any text.
    pub fn matches(&self, group: &str, name: &str) -> bool {
        wildcard_matches(group, self.group()) && wildcard_matches(name, self.name())
    }

    /// Whether `caller` has `right` on this service.
    pub fn allows(&self, caller: &Caller, right: Right) -> bool {
        caller.may_service(right, self.namespace(), self.group(), self.name())
    }

    /// This key, if `caller` has `right` on it.
    pub fn authorized(self, caller: &Caller, right: Right) -> Result<Self, RegistryError> {
        if !self.allows(caller, right) {
            return Err(RegistryError::Denied(format!(
                "user {} may not {} service {self}",
                caller.name(),
                right.word()
            )));
        }
        Ok(self)
    }
}

impl fmt::Display for ServiceKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl fmt::Debug for ServiceKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl TryFrom<String> for ServiceKey {
    type Error = RegistryError;

    fn try_from(text: String) -> Result<Self, RegistryError> {
        Self::parse(&text)
    }
}

impl From<ServiceKey> for String {
    fn from(key: ServiceKey) -> Self {
        key.to_string()
    }
}

/// The services of one namespace whose group and name match, where `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServicePattern {
    namespace: String,
    group: String,
    name: String,
}

impl ServicePattern {
    /// Checks the namespace, which is exact, and the lengths of the rest. An empty group is the default one.
    pub fn new(namespace: &str, group: &str, name: &str) -> Result<Self, RegistryError> {
        // Room for a star at each end of the longest name.
        let limit = MAX_NAME + 2;
        ensure(group.len().max(name.len()) <= limit, || format!("a pattern's parts have at most {limit} bytes"))?;
        let group = if group.is_empty() { DEFAULT_GROUP } else { group };
        Ok(Self { namespace: namespace_id(namespace)?.to_owned(), group: group.to_owned(), name: name.to_owned() })
    }

    /// Whether `key` is one of them.
    pub fn matches(&self, key: &ServiceKey) -> bool {
        self.namespace == key.namespace() && key.matches(&self.group, &self.name)
    }

    /// This pattern, if `caller` has any right in its namespace. One who has none would take it for empty.
    pub fn authorized(self, caller: &Caller) -> Result<Self, RegistryError> {
        if !caller.sees_namespace(&self.namespace) {
            let cause = format!("user {} has no rights in namespace {}", caller.name(), self.namespace);
            return Err(RegistryError::Denied(cause));
        }
        Ok(self)
    }
}
