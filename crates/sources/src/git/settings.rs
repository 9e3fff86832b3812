//! The settings under `spring.cloud.config.server.git`.

use std::path::PathBuf;

use indexmap::IndexMap;
use secrecy::SecretString;
use serde::Deserialize;

use crate::ProxySettings;

/// The default repository, or one entry of its `repos`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct GitSettings {
    /// Where the repository is. It may hold placeholders, and a password.
    pub uri: Option<SecretString>,
    /// Folders searched after the root, with placeholders and wildcards.
    pub search_paths: Vec<String>,
    /// The label of a request that names none.
    pub default_label: String,
    /// Serve `master` where there is no `main`.
    pub try_master_branch: bool,
    /// Skip the labels of a list that do not exist.
    pub continue_on_multiple_label_failure: bool,
    /// Seconds between fetches. With 0 every request checks, and below 0 none but the first.
    pub refresh_rate: i64,
    /// Seconds that a remote may stay silent.
    pub timeout: u32,
    /// Fetch before the server is ready.
    pub clone_on_start: bool,
    /// Fetch submodules and serve their files.
    pub clone_submodules: bool,
    /// Further hosts, as `host` or `host:port`, that submodules may be fetched from with the same credentials.
    pub submodule_hosts: Vec<String>,
    /// Trust the kernel's file events for a local repository where they are exact. Without them, requests read its refs.
    pub watch: bool,
    /// The rank among several back ends; lower wins.
    pub order: Option<i32>,

    /// Other repositories by name. The first whose pattern matches serves the request alone.
    pub repos: IndexMap<String, GitSettings>,
    /// In `repos`: the `application/profile` patterns to match. The default is the entry's name.
    pub pattern: Vec<String>,

    /// The user for HTTP and SSH.
    pub username: Option<String>,
    /// The password or token of `username`.
    pub password: Option<SecretString>,
    /// Accept any TLS certificate.
    pub skip_ssl_validation: bool,
    /// Proxies for HTTPS.
    pub proxy: ProxySettings,

    /// Use neither the SSH agent nor `~/.ssh`.
    pub ignore_local_ssh_settings: bool,
    /// The text of an SSH private key.
    pub private_key: Option<SecretString>,
    /// The passphrase of the SSH key.
    pub passphrase: Option<SecretString>,
    /// The SSH server's public key, in base64.
    pub host_key: Option<String>,
    /// The type of `host_key`, which the key itself also tells.
    pub host_key_algorithm: Option<String>,
    /// A file of SSH servers' public keys, in OpenSSH's format.
    pub known_hosts_file: Option<PathBuf>,
    /// Host keys are always verified, so `false` is an error unless one of the two settings above gives the key.
    pub strict_host_key_checking: bool,

    /// Has no effect: fetched objects are kept in the data directory.
    pub basedir: Option<String>,
    /// Has no effect: there is no working copy.
    pub force_pull: Option<bool>,
    /// Has no effect: deleted branches are always dropped.
    pub delete_untracked_branches: Option<bool>,
    /// Has no effect: keys are tried first, then the password.
    pub preferred_authentications: Option<String>,
    /// Has no effect: an entry of `repos` is known by its key.
    pub name: Option<String>,
}

impl Default for GitSettings {
    fn default() -> Self {
        Self {
            uri: None,
            search_paths: Vec::new(),
            default_label: super::labels::MAIN.to_owned(),
            try_master_branch: true,
            continue_on_multiple_label_failure: false,
            refresh_rate: 0,
            timeout: 5,
            clone_on_start: false,
            clone_submodules: false,
            submodule_hosts: Vec::new(),
            watch: true,
            order: None,
            repos: IndexMap::new(),
            pattern: Vec::new(),
            username: None,
            password: None,
            skip_ssl_validation: false,
            proxy: ProxySettings::default(),
            ignore_local_ssh_settings: false,
            private_key: None,
            passphrase: None,
            host_key: None,
            host_key_algorithm: None,
            known_hosts_file: None,
            strict_host_key_checking: true,
            basedir: None,
            force_pull: None,
            delete_untracked_branches: None,
            preferred_authentications: None,
            name: None,
        }
    }
}

impl GitSettings {
    /// The settings that were given and mean nothing here.
    pub fn ignored(&self) -> Vec<String> {
        let given = [
            ("basedir", self.basedir.is_some()),
            ("force-pull", self.force_pull.is_some()),
            ("delete-untracked-branches", self.delete_untracked_branches.is_some()),
            ("preferred-authentications", self.preferred_authentications.is_some()),
            ("strict-host-key-checking", !self.strict_host_key_checking),
            ("name", self.name.is_some()),
        ];
        let mut keys: Vec<_> = given.iter().filter(|(_, given)| *given).map(|(key, _)| (*key).to_owned()).collect();
        for (id, entry) in &self.repos {
            keys.extend(entry.ignored().iter().map(|key| format!("repos.{id}.{key}")));
        }
        keys
    }

    /// An entry of `repos`, with what it inherits. Spring looks SSH settings up by host, so those pass only to an
    /// entry on the same host.
    pub(super) fn inheriting(&self, parent: &Self, same_host: bool) -> Self {
        let mut entry = self.clone();
        if entry.username.is_none() {
            entry.username.clone_from(&parent.username);
            entry.password = entry.password.or_else(|| parent.password.clone());
        }
        entry.passphrase = entry.passphrase.or_else(|| parent.passphrase.clone());
        entry.skip_ssl_validation |= parent.skip_ssl_validation;
        entry.ignore_local_ssh_settings |= parent.ignore_local_ssh_settings;
        if entry.refresh_rate == 0 {
            entry.refresh_rate = parent.refresh_rate;
        }
        if same_host {
            entry.private_key = entry.private_key.or_else(|| parent.private_key.clone());
            if entry.host_key.is_none() && entry.known_hosts_file.is_none() {
                entry.host_key.clone_from(&parent.host_key);
                entry.known_hosts_file.clone_from(&parent.known_hosts_file);
            }
        }
        entry
    }
}
