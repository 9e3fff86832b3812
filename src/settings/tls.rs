//! TLS for the server's ports, from Boot's `server.ssl.*`.

use std::path::PathBuf;
use std::sync::Arc;

use confluo_cipher::{KeyStore, path_of};
use confluo_env::Environment;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion, version};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::SettingsError;

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

#[derive(Deserialize)]
struct Ssl {
    enabled: Option<bool>,
    certificate: Option<String>,
    certificate_private_key: Option<SecretString>,
    key_store: Option<String>,
    key_store_password: Option<SecretString>,
    key_alias: Option<String>,
    key_password: Option<SecretString>,
    client_auth: Option<ClientAuth>,
    trust_certificate: Option<String>,
    enabled_protocols: Option<Vec<String>>,
    /// A store's type is told from its content.
    #[serde(rename = "key_store_type")]
    _key_store_type: Option<IgnoredAny>,
    #[serde(rename = "protocol")]
    _protocol: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum ClientAuth {
    None,
    Want,
    Need,
}

/// The configuration, if TLS is on, and the files that it came from.
pub(super) fn read(environment: &Environment) -> Result<Option<(ServerConfig, Vec<PathBuf>)>, SettingsError> {
    let Some(ssl) = environment.bind::<Option<Ssl>>("server.ssl")? else { return Ok(None) };
    if ssl.enabled == Some(false) {
        environment.bind::<IgnoredAny>("server.ssl")?;
        return Ok(None);
    }
    let mut files = Vec::new();
    let (chain, key) = ssl.identity(&mut files)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(&ssl.versions()?);
    let builder = builder.map_err(invalid("enabled-protocols"))?;
    let builder = match ssl.client_auth.unwrap_or(ClientAuth::None) {
        ClientAuth::None => builder.with_no_client_auth(),
        mode => {
            let location = ssl.trust_certificate.as_deref().ok_or("`client-auth` needs it, as PEM");
            let mut roots = RootCertStore::empty();
            for root in certificates("trust-certificate", location.map_err(invalid("trust-certificate"))?, &mut files)?
            {
                roots.add(root).map_err(invalid("trust-certificate"))?;
            }
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
            let verifier = if mode == ClientAuth::Want { verifier.allow_unauthenticated() } else { verifier };
            builder.with_client_cert_verifier(verifier.build().map_err(invalid("trust-certificate"))?)
        }
    };
    Ok(Some((builder.with_single_cert(chain, key).map_err(invalid("certificate"))?, files)))
}

impl Ssl {
    fn identity(&self, files: &mut Vec<PathBuf>) -> Result<Identity, SettingsError> {
        fn exposed(secret: &Option<SecretString>) -> Option<&str> {
            secret.as_ref().map(ExposeSecret::expose_secret)
        }
        match (&self.certificate, exposed(&self.certificate_private_key), &self.key_store) {
            (Some(certificate), Some(key), _) => {
                let key = PrivateKeyDer::from_pem_slice(&pem("certificate-private-key", key, files)?);
                let key = key.map_err(|_| invalid("certificate-private-key")("expected an unencrypted PEM key"))?;
                Ok((certificates("certificate", certificate, files)?, key))
            }
            (None, None, Some(location)) => {
                let store = KeyStore::open(location, exposed(&self.key_store_password).unwrap_or_default());
                let store = store.map_err(invalid("key-store"))?;
                files.push(store.path().to_owned());
                let identity = store.identity(self.key_alias.as_deref(), exposed(&self.key_password));
                let identity = identity.map_err(invalid("key-store"))?;
                let key = PrivatePkcs8KeyDer::from(identity.key.expose_secret().to_vec());
                Ok((identity.chain.into_iter().map(Into::into).collect(), key.into()))
            }
            _ => Err(SettingsError::invalid(
                "server.ssl",
                "set `certificate` and `certificate-private-key`, or `key-store`",
            )),
        }
    }

    fn versions(&self) -> Result<Vec<&'static SupportedProtocolVersion>, SettingsError> {
        let Some(names) = &self.enabled_protocols else { return Ok(rustls::DEFAULT_VERSIONS.to_vec()) };
        let version = |name: &String| match name.as_str() {
            "TLSv1.2" => Ok(&version::TLS12),
            "TLSv1.3" => Ok(&version::TLS13),
            _ => Err(invalid("enabled-protocols")("expected TLSv1.2 or TLSv1.3")),
        };
        names.iter().map(version).collect()
    }
}

fn certificates(
    key: &str,
    location: &str,
    files: &mut Vec<PathBuf>,
) -> Result<Vec<CertificateDer<'static>>, SettingsError> {
    CertificateDer::pem_slice_iter(&pem(key, location, files)?).collect::<Result<_, _>>().map_err(invalid(key))
}

/// As in Boot, the setting is the text itself or says where it is.
fn pem(key: &str, setting: &str, files: &mut Vec<PathBuf>) -> Result<Vec<u8>, SettingsError> {
    if setting.contains("-----BEGIN") {
        return Ok(setting.into());
    }
    let path = path_of(setting).map_err(invalid(key))?;
    let bytes = std::fs::read(&path).map_err(invalid(key))?;
    files.push(path);
    Ok(bytes)
}

fn invalid<E: ToString>(key: &str) -> impl Fn(E) -> SettingsError {
    move |cause| SettingsError::invalid(format!("server.ssl.{key}"), cause)
}
