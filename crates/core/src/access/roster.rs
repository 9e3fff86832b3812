//! The directory as the store has it, and the live accounts that follow from it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use bytes::Bytes;
use confluo_store::{Commit, Proposal, Record, Revision, Store, StoreError, View};
use serde::Serialize;
use tokio::sync::watch;

use super::account::{Account, Powers};
use super::content::Vocabulary;
use super::directory::Directory;
use super::grant::{Grant, Right};
use super::password::PasswordHash;
use super::{ADMIN, AccessError};

pub(super) const PREFIX: &str = "access/directory/";
const USERS: &str = "access/directory/user/";
const ROLES: &str = "access/directory/role/";
/// Every change guards and rewrites this key, since "an administrator remains" is a fact about all records at once.
const VERSION: &str = "access/directory/version";

pub(super) struct Roster {
    state: ArcSwap<State>,
    /// The value of `changes`, readable without a lock.
    pub(super) epoch: AtomicU64,
    pub(super) changes: watch::Sender<u64>,
    /// The password of `admin`, if the settings give it.
    pub(super) admin_password: Option<PasswordHash>,
    usual_profiles: Vec<String>,
}

#[derive(Default)]
struct State {
    directory: Arc<Directory>,
    version: Option<Revision>,
    accounts: HashMap<String, Arc<Account>>,
    /// By the hash of their secret, with their expiry in milliseconds.
    tokens: HashMap<Vec<u8>, (Arc<Account>, u64)>,
}

impl Roster {
    pub(super) fn new(admin_password: Option<PasswordHash>, usual_profiles: Vec<String>) -> Self {
        Self {
            state: ArcSwap::default(),
            epoch: AtomicU64::new(0),
            changes: watch::Sender::new(0),
            admin_password,
            usual_profiles,
        }
    }

    pub(super) fn directory(&self) -> Arc<Directory> {
        self.state.load().directory.clone()
    }

    pub(super) fn account(&self, name: &str) -> Option<Arc<Account>> {
        self.state.load().accounts.get(name).cloned()
    }

    pub(super) fn token(&self, secret: &str) -> Option<(Arc<Account>, u64)> {
        self.state.load().tokens.get(PasswordHash::quick(secret).bytes()).cloned()
    }

    /// Commits what `change` does to the directory, running it again if somebody else was quicker.
    pub(super) async fn update(
        &self,
        store: &Store,
        note: Bytes,
        mut change: impl FnMut(&mut Directory) -> Result<(), AccessError>,
    ) -> Result<(), AccessError> {
        loop {
            let state = self.state.load_full();
            let (old, mut new) = (&*state.directory, Directory::clone(&state.directory));
            change(&mut new)?;
            if new == *old {
                return Ok(());
            }
            if old.has_administrator() && !new.has_administrator() {
                return Err(AccessError::LastAdministrator);
            }
            let proposal = Proposal::new().expect(VERSION, state.version).put(VERSION, "1").note(note.clone());
            let proposal = with_changes(proposal, USERS, &old.users, &new.users);
            match store.commit(with_changes(proposal, ROLES, &old.roles, &new.roles)).await {
                Err(StoreError::Conflict { .. }) => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }

    fn publish(&self, directory: Directory, version: Option<Revision>) {
        let mut former = self.state.load().accounts.clone();
        let vocabulary = Arc::new(Vocabulary::new(&self.usual_profiles, directory.all_grants()));
        let mut former_tokens = self.state.load().tokens.clone();
        let (mut accounts, mut tokens) = (HashMap::new(), HashMap::new());
        for (name, user) in &directory.users {
            let from_settings = self.admin_password.as_ref().filter(|_| name == ADMIN);
            let Some(password) = from_settings.or(user.password.as_ref()) else { continue };
            let unchanged = former.get(name).is_some_and(|account| account.password == *password);
            let account = unchanged.then(|| former.remove(name)).flatten();
            let account = account.unwrap_or_else(|| Account::new(name, password.clone()));
            let grants = directory.grants_of(user).cloned().collect();
            account.empower(Powers { grants, is_client_user: false, vocabulary: vocabulary.clone() });
            for (title, token) in &user.tokens {
                let kept = former_tokens.remove(token.secret.bytes()).map(|(kept, _)| kept);
                let own = kept.unwrap_or_else(|| {
                    Account::owned(name, token.secret.clone(), Some((account.clone(), title.clone())))
                });
                let unlimited = token.grants.is_empty().then(|| Grant::unscoped(Right::Administer));
                let grants = token.grants.iter().cloned().chain(unlimited).collect();
                own.empower(Powers { grants, is_client_user: false, vocabulary: vocabulary.clone() });
                tokens.insert(token.secret.bytes().to_vec(), (own, token.expires_ms));
            }
            accounts.insert(name.clone(), account);
        }
        former.values().chain(former_tokens.values().map(|(account, _)| account)).for_each(|account| account.close());
        self.state.store(Arc::new(State { directory: Arc::new(directory), version, accounts, tokens }));
        self.changes.send_replace(self.epoch.fetch_add(1, Ordering::AcqRel) + 1);
    }
}

impl View for Roster {
    fn load(&self, records: Vec<Record>) -> Result<(), StoreError> {
        let mut directory = Directory::default();
        for record in &records {
            set(&mut directory, &record.key, Some(&record.value))?;
        }
        self.publish(directory, records.iter().find(|record| record.key == VERSION).map(|record| record.revision));
        Ok(())
    }

    fn apply(&self, commit: &Commit) {
        let mut directory = Directory::clone(&self.directory());
        for change in &commit.changes {
            if let Err(error) = set(&mut directory, &change.key, change.value.as_deref()) {
                tracing::error!(%error, "a user or role is left out");
            }
        }
        self.publish(directory, Some(commit.revision));
    }
}

/// A record that cannot be read is dropped, so that its earlier rights do not live on.
fn set(directory: &mut Directory, key: &str, value: Option<&[u8]>) -> Result<(), StoreError> {
    fn replace<T: serde::de::DeserializeOwned>(
        all: &mut BTreeMap<String, T>,
        name: &str,
        value: Option<&[u8]>,
    ) -> Option<()> {
        all.remove(name);
        if let Some(value) = value {
            all.insert(name.to_owned(), serde_json::from_slice(value).ok()?);
        }
        Some(())
    }
    let outcome = match (key.strip_prefix(USERS), key.strip_prefix(ROLES)) {
        (Some(name), _) => replace(&mut directory.users, name, value),
        (_, Some(name)) => replace(&mut directory.roles, name, value),
        _ => Some(()),
    };
    outcome.ok_or_else(|| StoreError::Corrupt(format!("the record {key} cannot be read")))
}

fn with_changes<T: PartialEq + Serialize>(
    mut proposal: Proposal,
    prefix: &str,
    old: &BTreeMap<String, T>,
    new: &BTreeMap<String, T>,
) -> Proposal {
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        proposal = proposal.delete(format!("{prefix}{name}"));
    }
    for (name, value) in new.iter().filter(|(name, value)| old.get(*name) != Some(value)) {
        proposal =
            proposal.put(format!("{prefix}{name}"), serde_json::to_vec(value).expect("strings always serialise"));
    }
    proposal
}
