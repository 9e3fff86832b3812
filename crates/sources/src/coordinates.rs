//! What a client asks for.

/// The application, profiles and label of a request. Each is a comma list as the client sent it, already decoded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coordinates {
    /// The application, or several, of which the later wins.
    pub name: String,
    /// The profiles, of which the later wins.
    pub profiles: String,
    /// A branch, tag, commit or folder. `None` asks for the source's default.
    pub label: Option<String>,
}

impl Coordinates {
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

fn entries(list: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}
