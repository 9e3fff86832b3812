//! Spring's cipher formats and key stores.
//!
//! | Key | Text after `{cipher}` |
//! |---|---|
//! | a password | hex of an IV and AES-256-CBC data |
//! | RSA | base64 of a length, an RSA block that wraps a one-time password, an IV and AES-256-CBC or GCM data |
//!
//! ```
//! use confluo_cipher::{Keys, Settings};
//! use secrecy::ExposeSecret;
//!
//! let old = Keys::load(&Settings::symmetric("old"), &[])?;
//! let both = Keys::load(&Settings::symmetric("new"), &[Settings::symmetric("old")])?;
//! assert_eq!(both.decrypt(&old.encrypt("words")?)?.expose_secret(), "words");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod aes;
mod error;
mod key;
mod keys;
pub mod pem;
mod prefix;
mod rotate;
mod rsa;
mod settings;
mod store;

pub use error::{Error, LoadError, StoreError};
pub use keys::Keys;
pub use prefix::split_prefixes;
pub use rotate::{RotateError, Rotated};
pub use settings::{Algorithm, KeyStoreSettings, RsaSettings, Settings};
pub use store::{Identity, KeyStore, path_of};

/// What an encrypted value starts with.
pub const MARKER: &str = "{cipher}";
