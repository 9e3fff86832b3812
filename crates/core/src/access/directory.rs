//! Users and roles, and the edits that change them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::api_token::{ApiToken, MAX_TOKENS};
use super::external::Identity;
use super::grant::{Grant, Right};
use super::password::PasswordHash;
use super::{ADMIN_ROLE, AccessError};

/// The longest name of a user or role, in bytes.
pub const MAX_NAME: usize = 128;
/// The most users, and the most roles.
pub const MAX_HOLDERS: usize = 10_000;
/// The most grants of one user or role, and the most roles of one user.
pub const MAX_HELD: usize = 1_000;

/// All users and roles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directory {
    /// By name.
    pub users: BTreeMap<String, User>,
    /// By name.
    pub roles: BTreeMap<String, Role>,
}

/// Somebody who can sign in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// `None` while the settings give the password.
    pub(super) password: Option<PasswordHash>,
    /// The user's roles.
    pub roles: BTreeSet<String>,
    /// The user's own grants.
    pub grants: BTreeSet<Grant>,
    /// Who the user is at an identity provider, which then is the only way to sign in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The user's API tokens, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tokens: BTreeMap<String, ApiToken>,
}

/// Grants that several users can hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role {
    /// The grants.
    pub grants: BTreeSet<Grant>,
}

/// Who holds a grant.
#[derive(Clone, Debug)]
pub enum Holder {
    /// A user, by name.
    User(String),
    /// A role, by name. Its first grant or user creates it.
    Role(String),
}

/// One change to the [`Directory`]. Adding what is there changes nothing; taking what is not there is an error, so
/// that a mistyped revocation does not pass for done.
#[derive(Clone, Debug)]
pub enum Edit {
    CreateUser { name: String, password: PasswordHash },
    SetPassword { name: String, password: PasswordHash },
    DeleteUser { name: String },
    DeleteRole { name: String },
    Bind { user: String, role: String },
    Unbind { user: String, role: String },
    Grant { to: Holder, grant: Grant },
    Revoke { from: Holder, grant: Grant },
    CreateToken { user: String, name: String, token: ApiToken },
    RevokeToken { user: String, name: String },
}

impl Directory {
    /// The user's own grants and those of their roles.
    pub fn grants_of<'a>(&'a self, user: &'a User) -> impl Iterator<Item = &'a Grant> {
        user.grants
            .iter()
            .chain(user.roles.iter().filter_map(|role| self.roles.get(role)).flat_map(|role| &role.grants))
    }

    pub(super) fn all_grants(&self) -> impl Iterator<Item = &Grant> {
        self.users.values().flat_map(|user| &user.grants).chain(self.roles.values().flat_map(|role| &role.grants))
    }

    /// A provider's users do not count, since they cannot sign in while it is down.
    pub(super) fn has_administrator(&self) -> bool {
        let mut local = self.users.values().filter(|user| user.identity.is_none());
        local.any(|user| self.grants_of(user).any(|grant| grant.gives(Right::Administer)))
    }

    /// After an error, the directory is to be thrown away.
    pub(super) fn apply(&mut self, edit: &Edit) -> Result<(), AccessError> {
        match edit {
            Edit::CreateUser { name, password } => {
                check_new(name, self.users.len())?;
                let user = User { password: Some(password.clone()), ..User::default() };
                if self.users.insert(name.clone(), user).is_some() {
                    return Err(AccessError::Exists(format!("user {name}")));
                }
            }
            Edit::SetPassword { name, password } => {
                let user = self.user(name)?;
                if let Some(Identity { provider, .. }) = &user.identity {
                    return Err(AccessError::Invalid(format!(
                        "user {name} signs in by {provider}, and has no password here"
                    )));
                }
                user.password = Some(password.clone());
                user.tokens.clear();
            }
            Edit::CreateToken { user, name, token } => {
                check_new(name, 0)?;
                let tokens = &mut self.user(user)?.tokens;
                tokens.retain(|_, old| old.expires_ms > token.created_ms);
                if tokens.insert(name.clone(), token.clone()).is_some() {
                    return Err(AccessError::Exists(format!("token {name}")));
                }
                if tokens.len() > MAX_TOKENS {
                    return Err(AccessError::Invalid(format!("a user has at most {MAX_TOKENS} tokens: revoke one")));
                }
            }
            Edit::RevokeToken { user, name } => {
                found(self.user(user)?.tokens.remove(name).is_some(), format_args!("token {name} of user {user}"))?;
            }
            Edit::DeleteUser { name } => found(self.users.remove(name).is_some(), format_args!("user {name}"))?,
            Edit::DeleteRole { name } => {
                check_changeable(name)?;
                found(self.roles.remove(name).is_some(), format_args!("role {name}"))?;
                for user in self.users.values_mut() {
                    user.roles.remove(name);
                }
            }
            Edit::Bind { user, role } => {
                self.role(role)?;
                add(&mut self.user(user)?.roles, role)?;
            }
            Edit::Unbind { user, role } => {
                found(self.user(user)?.roles.remove(role), format_args!("role {role} of user {user}"))?;
            }
            Edit::Grant { to, grant } => add(self.grants(to)?, grant)?,
            Edit::Revoke { from, grant } => {
                found(self.grants(from)?.remove(grant), format_args!("grant `{grant}` of {from}"))?;
            }
        }
        Ok(())
    }

    fn user(&mut self, name: &str) -> Result<&mut User, AccessError> {
        self.users.get_mut(name).ok_or_else(|| AccessError::NotFound(format!("user {name}")))
    }

    fn role(&mut self, name: &str) -> Result<&mut Role, AccessError> {
        if !self.roles.contains_key(name) {
            check_new(name, self.roles.len())?;
        }
        let built_in = (name == ADMIN_ROLE).then(|| Grant::unscoped(Right::Administer));
        Ok(self.roles.entry(name.to_owned()).or_insert_with(|| Role { grants: built_in.into_iter().collect() }))
    }

    fn grants(&mut self, holder: &Holder) -> Result<&mut BTreeSet<Grant>, AccessError> {
        match holder {
            Holder::User(name) => Ok(&mut self.user(name)?.grants),
            Holder::Role(name) => check_changeable(name).and_then(|()| Ok(&mut self.role(name)?.grants)),
        }
    }
}

fn found(is_there: bool, what: fmt::Arguments<'_>) -> Result<(), AccessError> {
    if is_there { Ok(()) } else { Err(AccessError::NotFound(what.to_string())) }
}

fn add<T: Ord + Clone>(set: &mut BTreeSet<T>, item: &T) -> Result<(), AccessError> {
    set.insert(item.clone());
    if set.len() > MAX_HELD {
        return Err(AccessError::Invalid(format!("nobody can hold more than {MAX_HELD} grants or roles")));
    }
    Ok(())
}

fn check_new(name: &str, existing: usize) -> Result<(), AccessError> {
    let is_sound = name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.@+".contains(c));
    if !is_sound {
        let rule = format!("up to {MAX_NAME} bytes of letters, digits and _-.@+, not starting with one of -.@+");
        return Err(AccessError::Invalid(format!("the name of a user, role or token is {rule}")));
    }
    if existing >= MAX_HOLDERS {
        return Err(AccessError::Invalid(format!("there can be at most {MAX_HOLDERS} users, and as many roles")));
    }
    Ok(())
}

fn check_changeable(role: &str) -> Result<(), AccessError> {
    if role == ADMIN_ROLE {
        Err(AccessError::Invalid(format!("{ADMIN_ROLE} is built in and cannot change")))
    } else {
        Ok(())
    }
}

impl Edit {
    /// Its action in the audit trail.
    pub(super) fn action(&self) -> &'static str {
        match self {
            Self::CreateUser { .. } => "access.create-user",
            Self::SetPassword { .. } => "access.set-password",
            Self::CreateToken { .. } => "access.create-token",
            Self::RevokeToken { .. } => "access.revoke-token",
            Self::DeleteUser { .. } => "access.delete-user",
            Self::DeleteRole { .. } => "access.delete-role",
            Self::Bind { .. } | Self::Grant { .. } => "access.grant",
            Self::Unbind { .. } | Self::Revoke { .. } => "access.revoke",
        }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateUser { name, .. } => write!(out, "create user {name}"),
            Self::SetPassword { name, .. } => write!(out, "set the password of user {name}"),
            Self::CreateToken { user, name, .. } => write!(out, "create token {name} of user {user}"),
            Self::RevokeToken { user, name } => write!(out, "revoke token {name} of user {user}"),
            Self::DeleteUser { name } => write!(out, "delete user {name}"),
            Self::DeleteRole { name } => write!(out, "delete role {name}"),
            Self::Bind { user, role } => write!(out, "give role {role} to user {user}"),
            Self::Unbind { user, role } => write!(out, "take role {role} from user {user}"),
            Self::Grant { to, grant } => write!(out, "give `{grant}` to {to}"),
            Self::Revoke { from, grant } => write!(out, "take `{grant}` from {from}"),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(out, "user {name}"),
            Self::Role(name) => write!(out, "role {name}"),
        }
    }
}
