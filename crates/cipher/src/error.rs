//! What can go wrong with keys. No message quotes a secret or cipher text.

use std::io;
use std::path::PathBuf;

/// A value could not be encrypted or decrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no key to work with.
    #[error("no key is set: set encrypt.key or encrypt.key-store.location")]
    NoKey,
    /// Every failure that depends on the cipher text. Telling the causes apart would help a caller to probe the padding.
    #[error("cannot decrypt: the value is damaged or was made with another key")]
    Undecryptable,
    /// The prefixes of a text select no key.
    #[error("the {{key:..}} and {{secret:..}} prefixes open no RSA key in the key store")]
    UnknownKey,
    /// OpenSSL refused to encrypt.
    #[error("the cryptography library could not encrypt with this key")]
    Unencryptable,
}

/// A setting that gives no usable key.
#[derive(Debug, thiserror::Error)]
#[error("{group}.{cause}")]
pub struct LoadError {
    pub(crate) group: String,
    pub(crate) cause: BadSetting,
}

/// Each message starts with the name of the setting within its group.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadSetting {
    #[error("key: not set, and neither is key-store.location")]
    Missing,
    #[error("key: this is a public key, which cannot decrypt; give the private key")]
    PublicKey,
    #[error("key: not a readable RSA private key (PKCS#1 PEM with no pass phrase)")]
    Pem,
    #[error("key: the cryptography library could not derive a key from it")]
    Derivation,
    #[error("salt: must be an even number of hex digits")]
    Salt,
    #[error("key-store.password: not set")]
    NoPassword,
    #[error("key-store: {0}")]
    Store(#[from] StoreError),
}

/// A key store, or a key in it, could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The file is missing, unreadable or too large.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A `classpath:` location is not in the working directory.
    #[error("there is no class path, and {0} is not in the working directory; give the file's path instead")]
    ClassPath(String),
    /// The content is no key store that can be read.
    #[error("not a readable JKS or PKCS#12 key store: {0}")]
    Format(String),
    /// The store's checksum does not match.
    #[error("the password is wrong, or the file is damaged")]
    Password,
    /// The alias is unknown, or there is none and the store does not hold exactly one private key.
    #[error("the alias must name one of the store's private keys: [{}]", .0.join(", "))]
    Alias(Vec<String>),
    /// The key has another password.
    #[error("the key's own password is wrong (in a PKCS#12 store it is the store's password)")]
    KeyPassword,
    /// The key is of another type.
    #[error("the key is not an RSA key")]
    NotRsa,
}
