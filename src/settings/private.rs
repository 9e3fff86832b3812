//! The server's own files, which are never served.

use std::fs;
use std::path::{Path, PathBuf};

use confluo_core::access::PASSWORD_FILE;
use confluo_env::{Charset, Format};

use super::BackendSettings;

/// The groups of settings that hold the server's keys and passwords, in [`simplified`] spelling.
const GROUPS: [&str; 5] = ["encrypt", "confluo", "serverssl", "springsecurityuser", "springcloudconfigserver"];
const SECRET_ENDINGS: [&str; 6] = ["key", "password", "passphrase", "secret", "token", "secretid"];

pub(crate) struct Private {
    /// All of them. A directory hides these by their place.
    pub(super) files: Vec<PathBuf>,
    /// Those that hold a secret. Git hides these by content too, which would be wrong for a certificate or a harmless
    /// `application.yml`: applications may need a file just like it.
    pub(super) secrets: Vec<PathBuf>,
}

impl Private {
    pub(super) fn new(
        settings: &[PathBuf],
        backend: &BackendSettings,
        key_stores: &[PathBuf],
        tls: &[PathBuf],
        data_dir: &Path,
    ) -> Self {
        let key_stores = &[key_stores, &backend.secret_files].concat()[..];
        let data = [data_dir.to_owned(), data_dir.join(PASSWORD_FILE)];
        let secrets = settings.iter().filter(|file| holds_secret(file, &backend.connections));
        let secrets = secrets.chain(tls.iter().filter(|file| !is_certificate(file))).chain(key_stores).chain(&data);
        Self { secrets: secrets.cloned().collect(), files: [settings, key_stores, tls, &data].concat() }
    }
}

/// `connections` are further groups, which are the server's only while a back end uses them.
fn holds_secret(file: &Path, connections: &[&str]) -> bool {
    let name = file.to_string_lossy();
    // With no format, it is one value of a `configtree:`.
    let Some(format) = Format::from_path(&name) else { return ends_like_a_secret(&simplified(&name)) };
    let parsed = fs::read(file).ok().and_then(|bytes| confluo_env::parse(format, &bytes, Charset::default()).ok());
    parsed.is_none_or(|parsed| {
        let mut properties = parsed.documents().iter().flat_map(|document| document.iter());
        properties.any(|(key, property)| is_secret(key, &property.value.to_text(), connections))
    })
}

fn is_secret(key: &str, value: &str, connections: &[&str]) -> bool {
    let key = simplified(key);
    let is_elsewhere = value.is_empty() || (value.starts_with("${") && value.ends_with('}') && !value.contains(':'));
    let has_login = || {
        let is_address = key.ends_with("uri") || key.ends_with("url");
        is_address
            && (value.contains("password=")
                || value.contains("://") && !value.starts_with("ssh") && value.contains('@'))
    };
    GROUPS.iter().chain(connections).any(|group| key.starts_with(&simplified(group)))
        && !is_elsewhere
        && (ends_like_a_secret(&key) || has_login())
}

fn ends_like_a_secret(key: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

/// The same for every way to spell a key.
fn simplified(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_certificate(file: &Path) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.contains("CERTIFICATE-----") && !text.contains("PRIVATE KEY"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_keys_and_passwords_are_secrets() {
        for (key, value, wanted) in [
            ("encrypt.key", "k", true),
            ("encrypt.keyStore.password", "${PASSWORD:fallback}", true),
            ("confluo.encrypt.previous[0].key", "k", true),
            ("spring.cloud.config.server.git.repos.a.private-key", "k", true),
            ("spring.cloud.config.server.git.uri", "https://token@git.example/a", true),
            ("spring.cloud.config.server.git.uri", "git@git.example:a", false),
            ("spring.cloud.config.server.git.password", "${TOKEN}", false),
            ("spring.datasource.password", "an application's", false),
        ] {
            assert_eq!(is_secret(key, value, &[]), wanted, "{key}={value}");
        }
    }
}
