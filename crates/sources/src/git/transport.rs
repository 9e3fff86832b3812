//! Reaching a remote: credentials, proxies, certificates and host keys.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use git2::{CertificateCheckStatus, Cred, CredentialType, Error, ErrorClass, ErrorCode, ProxyOptions, RemoteCallbacks};
use secrecy::{ExposeSecret, SecretString};

use super::GitSettings;
use super::known_hosts::{KnownKeys, parse_host_key};
use super::uri::{Scheme, Uri, bare_host, is_host};
use crate::{Proxy, SettingsError};

/// How long one fetch may take, however steadily it advances, and how much it may bring.
const MAX_FETCH_TIME: Duration = Duration::from_secs(600);
const MAX_FETCH_BYTES: usize = 2 << 30;
/// A remote's own words are cut to this many characters.
const MAX_MESSAGE: usize = 300;
/// Messages of libgit2 that would mislead an operator, and what they mean.
const PLAINER: [(&str, &str); 3] = [
    (
        "Unable to extract public key",
        "the SSH key cannot be read: its passphrase is wrong or missing, or it is damaged",
    ),
    ("proxy authentication required", "the proxy refused the credentials, or none are set"),
    ("syscall failure: Resource temporarily unavailable", "the TLS connection timed out"),
];

/// Refuses settings under which `uri` could not be reached safely.
pub(super) fn check_settings(settings: &GitSettings, uri: &Uri) -> Result<(), SettingsError> {
    for (key, proxy) in [("proxy.http", &settings.proxy.http), ("proxy.https", &settings.proxy.https)] {
        if proxy.as_ref().is_some_and(|proxy| !is_host(&proxy.host) || proxy.port == 0) {
            return Err(SettingsError::new(key, "needs a `host`, without a scheme, and a `port`"));
        }
    }
    proxy_for(settings, uri).map_err(|cause| SettingsError::new("proxy", cause))?;
    if uri.scheme != Scheme::Ssh {
        return Ok(());
    }
    if settings.private_key.as_ref().is_some_and(|key| !key.expose_secret().contains("PRIVATE KEY-----")) {
        return Err(SettingsError::new("private-key", "expected the text of a key in PEM or OpenSSH format"));
    }
    if let Some(key) = &settings.host_key {
        parse_host_key(key).map_err(|cause| SettingsError::new("host-key", cause))?;
    }
    if let Some(path) = &settings.known_hosts_file {
        let unreadable = |error| SettingsError::new("known-hosts-file", format!("{}: {error}", path.display()));
        std::fs::File::open(path).map_err(unreadable)?;
    }
    let cause = "host keys are always verified: set `host-key` or `known-hosts-file` (`ssh-keyscan` prints the keys)";
    match (&settings.host_key, &settings.known_hosts_file) {
        (None, None) if !settings.strict_host_key_checking => {
            Err(SettingsError::new("strict-host-key-checking", cause))
        }
        (None, None) if settings.ignore_local_ssh_settings => {
            Err(SettingsError::new("ignore-local-ssh-settings", cause))
        }
        _ => Ok(()),
    }
}

fn proxy_for<'a>(settings: &'a GitSettings, uri: &Uri) -> Result<Option<&'a Proxy>, &'static str> {
    match uri.scheme {
        Scheme::Https => Ok(settings.proxy.for_host(true, &uri.host)),
        // libgit2 would silently go round the proxy.
        Scheme::Http if settings.proxy.for_host(false, &uri.host).is_some() => {
            Err("only `https:` repositories can be reached through a proxy; use one, or set `non-proxy-hosts`")
        }
        _ => Ok(None),
    }
}

/// One way to prove who we are.
enum Login<'a> {
    InlineKey(&'a SecretString),
    Agent,
    KeyFile(PathBuf),
    Password,
}

/// What one contact with a remote needs.
pub(super) struct Transport<'a> {
    settings: &'a GitSettings,
    uri: &'a Uri,
    known_keys: Option<KnownKeys>,
    deadline: Instant,
    /// Why a callback stopped the contact. libgit2 replaces some of these messages with its own.
    objection: RefCell<Option<String>>,
}

impl<'a> Transport<'a> {
    pub(super) fn new(settings: &'a GitSettings, uri: &'a Uri, ssh_home: &Path) -> Result<Self, String> {
        let known_keys = (uri.scheme == Scheme::Ssh).then(|| KnownKeys::load(settings, uri)).transpose()?;
        if let Some(keys) = &known_keys {
            keys.announce(ssh_home).map_err(|error| format!("{}: {error}", ssh_home.display()))?;
        }
        Ok(Self { settings, uri, known_keys, deadline: Instant::now() + MAX_FETCH_TIME, objection: RefCell::default() })
    }

    pub(super) fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        // Each is tried once, or libgit2 would ask for ever.
        let mut logins = self.logins().into_iter();
        callbacks.credentials(move |url, _, allowed| self.next_credential(&mut logins, url, allowed));
        callbacks.certificate_check(|certificate, host| match (certificate.as_hostkey(), &self.known_keys) {
            (Some(presented), Some(known)) if bare_host(host) == self.uri.host => {
                let verdict = known.verify(presented.hostkey().unwrap_or_default());
                verdict.map(|()| CertificateCheckStatus::CertificateOk).map_err(|cause| self.object(cause))
            }
            (Some(_), _) => Err(self.object(format!("no host key is known for {host}"))),
            (None, _) if self.settings.skip_ssl_validation => Ok(CertificateCheckStatus::CertificateOk),
            (None, _) => Ok(CertificateCheckStatus::CertificatePassthrough),
        });
        callbacks.transfer_progress(|progress| self.may_go_on(progress.received_bytes()));
        callbacks.sideband_progress(|_| self.may_go_on(0));
        callbacks
    }

    fn may_go_on(&self, received: usize) -> bool {
        let within_limits = received <= MAX_FETCH_BYTES && Instant::now() < self.deadline;
        if !within_limits {
            self.object(format!("the fetch passed {} GiB or {} s", MAX_FETCH_BYTES >> 30, MAX_FETCH_TIME.as_secs()));
        }
        within_limits
    }

    fn object(&self, cause: String) -> Error {
        let error = Error::new(ErrorCode::User, ErrorClass::Callback, &cause);
        self.objection.replace(Some(cause));
        error
    }

    fn user(&self) -> Option<&str> {
        self.settings.username.as_deref().or(self.uri.user.as_ref().map(ExposeSecret::expose_secret))
    }

    fn password(&self) -> Option<&str> {
        self.settings.password.as_ref().or(self.uri.password.as_ref()).map(ExposeSecret::expose_secret)
    }

    fn logins(&self) -> Vec<Login<'a>> {
        let mut logins = Vec::new();
        let is_ssh = self.uri.scheme == Scheme::Ssh;
        logins.extend(self.settings.private_key.iter().filter(|_| is_ssh).map(Login::InlineKey));
        if is_ssh && !self.settings.ignore_local_ssh_settings {
            logins.extend(
                std::env::var_os("SSH_AUTH_SOCK").filter(|path| Path::new(path).exists()).map(|_| Login::Agent),
            );
            let keys =
                ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| Some(std::env::home_dir()?.join(".ssh").join(name)));
            logins.extend(keys.into_iter().flatten().filter(|path| path.exists()).map(Login::KeyFile));
        }
        // Over HTTP, a token may stand alone as the user.
        if self.password().is_some() || (!is_ssh && self.user().is_some()) {
            logins.push(Login::Password);
        }
        logins
    }

    fn next_credential(
        &self,
        logins: &mut impl Iterator<Item = Login<'a>>,
        url: &str,
        allowed: CredentialType,
    ) -> Result<Cred, Error> {
        let is_ssh = self.uri.scheme == Scheme::Ssh;
        if !is_ssh && !Uri::parse(url).is_ok_and(|asking| asking.host == self.uri.host) {
            return Err(self.object("another host asked for the credentials".to_owned()));
        }
        let ssh_user = self.uri.user.as_ref().filter(|_| is_ssh).map(ExposeSecret::expose_secret);
        let user = ssh_user.or(self.user()).unwrap_or("git");
        if allowed.contains(CredentialType::USERNAME) {
            return Cred::username(user);
        }
        let passphrase = self.settings.passphrase.as_ref().map(ExposeSecret::expose_secret);
        let needs = |login: &Login<'_>| match login {
            Login::Password => CredentialType::USER_PASS_PLAINTEXT,
            _ => CredentialType::SSH_KEY,
        };
        match logins.find(|login| allowed.contains(needs(login))) {
            Some(Login::InlineKey(key)) => {
                // A key pasted into YAML often keeps its indentation.
                let lines: Vec<_> = key.expose_secret().trim().lines().map(str::trim).chain([""]).collect();
                Cred::ssh_key_from_memory(user, None, &lines.join("\n"), passphrase)
            }
            Some(Login::Agent) => Cred::ssh_key_from_agent(user),
            Some(Login::KeyFile(path)) => Cred::ssh_key(user, None, &path, passphrase),
            Some(Login::Password) => Cred::userpass_plaintext(user, self.password().unwrap_or_default()),
            None if self.logins().is_empty() => {
                Err(self.object("it asks for credentials, and none are set".to_owned()))
            }
            None => Err(self.object("it refused the credentials".to_owned())),
        }
    }

    pub(super) fn proxy(&self) -> Result<ProxyOptions<'static>, Error> {
        let mut options = ProxyOptions::new();
        if let Some(proxy) = proxy_for(self.settings, self.uri).map_err(Error::from_str)? {
            options.url(&proxy.url())?;
        }
        Ok(options)
    }

    /// Why the contact failed, on one line and without credentials.
    pub(super) fn explain(&self, error: &Error) -> String {
        let plainer = PLAINER.iter().find(|(phrase, _)| error.message().contains(phrase)).map(|(_, plain)| *plain);
        let mut message = self.objection.take().unwrap_or_else(|| plainer.unwrap_or(error.message()).to_owned());
        if let Some(password) = self.password().filter(|password| !password.is_empty()) {
            message = message.replace(password, "***");
        }
        message.trim().chars().take(MAX_MESSAGE).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}

/// Whether the remote itself said that it has no such repository. The protocols have no code for that but HTTP's.
pub(super) fn says_missing(error: &Error) -> bool {
    const PHRASES: [&str; 6] = [
        "status code: 404",
        "repository not exported",
        "no such repository",
        "does not appear to be a git repository",
        "repository not found",
        "project you were looking for could not be found",
    ];
    let message = error.message().to_ascii_lowercase();
    PHRASES.iter().any(|phrase| message.contains(phrase))
}
