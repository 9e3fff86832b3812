//! Tokens: `name.expiry.signature`. The signature also covers the password's hash, so a new password ends them.

use std::fmt;
use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use super::account::Account;

/// What a login gives.
#[derive(Clone)]
pub struct Token {
    /// To be sent in place of the password. It is safe in a URL.
    pub text: String,
    /// How long it lasts.
    pub lifetime: Duration,
}

impl fmt::Debug for Token {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Token").field("lifetime", &self.lifetime).finish_non_exhaustive()
    }
}

impl Token {
    pub(super) fn issue(key: &hmac::Key, account: &Account, lifetime: Duration) -> Self {
        let expiry = now().saturating_add(lifetime.as_secs());
        let signature = BASE64.encode(hmac::sign(key, &message(account, expiry)));
        Self { text: format!("{}.{expiry}.{signature}", BASE64.encode(&account.name)), lifetime }
    }
}

/// What a token says, before it is believed.
pub(super) struct Claim {
    pub(super) name: String,
    pub(super) expiry: u64,
    signature: Vec<u8>,
}

impl Claim {
    pub(super) fn parse(token: &str) -> Option<Self> {
        let (name, rest) = token.split_once('.')?;
        let (expiry, signature) = rest.split_once('.')?;
        let name = String::from_utf8(BASE64.decode(name).ok()?).ok()?;
        Some(Self { name, expiry: expiry.parse().ok()?, signature: BASE64.decode(signature).ok()? })
    }

    pub(super) fn holds_for(&self, key: &hmac::Key, account: &Account) -> bool {
        now() < self.expiry && hmac::verify(key, &message(account, self.expiry), &self.signature).is_ok()
    }
}

fn message(account: &Account, expiry: u64) -> Vec<u8> {
    [&expiry.to_be_bytes(), account.password.bytes(), b"\0", account.name.as_bytes()].concat()
}

/// Seconds since 1970.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
