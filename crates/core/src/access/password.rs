//! Password hashes, and the quick keyed fingerprints that stand in for secrets in memory.

use std::fmt;
use std::hash::Hash;

use argon2::password_hash::phc;
use argon2::{Argon2, Params, PasswordHasher, PasswordVerifier};
use aws_lc_rs::{constant_time, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};

use super::AccessError;

/// The longest password, in bytes.
pub const MAX_PASSWORD: usize = 1024;
/// The dearest bcrypt hash that is accepted. Each step doubles the time of a check.
pub const MAX_BCRYPT_COST: u32 = 14;

/// OWASP's Argon2id setting with the least memory: 7 MiB, five passes, one lane.
const ARGON2: Params = match Params::new(7 * 1024, 5, 1, None) {
    Ok(params) => params,
    Err(_) => panic!("invalid Argon2 parameters"),
};

/// What is kept of a password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PasswordHash(Scheme);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scheme {
    Argon2(String),
    Bcrypt(String),
    /// For passwords that are too random to guess, or whose hash never leaves memory.
    Sha256(String),
}

impl PasswordHash {
    /// A new random password of 192 bits, and its hash.
    pub fn generate() -> (SecretString, Self) {
        // Hexadecimal is safe in a URL and never starts like a command-line option.
        let password = hex::encode(random::<24>());
        let hash = Self::quick(&password);
        (password.into(), hash)
    }

    /// Takes over a hash from another system.
    pub fn from_bcrypt(hash: &str) -> Result<Self, AccessError> {
        match hash.parse::<bcrypt::HashParts>() {
            Ok(parts) if parts.get_cost() <= MAX_BCRYPT_COST => Ok(Self(Scheme::Bcrypt(hash.to_owned()))),
            _ => Err(AccessError::Invalid(format!("not a bcrypt hash with a cost of at most {MAX_BCRYPT_COST}"))),
        }
    }

    pub(super) fn quick(password: &str) -> Self {
        Self(Scheme::Sha256(BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, password.as_bytes()))))
    }

    /// Blocks for tens of milliseconds.
    pub(super) fn slow(password: &str) -> Result<Self, AccessError> {
        let hash = Argon2::from(ARGON2).hash_password(password.as_bytes());
        let hash = hash.map_err(|error| AccessError::Invalid(format!("cannot hash the password: {error}")))?;
        Ok(Self(Scheme::Argon2(hash.to_string())))
    }

    pub(super) fn is_slow(&self) -> bool {
        !matches!(self.0, Scheme::Sha256(_))
    }

    /// Whether this is the hash of `password`. Blocks if the hash is a slow one.
    pub fn verifies(&self, password: &str) -> bool {
        match &self.0 {
            Scheme::Argon2(hash) => phc::PasswordHash::new(hash)
                .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok()),
            Scheme::Bcrypt(hash) => bcrypt::verify(password, hash).unwrap_or(false),
            Scheme::Sha256(_) => {
                constant_time::verify_slices_are_equal(self.bytes(), Self::quick(password).bytes()).is_ok()
            }
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        let (Scheme::Argon2(hash) | Scheme::Bcrypt(hash) | Scheme::Sha256(hash)) = &self.0;
        hash.as_bytes()
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("PasswordHash")
    }
}

/// A digest under a key that only this process has. Nobody can aim at one, so comparing them leaks nothing by timing.
pub(super) type Fingerprint = u128;

/// The key for [`Fingerprint`]s.
#[derive(Clone, Copy)]
pub(super) struct Fingerprinter(SipHasher13);

impl Fingerprinter {
    pub(super) fn new() -> Self {
        Self(SipHasher13::new_with_key(&random()))
    }

    pub(super) fn of(&self, value: impl Hash) -> Fingerprint {
        let mut hasher = self.0;
        value.hash(&mut hasher);
        hasher.finish128().as_u128()
    }
}

pub(super) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}
