//! Who gets which version: the one mechanism behind gray releases, canaries, pins and rollback.

use std::sync::Arc;

use compact_str::CompactString;

/// What a release may know about the one who asks. None of it is proof of identity.
pub trait Recipient {
    /// Its address, as text.
    fn address(&self) -> &str;

    /// The value of one of its labels.
    fn label(&self, name: &str) -> Option<&str>;

    /// Its application and its id in the fleet, if it has a place there.
    fn instance(&self) -> Option<(&str, &str)> {
        None
    }
}

/// A set of recipients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Those whose address is spelled exactly like one of these.
    Addresses(Vec<CompactString>),
    /// These instances, sorted by application and id.
    Instances(Vec<(CompactString, CompactString)>),
    /// Those who carry this label.
    Label {
        /// The label's name.
        name: CompactString,
        /// Its value.
        value: CompactString,
    },
}

impl Audience {
    /// Whether `recipient` belongs to it.
    pub fn includes(&self, recipient: &impl Recipient) -> bool {
        match self {
            Self::Addresses(addresses) => addresses.iter().any(|address| address == recipient.address()),
            Self::Instances(all) => recipient
                .instance()
                .is_some_and(|own| all.binary_search_by(|(application, id)| (&**application, &**id).cmp(&own)).is_ok()),
            Self::Label { name, value } => recipient.label(name) == Some(value),
        }
    }
}

/// A version for an audience.
#[derive(Clone, Debug)]
pub struct Variant<V> {
    /// Unique within its release.
    pub name: CompactString,
    /// Where audiences overlap the highest wins, and then the first name.
    pub priority: i32,
    /// Who gets it.
    pub audience: Audience,
    /// What they get.
    pub version: V,
}

/// The versions of one thing that are out at the same time.
#[derive(Clone, Debug)]
pub struct Release<V> {
    /// What everyone outside the variants' audiences gets.
    pub stable: Option<V>,
    /// Strongest first.
    variants: Vec<Variant<V>>,
}

impl<V> Release<V> {
    /// A release with no variants.
    pub fn new(stable: Option<V>) -> Self {
        Self { stable, variants: Vec::new() }
    }

    /// The version that `recipient` gets.
    pub fn select(&self, recipient: &impl Recipient) -> Option<&V> {
        let variant = self.variants.iter().find(|variant| variant.audience.includes(recipient));
        variant.map(|variant| &variant.version).or(self.stable.as_ref())
    }

    /// The variants, strongest first.
    pub fn variants(&self) -> &[Variant<V>] {
        &self.variants
    }

    /// The stable version, then each variant's.
    pub fn versions(&self) -> impl Iterator<Item = &V> {
        self.stable.iter().chain(self.variants.iter().map(|variant| &variant.version))
    }

    /// Adds a variant, in place of any with its name.
    pub fn offer(&mut self, variant: Variant<V>) {
        self.withdraw(&variant.name);
        self.variants.push(variant);
        self.variants.sort_by(|a, b| b.priority.cmp(&a.priority).then_with(|| a.name.cmp(&b.name)));
    }

    /// Removes a variant, so that its audience falls back.
    pub fn withdraw(&mut self, name: &str) -> Option<Variant<V>> {
        let place = self.variants.iter().position(|variant| variant.name == name)?;
        Some(self.variants.remove(place))
    }
}

/// The versions that one request gets in place of the stable ones, by label. Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pin(Option<Arc<[(CompactString, CompactString)]>>);

impl Pin {
    /// Pins each label to a version.
    pub fn of<'a>(versions: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let versions: Arc<[_]> = versions.into_iter().map(|(label, version)| (label.into(), version.into())).collect();
        Self(Some(versions).filter(|versions| !versions.is_empty()))
    }

    /// The version that `label` is pinned to.
    pub fn version(&self, label: &str) -> Option<&str> {
        self.0.as_deref()?.iter().find(|(pinned, _)| pinned == label).map(|(_, version)| version.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Recipient for &str {
        fn address(&self) -> &str {
            self
        }

        fn label(&self, _: &str) -> Option<&str> {
            None
        }
    }

    #[test]
    fn priority_decides_then_name_then_the_stable_version() {
        let mut release = Release::new(Some("stable"));
        for (name, priority) in [("c", 1), ("a", 0), ("b", 1), ("c", 1)] {
            let audience = Audience::Addresses(vec!["10.0.0.1".into()]);
            release.offer(Variant { name: name.into(), priority, audience, version: name });
        }
        assert_eq!(release.select(&"10.0.0.10"), Some(&"stable"));
        for expected in ["b", "c", "a", "stable"] {
            assert_eq!(release.select(&"10.0.0.1"), Some(&expected));
            release.withdraw(expected);
        }
    }
}
