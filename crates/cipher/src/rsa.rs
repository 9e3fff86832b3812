//! The envelope of Spring's `RsaSecretEncryptor`: RSA wraps a one-time password for AES.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use openssl::error::ErrorStack;
use openssl::pkey::Private;
use openssl::rsa::{Padding, Rsa};

use crate::aes::{AesKey, DEFAULT_SALT, Mode, random_block};
use crate::{Algorithm, RsaSettings};

/// An RSA key and the way it is used. OpenSSL serves it because keys under 2048 bits are still about.
#[derive(Debug)]
pub(crate) struct RsaKey {
    key: Rsa<Private>,
    padding: Padding,
    mode: Mode,
    salt: Vec<u8>,
}

impl RsaKey {
    pub(crate) fn new(key: Rsa<Private>, settings: &RsaSettings) -> Self {
        let salt = settings.salt.as_deref().unwrap_or(DEFAULT_SALT);
        Self {
            key,
            padding: match settings.algorithm {
                Algorithm::Default => Padding::PKCS1,
                Algorithm::Oaep => Padding::PKCS1_OAEP,
            },
            mode: if settings.strong { Mode::Gcm } else { Mode::Cbc },
            salt: hex::decode(salt).unwrap_or_else(|_| salt.into()),
        }
    }

    /// Reads PKCS#1 PEM whatever became of its line breaks on the way through YAML or a variable.
    pub(crate) fn from_pem(pem: &str) -> Option<Self> {
        let (_, rest) = pem.split_once("BEGIN RSA PRIVATE KEY-----")?;
        let (body, _) = rest.split_once("-----END")?;
        let der = STANDARD.decode(body.split_ascii_whitespace().collect::<String>()).ok()?;
        Some(Self::new(Rsa::private_key_from_der(&der).ok()?, &RsaSettings::default()))
    }

    pub(crate) fn seal(&self, plain: &[u8]) -> Result<String, ErrorStack> {
        let password = random_block()?;
        let mut block = vec![0; self.key.size() as usize];
        self.key.public_encrypt(&password, &mut block, self.padding)?;
        let data = self.aes(&password)?.seal(plain)?;
        Ok(STANDARD.encode([&self.header()[..], &block, &data].concat()))
    }

    pub(crate) fn open(&self, text: &str) -> Option<Vec<u8>> {
        let envelope = STANDARD.decode(text).ok()?;
        let (block, data) = envelope.strip_prefix(&self.header())?.split_at_checked(self.key.size() as usize)?;

        // A bad block costs the same work as a good one, so that the time taken does not tell them apart.
        let decoy = random_block().ok()?;
        let mut unwrapped = vec![0; block.len()];
        let length = self.key.private_decrypt(block, &mut unwrapped, self.padding).unwrap_or(0);
        let genuine = length == decoy.len();
        let plain = self.aes(if genuine { &unwrapped[..length] } else { &decoy }).ok()?.open(data);
        plain.filter(|_| genuine)
    }

    /// The public key as OpenSSH writes it, with Spring's comment.
    pub(crate) fn public_key(&self) -> String {
        let mut blob = Vec::new();
        for mut field in [b"ssh-rsa".to_vec(), self.key.e().to_vec(), self.key.n().to_vec()] {
            // The numbers are signed.
            if field.first().is_some_and(|byte| byte & 0x80 != 0) {
                field.insert(0, 0);
            }
            blob.extend((field.len() as u32).to_be_bytes());
            blob.extend(field);
        }
        format!("ssh-rsa {} application", STANDARD.encode(blob))
    }

    /// The length of the RSA block, with which an envelope starts.
    fn header(&self) -> [u8; 2] {
        (self.key.size() as u16).to_be_bytes()
    }

    fn aes(&self, password: &[u8]) -> Result<AesKey, ErrorStack> {
        AesKey::derive(&hex::encode(password), &self.salt, self.mode)
    }
}
