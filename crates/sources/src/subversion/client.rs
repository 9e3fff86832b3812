//! Runs `svn`. Its arguments come from the settings, never from a request.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::runtime::Handle;

use super::SubversionSettings;
use crate::SettingsError;

pub(super) struct Client {
    /// With no trailing slash.
    pub(super) url: String,
    login: Option<(String, SecretString)>,
    timeout: Duration,
    runtime: Handle,
}

pub(super) struct Info {
    pub(super) revision: u64,
    /// Names the content: the repository, and the last revision that touched anything beneath the URL.
    pub(super) content: String,
}

/// "No such revision", and the codes for a path that the revision lacks.
pub(super) fn is_absence(cause: &str) -> bool {
    ["E160006", "E160013", "W170000", "E195012"].iter().any(|code| cause.contains(code))
}

impl Client {
    pub(super) fn new(settings: &SubversionSettings) -> Result<Self, SettingsError> {
        let refuse = |cause: &str| SettingsError::new("uri", cause);
        let (_, rest) = settings.uri.split_once("://").ok_or_else(|| refuse("expected the URL of a repository"))?;
        if rest.split('/').next().and_then(|it| it.rsplit_once('@')).is_some_and(|(user, _)| user.contains(':')) {
            return Err(refuse("give the password as `password`, so that it stays out of source names"));
        }
        let found = std::process::Command::new("svn").arg("--version").stdout(Stdio::null()).status();
        found.map_err(|error| refuse(&format!("this back end needs the program `svn`: {error}")))?;
        let url = match settings.uri.strip_prefix("file:///./") {
            Some(path) => {
                format!("file://{}", std::path::absolute(path).map_err(|it| refuse(&it.to_string()))?.display())
            }
            None => settings.uri.clone(),
        };
        let login = settings.username.clone().map(|user| (user, settings.password.clone().unwrap_or_default()));
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            login,
            timeout: settings.timeout.0,
            runtime: Handle::current(),
        })
    }

    /// Blocks.
    pub(super) fn info(&self, revision: &str) -> Result<Info, String> {
        let xml = self.run(&["info", "--xml"], revision, None)?;
        let document = roxmltree::Document::parse(&xml).map_err(|error| error.to_string())?;
        let element = |name| document.descendants().find(|node| node.has_tag_name(name));
        let number = |name| element(name)?.attribute("revision")?.parse::<u64>().ok();
        let id = element("uuid")
            .and_then(|uuid| uuid.text())
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_hexdigit(), "");
        let (revision, changed) = number("entry").zip(number("commit")).ok_or("`svn info` names no revision")?;
        Ok(Info { revision, content: format!("{id}-{changed}") })
    }

    /// Externals are left out, as they could name any address. Blocks.
    pub(super) fn export(&self, revision: u64, to: &Path) -> Result<(), String> {
        self.run(&["export", "--quiet", "--force", "--ignore-externals"], &revision.to_string(), Some(to)).map(drop)
    }

    fn run(&self, arguments: &[&str], revision: &str, path: Option<&Path>) -> Result<String, String> {
        let mut command = Command::new("svn");
        // In another locale, names that are not ASCII cannot be exported.
        command.args(arguments).args(["--non-interactive", "--no-auth-cache"]).env("LC_ALL", "C.UTF-8");
        if let Some((user, _)) = &self.login {
            command.args(["--password-from-stdin", "--username", user]);
        }
        command.arg("--").arg(format!("{}@{revision}", self.url)).args(path);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let work = async {
            let mut child = command.spawn()?;
            if let (Some(mut input), Some((_, password))) = (child.stdin.take(), &self.login) {
                input.write_all(format!("{}\n", password.expose_secret()).as_bytes()).await?;
            }
            child.wait_with_output().await
        };
        let done = self.runtime.block_on(async { tokio::time::timeout(self.timeout, work).await });
        let done = done.map_err(|_| format!("no answer within {} s", self.timeout.as_secs()))?;
        let done = done.map_err(|error| format!("running svn: {error}"))?;
        if !done.status.success() {
            return Err(String::from_utf8_lossy(&done.stderr).split_whitespace().collect::<Vec<_>>().join(" "));
        }
        Ok(String::from_utf8_lossy(&done.stdout).into_owned())
    }
}
