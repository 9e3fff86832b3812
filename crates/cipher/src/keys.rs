//! The current key together with those that it replaced.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use crate::error::BadSetting;
use crate::key::Key;
use crate::{Error, LoadError, Settings, prefix, split_prefixes};

/// How often a value is encrypted afresh because an earlier key happens to open it too.
const MAX_ATTEMPTS: usize = 4;

/// Encrypts with the current key and decrypts with any. The default has no key.
#[derive(Debug, Default)]
pub struct Keys {
    current: Option<Key>,
    previous: Vec<Key>,
    files: Vec<PathBuf>,
}

impl Keys {
    /// Reads and derives the keys of `encrypt.*`, which may name none, and of `confluo.encrypt.previous[n].*`.
    pub fn load(current: &Settings, previous: &[Settings]) -> Result<Self, LoadError> {
        let current = Key::load(current).map_err(|cause| LoadError { group: "encrypt".into(), cause })?;
        let load_previous = |(index, settings)| {
            let key = Key::load(settings).and_then(|key| key.ok_or(BadSetting::Missing));
            key.map_err(|cause| LoadError { group: format!("confluo.encrypt.previous[{index}]"), cause })
        };
        let previous = previous.iter().enumerate().map(load_previous).collect::<Result<Vec<_>, _>>()?;
        let files = current.iter().chain(&previous).filter_map(Key::file).map(PathBuf::from).collect();
        Ok(Self { current, previous, files })
    }

    /// Whether there is a current key to encrypt with.
    pub fn has_key(&self) -> bool {
        self.current.is_some()
    }

    /// Decrypts what follows `{cipher}`. White space after the prefixes is ignored.
    ///
    /// CBC has no checksum: about once in two million values, a wrong key gives good padding and valid UTF-8.
    /// So every key is tried, and a value that two keys open differently is a failure.
    pub fn decrypt(&self, text: &str) -> Result<SecretString, Error> {
        if self.current.is_none() && self.previous.is_empty() {
            return Err(Error::NoKey);
        }
        let (prefixes, body) = split_prefixes(text);
        let body: String = body.split_ascii_whitespace().collect();
        let keys = || self.current.iter().chain(&self.previous);
        let mut readings = keys().filter_map(|key| key.open(prefixes, &body));
        let failure = || if keys().all(|key| key.lacks(prefixes)) { Error::UnknownKey } else { Error::Undecryptable };
        let first = readings.next().ok_or_else(failure)?;
        let agreed = readings.all(|other| other.expose_secret() == first.expose_secret());
        agreed.then_some(first).ok_or(Error::Undecryptable)
    }

    /// Encrypts what follows a text's prefixes. The result keeps those that decrypting needs, and lacks `{cipher}`.
    pub fn encrypt(&self, text: &str) -> Result<String, Error> {
        let (prefixes, plain) = split_prefixes(text);
        let kept = prefix::pairs(prefixes).filter(|(name, _)| !matches!(*name, "name" | "profiles"));
        let prefixes: String = kept.map(|(name, value)| format!("{{{name}:{value}}}")).collect();
        let body = self.seal(&prefixes, plain)?;
        Ok(prefixes + &body)
    }

    /// The current key as `ssh-rsa <base64> application`, if it is an RSA key.
    pub fn public_key(&self) -> Option<String> {
        self.current.as_ref()?.public_key()
    }

    /// The canonical paths of the key stores, which must never be served.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Cipher text that no previous key reads as something else.
    pub(crate) fn seal(&self, prefixes: &str, plain: &str) -> Result<String, Error> {
        let current = self.current.as_ref().ok_or(Error::NoKey)?;
        for _ in 0..MAX_ATTEMPTS {
            let body = current.seal(prefixes, plain)?;
            let mut readings = self.previous.iter().filter_map(|key| key.open(prefixes, &body));
            if readings.all(|other| other.expose_secret() == plain) {
                return Ok(body);
            }
        }
        Err(Error::Unencryptable)
    }
}
