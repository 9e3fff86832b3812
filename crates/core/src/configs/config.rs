//! A configuration: its versions and what describes it.

use std::ops::Bound;
use std::sync::Arc;

use compact_str::CompactString;
use confluo_store::Revision;
use imbl::OrdMap;

use super::{Key, Version};
use crate::release::Release;

/// The configurations of one namespace. A changed copy shares nearly all its memory with the original.
pub(super) type ConfigMap = OrdMap<Key, Arc<Config>>;

/// Those whose keys start with `prefix`, in order.
pub(super) fn starting_with<'a>(configs: &'a ConfigMap, prefix: &'a str) -> impl Iterator<Item = &'a Arc<Config>> {
    let rest = configs.range::<_, str>((Bound::Included(prefix), Bound::Unbounded));
    rest.take_while(move |(key, _)| key.as_str().starts_with(prefix)).map(|(_, config)| config)
}

/// A configuration at one moment.
#[derive(Clone, Debug)]
pub struct Config {
    /// Its name.
    pub key: Key,
    /// The commit that last changed it, or 0 if it is mounted.
    pub revision: Revision,
    /// When it was first published or seen, in milliseconds since 1970.
    pub created_ms: u64,
    /// The formal version and the gray ones.
    pub release: Release<Arc<Version>>,
    /// Why a mounted file's newest content is held back.
    pub problem: Option<Box<str>>,
    pub(super) metadata: Option<Box<Metadata>>,
    /// The gray release that the last change was about, or empty for the formal version.
    pub(super) changed: CompactString,
}

impl Config {
    pub(super) fn new(key: Key, created_ms: u64) -> Self {
        let (release, changed) = (Release::new(None), CompactString::default());
        Self { key, revision: 0, created_ms, release, problem: None, metadata: None, changed }
    }

    /// The version for everyone outside the gray releases. A gray release can come before it.
    pub fn formal(&self) -> Option<&Arc<Version>> {
        self.release.stable.as_ref()
    }

    /// The version of the gray release with this name.
    pub fn gray(&self, name: &str) -> Option<&Arc<Version>> {
        self.release.variants().iter().find(|variant| variant.name == name).map(|variant| &variant.version)
    }

    /// What describes it.
    pub fn metadata(&self) -> &Metadata {
        static NONE: Metadata =
            Metadata { app: None, description: None, tags: None, usage: None, effect: None, schema: None };
        self.metadata.as_deref().unwrap_or(&NONE)
    }

    /// The gray version with this name, or the formal one for an empty name.
    pub(super) fn named(&self, name: &str) -> Option<&Arc<Version>> {
        if name.is_empty() { self.formal() } else { self.gray(name) }
    }

    pub(super) fn put(&mut self, version: Arc<Version>) {
        match &version.gray {
            Some(gray) => self.release.offer(gray.variant(version.clone())),
            None => self.release.stable = Some(version),
        }
    }

    pub(super) fn set_metadata(&mut self, metadata: Metadata) {
        self.metadata = (metadata != Metadata::default()).then(|| Box::new(metadata));
    }

    /// The bytes of content in all its versions.
    pub(super) fn size(&self) -> usize {
        self.release.versions().map(|version| version.content.len()).sum()
    }
}

/// What describes a configuration. In a publish, `None` keeps a field and an empty text clears it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The application that it belongs to.
    pub app: Option<String>,
    /// Free text.
    pub description: Option<String>,
    /// A comma list of words to search by.
    pub tags: Option<String>,
    /// What it is used for.
    pub usage: Option<String>,
    /// What changing it does.
    pub effect: Option<String>,
    /// Its schema, kept but not applied.
    pub schema: Option<String>,
}

impl Metadata {
    /// Each field's name and its limit in characters, in the order of [`Self::fields`].
    pub(super) const LIMITS: [(&str, usize); 6] = [
        ("application", 128),
        ("description", 1024),
        ("tag list", 1024),
        ("use", 256),
        ("effect", 256),
        ("schema", 32_768),
    ];

    pub(super) fn fields(&self) -> [Option<&str>; 6] {
        [&self.app, &self.description, &self.tags, &self.usage, &self.effect, &self.schema].map(Option::as_deref)
    }

    pub(super) fn from_fields(fields: [&str; 6]) -> Self {
        let [app, description, tags, usage, effect, schema] =
            fields.map(|text| (!text.is_empty()).then(|| text.to_owned()));
        Self { app, description, tags, usage, effect, schema }
    }

    pub(super) fn updated_by(&self, update: &Self) -> Self {
        let (old, new) = (self.fields(), update.fields());
        Self::from_fields(std::array::from_fn(|field| new[field].or(old[field]).unwrap_or_default()))
    }
}
