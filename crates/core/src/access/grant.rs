//! A grant: some rights over some scope, and the text that people type for it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::Patterns;

/// The longest text of a grant, in bytes.
pub const MAX_GRANT: usize = 2048;

/// What a grant allows. Only `Administer` implies the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    /// Read and listen. An application's answer holds its decrypted values.
    Read,
    /// Publish and delete.
    Write,
    /// See secrets in an explanation and, with no scope, decrypt any cipher text.
    Decrypt,
    /// Manage users, namespaces and backups, and read the audit trail.
    Administer,
}

impl Right {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Decrypt, Self::Administer];

    /// The word for it in a grant.
    pub fn word(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Decrypt => "decrypt",
            Self::Administer => "administer",
        }
    }
}

/// Rights over a scope, such as `read,write app=pay profile=prod` or `read namespace=dev data=pay*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(example = &"read app=pay")]
pub struct Grant {
    pub(super) scope: Scope,
    pub(super) rights: BTreeSet<Right>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Everything,
    Applications(Applications),
    Namespaces(Namespaces),
}

/// The files of some applications, wherever they are kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Applications {
    pub(super) names: Patterns,
    pub(super) profiles: Option<Patterns>,
    pub(super) labels: Option<Patterns>,
    /// Further paths, which do not carry an application's name.
    pub(super) files: Option<Patterns>,
}

/// What some namespaces hold. With neither data ids nor services, all of both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Namespaces {
    pub(super) names: Patterns,
    pub(super) groups: Patterns,
    pub(super) data_ids: Option<Patterns>,
    pub(super) services: Option<Patterns>,
}

impl Namespaces {
    pub(super) fn covers(&self, namespace: &str, group: &str, data_id: &str) -> bool {
        self.names.matches(namespace)
            && self.groups.matches(group)
            && self.data_ids.as_ref().map_or(self.services.is_none(), |ids| ids.matches(data_id))
    }

    pub(super) fn covers_service(&self, namespace: &str, group: &str, service: &str) -> bool {
        self.names.matches(namespace)
            && self.groups.matches(group)
            && self.services.as_ref().map_or(self.data_ids.is_none(), |names| names.matches(service))
    }
}

/// Why a text is not a grant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct GrantError(pub(super) String);

impl Grant {
    pub(super) fn unscoped(right: Right) -> Self {
        Self { scope: Scope::Everything, rights: [right].into() }
    }

    pub(super) fn gives(&self, right: Right) -> bool {
        self.rights.contains(&right) || self.rights.contains(&Right::Administer)
    }
}

impl FromStr for Grant {
    type Err = GrantError;

    fn from_str(text: &str) -> Result<Self, GrantError> {
        if text.len() > MAX_GRANT {
            return Err(GrantError(format!("a grant is at most {MAX_GRANT} bytes long")));
        }
        let mut words = text.split_whitespace();
        let rights =
            words.next().unwrap_or_default().split(',').map(parse_right).collect::<Result<BTreeSet<_>, _>>()?;
        let scope = parse_scope(words)?;
        if rights.contains(&Right::Administer) && scope != Scope::Everything {
            return Err(GrantError("`administer` covers the whole server and takes no scope".into()));
        }
        Ok(Self { scope, rights })
    }
}

fn parse_right(word: &str) -> Result<Right, GrantError> {
    Right::ALL.into_iter().find(|right| right.word() == word).ok_or_else(|| {
        GrantError(format!(
            "`{word}` is not a right: start with read, write, decrypt or administer, as in `read,write app=pay`"
        ))
    })
}

fn parse_scope<'a>(words: impl Iterator<Item = &'a str>) -> Result<Scope, GrantError> {
    let mut terms = BTreeMap::new();
    for word in words {
        let term = word.split_once('=').and_then(|(key, list)| Some((key, Patterns::parse(list)?)));
        let (key, patterns) = term.ok_or_else(|| GrantError(format!("`{word}` is not of the form key=name,name")))?;
        if terms.insert(key, patterns).is_some() {
            return Err(GrantError(format!("`{key}=` is given twice: list its names with commas")));
        }
    }
    let scope = if let Some(names) = terms.remove("app") {
        let [profiles, labels, files] = ["profile", "label", "file"].map(|key| terms.remove(key));
        Scope::Applications(Applications { names, profiles, labels, files })
    } else if let Some(names) = terms.remove("namespace") {
        let [groups, data_ids, services] = ["group", "data", "service"].map(|key| terms.remove(key));
        Scope::Namespaces(Namespaces { names, groups: groups.unwrap_or_else(Patterns::any), data_ids, services })
    } else {
        Scope::Everything
    };
    match terms.keys().next() {
        None => Ok(scope),
        Some(key) => Err(GrantError(format!(
            "`{key}=` does not fit here: a scope is app= with profile=, label= and file=, \
             or namespace= with group=, data= and service="
        ))),
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.rights.iter().map(|right| right.word()).collect::<Vec<_>>().join(","))?;
        let terms = match &self.scope {
            Scope::Everything => return Ok(()),
            Scope::Applications(scope) => [
                ("app", Some(&scope.names)),
                ("profile", scope.profiles.as_ref()),
                ("label", scope.labels.as_ref()),
                ("file", scope.files.as_ref()),
            ],
            Scope::Namespaces(scope) => [
                ("namespace", Some(&scope.names)),
                ("group", Some(&scope.groups).filter(|groups| **groups != Patterns::any())),
                ("data", scope.data_ids.as_ref()),
                ("service", scope.services.as_ref()),
            ],
        };
        terms.into_iter().try_for_each(|(key, list)| list.map_or(Ok(()), |list| write!(out, " {key}={list}")))
    }
}

impl TryFrom<String> for Grant {
    type Error = GrantError;

    fn try_from(text: String) -> Result<Self, GrantError> {
        text.parse()
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}
