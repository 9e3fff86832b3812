//! How configurations lie in the store.
//!
//! | Key | Holds |
//! |---|---|
//! | `config/NAMESPACE/GROUP/DATA_ID` | A configuration with its gray releases, so that it has one history |
//! | `config/NAMESPACE/name` | The namespace's declaration |
//! | `config/NAMESPACE/fence` | Nothing. Removals rewrite it, to leave their revision; writes under a quota contend for it |

use std::sync::Arc;

use bytes::Bytes;
use confluo_store::frame::{Reader, Writer};
use confluo_store::{Revision, StoreError};

use super::version::Memo;
use super::{Config, Gray, Key, Kind, Md5, Metadata, Version};
use crate::audit::Actor;

pub(super) const PREFIX: &str = "config/";

/// What a namespace was declared with.
#[derive(Clone, Debug)]
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) revision: Revision,
}

/// A decoded change to a namespace. `None` is a removal.
pub(super) enum Entry {
    Config(Key, Option<Arc<Config>>),
    Declaration(Option<Declaration>),
    Fence,
}

pub(super) fn namespace_prefix(namespace: &str) -> String {
    [PREFIX, namespace, "/"].concat()
}

pub(super) fn config_key(key: &Key) -> String {
    [PREFIX, key.as_str()].concat()
}

pub(super) fn declaration_key(namespace: &str) -> String {
    namespace_prefix(namespace) + "name"
}

pub(super) fn fence_key(namespace: &str) -> String {
    namespace_prefix(namespace) + "fence"
}

/// Gives the namespace that a stored key belongs to, and what its value means.
pub(super) fn decode<'a>(
    key: &'a str,
    value: Option<&Bytes>,
    revision: Revision,
) -> Result<(&'a str, Entry), StoreError> {
    let damaged = || unreadable(key, revision);
    let (namespace, rest) = key.strip_prefix(PREFIX).and_then(|key| key.split_once('/')).ok_or_else(damaged)?;
    let entry = match rest {
        "fence" => Entry::Fence,
        "name" => {
            Entry::Declaration(value.map(|value| read_declaration(value, revision).ok_or_else(damaged)).transpose()?)
        }
        _ => {
            let (group, data_id) = rest.split_once('/').ok_or_else(damaged)?;
            let key = Key::new(namespace, group, data_id).map_err(|_| damaged())?;
            let config = value.map(|value| decode_config(&key, value, revision)).transpose()?;
            Entry::Config(key, config.map(Arc::new))
        }
    };
    Ok((namespace, entry))
}

pub(super) fn decode_config(key: &Key, value: &Bytes, revision: Revision) -> Result<Config, StoreError> {
    read_config(key, &mut Reader::new(value), revision).ok_or_else(|| unreadable(key.as_str(), revision))
}

fn unreadable(key: &str, revision: Revision) -> StoreError {
    StoreError::Corrupt(format!("the record `{key}` of revision {revision} cannot be read"))
}

pub(super) fn encode_declaration(name: &str, description: &str) -> Bytes {
    let mut out = Writer::default();
    out.bytes(name).bytes(description);
    out.finish()
}

fn read_declaration(value: &Bytes, revision: Revision) -> Option<Declaration> {
    let mut input = Reader::new(value);
    Some(Declaration { name: input.text()?.to_owned(), description: input.text()?.to_owned(), revision })
}

pub(super) fn encode_config(config: &Config) -> Bytes {
    let metadata = config.metadata().fields().map(Option::unwrap_or_default);
    let count = config.release.versions().count();
    // The buffer stays in memory as the content, so it should neither grow nor be much too large.
    let mut out =
        Writer::with_capacity(config.size() + 128 * count + metadata.iter().map(|text| text.len()).sum::<usize>());
    out.number(config.created_ms).bytes(&config.changed);
    for field in metadata {
        out.bytes(field);
    }
    out.number(count as u64);
    for version in config.release.versions() {
        match &version.gray {
            None => out.number(0),
            Some(Gray::Beta(addresses)) => out.number(1).bytes(addresses),
            Some(Gray::Tag(tag)) => out.number(2).bytes(tag),
        };
        let author = version.author.as_ref();
        out.bytes(author.map_or("", |author| &author.user))
            .bytes(author.and_then(|author| author.address).map(|address| address.to_string()).unwrap_or_default())
            .bytes(version.md5.as_str())
            .bytes(version.kind.name())
            .bytes(&version.data_key)
            .number(version.modified_ms)
            .bytes(version.flaw.as_deref().unwrap_or_default())
            .bytes(&version.content);
    }
    out.finish()
}

fn read_config(key: &Key, input: &mut Reader, revision: Revision) -> Option<Config> {
    let mut config = Config::new(key.clone(), input.number()?);
    config.revision = revision;
    config.changed = input.text()?.into();
    let mut metadata = [""; 6];
    for field in &mut metadata {
        *field = input.text()?;
    }
    config.set_metadata(Metadata::from_fields(metadata));
    for _ in 0..input.number()? {
        config.put(Arc::new(read_version(input)?));
    }
    Some(config)
}

fn read_version(input: &mut Reader) -> Option<Version> {
    Some(Version {
        gray: match input.number()? {
            0 => None,
            1 => Some(Gray::Beta(input.text()?.into())),
            2 => Some(Gray::Tag(input.text()?.into())),
            _ => return None,
        },
        author: Some(Actor { user: input.text()?.to_owned(), address: input.text()?.parse().ok() }),
        md5: Md5::parse(input.text()?)?,
        kind: Kind::from_name(input.text()?),
        data_key: input.text()?.into(),
        modified_ms: input.number()?,
        flaw: Some(input.text()?).filter(|flaw| !flaw.is_empty()).map(Into::into),
        content: input.bytes().filter(|content| str::from_utf8(content).is_ok())?,
        memo: Memo::default(),
    })
}
