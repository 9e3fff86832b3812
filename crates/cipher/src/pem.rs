//! Java's key stores as the PEM that most TLS clients take.

use std::error::Error;

use openssl::pkey::PKey;
use openssl::x509::X509;
use secrecy::ExposeSecret;

use crate::{KeyStore, path_of};

type Failure = Box<dyn Error + Send + Sync>;

/// The certificates of a trust store, or of a file that is PEM already.
pub fn trusted(location: &str, password: Option<&str>) -> Result<String, Failure> {
    match String::from_utf8(std::fs::read(path_of(location)?)?) {
        Ok(pem) => Ok(pem),
        Err(_) => chain(KeyStore::open(location, password.unwrap_or_default())?.trusted()),
    }
}

/// The certificates and the key of a key store.
pub fn identity(
    location: &str,
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<(String, String), Failure> {
    let identity = KeyStore::open(location, password.unwrap_or_default())?.identity(None, key_password)?;
    let key = PKey::private_key_from_pkcs8(identity.key.expose_secret())?.private_key_to_pem_pkcs8()?;
    Ok((chain(identity.chain.iter().map(Vec::as_slice))?, String::from_utf8(key)?))
}

fn chain<'a>(certificates: impl Iterator<Item = &'a [u8]>) -> Result<String, Failure> {
    certificates.map(|der| Ok(String::from_utf8(X509::from_der(der)?.to_pem()?)?)).collect()
}
