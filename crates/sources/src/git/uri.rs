//! Repository addresses: their forms, their placeholders, and what may be shown of them.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;

use crate::SourceError;
use crate::search::{APPLICATION, LABEL, PROFILE, check_placeholders};

/// The longest request text that is put into an address.
const MAX_PIECE: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    File,
    Git,
    Http,
    Https,
    Ssh,
}

impl Scheme {
    pub(super) fn default_port(self) -> u16 {
        match self {
            Self::File => 0,
            Self::Git => 9418,
            Self::Http => 80,
            Self::Https => 443,
            Self::Ssh => 22,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Uri {
    pub(super) scheme: Scheme,
    /// In lower case, without brackets. Empty for a local repository.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) user: Option<SecretString>,
    pub(super) password: Option<SecretString>,
    /// All that comes before the path, as written but without credentials. An SSH user is not one.
    origin: String,
    path: String,
}

impl Uri {
    /// No error repeats any of the text, which may hold a password.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_end_matches('/');
        if text.is_empty() || text.contains(char::is_control) {
            return Err("it is empty or holds a control character".to_owned());
        }
        let uri = if let Some(path) = text.strip_prefix("file://") {
            Self::local("file://", path)
        } else if let Some(path) = text.strip_prefix("file:") {
            Self::local("file:", path)
        } else if let Some((name, rest)) = text.split_once("://") {
            let scheme = match name.to_ascii_lowercase().as_str() {
                "git" => Scheme::Git,
                "http" => Scheme::Http,
                "https" => Scheme::Https,
                "ssh" | "git+ssh" | "ssh+git" => Scheme::Ssh,
                _ => return Err("the scheme must be file, git, http, https or ssh".to_owned()),
            };
            let (authority, path) = rest.split_at(rest.find('/').ok_or("it has no path")?);
            Self::remote(scheme, &format!("{}://", name.to_ascii_lowercase()), authority, path)?
        } else {
            // `user@host:path`, told from a local path by a colon before any slash.
            let head = text.split('/').next().unwrap_or(text);
            match head.rfind(':') {
                Some(colon) => {
                    let uri = Self::remote(Scheme::Ssh, "", &text[..colon], &text[colon + 1..])?;
                    if uri.port != Scheme::Ssh.default_port() {
                        return Err("write it as ssh://user@host:port/path to give a port".to_owned());
                    }
                    Self { origin: format!("{}:", uri.origin), ..uri }
                }
                None => Self::local("", text),
            }
        };
        check_placeholders(&uri.path)?;
        Ok(uri)
    }

    fn local(origin: &str, path: &str) -> Self {
        let (origin, path) = (origin.to_owned(), path.to_owned());
        Self { scheme: Scheme::File, host: String::new(), port: 0, user: None, password: None, origin, path }
    }

    fn remote(scheme: Scheme, prefix: &str, authority: &str, path: &str) -> Result<Self, String> {
        if authority.contains('{') {
            return Err("placeholders may stand only in its path".to_owned());
        }
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (host, port) = match address.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
            Some((host, port)) => (host, port.parse().ok()),
            None => (address, Some(scheme.default_port())),
        };
        let Some(port) = port.filter(|_| is_host(host)) else {
            return Err("its host or port is not valid; a `/` in a password must be written %2F".to_owned());
        };
        let shown_user = if scheme == Scheme::Ssh && !user.is_empty() { format!("{user}@") } else { String::new() };
        let secret = |text: &str| (!text.is_empty()).then(|| decode(text).into());
        Ok(Self {
            scheme,
            host: bare_host(host),
            port,
            user: secret(user),
            password: secret(password),
            origin: format!("{prefix}{shown_user}{address}"),
            path: path.to_owned(),
        })
    }

    /// The address without credentials, which is both shown and connected to.
    pub(super) fn name(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    /// Where a local repository is.
    pub(super) fn local_path(&self) -> PathBuf {
        let path = PathBuf::from(if self.origin.is_empty() { self.path.clone() } else { decode(&self.path) });
        std::path::absolute(&path).unwrap_or(path)
    }

    pub(super) fn has_placeholder(&self) -> bool {
        self.path.contains('{')
    }

    pub(super) fn contains(&self, placeholder: &str) -> bool {
        self.path.contains(placeholder)
    }

    pub(super) fn expand(&self, application: &str, profile: &str, label: &str) -> Result<Self, SourceError> {
        let mut path = self.path.clone();
        for (placeholder, value) in [(APPLICATION, application), (PROFILE, profile), (LABEL, label)] {
            if !self.contains(placeholder) {
                continue;
            }
            // Where the operator left a remote's whole path open, `organisation/repository` may fill it.
            let is_whole = self.path.trim_start_matches('/').trim_end_matches(".git") == placeholder;
            let pieces = if is_whole && self.scheme != Scheme::File { usize::MAX } else { 1 };
            if value.len() > MAX_PIECE || !value.splitn(pieces, '/').all(is_plain) {
                return Err(SourceError::BadRequest(format!("{value:?} cannot be part of a repository's address")));
            }
            path = path.replace(placeholder, value);
        }
        Ok(Self { path, ..self.clone() })
    }

    /// Resolves a submodule's address, which is relative to this one if it starts with `./` or `../`.
    pub(super) fn join(&self, url: &str) -> Result<Self, String> {
        if !url.starts_with("./") && !url.starts_with("../") {
            return Self::parse(url);
        }
        let base =
            if self.scheme == Scheme::File { self.local_path().display().to_string() } else { self.path.clone() };
        let mut segments: Vec<_> = base.split('/').collect();
        for segment in url.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
            if segment != ".." {
                segments.push(segment);
            } else if segments.pop().is_none_or(str::is_empty) {
                return Err("it climbs above the host".to_owned());
            }
        }
        let origin = if self.scheme == Scheme::File { "" } else { &self.origin };
        let joined = Self::parse(&format!("{origin}{}", segments.join("/")))?;
        Ok(Self { user: self.user.clone(), password: self.password.clone(), ..joined })
    }
}

pub(super) fn is_host(host: &str) -> bool {
    let (name, allowed) = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => (address, ":."),
        None => (host, "-._"),
    };
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || allowed.contains(c))
}

pub(super) fn bare_host(host: &str) -> String {
    host.trim_matches(['[', ']']).to_ascii_lowercase()
}

/// Whether text means nothing but itself in a URL, a path or a remote command.
fn is_plain(piece: &str) -> bool {
    piece.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && !piece.contains("..")
        && piece.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+,".contains(c))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn names_hold_no_credentials() {
        for (text, name, host, port) in [
            ("https://me:p%40ss@Git.example/a/b.git/", "https://Git.example/a/b.git", "git.example", 443),
            ("http://token@[::1]:81/a", "http://[::1]:81/a", "::1", 81),
            ("ssh://git:pw@example:2222/a", "ssh://git@example:2222/a", "example", 2222),
            ("git@example:a/b.git", "git@example:a/b.git", "example", 22),
            ("file:///srv/a", "file:///srv/a", "", 0),
            ("./a:b", "./a:b", "", 0),
        ] {
            let uri = Uri::parse(text).unwrap();
            assert_eq!((uri.name().as_str(), uri.host.as_str(), uri.port), (name, host, port));
        }
        assert_eq!(Uri::parse("https://me:p%40ss@example/a").unwrap().password.unwrap().expose_secret(), "p@ss");
    }

    #[test]
    fn relative_addresses_start_from_the_repository() {
        for (base, url, joined) in [
            ("https://example/team/a.git", "../b.git", "https://example/team/b.git"),
            ("git@example:team/a.git", "../../other/b", "git@example:other/b"),
            ("file:///srv/a", "./b", "/srv/a/b"),
        ] {
            assert_eq!(Uri::parse(base).unwrap().join(url).unwrap().name(), joined);
        }
        assert!(Uri::parse("https://example/a").unwrap().join("../../elsewhere/b").is_err());
    }
}
