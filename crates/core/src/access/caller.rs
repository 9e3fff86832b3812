//! Who is calling, and what they may do.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use confluo_sources::Coordinates;

use super::account::{Account, Powers};
use super::content::{DEFAULT_PROFILE, FileRead, Reach, Reading, Selected};
use super::grant::{Namespaces, Right, Scope};
use crate::audit::Actor;
use crate::configs::{DEFAULT_GROUP, DEFAULT_NAMESPACE};

/// A signed-in user. The handle is live: it answers by the rights of the moment, and may do nothing once the user is
/// deleted or has a new password.
#[derive(Clone)]
pub struct Caller(pub(super) Arc<Account>);

/// A refusal, which says what is missing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("user {user} may not {} {what}", right.word())]
pub struct Denied {
    user: String,
    right: Right,
    what: String,
}

impl Caller {
    /// The user's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Tells callers apart within this process. With the epoch, it is the key for remembering a verdict.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The name of the API token that the caller has come with.
    pub fn token_name(&self) -> Option<&str> {
        self.0.owner.as_ref().map(|(_, name)| name.as_str())
    }

    /// Whether the caller has `right` on anything.
    pub fn has_somewhere(&self, right: Right) -> bool {
        self.all(|powers| powers.scopes(right).next().is_some() || powers.is_client_user && right == Right::Read)
    }

    /// This caller, for the audit trail.
    pub fn at(&self, address: IpAddr) -> Actor {
        Actor { user: self.name().to_owned(), address: Some(address) }
    }

    /// Whether the caller may manage the server, and so do anything.
    pub fn is_administrator(&self) -> bool {
        self.all(|powers| powers.everywhere(Right::Administer))
    }

    /// Whether [`Self::may_ask`] and [`Self::may_read`] would allow everything.
    pub fn reads_every_application(&self) -> bool {
        self.0.reads_every_application.load(Ordering::Acquire)
    }

    /// Whether the caller may have text encrypted, which takes any grant at all.
    pub fn may_encrypt(&self) -> bool {
        self.all(|powers| powers.is_client_user || !powers.grants.is_empty())
    }

    /// Whether the caller may have any cipher text decrypted. It has no owner, so a scoped grant is not enough.
    pub fn may_decrypt(&self) -> bool {
        self.all(|powers| powers.is_client_user || powers.everywhere(Right::Decrypt))
    }

    /// Whether the caller may set values on running instances, or stop them.
    pub fn may_command_instances(&self) -> bool {
        self.all(|powers| powers.is_client_user || powers.everywhere(Right::Write))
    }

    /// Whether the caller has `right` on one configuration of a namespace.
    pub fn may(&self, right: Right, namespace: &str, group: &str, data_id: &str) -> bool {
        self.all(|powers| {
            powers.everywhere(right)
                || powers.namespaces(right).any(|scope| scope.covers(namespace, group, data_id))
                || group == DEFAULT_GROUP
                    && powers.reaches(right, &|_| false).any(|reach| {
                        reach.label(namespace) && reach.file(data_id, Selected::ByPath, &Reading::default())
                    })
        })
    }

    /// Whether the caller has `right` on one service: to read is to find its instances, and to write is to change them.
    pub fn may_service(&self, right: Right, namespace: &str, group: &str, service: &str) -> bool {
        self.all(|powers| {
            powers.everywhere(right)
                || powers.namespaces(right).any(|scope| scope.covers_service(namespace, group, service))
        })
    }

    /// Whether any grant of the caller bears on `namespace`.
    pub fn sees_namespace(&self, namespace: &str) -> bool {
        self.all(|powers| {
            powers.grants.iter().any(|grant| match &grant.scope {
                Scope::Everything => true,
                Scope::Applications(scope) => scope.labels.as_ref().is_none_or(|labels| labels.matches(namespace)),
                Scope::Namespaces(scope) => scope.names.matches(namespace),
            })
        })
    }

    /// Refuses what cannot be allowed whatever the files are, so that such a request never reaches a source.
    pub fn may_ask(&self, at: &Coordinates) -> Result<(), Denied> {
        if self.reads_every_application() {
            return Ok(());
        }
        self.accounts().try_for_each(|account| self.check_asking(&account.powers.load(), at))
    }

    fn check_asking(&self, powers: &Powers, at: &Coordinates) -> Result<(), Denied> {
        let has_labels = |scope: &Namespaces| match at.labels().next() {
            Some(_) => at.labels().all(|label| scope.names.matches(label)),
            None => scope.names.matches(DEFAULT_NAMESPACE),
        };
        if powers.everywhere(Right::Read) || powers.namespaces(Right::Read).any(has_labels) {
            return Ok(());
        }
        let [names, profiles, labels]: [Vec<&str>; 3] =
            [at.names().collect(), at.profile_list().collect(), at.labels().collect()];
        let request = Reading { names: &names, profiles: &profiles, labels: &labels, files: &[] };
        let reaches: Vec<_> = powers.reaches(Right::Read, &|_| false).collect();
        check_coordinates(&reaches, &request).map_err(|what| self.denied(Right::Read, what))
    }

    /// Whether the caller may have an answer. `is_application` knows the applications that have been served.
    pub fn may_read(&self, reading: &Reading<'_>, is_application: &dyn Fn(&str) -> bool) -> Result<(), Denied> {
        if self.reads_every_application() {
            return Ok(());
        }
        self.check(Right::Read, reading, is_application)
    }

    /// Whether the caller may see the secrets of an answer in its explanation.
    pub fn may_reveal(&self, reading: &Reading<'_>, is_application: &dyn Fn(&str) -> bool) -> bool {
        self.check(Right::Decrypt, reading, is_application).is_ok()
    }

    fn check(&self, right: Right, reading: &Reading<'_>, is_served: &dyn Fn(&str) -> bool) -> Result<(), Denied> {
        self.accounts().try_for_each(|account| self.check_reading(&account.powers.load(), right, reading, is_served))
    }

    fn check_reading(
        &self,
        powers: &Powers,
        right: Right,
        reading: &Reading<'_>,
        is_served: &dyn Fn(&str) -> bool,
    ) -> Result<(), Denied> {
        let by_namespace = |file: &FileRead<'_>| {
            file.namespace
                .is_some_and(|name| powers.namespaces(right).any(|scope| scope.covers(name, DEFAULT_GROUP, file.path)))
        };
        if powers.everywhere(right) || (!reading.files.is_empty() && reading.files.iter().all(by_namespace)) {
            return Ok(());
        }
        let reaches: Vec<_> = powers.reaches(right, is_served).collect();
        check_coordinates(&reaches, reading).map_err(|what| self.denied(right, what))?;
        let by_application = |file: &FileRead<'_>| {
            refused_label(&reaches, reading, |reach| reach.file(file.path, file.selected, reading)).is_none()
        };
        match reading.files.iter().find(|file| !by_namespace(file) && !by_application(file)) {
            None => Ok(()),
            Some(FileRead { path, .. }) => Err(self.denied(
                right,
                format!("{path}, which may be another application's: if it is not, add file={path} to the grant"),
            )),
        }
    }

    /// Those that must all allow something: the user, or a token and its owner.
    fn accounts(&self) -> impl Iterator<Item = &Arc<Account>> {
        [&self.0].into_iter().chain(self.0.owner.as_ref().map(|(owner, _)| owner))
    }

    fn all(&self, allows: impl Fn(&Powers) -> bool) -> bool {
        self.accounts().all(|account| allows(&account.powers.load()))
    }

    fn denied(&self, right: Right, what: String) -> Denied {
        Denied { user: self.name().to_owned(), right, what }
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Caller").field(&self.name()).finish()
    }
}

/// Every combination of name, profile and label needs a grant. The error is the first scope that has none.
fn check_coordinates(reaches: &[Reach<'_>], request: &Reading<'_>) -> Result<(), String> {
    if request.names.is_empty() {
        return Err("a request that names no application".into());
    }
    for name in request.names {
        for profile in request.profiles.iter().chain([&DEFAULT_PROFILE]) {
            if let Some(label) = refused_label(reaches, request, |reach| reach.application(name, profile)) {
                let label = label.map(|label| format!(" label={label}")).unwrap_or_default();
                return Err(format!("app={name} profile={profile}{label}: no grant covers it"));
            }
        }
    }
    Ok(())
}

/// The first label on which no grant passes `test`. The inner `None` is the default label, before it is known.
fn refused_label<'a>(
    reaches: &[Reach<'_>],
    request: &Reading<'a>,
    test: impl Fn(&Reach<'_>) -> bool,
) -> Option<Option<&'a str>> {
    let mut labels = request.labels.iter().copied().map(Some).chain(request.labels.is_empty().then_some(None));
    labels.find(|label| !reaches.iter().any(|reach| label.is_none_or(|label| reach.label(label)) && test(reach)))
}

impl Powers {
    pub(super) fn everywhere(&self, right: Right) -> bool {
        self.scopes(right).any(|scope| matches!(scope, Scope::Everything))
    }

    fn scopes(&self, right: Right) -> impl Iterator<Item = &Scope> {
        self.grants.iter().filter(move |grant| grant.gives(right)).map(|grant| &grant.scope)
    }

    fn namespaces(&self, right: Right) -> impl Iterator<Item = &Namespaces> {
        self.scopes(right).filter_map(|scope| match scope {
            Scope::Namespaces(scope) => Some(scope),
            _ => None,
        })
    }

    fn reaches<'a>(&'a self, right: Right, is_served: &'a dyn Fn(&str) -> bool) -> impl Iterator<Item = Reach<'a>> {
        self.scopes(right).filter_map(move |scope| match scope {
            Scope::Applications(scope) => Some(Reach { scope, right, vocabulary: &self.vocabulary, is_served }),
            _ => None,
        })
    }
}
