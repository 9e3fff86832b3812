//! What stands under `confluo.sign-in`.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use confluo_core::access::{Identity, Vouched};
use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;

use super::oidc::{CALLBACK, Discovered};

/// How people sign in to the console.
#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    pub(super) session_lifetime: Duration,
    pub(super) oidc: Option<Oidc>,
    pub(super) ldap: Option<Ldap>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { session_lifetime: Duration::from_secs(12 * 3600), oidc: None, ldap: None }
    }
}

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Oidc {
    pub(super) title: String,
    pub(super) issuer: String,
    pub(super) client_id: String,
    pub(super) client_secret: Option<SecretString>,
    pub(super) redirect_uri: String,
    pub(super) scopes: Vec<String>,
    pub(super) name_claim: String,
    pub(super) groups_claim: String,
    pub(super) roles: Roles,
    #[serde(skip)]
    pub(super) discovered: Discovered,
}

impl Default for Oidc {
    fn default() -> Self {
        Self {
            title: "OpenID Connect".into(),
            issuer: String::new(),
            client_id: String::new(),
            client_secret: None,
            redirect_uri: String::new(),
            scopes: vec!["profile".into(), "email".into()],
            name_claim: "preferred_username".into(),
            groups_claim: "groups".into(),
            roles: Roles::default(),
            discovered: Discovered::default(),
        }
    }
}

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Ldap {
    pub(super) url: String,
    /// For `ldap://`. The default is on, except on this machine.
    start_tls: Option<bool>,
    pub(super) bind_dn: Option<String>,
    pub(super) bind_password: Option<SecretString>,
    pub(super) user_base: String,
    pub(super) user_attribute: String,
    pub(super) group_base: Option<String>,
    pub(super) group_attribute: String,
    pub(super) roles: Roles,
}

impl Default for Ldap {
    fn default() -> Self {
        let (url, user_base, roles, start_tls, bind_dn, bind_password, group_base) = Default::default();
        let (user_attribute, group_attribute) = ("uid".into(), "member".into());
        Self { url, start_tls, bind_dn, bind_password, user_base, user_attribute, group_base, group_attribute, roles }
    }
}

impl Ldap {
    pub(super) fn starts_tls(&self) -> bool {
        let plain = Url::parse(&self.url).ok().filter(|url| url.scheme() == "ldap");
        plain.is_some_and(|url| self.start_tls.unwrap_or(!is_local(&url)))
    }
}

/// Which groups give which roles.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Roles(Vec<Mapping>);

#[derive(Deserialize)]
struct Mapping {
    /// `*` is everybody whom the provider knows.
    group: String,
    role: String,
}

impl Roles {
    pub(super) fn vouch(&self, name: String, identity: Identity, is_in: impl Fn(&str) -> bool) -> Vouched {
        let roles = |all: bool| -> BTreeSet<_> {
            self.0.iter().filter(|it| all || it.group == "*" || is_in(&it.group)).map(|it| it.role.clone()).collect()
        };
        Vouched { name, identity, roles: roles(false), mapped: roles(true) }
    }
}

impl Settings {
    /// The first setting that cannot work, and the rule that it breaks.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        const NO_ROLES: &str = "list at least one `group` with its `role`, or nobody could sign in";
        let is_lasting = (60..=366 * 86_400).contains(&self.session_lifetime.as_secs());
        let mut rules = vec![("session-lifetime", is_lasting, "it is from a minute to 366 days")];
        if let Some(oidc) = &self.oidc {
            let returns = Url::parse(&oidc.redirect_uri).is_ok_and(|url| url.path().ends_with(CALLBACK));
            rules.extend([
                ("oidc.issuer", Url::parse(&oidc.issuer).is_ok_and(|url| is_private(&url)), "it takes an https URL"),
                ("oidc.client-id", !oidc.client_id.is_empty(), "it is required"),
                ("oidc.redirect-uri", returns, "it is the console's URL followed by /sign-in/oidc/callback"),
                ("oidc.roles", !oidc.roles.0.is_empty(), NO_ROLES),
            ]);
        }
        if let Some(ldap) = &self.ldap {
            let is_ldap =
                |url: Url| matches!(url.scheme(), "ldap" | "ldaps") && url.has_host() && url.password().is_none();
            rules.extend([
                ("ldap.url", Url::parse(&ldap.url).is_ok_and(is_ldap), "it takes ldap://HOST or ldaps://HOST"),
                ("ldap.user-base", !ldap.user_base.is_empty(), "it is required"),
                ("ldap.bind-password", ldap.bind_dn.is_some() == ldap.bind_password.is_some(), "it goes with bind-dn"),
                ("ldap.roles", !ldap.roles.0.is_empty(), NO_ROLES),
            ]);
        }
        rules.into_iter().find(|(_, holds, _)| !holds).map(|(key, _, rule)| (key, rule))
    }
}

/// Whether nobody on the way can read or change what is sent there.
pub(super) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_local(url)
}

pub(super) fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host.parse::<IpAddr>().map_or(host == "localhost", |address| address.is_loopback())
}
