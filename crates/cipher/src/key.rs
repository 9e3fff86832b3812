//! The key that one group of settings describes.

use std::path::Path;

use openssl::pkey::PKey;
use secrecy::{ExposeSecret, SecretString};

use crate::aes::{AesKey, DEFAULT_SALT, Mode};
use crate::error::BadSetting;
use crate::rsa::RsaKey;
use crate::{Error, KeyStore, RsaSettings, Settings, StoreError, prefix};

#[derive(Debug)]
pub(crate) enum Key {
    Password(AesKey),
    /// The store is there unless the key came from PEM.
    Rsa(RsaKey, Option<Ring>),
}

/// The other keys of a store, which prefixes select.
#[derive(Debug)]
pub(crate) struct Ring {
    store: KeyStore,
    alias: Option<String>,
    secret: Option<SecretString>,
    rsa: RsaSettings,
}

impl Key {
    /// None if the settings name no key.
    pub(crate) fn load(settings: &Settings) -> Result<Option<Self>, BadSetting> {
        if let Some(location) = settings.key_store.location.as_deref().filter(|location| has_text(location)) {
            let ring = Ring::open(location, settings)?;
            return Ok(Some(Self::Rsa(ring.key(None, None)?, Some(ring))));
        }
        let Some(key) = settings.key.as_ref().map(ExposeSecret::expose_secret).filter(|key| has_text(key)) else {
            return Ok(None);
        };
        if key.contains("RSA PRIVATE KEY") {
            return Ok(Some(Self::Rsa(RsaKey::from_pem(key).ok_or(BadSetting::Pem)?, None)));
        }
        if key.starts_with("ssh-rsa") || key.contains("RSA PUBLIC KEY") {
            return Err(BadSetting::PublicKey);
        }
        let salt = hex::decode(settings.salt.as_deref().unwrap_or(DEFAULT_SALT)).map_err(|_| BadSetting::Salt)?;
        Ok(Some(Self::Password(AesKey::derive(key, &salt, Mode::Cbc).map_err(|_| BadSetting::Derivation)?)))
    }

    pub(crate) fn seal(&self, prefixes: &str, plain: &str) -> Result<String, Error> {
        let sealed = match self {
            Self::Password(key) => key.seal(plain.as_bytes()).map(hex::encode),
            Self::Rsa(key, ring) => {
                let selected = select(ring.as_ref(), prefixes).map_err(|_| Error::UnknownKey)?;
                selected.as_ref().unwrap_or(key).seal(plain.as_bytes())
            }
        };
        sealed.map_err(|_| Error::Unencryptable)
    }

    pub(crate) fn open(&self, prefixes: &str, body: &str) -> Option<SecretString> {
        let plain = match self {
            Self::Password(key) => key.open(&hex::decode(body).ok()?),
            Self::Rsa(key, ring) => select(ring.as_ref(), prefixes).ok()?.as_ref().unwrap_or(key).open(body),
        };
        String::from_utf8(plain?).ok().map(SecretString::from)
    }

    /// Whether this is a store, and the prefixes open no key in it.
    pub(crate) fn lacks(&self, prefixes: &str) -> bool {
        matches!(self, Self::Rsa(_, ring) if select(ring.as_ref(), prefixes).is_err())
    }

    pub(crate) fn public_key(&self) -> Option<String> {
        match self {
            Self::Password(_) => None,
            Self::Rsa(key, _) => Some(key.public_key()),
        }
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        match self {
            Self::Rsa(_, Some(ring)) => Some(ring.store.path()),
            _ => None,
        }
    }
}

impl Ring {
    fn open(location: &str, settings: &Settings) -> Result<Self, BadSetting> {
        let password = settings.key_store.password.as_ref().ok_or(BadSetting::NoPassword)?;
        Ok(Self {
            store: KeyStore::open(location, password.expose_secret())?,
            alias: settings.key_store.alias.clone(),
            secret: settings.key_store.secret.clone().filter(|secret| has_text(secret.expose_secret())),
            rsa: settings.rsa.clone(),
        })
    }

    fn key(&self, alias: Option<&str>, secret: Option<&str>) -> Result<RsaKey, StoreError> {
        let secret = secret.or(self.secret.as_ref().map(ExposeSecret::expose_secret));
        let identity = self.store.identity(alias.or(self.alias.as_deref()), secret)?;
        let key = PKey::private_key_from_pkcs8(identity.key.expose_secret()).and_then(|key| key.rsa());
        Ok(RsaKey::new(key.map_err(|_| StoreError::NotRsa)?, &self.rsa))
    }
}

/// The key that prefixes select, or None for the default one. Nothing is kept, so callers can grow nothing.
fn select(ring: Option<&Ring>, prefixes: &str) -> Result<Option<RsaKey>, StoreError> {
    let (alias, secret) = (prefix::value_of(prefixes, "key"), prefix::value_of(prefixes, "secret"));
    ring.filter(|_| alias.is_some() || secret.is_some()).map(|ring| ring.key(alias, secret)).transpose()
}

fn has_text(text: &str) -> bool {
    !text.trim().is_empty()
}
