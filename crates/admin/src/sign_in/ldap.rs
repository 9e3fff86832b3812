//! Finds a person in an LDAP directory, and binds as them to check their password.

use std::time::Duration;

use axum::http::StatusCode;
use confluo_core::access::{Identity, Vouched};
use ldap3::{LdapConnAsync, LdapConnSettings, LdapError, Scope, SearchEntry, ldap_escape};
use secrecy::ExposeSecret;

use super::settings::Ldap;
use crate::error::ApiError;

const TIMEOUT: Duration = Duration::from_secs(10);
/// `invalidCredentials`, and what directories answer for a locked account: `constraintViolation`, `unwillingToPerform`.
const REFUSALS: [u32; 3] = [49, 19, 53];

/// `None` for a wrong name or password. The password must not be empty: such a bind succeeds, as an anonymous one.
pub(super) async fn check(settings: &Ldap, name: &str, password: &str) -> Result<Option<Vouched>, ApiError> {
    let outcome = tokio::time::timeout(TIMEOUT, connect_and_ask(settings, name, password)).await;
    outcome.unwrap_or_else(|elapsed| Err(std::io::Error::from(elapsed).into())).map_err(|error| {
        tracing::warn!(%error, "the LDAP directory cannot be asked");
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the directory cannot be asked: the server's log has the cause")
    })
}

async fn connect_and_ask(settings: &Ldap, name: &str, password: &str) -> Result<Option<Vouched>, LdapError> {
    let options = LdapConnSettings::new().set_starttls(settings.starts_tls());
    let (connection, mut ldap) = LdapConnAsync::with_settings(options, &settings.url).await?;
    // Dropped with this function, so that a directory which hangs keeps no task alive.
    let mut driver = tokio::task::JoinSet::new();
    driver.spawn(connection.drive());
    let outcome = ask(&mut ldap, settings, name, password).await;
    _ = ldap.unbind().await;
    outcome
}

async fn ask(
    ldap: &mut ldap3::Ldap,
    settings: &Ldap,
    name: &str,
    password: &str,
) -> Result<Option<Vouched>, LdapError> {
    if let Some((dn, password)) = settings.bind_dn.as_ref().zip(settings.bind_password.as_ref()) {
        ldap.simple_bind(dn, password.expose_secret()).await?.success()?;
    }
    let naming = settings.user_attribute.as_str();
    let found = search(ldap, &settings.user_base, naming, name, &[naming, "memberOf"]).await?;
    let Ok([person]) = <[_; 1]>::try_from(found) else { return Ok(None) };
    let values = |wanted: &str| -> Vec<String> {
        let mut all = person.attrs.iter();
        all.find(|(attribute, _)| attribute.eq_ignore_ascii_case(wanted)).map(|it| it.1.clone()).unwrap_or_default()
    };
    // Groups are read first, while the connection still has the rights of `bind-dn`.
    let mut groups = values("memberOf");
    if let Some(base) = &settings.group_base {
        let found = search(ldap, base, &settings.group_attribute, &person.dn, &["1.1"]).await?;
        groups.extend(found.into_iter().map(|group| group.dn));
    }
    let bound = ldap.simple_bind(&person.dn, password).await?;
    if REFUSALS.contains(&bound.rc) {
        return Ok(None);
    }
    bound.success()?;
    // A directory ignores case and spaces, so the name is taken as it has it, and not as it was typed.
    let name = values(naming).into_iter().min().unwrap_or_else(|| name.trim().to_lowercase());
    let identity = Identity { provider: "ldap".into(), subject: plain(&person.dn) };
    Ok(Some(settings.roles.vouch(name, identity, |wanted| groups.iter().any(|group| plain(group) == plain(wanted)))))
}

async fn search(
    ldap: &mut ldap3::Ldap,
    base: &str,
    attribute: &str,
    value: &str,
    wanted: &[&str],
) -> Result<Vec<SearchEntry>, LdapError> {
    let filter = format!("({attribute}={})", ldap_escape(value));
    let (entries, _) = ldap.search(base, Scope::Subtree, &filter, wanted).await?.success()?;
    Ok(entries.into_iter().filter(|entry| !entry.is_ref()).map(SearchEntry::construct).collect())
}

/// A DN without the case and the spacing that make no difference.
fn plain(dn: &str) -> String {
    dn.to_lowercase().split(',').map(str::trim).collect::<Vec<_>>().join(",")
}
