//! How each Git host marks, signs and words its webhooks.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use base64::Engine;
use http::HeaderMap;
use serde_json::Value;

/// How old a signed timestamp of Gitee's may be.
const GITEE_WINDOW_MS: u64 = 3_600_000;
/// Stands for a push whose files are not listed.
const ANY_FILE: &str = "application.yml";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Provider {
    GitHub,
    GitLab,
    Gogs,
    Gitee,
    Gitea,
    Bitbucket,
}

impl Provider {
    /// Those whose header the request has.
    pub(super) fn of(headers: &HeaderMap) -> impl Iterator<Item = Self> {
        let all = [Self::Gitea, Self::Gogs, Self::GitHub, Self::GitLab, Self::Gitee, Self::Bitbucket];
        all.into_iter().filter(|provider| provider.event(headers).is_some())
    }

    fn event(self, headers: &HeaderMap) -> Option<&str> {
        let name = match self {
            Self::GitHub => "x-github-event",
            Self::GitLab => "x-gitlab-event",
            Self::Gogs => "x-gogs-event",
            Self::Gitee => "x-git-oschina-event",
            Self::Gitea => "x-gitea-event",
            Self::Bitbucket => "x-event-key",
        };
        headers.get(name)?.to_str().ok()
    }

    pub(super) fn verifies(self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let signs = |mac: Option<&str>| {
            mac.and_then(|mac| hex::decode(mac).ok()).is_some_and(|mac| hmac::verify(&key, body, &mac).is_ok())
        };
        let is_secret = |token: &str| verify_slices_are_equal(token.as_bytes(), secret.as_bytes()).is_ok();
        match self {
            Self::GitHub => signs(header("x-hub-signature-256").strip_prefix("sha256=")),
            Self::Bitbucket => signs(header("x-hub-signature").strip_prefix("sha256=")),
            Self::Gogs => signs(Some(header("x-gogs-signature"))),
            Self::Gitea => signs(Some(header("x-gitea-signature"))),
            Self::GitLab => is_secret(header("x-gitlab-token")),
            Self::Gitee => {
                let (token, time) = (header("x-gitee-token"), header("x-gitee-timestamp"));
                let now = jiff::Timestamp::now().as_millisecond();
                let is_recent = time.parse().is_ok_and(|time: i64| time.abs_diff(now) <= GITEE_WINDOW_MS);
                let mac = percent_encoding::percent_decode_str(token).collect::<Vec<_>>();
                let mac = base64::engine::general_purpose::STANDARD.decode(mac).unwrap_or_default();
                is_secret(token)
                    || is_recent && hmac::verify(&key, format!("{time}\n{secret}").as_bytes(), &mac).is_ok()
            }
        }
    }

    /// The files that a push has touched, or `None` for any other event.
    pub(super) fn paths<'a>(self, headers: &HeaderMap, json: &'a Value) -> Option<Vec<&'a str>> {
        match (self, self.event(headers)?) {
            (Self::Bitbucket, "repo:push" | "pullrequest:fulfilled" | "repo:refs_changed" | "pr:merged") => {
                Some(vec![ANY_FILE])
            }
            (Self::Gitea, "push") => Some(vec![ANY_FILE]),
            (Self::GitHub | Self::Gogs, "push") | (Self::GitLab | Self::Gitee, "Push Hook" | "Tag Push Hook") => {
                let commits = json["commits"].as_array().into_iter().flatten();
                let lists = commits.flat_map(|commit| ["added", "removed", "modified"].map(|list| &commit[list]));
                Some(lists.flat_map(super::texts).collect())
            }
            _ => None,
        }
    }
}
