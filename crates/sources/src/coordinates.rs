//! What a client asks for.

use std::fmt;
use std::sync::Arc;

/// The application, profiles and label of a request. Each is a comma list as the client sent it, already decoded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coordinates {
    /// The application, or several, of which the later wins.
    pub name: String,
    /// The profiles, of which the later wins.
    pub profiles: String,
    /// A branch, tag, commit or folder. `None` asks for the source's default.
    pub label: Option<String>,
    /// What the client presented for a secret manager.
    pub pass: Option<Arc<Pass>>,
}

/// What a request carries for the back end rather than for this server.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Pass {
    /// The caller's own token.
    pub token: Option<String>,
    /// The Google Cloud project to read.
    pub project: Option<String>,
    /// Adds the Google Cloud secrets whose names start with this.
    pub prefix: Option<String>,
}

/// Shows nothing, since the token is a secret.
impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pass")
    }
}

impl Coordinates {
    /// A request with no pass.
    pub fn new(name: impl Into<String>, profiles: impl Into<String>, label: Option<String>) -> Self {
        Self { name: name.into(), profiles: profiles.into(), label, pass: None }
    }

    /// The same label and pass with other names and profiles.
    pub fn with(&self, name: impl Into<String>, profiles: impl Into<String>) -> Self {
        Self { pass: self.pass.clone(), ..Self::new(name, profiles, self.label.clone()) }
    }

    /// The entries of the name list.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        entries(&self.name)
    }

    /// The entries of the profile list.
    pub fn profile_list(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        entries(&self.profiles)
    }

    /// The entries of the label list, none if the default is asked for.
    pub fn labels(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        entries(self.label.as_deref().unwrap_or_default())
    }
}

pub(crate) fn entries(list: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}
