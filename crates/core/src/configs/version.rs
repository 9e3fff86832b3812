//! One immutable content of a configuration, and whom it is for.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use compact_str::{CompactString, format_compact};
use md5::Digest;

use super::Kind;
use crate::audit::Actor;
use crate::release::{Audience, Recipient, Variant};

const TAG_LABEL: &str = "tag";

/// One content of a configuration. It never changes.
pub struct Version {
    /// UTF-8, exactly as published.
    pub content: Bytes,
    /// Of the content.
    pub md5: Md5,
    /// The declared type.
    pub kind: Kind,
    /// The wrapped key of content that the client encrypted, or empty.
    pub data_key: CompactString,
    /// When it was published or first seen, in milliseconds since 1970.
    pub modified_ms: u64,
    /// Who published it. A mounted file has nobody.
    pub author: Option<Actor>,
    /// Whom it is for, unless it is the formal version.
    pub gray: Option<Gray>,
    /// What is wrong with content that was kept all the same.
    pub flaw: Option<Box<str>>,
    pub(super) memo: Memo,
}

impl Version {
    pub(super) fn new(content: Bytes, kind: Kind, modified_ms: u64) -> Self {
        let (md5, data_key, memo) = (Md5::of(&content), CompactString::default(), Memo::default());
        Self { content, md5, kind, data_key, modified_ms, author: None, gray: None, flaw: None, memo }
    }

    /// The content as text.
    pub fn text(&self) -> &str {
        str::from_utf8(&self.content).expect("content is checked before it becomes a version")
    }

    /// Whether it is for a list of addresses.
    pub fn is_beta(&self) -> bool {
        matches!(self.gray, Some(Gray::Beta(_)))
    }

    /// The tag that it is for.
    pub fn tag(&self) -> Option<&str> {
        match &self.gray {
            Some(Gray::Tag(tag)) => Some(tag),
            _ => None,
        }
    }

    /// Something derived from this version, such as an adapter's answer. It is made once for each type `T`, and
    /// `make` must not call this method itself.
    pub fn encoded<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        let mut make = Some(make);
        let mut memo = &self.memo;
        loop {
            let link = memo.0.get_or_init(|| {
                let make = make.take().expect("the link that this call makes ends the search");
                Box::new(Link { next: Memo::default(), value: make() })
            });
            match link.value.downcast_ref() {
                Some(value) => return value,
                None => memo = &link.next,
            }
        }
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Version").field("kind", &self.kind).field("gray", &self.gray).finish_non_exhaustive()
    }
}

/// A list that only grows, with one value of each type.
#[derive(Default)]
pub(super) struct Memo(OnceLock<Box<Link<dyn Any + Send + Sync>>>);

struct Link<T: ?Sized> {
    next: Memo,
    value: T,
}

/// The checksum by which clients and server compare content.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Md5([u8; 32]);

impl Md5 {
    /// The checksum of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let mut digits = [0; 32];
        hex::encode_to_slice(md5::Md5::digest(bytes), &mut digits).expect("16 bytes make 32 digits");
        Self(digits)
    }

    /// Reads 32 lower-case hex digits.
    pub fn parse(text: &str) -> Option<Self> {
        let digits: [u8; 32] = text.as_bytes().try_into().ok()?;
        digits.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')).then_some(Self(digits))
    }

    /// 32 lower-case hex digits.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("hex digits are ASCII")
    }
}

impl fmt::Display for Md5 {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl fmt::Debug for Md5 {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The audience of a gray release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gray {
    /// Clients whose address is in this comma list.
    Beta(CompactString),
    /// Clients that carry this tag.
    Tag(CompactString),
}

impl Gray {
    /// `beta`, or `tag_` and the tag. A configuration has one gray release of each name.
    pub fn name(&self) -> CompactString {
        match self {
            Self::Beta(_) => "beta".into(),
            Self::Tag(tag) => format_compact!("tag_{tag}"),
        }
    }

    /// A beta outranks a tag.
    pub fn priority(&self) -> i32 {
        match self {
            Self::Beta(_) => i32::MAX,
            Self::Tag(_) => i32::MAX - 1,
        }
    }

    pub(crate) fn audience(&self) -> Audience {
        match self {
            Self::Beta(list) => Audience::Addresses(
                list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(Into::into).collect(),
            ),
            Self::Tag(tag) => Audience::Label { name: TAG_LABEL.into(), value: tag.clone() },
        }
    }

    pub(super) fn variant(&self, version: Arc<Version>) -> Variant<Arc<Version>> {
        Variant { name: self.name(), priority: self.priority(), audience: self.audience(), version }
    }
}

/// What a client says about itself. The default is in no gray release's audience.
#[derive(Clone, Copy, Debug, Default)]
pub struct Client<'a> {
    /// Its IP address.
    pub address: &'a str,
    /// Its tag.
    pub tag: Option<&'a str>,
    /// Its application and its id in the fleet, by which rollouts choose it.
    pub instance: Option<(&'a str, &'a str)>,
}

impl Recipient for Client<'_> {
    fn instance(&self) -> Option<(&str, &str)> {
        self.instance
    }

    fn address(&self) -> &str {
        self.address
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.tag.filter(|_| name == TAG_LABEL)
    }
}
