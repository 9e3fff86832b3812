//! Sessions and API tokens.

use std::collections::BTreeSet;

use confluo_core::access::Grant;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The ways to sign in, besides a local password.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SignInMethods {
    /// What the OpenID Connect provider is called, if there is one.
    pub oidc: Option<String>,
    /// Whether a password may be that of an LDAP directory.
    pub ldap: bool,
}

/// The body of `POST /session`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub name: String,
    pub password: String,
}

/// Who is calling.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub user: String,
    /// The rights that the user has on anything at all.
    pub rights: Vec<String>,
    /// With a cookie, each request that is not a GET carries this as `X-CSRF-Token`.
    pub csrf: Option<String>,
    /// The name of the API token that the request came with.
    pub token: Option<String>,
    /// If not, everybody is an administrator.
    pub authentication: bool,
}

/// A token to make.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    /// How long it lasts: at most 366 days.
    pub seconds: u64,
    /// It can do what both these and its owner's grants allow. With none, all that its owner can.
    #[serde(default)]
    pub grants: BTreeSet<Grant>,
}

/// An API token.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub name: String,
    pub grants: BTreeSet<Grant>,
    pub created_ms: u64,
    pub expires_ms: u64,
    /// For `Authorization: Bearer`. Only the request that made it is shown this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}
