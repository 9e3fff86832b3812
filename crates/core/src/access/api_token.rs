//! Tokens that users make for scripts. Each has a name, an end, and no more rights than its owner has at the moment.

use std::collections::BTreeSet;
use std::time::Duration;

use confluo_store::now_ms;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{Access, AccessError, Caller, Edit, Grant, MAX_HELD, PasswordHash};
use crate::audit::Actor;

/// What a token starts with, so that secret scanners can know one.
pub(super) const PREFIX: &str = "confluo_";
/// The most tokens of one user.
pub const MAX_TOKENS: usize = 100;
const MAX_DAYS: u64 = 366;

/// What is kept of a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApiToken {
    pub(super) secret: PasswordHash,
    /// What it is limited to. With none, it can do all that its owner can.
    pub grants: BTreeSet<Grant>,
    /// In milliseconds since 1970.
    pub created_ms: u64,
    /// The same.
    pub expires_ms: u64,
}

impl Access {
    /// Makes a token for `caller`, and gives the text that is never shown again.
    pub async fn create_token(
        &self,
        caller: &Caller,
        actor: &Actor,
        name: &str,
        grants: BTreeSet<Grant>,
        lifetime: Duration,
    ) -> Result<(SecretString, ApiToken), AccessError> {
        if !self.is_stored_user(caller) {
            return Err(AccessError::Invalid("only a stored user who has signed in can make a token".into()));
        }
        if !(1..=MAX_DAYS * 86_400).contains(&lifetime.as_secs()) || grants.len() > MAX_HELD {
            let rule = format!("a token lasts from one second to {MAX_DAYS} days, and has at most {MAX_HELD} grants");
            return Err(AccessError::Invalid(rule));
        }
        let ((text, secret), created_ms) = (PasswordHash::generate(), now_ms());
        let token = ApiToken { secret, grants, created_ms, expires_ms: created_ms + lifetime.as_secs() * 1000 };
        let edit = Edit::CreateToken { user: caller.name().to_owned(), name: name.to_owned(), token: token.clone() };
        self.edit(actor, &[edit]).await?;
        Ok((format!("{PREFIX}{}", text.expose_secret()).into(), token))
    }

    /// Whether this is the user of that name in the directory: not a token, and not the clients' user, who may share it.
    pub fn is_stored_user(&self, caller: &Caller) -> bool {
        self.roster.account(caller.name()).is_some_and(|account| account.id == caller.id())
    }
}
