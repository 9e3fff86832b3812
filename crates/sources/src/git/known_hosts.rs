//! The keys that an SSH server may present.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use parking_lot::Mutex;

use super::uri::{Scheme, Uri};
use super::{GitSettings, files};
use crate::search::matches;

const KEY_TYPES: [&str; 5] =
    ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa"];

/// Decodes the `host-key` setting: base64, perhaps after its type or as a whole line of `known_hosts`.
pub(super) fn parse_host_key(text: &str) -> Result<Vec<u8>, String> {
    let mut keys = text.split_whitespace().filter_map(|word| STANDARD.decode(word).ok());
    keys.find(|key| key_type(key).is_some())
        .ok_or_else(|| format!("expected base64 of one of {}", KEY_TYPES.join(", ")))
}

/// A key starts with the name of its type, after that name's length.
fn key_type(key: &[u8]) -> Option<&'static str> {
    KEY_TYPES.into_iter().find(|name| key.get(4..).is_some_and(|rest| rest.starts_with(name.as_bytes())))
}

/// What is known of one server.
pub(super) struct KnownKeys {
    /// The server as `known_hosts` spells it.
    server: String,
    trusted: Vec<Vec<u8>>,
    revoked: Vec<Vec<u8>>,
}

impl KnownKeys {
    /// Reads the files anew, so that a changed key needs no restart.
    pub(super) fn load(settings: &GitSettings, uri: &Uri) -> Result<Self, String> {
        let is_usual_port = uri.port == Scheme::Ssh.default_port();
        let server = if is_usual_port { uri.host.clone() } else { format!("[{}]:{}", uri.host, uri.port) };
        let mut known = Self { server, trusted: Vec::new(), revoked: Vec::new() };
        known.trusted.extend(settings.host_key.as_deref().map(parse_host_key).transpose()?);
        if let Some(path) = &settings.known_hosts_file {
            known.add(&fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?);
        } else if settings.host_key.is_none() && !settings.ignore_local_ssh_settings {
            let own = std::env::home_dir().map(|home| home.join(".ssh/known_hosts"));
            let paths = own.into_iter().chain([PathBuf::from("/etc/ssh/ssh_known_hosts")]);
            paths.filter_map(|path| fs::read(path).ok()).for_each(|text| known.add(&text));
        }
        if known.trusted.is_empty() {
            return Err(format!("no host key is known for {}; set host-key or known-hosts-file", known.server));
        }
        Ok(known)
    }

    fn add(&mut self, text: &[u8]) {
        for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
            let mut words = line.split_whitespace().peekable();
            let list = match words.next_if(|word| word.starts_with(['@', '#'])) {
                None => &mut self.trusted,
                Some("@revoked") => &mut self.revoked,
                Some(_) => continue,
            };
            if let (Some(hosts), Some(key)) = (words.next(), words.nth(1))
                && names(hosts, &self.server)
            {
                list.extend(parse_host_key(key));
            }
        }
    }

    pub(super) fn verify(&self, key: &[u8]) -> Result<(), String> {
        let holds = |list: &[Vec<u8>]| list.iter().any(|known| known == key);
        if holds(&self.trusted) && !holds(&self.revoked) {
            return Ok(());
        }
        let fingerprint = STANDARD_NO_PAD.encode(digest::digest(&digest::SHA256, key));
        let kind = key_type(key).unwrap_or("unsupported");
        Err(format!("{} presented the {kind} host key SHA256:{fingerprint}, which is not trusted", self.server))
    }

    /// A server has keys of several types and presents the one that the client asks for. libgit2 asks for the types
    /// in its own `known_hosts`, so this puts ours there. Trust is still decided by [`Self::verify`] alone.
    pub(super) fn announce(&self, home: &Path) -> io::Result<()> {
        static LINES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
        let line = |key: &Vec<u8>| Some(format!("{} {} {}\n", self.server, key_type(key)?, STANDARD.encode(key)));
        let mut lines = LINES.lock();
        lines.insert(self.server.clone(), self.trusted.iter().filter_map(line).collect());
        let text: String = lines.values().map(String::as_str).collect();
        let path = home.join(".ssh/known_hosts");
        if fs::read_to_string(&path).is_ok_and(|written| written == text) {
            return Ok(());
        }
        files::create_private(&home.join(".ssh"))?;
        files::replace(&path, &text)
    }
}

/// Whether the first field of a `known_hosts` line names the server.
fn names(field: &str, server: &str) -> bool {
    if let Some((salt, hash)) = field.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
        let (Ok(salt), Ok(hash)) = (STANDARD.decode(salt), STANDARD.decode(hash)) else { return false };
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt);
        return hmac::verify(&key, server.as_bytes(), &hash).is_ok();
    }
    let field = field.to_ascii_lowercase();
    let is_excluded = field.split(',').filter_map(|each| each.strip_prefix('!')).any(|each| matches(each, server));
    !is_excluded && field.split(',').any(|each| matches(each, server))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(fill: u8) -> Vec<u8> {
        [b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), &[fill; 32]].concat()
    }

    #[test]
    fn lines_are_matched_by_name_port_pattern_and_marker() {
        let lines = [
            ("\u{feff}other,[Example]:2222", true),
            ("example", false),
            ("[ex*]:22??", true),
            ("[ex*]:2222,![example]:*", false),
            ("# [example]:2222", false),
            ("@cert-authority [example]:2222", false),
            ("|1|eTWj+Ct4VHC1iLxmzikg3Y1hq0k=|iDS5fMhelcYkTmHnFKL/ewntQtI=", true),
        ];
        for (hosts, trusted) in lines {
            let mut known = KnownKeys { server: "[example]:2222".to_owned(), trusted: vec![], revoked: vec![] };
            known.add(format!("{hosts} ssh-ed25519 {} comment\r\n", STANDARD.encode(key(1))).as_bytes());
            assert_eq!(known.verify(&key(1)).is_ok(), trusted, "{hosts}");
            assert!(known.verify(&key(2)).is_err());
            known.add(format!("@revoked * ssh-ed25519 {}", STANDARD.encode(key(1))).as_bytes());
            assert!(known.verify(&key(1)).is_err());
        }
    }
}
