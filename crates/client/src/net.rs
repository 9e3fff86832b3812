//! TLS and HTTP, set up from the application's settings.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// The most that is read of one answer.
pub(crate) const MAX_ANSWER: usize = 128 << 20;

type Failure = Box<dyn Error + Send + Sync>;
type Chain = Vec<CertificateDer<'static>>;

/// Certificates are always verified: against these roots, or else the system's.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Tls {
    #[serde(alias = "enable")]
    pub(crate) enabled: Option<bool>,
    trust_certificate: Option<String>,
    certificate: Option<String>,
    private_key: Option<SecretString>,
    trust_store: Option<String>,
    trust_store_password: Option<SecretString>,
    key_store: Option<String>,
    key_store_password: Option<SecretString>,
    key_password: Option<SecretString>,
}

impl Tls {
    pub(crate) fn config(&self, protocol: &[u8]) -> Result<ClientConfig, String> {
        let mut config = self.build().map_err(|error| format!("the TLS settings: {error}"))?;
        config.alpn_protocols = vec![protocol.to_vec()];
        Ok(config)
    }

    fn build(&self) -> Result<ClientConfig, Failure> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let trusted = match (&self.trust_certificate, &self.trust_store) {
            (Some(pem), _) => Some(certificates(pem)?),
            (None, Some(store)) => Some(stores::trusted(store, exposed(&self.trust_store_password))?),
            (None, None) => None,
        };
        let builder = match trusted {
            Some(trusted) => {
                let mut roots = RootCertStore::empty();
                trusted.into_iter().try_for_each(|root| roots.add(root))?;
                builder.with_root_certificates(roots)
            }
            None => builder.with_platform_verifier()?,
        };
        let (chain, key) = match (&self.certificate, exposed(&self.private_key), &self.key_store) {
            (None, None, None) => return Ok(builder.with_no_client_auth()),
            (Some(certificate), Some(key), _) => {
                let key = PrivateKeyDer::from_pem_slice(&pem(key)?).map_err(|_| "expected an unencrypted PEM key")?;
                (certificates(certificate)?, key)
            }
            (None, None, Some(store)) => {
                stores::identity(store, exposed(&self.key_store_password), exposed(&self.key_password))?
            }
            _ => return Err("`certificate` and `private-key` go together".into()),
        };
        Ok(builder.with_client_auth_cert(chain, key)?)
    }
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret)
}

/// The setting is the text itself or says where it is.
fn pem(setting: &str) -> Result<Vec<u8>, Failure> {
    if setting.contains("-----BEGIN") {
        return Ok(setting.into());
    }
    Ok(std::fs::read(setting.strip_prefix("file:").unwrap_or(setting))?)
}

fn certificates(setting: &str) -> Result<Chain, Failure> {
    Ok(CertificateDer::pem_slice_iter(&pem(setting)?).collect::<Result<_, _>>()?)
}

#[cfg(feature = "cipher")]
mod stores {
    use confluo_cipher::KeyStore;

    use super::*;

    pub(super) fn trusted(location: &str, password: Option<&str>) -> Result<Chain, Failure> {
        Ok(KeyStore::open(location, password.unwrap_or_default())?.trusted().map(|der| der.to_vec().into()).collect())
    }

    pub(super) fn identity(
        location: &str,
        password: Option<&str>,
        key_password: Option<&str>,
    ) -> Result<(Chain, PrivateKeyDer<'static>), Failure> {
        let identity = KeyStore::open(location, password.unwrap_or_default())?.identity(None, key_password)?;
        let key = PrivateKeyDer::Pkcs8(identity.key.expose_secret().to_vec().into());
        Ok((identity.chain.into_iter().map(Into::into).collect(), key))
    }
}

#[cfg(not(feature = "cipher"))]
mod stores {
    use super::*;

    const ADVICE: &str = "a Java key store needs the feature `cipher` of confluo-client; PEM needs none";

    pub(super) fn trusted(_: &str, _: Option<&str>) -> Result<Chain, Failure> {
        Err(ADVICE.into())
    }

    pub(super) fn identity(
        _: &str,
        _: Option<&str>,
        _: Option<&str>,
    ) -> Result<(Chain, PrivateKeyDer<'static>), Failure> {
        Err(ADVICE.into())
    }
}

/// As in Java, proxy variables play no part. Redirects are not followed, as they would carry tokens elsewhere.
pub(crate) fn http_client(tls: Option<&Tls>, connect_timeout: Duration) -> Result<reqwest::Client, String> {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let builder = match tls {
        Some(tls) => builder.tls_backend_preconfigured(tls.config(b"http/1.1")?),
        // Otherwise the system's roots would be loaded, and an image without any would fail.
        None => builder.tls_certs_only([]),
    };
    builder.connect_timeout(connect_timeout).build().map_err(|error| describe(&error))
}

pub(crate) async fn body(mut response: reqwest::Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER {
            return Err(format!("the answer is larger than {} MiB", MAX_ANSWER >> 20));
        }
    }
    Ok(body)
}

/// The innermost cause. The outer ones say little, and quote the URL.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), describe)
}
