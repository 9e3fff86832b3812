//! From credentials to a caller: one lookup for those seen before, and the real check for the rest.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::time::{Instant, sleep_until};

use super::account::Account;
use super::password::{Fingerprint, MAX_PASSWORD, PasswordHash};
use super::throttle::Admission;
use super::token::{self, Claim, Token};
use super::{Access, AccessError, Caller, api_token};

/// The most pairs of credentials and address that are remembered as good.
pub const MAX_SEEN: usize = 65_536;
/// A wrong password is answered no sooner, so that the time does not tell whether the user exists.
pub(super) const FAILURE_DELAY: Duration = Duration::from_millis(250);

/// What a request offers as proof of who sent it.
#[derive(Clone, Copy, Hash)]
pub enum Credentials<'a> {
    /// Nothing.
    None,
    /// The value of an `Authorization` header: `Basic` or `Bearer`.
    Header(&'a [u8]),
    /// A token from a login.
    Token(&'a str),
    /// A name and its password.
    Password {
        /// The user.
        name: &'a str,
        /// The password.
        password: &'a str,
    },
}

/// Why there is no caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthError {
    /// No credentials were sent.
    #[error("a user name and password, or a token, are required")]
    Missing,
    /// They are wrong or have expired.
    #[error("the user name, password or token is wrong or has expired")]
    Invalid,
    /// The address has sent too many wrong passwords.
    #[error("too many failed logins from this address: try again in {} s", retry_after.as_secs())]
    Throttled {
        /// When the next try is allowed, in whole seconds.
        retry_after: Duration,
    },
    /// The address is not on the allow-list.
    #[error("this address is not in confluo.access.allow")]
    Address,
}

impl AuthError {
    pub(super) fn throttled(wait: Duration) -> Self {
        Self::Throttled { retry_after: Duration::from_secs(wait.as_secs() + 1) }
    }
}

/// Credentials that were good.
pub(super) struct Seen {
    account: Arc<Account>,
    expiry: Option<u64>,
}

impl Access {
    /// The caller, if these credentials were accepted from this address before and still hold. Takes no lock and
    /// allocates nothing.
    ///
    /// The address is part of the key, or a throttled guesser could test passwords against the cache at full speed.
    pub fn recognize(&self, credentials: Credentials<'_>, client: IpAddr) -> Option<Caller> {
        if let Some(anyone) = &self.anonymous {
            return self.network.admits(client).then(|| anyone.clone());
        }
        let all = self.seen.pin();
        let seen = all.get(&self.fingerprints.of((client, credentials)))?;
        let holds = seen.account.is_open() && seen.expiry.is_none_or(|expiry| token::now() < expiry);
        holds.then(|| Caller(seen.account.clone()))
    }

    /// The caller, by a full check where [`Self::recognize`] does not know them.
    pub async fn authenticate(&self, credentials: Credentials<'_>, client: IpAddr) -> Result<Caller, AuthError> {
        if let Some(caller) = self.recognize(credentials, client) {
            return Ok(caller);
        }
        if !self.network.admits(client) {
            return Err(AuthError::Address);
        }
        let seen = match credentials {
            Credentials::None => Err(AuthError::Missing),
            Credentials::Header(header) => self.check_header(header, client).await,
            Credentials::Token(token) => self.check_token(token),
            Credentials::Password { name, password } => self.check_password(name, password, client).await,
        }?;
        Ok(self.remember(credentials, client, seen))
    }

    /// [`Self::authenticate`] for a token, which never has to wait. An empty one counts as none.
    pub fn by_token(&self, token: &str, client: IpAddr) -> Result<Caller, AuthError> {
        let credentials = Credentials::Token(token);
        match self.recognize(credentials, client) {
            Some(caller) => Ok(caller),
            None if !self.network.admits(client) => Err(AuthError::Address),
            None if token.is_empty() => Err(AuthError::Missing),
            None => Ok(self.remember(credentials, client, self.check_token(token)?)),
        }
    }

    /// A token that stands for `caller` on every node, across restarts, until it expires or the password changes.
    pub fn token(&self, caller: &Caller) -> Token {
        Token::issue(&self.token_key, &caller.0, self.token_lifetime)
    }

    /// Hashes a password that somebody chose.
    pub async fn hash_password(&self, password: &str) -> Result<PasswordHash, AccessError> {
        if password.is_empty() || password.len() > MAX_PASSWORD {
            return Err(AccessError::Invalid(format!("a password is 1 to {MAX_PASSWORD} bytes long")));
        }
        let password = password.to_owned();
        self.hash(move || PasswordHash::slow(&password)).await
    }

    fn remember(&self, credentials: Credentials<'_>, client: IpAddr, seen: Seen) -> Caller {
        let caller = Caller(seen.account.clone());
        let all = self.seen.pin();
        if all.len() >= MAX_SEEN {
            all.clear();
        }
        all.insert(self.fingerprints.of((client, credentials)), seen);
        caller
    }

    async fn check_header(&self, header: &[u8], client: IpAddr) -> Result<Seen, AuthError> {
        let (scheme, value) =
            str::from_utf8(header).ok().and_then(|text| text.split_once(' ')).ok_or(AuthError::Invalid)?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return self.check_token(value.trim());
        }
        let pair = BASE64_STANDARD.decode(value.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"));
        let pair = pair.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(AuthError::Invalid)?;
        let (name, password) = pair.split_once(':').ok_or(AuthError::Invalid)?;
        self.check_password(name, password, client).await
    }

    fn check_token(&self, token: &str) -> Result<Seen, AuthError> {
        if let Some(secret) = token.strip_prefix(api_token::PREFIX).filter(|secret| !secret.contains('.')) {
            let found = self.roster.token(secret).map(|(account, expires_ms)| (account, expires_ms.div_ceil(1000)));
            let (account, expiry) = found.filter(|(_, expiry)| token::now() < *expiry).ok_or(AuthError::Invalid)?;
            return Ok(Seen { account, expiry: Some(expiry) });
        }
        let claim = Claim::parse(token).ok_or(AuthError::Invalid)?;
        let account = self.signer(&claim, &self.token_key).ok_or(AuthError::Invalid)?;
        Ok(Seen { account, expiry: Some(claim.expiry) })
    }

    /// The account for which `claim` holds.
    pub(super) fn signer(&self, claim: &Claim, key: &hmac::Key) -> Option<Arc<Account>> {
        let mut accounts =
            self.client_user_named(&claim.name).cloned().into_iter().chain(self.roster.account(&claim.name));
        accounts.find(|account| claim.holds_for(key, account))
    }

    async fn check_password(&self, name: &str, password: &str, client: IpAddr) -> Result<Seen, AuthError> {
        let began = Instant::now();
        let outcome = self.find_account(name, password, client).await;
        if let Err(error) = &outcome {
            // People type passwords into the name field, so only a real user's name is logged.
            let user = self.roster.account(name).or_else(|| self.client_user_named(name).cloned());
            let user = user.as_ref().map(|account| account.name.as_str());
            match error {
                AuthError::Invalid => tracing::info!(%client, user, "login failed"),
                _ => tracing::debug!(%client, user, "login throttled"),
            }
            sleep_until(began + FAILURE_DELAY).await;
        }
        outcome.map(|account| Seen { account, expiry: None })
    }

    async fn find_account(&self, name: &str, password: &str, client: IpAddr) -> Result<Arc<Account>, AuthError> {
        if password.len() > MAX_PASSWORD {
            return Err(AuthError::Invalid);
        }
        let stored = self.roster.account(name);
        // Waiting comes before paying, or a fleet that starts at once would use up its budget with the right password.
        let turn = match &stored {
            Some(account) => Some(account.proven.clone().lock_owned().await),
            None => None,
        };
        let attempt = self.throttle.attempt(client, name, stored.as_ref().map(|account| account.id), password);
        if self.throttle.admit(&attempt).map_err(AuthError::throttled)? == Admission::KnownWrong {
            return Err(AuthError::Invalid);
        }
        // The user from the settings may share its name with a stored one: the password tells them apart.
        let found = match (self.client_user_named(name), stored.zip(turn)) {
            (Some(account), _) if account.password.verifies(password) => Some(account.clone()),
            (_, Some((account, turn))) => self.verify(&account, turn, password).await.then_some(account),
            (_, None) => None,
        };
        self.throttle.settle(&attempt, found.is_some());
        found.ok_or(AuthError::Invalid)
    }

    async fn verify(
        &self,
        account: &Arc<Account>,
        mut proven: tokio::sync::OwnedMutexGuard<Option<Fingerprint>>,
        password: &str,
    ) -> bool {
        if !account.password.is_slow() {
            return account.password.verifies(password);
        }
        let fingerprint = self.fingerprints.of(password);
        if let Some(right) = *proven {
            return right == fingerprint;
        }
        let (account, password) = (account.clone(), password.to_owned());
        self.hash(move || {
            *proven = account.password.verifies(&password).then_some(fingerprint);
            proven.is_some()
        })
        .await
    }

    /// Runs a slow hash. The permit goes with the work, which outlives a caller that hangs up.
    async fn hash<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let permit = self.hashers.clone().acquire_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        task.await.expect("hashing does not panic")
    }

    pub(super) fn client_user_named(&self, name: &str) -> Option<&Arc<Account>> {
        self.client_user.as_ref().filter(|account| account.name == name)
    }
}
