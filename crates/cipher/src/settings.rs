//! What stands under `encrypt.*`.

use secrecy::SecretString;
use serde::Deserialize;

/// One key. A key store outranks `key`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// An RSA private key as PKCS#1 PEM. Anything else, a PKCS#8 PEM included, is a password.
    pub key: Option<SecretString>,
    /// Hex digits that salt the password; `deadbeef` if not set.
    pub salt: Option<String>,
    /// A file of RSA keys.
    pub key_store: KeyStoreSettings,
    /// How the keys of a store are used. As in Spring, a PEM key ignores this.
    pub rsa: RsaSettings,
}

impl Settings {
    /// Settings with nothing but `key`.
    pub fn symmetric(key: &str) -> Self {
        Self { key: Some(key.into()), ..Self::default() }
    }
}

/// `encrypt.key-store.*`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct KeyStoreSettings {
    /// A path, alone or after `file:` or `classpath:`.
    pub location: Option<String>,
    /// The store's password.
    pub password: Option<SecretString>,
    /// The key for values with no `{key:..}` prefix. A store with one private key needs none.
    pub alias: Option<String>,
    /// The key's own password, if it differs from the store's.
    pub secret: Option<SecretString>,
    /// Accepted and not needed: the content tells the type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

/// `encrypt.rsa.*`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RsaSettings {
    /// The padding of the RSA block.
    pub algorithm: Algorithm,
    /// AES-GCM in place of AES-CBC.
    pub strong: bool,
    /// Hex digits, or else text, that salt the one-time password; `deadbeef` if not set.
    pub salt: Option<String>,
}

/// RSA padding, under Spring's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Algorithm {
    /// PKCS#1 v1.5.
    #[default]
    Default,
    /// OAEP with SHA-1, MGF1-SHA-1 and an empty label.
    Oaep,
}
