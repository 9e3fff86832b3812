//! AES-256 under a key derived from a password, as Spring's `AesBytesEncryptor` has it.

use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::symm::{self, Cipher};
use secrecy::{ExposeSecret, ExposeSecretMut, SecretBox};

/// The salt of both formats unless a setting gives another.
pub(crate) const DEFAULT_SALT: &str = "deadbeef";

const ROUNDS: usize = 1024;
/// The length of a block, of a GCM tag and of the IV in either mode.
const BLOCK: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Cbc,
    Gcm,
}

#[derive(Debug)]
pub(crate) struct AesKey {
    key: SecretBox<[u8; 32]>,
    mode: Mode,
}

impl AesKey {
    pub(crate) fn derive(password: &str, salt: &[u8], mode: Mode) -> Result<Self, ErrorStack> {
        let mut key = SecretBox::<[u8; 32]>::default();
        openssl::pkcs5::pbkdf2_hmac(password.as_bytes(), salt, ROUNDS, MessageDigest::sha1(), key.expose_secret_mut())?;
        Ok(Self { key, mode })
    }

    /// A random IV, the data and, for GCM, the tag.
    pub(crate) fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, ErrorStack> {
        let (key, iv) = (self.key.expose_secret(), random_block()?);
        Ok(match self.mode {
            Mode::Cbc => [&iv[..], &symm::encrypt(Cipher::aes_256_cbc(), key, Some(&iv), plain)?].concat(),
            Mode::Gcm => {
                let mut tag = [0; BLOCK];
                let data = symm::encrypt_aead(Cipher::aes_256_gcm(), key, Some(&iv), &[], plain, &mut tag)?;
                [&iv[..], &data, &tag].concat()
            }
        })
    }

    pub(crate) fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let key = self.key.expose_secret();
        let (iv, rest) = sealed.split_at_checked(BLOCK)?;
        match self.mode {
            // An IV alone is refused here. Java opens it, under any key, as the empty text.
            Mode::Cbc => symm::decrypt(Cipher::aes_256_cbc(), key, Some(iv), rest).ok(),
            Mode::Gcm => {
                let (data, tag) = rest.split_last_chunk::<BLOCK>()?;
                symm::decrypt_aead(Cipher::aes_256_gcm(), key, Some(iv), &[], data, tag).ok()
            }
        }
    }
}

pub(crate) fn random_block() -> Result<[u8; BLOCK], ErrorStack> {
    let mut block = [0; BLOCK];
    openssl::rand::rand_bytes(&mut block)?;
    Ok(block)
}
