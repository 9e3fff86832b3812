//! Java key stores: JKS and PKCS#12, told apart by their content.

mod jks;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use openssl::sha::sha256;
use p12_keystore::error::Error as Pkcs12Error;
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use crate::StoreError;

const MAX_STORE_BYTES: u64 = 4 << 20;
const JCEKS_MAGIC: [u8; 4] = [0xce; 4];

/// The private keys, and the trusted certificates.
type Contents = (Vec<Entry>, Vec<Vec<u8>>);

/// The private keys and trusted certificates of a key store file.
#[derive(Debug)]
pub struct KeyStore {
    path: PathBuf,
    password: SecretString,
    entries: Vec<Entry>,
    trusted: Vec<Vec<u8>>,
}

/// A private key of any type, with its certificates.
#[derive(Debug)]
pub struct Identity {
    /// PKCS#8 DER.
    pub key: SecretSlice<u8>,
    /// DER certificates, the key's own first.
    pub chain: Vec<Vec<u8>>,
}

#[derive(Debug)]
struct Entry {
    alias: String,
    key: StoredKey,
    chain: Vec<Vec<u8>>,
}

#[derive(Debug)]
enum StoredKey {
    /// Still under its own password.
    Jks(SecretSlice<u8>),
    /// Opened with the store's password, as `keytool` allows no other.
    Pkcs12(SecretSlice<u8>),
}

impl KeyStore {
    /// Reads the store at a location (see [`path_of`]) and checks it against its password.
    pub fn open(location: &str, password: &str) -> Result<Self, StoreError> {
        let path = path_of(location)?;
        let bytes = read(&path).map_err(|cause| StoreError::Read { path: path.clone(), cause })?;
        let (entries, trusted) = match bytes.first_chunk() {
            Some(&jks::MAGIC) => jks::entries(&bytes, password)?,
            Some(&JCEKS_MAGIC) => {
                let advice = "it is JCEKS; convert it with keytool -importkeystore -deststoretype pkcs12";
                return Err(StoreError::Format(advice.into()));
            }
            _ => pkcs12_entries(&bytes, password)?,
        };
        Ok(Self { path, password: password.into(), entries, trusted })
    }

    /// The canonical path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The DER certificates that Java trusts in this store: those that stand alone, and each key's own.
    pub fn trusted(&self) -> impl Iterator<Item = &[u8]> {
        self.trusted.iter().chain(self.entries.iter().filter_map(|entry| entry.chain.first())).map(Vec::as_slice)
    }

    /// The key of that alias, in any case, or else the only one. Its password defaults to the store's.
    pub fn identity(&self, alias: Option<&str>, key_password: Option<&str>) -> Result<Identity, StoreError> {
        let entry = match alias.map(str::to_lowercase) {
            Some(alias) => self.entries.iter().find(|entry| entry.alias == alias),
            None => self.entries.first().filter(|_| self.entries.len() == 1),
        };
        let aliases = || StoreError::Alias(self.entries.iter().map(|entry| entry.alias.clone()).collect());
        let entry = entry.ok_or_else(aliases)?;
        let store_password = self.password.expose_secret();
        let password = key_password.unwrap_or(store_password);
        let key = match &entry.key {
            StoredKey::Jks(protected) => jks::recover(protected.expose_secret(), password),
            StoredKey::Pkcs12(key) => {
                // The password may be a caller's guess: comparing digests keeps the time from telling how close it is.
                (sha256(password.as_bytes()) == sha256(store_password.as_bytes())).then(|| key.clone())
            }
        };
        Ok(Identity { key: key.ok_or(StoreError::KeyPassword)?, chain: entry.chain.clone() })
    }
}

/// The canonical path of the file at a location: a path, alone or after `file:` or `classpath:`.
///
/// The working directory stands in for the class path.
pub fn path_of(location: &str) -> Result<PathBuf, StoreError> {
    let location = location.trim();
    if let Some(resource) = location.strip_prefix("classpath:") {
        let resource = resource.trim_start_matches('/');
        return Path::new(resource).canonicalize().map_err(|_| StoreError::ClassPath(resource.into()));
    }
    let path = Path::new(location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location));
    path.canonicalize().map_err(|cause| StoreError::Read { path: path.into(), cause })
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_STORE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_STORE_BYTES {
        return Err(io::Error::other(format!("a key store may have at most {MAX_STORE_BYTES} bytes")));
    }
    Ok(bytes)
}

fn pkcs12_entries(bytes: &[u8], password: &str) -> Result<Contents, StoreError> {
    let store =
        p12_keystore::KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Relaxed).map_err(
            |error| match error {
                Pkcs12Error::MacError(_) => StoreError::Password,
                other => StoreError::Format(other.to_string()),
            },
        )?;
    let private_keys = store.entries().filter_map(|(alias, entry)| match entry {
        KeyStoreEntry::PrivateKeyChain(entry) => Some(Entry {
            alias: alias.to_lowercase(),
            key: StoredKey::Pkcs12(entry.key().as_der().to_vec().into()),
            chain: entry.certs().iter().map(|certificate| certificate.as_der().to_vec()).collect(),
        }),
        _ => None,
    });
    let trusted = store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::Certificate(certificate) => Some(certificate.as_der().to_vec()),
        _ => None,
    });
    Ok((private_keys.collect(), trusted.collect()))
}
