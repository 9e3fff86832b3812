//! Users for whom an identity provider vouches.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

use super::login::FAILURE_DELAY;
use super::throttle::Admission;
use super::{Access, AccessError, AuthError, Caller, Directory, Edit, MAX_PASSWORD, PasswordHash, token};
use crate::audit::Actor;

/// Who a user is elsewhere. It keeps a name from passing to somebody else who has come to be called so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// `oidc` or `ldap`.
    pub provider: String,
    /// The provider's own key for the person.
    pub subject: String,
}

/// What a provider has said of somebody.
#[derive(Debug)]
pub struct Vouched {
    /// The user's name here.
    pub name: String,
    /// Who that is there.
    pub identity: Identity,
    /// The roles that their groups give.
    pub roles: BTreeSet<String>,
    /// All roles that some group gives. The others are an administrator's to give and take.
    pub mapped: BTreeSet<String>,
}

impl Access {
    /// Creates the user or brings their roles up to date. Somebody whose groups give no role is refused.
    pub async fn welcome(&self, vouched: &Vouched, client: IpAddr) -> Result<Caller, AccessError> {
        let Vouched { name, identity, roles, .. } = vouched;
        let detail = format!("user {name} of {} has the roles {:?}", identity.provider, Vec::from_iter(roles));
        let note = Actor { address: Some(client), ..Actor::server() }.note("access.provision", &detail);
        self.roster.update(&self.store, note, |directory| provision(directory, vouched)).await?;
        let account = self.roster.account(name).filter(|_| !roles.is_empty());
        account.map(Caller).ok_or_else(|| AccessError::Invalid(format!("no group of {name} gives a role here")))
    }

    /// Whether a password for this name is this server's own to check.
    pub fn knows_password_of(&self, name: &str) -> bool {
        self.client_user_named(name).is_some()
            || self.roster.directory().users.get(name).is_some_and(|user| user.identity.is_none())
    }

    /// Has `check` try a password elsewhere, under the same limits on guessing as here. It gives `None` for a wrong one.
    pub async fn check_elsewhere<T, E: From<AuthError>>(
        &self,
        (name, password): (&str, &str),
        client: IpAddr,
        check: impl Future<Output = Result<Option<T>, E>>,
    ) -> Result<T, E> {
        // It may be changed there at any time, so a password is remembered as wrong for a minute only.
        let (attempt, began) =
            (self.throttle.attempt(client, &name.to_lowercase(), Some(token::now() / 60), password), Instant::now());
        if self.throttle.admit(&attempt).map_err(AuthError::throttled)? == Admission::Charged {
            let outcome = if (1..=MAX_PASSWORD).contains(&password.len()) { check.await } else { Ok(None) };
            self.throttle.settle(&attempt, !matches!(outcome, Ok(None)));
            if let Some(found) = outcome? {
                return Ok(found);
            }
        }
        tracing::info!(%client, "login failed");
        sleep_until(began + FAILURE_DELAY).await;
        Err(AuthError::Invalid.into())
    }
}

fn provision(
    directory: &mut Directory,
    Vouched { name, identity, roles, mapped }: &Vouched,
) -> Result<(), AccessError> {
    match directory.users.get(name) {
        Some(user) if user.identity.as_ref() != Some(identity) => {
            return Err(AccessError::Exists(format!("another user named {name}")));
        }
        Some(_) => {}
        None if roles.is_empty() => return Ok(()),
        // Nobody ever learns this password. Sessions are signed over its hash.
        None => directory.apply(&Edit::CreateUser { name: name.clone(), password: PasswordHash::generate().1 })?,
    }
    let user = directory.users.entry(name.clone()).or_default();
    user.identity = Some(identity.clone());
    user.roles.retain(|role| !mapped.contains(role));
    if roles.is_empty() {
        user.tokens.clear();
    }
    roles.iter().try_for_each(|role| directory.apply(&Edit::Bind { user: name.clone(), role: role.clone() }))
}
