//! The JKS format: big-endian records under a SHA-1 checksum, each key masked by a SHA-1 stream.

use openssl::sha::sha1;
use secrecy::{ExposeSecret, SecretSlice};

use super::{Contents, Entry, StoredKey};
use crate::StoreError;

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

const VERSION: usize = 2;
const PRIVATE_KEY: usize = 1;
const TRUSTED_CERTIFICATE: usize = 2;
const CHECKSUM_SALT: &[u8] = b"Mighty Aphrodite";
const DIGEST: usize = 20;

pub(super) fn entries(bytes: &[u8], password: &str) -> Result<Contents, StoreError> {
    let malformed = || StoreError::Format("its JKS records are malformed".into());
    let (content, checksum) = bytes.split_last_chunk::<DIGEST>().ok_or_else(malformed)?;
    if sha1(&[&utf16(password), CHECKSUM_SALT, content].concat()) != *checksum {
        return Err(StoreError::Password);
    }
    Reader(content).entries().ok_or_else(malformed)
}

/// The PKCS#8 key in a salt, masked bytes and a checksum; None if the password is wrong.
pub(super) fn recover(protected: &[u8], password: &str) -> Option<SecretSlice<u8>> {
    let (salt, rest) = protected.split_first_chunk::<DIGEST>()?;
    let (masked, checksum) = rest.split_last_chunk::<DIGEST>()?;

    // The password may come from a caller, so it is hashed once however long the key is.
    let mut seeded = openssl::sha::Sha1::new();
    seeded.update(&utf16(password));
    let digest = |data: &[u8]| {
        let mut hasher = seeded.clone();
        hasher.update(data);
        hasher.finish()
    };
    let stream = std::iter::successors(Some(digest(salt)), |block| Some(digest(block))).flatten();
    let key = SecretSlice::from(masked.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect::<Vec<_>>());
    (digest(key.expose_secret()) == *checksum).then_some(key)
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn entries(&mut self) -> Option<Contents> {
        self.take(MAGIC.len())?;
        self.number(4).filter(|version| *version == VERSION)?;
        let (mut entries, mut trusted) = (Vec::new(), Vec::new());
        for _ in 0..self.number(4)? {
            let kind = self.number(4)?;
            let alias = String::from_utf8_lossy(self.counted(2)?).to_lowercase();
            let _created = self.take(8)?;
            match kind {
                PRIVATE_KEY => {
                    let key = StoredKey::Jks(Reader(self.counted(4)?).encrypted_data()?.to_vec().into());
                    let chain = (0..self.number(4)?).map(|_| self.certificate()).collect::<Option<_>>()?;
                    entries.push(Entry { alias, key, chain });
                }
                TRUSTED_CERTIFICATE => trusted.push(self.certificate()?),
                _ => return None,
            }
        }
        Some((entries, trusted))
    }

    fn certificate(&mut self) -> Option<Vec<u8>> {
        let _type = self.counted(2)?;
        self.counted(4).map(Vec::from)
    }

    /// The second member of a DER `EncryptedPrivateKeyInfo`.
    fn encrypted_data(&mut self) -> Option<&'a [u8]> {
        let mut members = Reader(self.der_content()?);
        let _algorithm = members.der_content()?;
        members.der_content()
    }

    fn der_content(&mut self) -> Option<&'a [u8]> {
        let _tag = self.take(1)?;
        match self.number(1)? {
            length @ ..0x80 => self.take(length),
            width => self.counted(width - 0x80),
        }
    }

    /// Bytes that follow their count, which is `width` bytes wide.
    fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}
