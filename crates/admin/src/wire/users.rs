//! Users and roles.

use std::collections::BTreeSet;

use confluo_core::access::Grant;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A user.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub name: String,
    /// `oidc` or `ldap`, for a user who signs in there.
    pub provider: Option<String>,
    pub roles: BTreeSet<String>,
    /// The user's own grants, without those of the roles.
    pub grants: BTreeSet<Grant>,
    /// A password that this request generated. It is never shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
}

/// A role.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Role {
    pub name: String,
    pub grants: BTreeSet<Grant>,
}

/// `"generate"`, `{"text": "…"}` or `{"bcrypt": "…"}`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Password {
    #[default]
    Generate,
    Text(String),
    Bcrypt(String),
}

/// A user to create.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    #[serde(default)]
    pub password: Password,
    #[serde(default)]
    pub roles: Vec<String>,
    #[serde(default)]
    pub grants: Vec<Grant>,
}

/// Changes to a user, made together.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UserChange {
    pub password: Option<Password>,
    /// Roles to give.
    pub join: Vec<String>,
    /// Roles to take.
    pub leave: Vec<String>,
    pub grant: Vec<Grant>,
    pub revoke: Vec<Grant>,
}

/// Changes to a role, made together.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoleChange {
    pub grant: Vec<Grant>,
    pub revoke: Vec<Grant>,
}
