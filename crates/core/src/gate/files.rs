//! Files parsed and decrypted once for each distinct content, whichever version or source holds them.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;
use confluo_cipher::{Keys, MARKER};
use confluo_env::{Charset, Document, Format, ParseError, ParsedFile, Property};
use confluo_sources::{ContentId, Snapshot, SourceError};
use secrecy::ExposeSecret;

use super::documents::REFERENCE;
use crate::cache::{self, Cache, Weigh};
use crate::rules::{Policies, Schema};

/// Roughly how much larger a compiled rule is than its text.
const RULE_GROWTH: usize = 8;

/// A file with its secrets opened. It has no `Debug`, so that they cannot reach a log.
pub(crate) struct ConfigFile {
    parsed: ParsedFile,
    secrets: Vec<Secrets>,
}

/// Kept for each document: one for another profile may well use a key that this server does not have.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    pub(crate) keys: HashSet<CompactString>,
    pub(crate) failure: Option<ParseError>,
    pub(super) has_references: bool,
}

impl ConfigFile {
    /// Without `keys`, cipher text stays as it is.
    pub(crate) fn new(parsed: ParsedFile, keys: Option<&Keys>) -> Self {
        let is_reference =
            |(_, it): (&str, &Property)| it.value.as_str().is_some_and(|text| text.starts_with(REFERENCE));
        let of = |it: &Document| Secrets { has_references: it.iter().any(is_reference), ..Secrets::default() };
        let mut secrets: Vec<_> = parsed.documents().iter().map(of).collect();
        let has_secrets = |document: &Document| document.iter().any(|(_, property)| cipher_text(property).is_some());
        let Some(keys) = keys.filter(|_| parsed.documents().iter().any(has_secrets)) else {
            return Self { parsed, secrets };
        };
        let Ok(parsed) = parsed.with_values(|index, key, property| {
            let secrets = &mut secrets[index];
            let Some(text) = cipher_text(property).filter(|_| secrets.failure.is_none()) else {
                return Ok::<_, Infallible>(None);
            };
            Ok(match keys.decrypt(text) {
                Ok(clear) => {
                    secrets.keys.insert(key.into());
                    Some(Property::new(clear.expose_secret(), property.position))
                }
                Err(error) => {
                    let cause = format!("the secret `{key}` cannot be decrypted: {error}").into();
                    secrets.failure = Some(ParseError { position: property.position, cause });
                    None
                }
            })
        });
        Self { parsed, secrets }
    }

    /// A copy in which the values of one document that `look_up` has a secret for are that secret.
    pub(super) fn with_secrets<E>(
        &self,
        document: usize,
        look_up: impl Fn(&str, &Property) -> Result<Option<String>, E>,
    ) -> Result<Self, E> {
        let mut secrets = self.secrets.clone();
        let parsed = self.parsed.with_values(|index, key, property| {
            let secret = if index == document { look_up(key, property)? } else { None };
            secrets[index].keys.extend(secret.iter().map(|_| key.into()));
            Ok(secret.map(|secret| Property::new(secret, property.position)))
        })?;
        Ok(Self { parsed, secrets })
    }

    pub(crate) fn secrets(&self, document: usize) -> &Secrets {
        &self.secrets[document]
    }
}

fn cipher_text(property: &Property) -> Option<&str> {
    property.value.as_str()?.strip_prefix(MARKER)
}

/// A shared [`ConfigFile`].
#[derive(Clone)]
pub(crate) struct FileHandle(pub(crate) Arc<ConfigFile>);

impl AsRef<ParsedFile> for FileHandle {
    fn as_ref(&self) -> &ParsedFile {
        &self.0.parsed
    }
}

/// A failure is cached too, so a large broken file is not parsed again by every request.
pub(crate) type Outcome = Result<FileHandle, ParseError>;

impl Weigh for Outcome {
    fn weight(&self) -> usize {
        self.as_ref().map_or(0, |file| file.0.parsed.weight())
    }
}

/// A schema or the policies, parsed. The size of its text stands in for its weight.
pub(crate) struct Rule<T>(pub(crate) Result<T, ParseError>, usize);

impl<T> Weigh for Arc<Rule<T>> {
    fn weight(&self) -> usize {
        RULE_GROWTH * self.1
    }
}

pub(crate) struct Rules<T> {
    cache: Cache<ContentId, Arc<Rule<T>>>,
    parse: fn(&[u8]) -> Result<T, ParseError>,
}

impl<T> Rules<T> {
    pub(crate) fn get(
        &self,
        snapshot: &dyn Snapshot,
        folder: &str,
        name: &str,
    ) -> Result<Option<Arc<Rule<T>>>, SourceError> {
        let Some(id) = snapshot.find_rule(folder, name)? else { return Ok(None) };
        let open = || {
            let bytes = snapshot.read_rule(folder, name)?.unwrap_or_default();
            Ok(Arc::new(Rule((self.parse)(&bytes), bytes.len())))
        };
        self.cache.get_or_insert_with(&id, open).map(Some)
    }
}

pub(crate) struct FileCache {
    pub(crate) schemas: Rules<Schema>,
    pub(crate) policies: Rules<Policies>,
    files: Cache<(ContentId, Format), Outcome>,
    charset: Charset,
    keys: Option<Arc<Keys>>,
}

impl FileCache {
    pub(crate) fn new(bytes: u64, charset: Charset, keys: Option<Arc<Keys>>) -> Self {
        let schemas = Rules { cache: cache::bounded(bytes / 4), parse: Schema::parse };
        let policies = Rules { cache: cache::bounded(bytes / 4), parse: Policies::parse };
        Self { schemas, policies, files: cache::bounded(bytes), charset, keys }
    }

    /// `None` if the snapshot has no such file. Callers that want the same content share one parse.
    pub(crate) fn get(
        &self,
        snapshot: &dyn Snapshot,
        path: &str,
        format: Format,
    ) -> Result<Option<Outcome>, SourceError> {
        let Some(id) = snapshot.find(path)? else { return Ok(None) };
        let open = || Ok(self.open(format, &existing(snapshot, path)?));
        self.files.get_or_insert_with(&(id, format), open).map(Some)
    }

    /// A service's document, decrypted once for each content.
    pub(super) fn of_record(&self, id: ContentId, document: Document, is_secret: bool) -> FileHandle {
        if let Some(Ok(known)) = self.files.get(&(id, Format::Json)) {
            return known;
        }
        let keys: Vec<_> = document.iter().filter(|_| is_secret).map(|(key, _)| key.into()).collect();
        let mut file = ConfigFile::new(vec![document].into(), self.keys.as_deref());
        file.secrets[0].keys.extend(keys);
        let file = FileHandle(Arc::new(file));
        self.files.insert((id, Format::Json), Ok(file.clone()));
        file
    }

    fn open(&self, format: Format, bytes: &[u8]) -> Outcome {
        let parsed = confluo_env::parse(format, bytes, self.charset)?;
        Ok(FileHandle(Arc::new(ConfigFile::new(parsed, self.keys.as_deref()))))
    }
}

fn existing(snapshot: &dyn Snapshot, path: &str) -> Result<Bytes, SourceError> {
    let vanished = || SourceError::Unavailable { name: path.to_owned(), cause: "it vanished while being read".into() };
    snapshot.read(path)?.ok_or_else(vanished)
}
