//! One set of users, roles and rights for every protocol.
//!
//! An adapter turns a request's [`Credentials`] into a [`Caller`] and asks the caller what it may do.

mod account;
mod api_token;
mod bootstrap;
mod caller;
mod content;
mod directory;
mod external;
mod grant;
mod login;
mod network;
mod outbound;
mod password;
mod pattern;
mod resource;
mod roster;
mod session;
#[cfg(test)]
mod tests;
mod throttle;
mod token;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use aws_lc_rs::hmac;
use confluo_store::{Store, StoreError};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Semaphore, watch};

use self::account::{Account, Powers};
pub use self::api_token::{ApiToken, MAX_TOKENS};
pub use self::caller::{Caller, Denied};
pub use self::content::{FileRead, Reading, Selected};
pub use self::directory::{Directory, Edit, Holder, MAX_HELD, MAX_HOLDERS, MAX_NAME, Role, User};
pub use self::external::{Identity, Vouched};
pub use self::grant::{Grant, GrantError, MAX_GRANT, Right};
pub use self::login::{AuthError, Credentials, MAX_SEEN};
pub use self::network::{Cidr, CidrError, Network};
pub use self::outbound::{AllowList, CallError};
use self::password::{Fingerprint, Fingerprinter};
pub use self::password::{MAX_BCRYPT_COST, MAX_PASSWORD, PasswordHash};
pub(crate) use self::pattern::matches as wildcard_matches;
use self::roster::Roster;
pub use self::session::Session;
use self::throttle::Throttle;
pub use self::throttle::{GUESSES_PER_ADDRESS, GUESSES_PER_USER};
pub use self::token::Token;
use crate::audit::Actor;

/// The user that the first start creates.
pub const ADMIN: &str = "admin";
/// The built-in role that holds `administer`.
pub const ADMIN_ROLE: &str = "ROLE_ADMIN";
/// The file in the data directory that holds the generated password of [`ADMIN`].
pub const PASSWORD_FILE: &str = "admin-password";

/// Slow hashes that may run at once. Each takes a core and 7 MiB.
const MAX_HASHERS: usize = 1;
const USUAL_PROFILES: &str =
    "dev development local test testing qa sit uat stage staging pre prod production cloud docker kubernetes k8s";

/// How access is set up.
#[derive(Clone, Debug)]
pub struct Settings {
    /// If not, every caller is an anonymous administrator.
    pub enabled: bool,
    /// The password of [`ADMIN`], in place of a stored one.
    pub admin_password: Option<SecretString>,
    /// A user who reads every application and uses the cipher, and can do nothing else.
    pub client_user: Option<(String, SecretString)>,
    /// How long a token lasts.
    pub token_lifetime: Duration,
    /// The profiles that a grant covers when it names none.
    pub profiles: Vec<String>,
    /// The rules about addresses.
    pub network: Network,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            admin_password: None,
            client_user: None,
            token_lifetime: Duration::from_secs(5 * 3600),
            profiles: USUAL_PROFILES.split(' ').map(str::to_owned).collect(),
            network: Network::default(),
        }
    }
}

/// Why users or rights could not be loaded or changed.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    /// A bad name, password or setting, or a limit.
    #[error("{0}")]
    Invalid(String),
    /// What is to be changed is not there.
    #[error("there is no {0}")]
    NotFound(String),
    /// What is to be created is there.
    #[error("{0} already exists")]
    Exists(String),
    /// Nobody could manage the server afterwards.
    #[error("this would remove the last administrator: give `administer` to another user first")]
    LastAdministrator,
    /// The generated password could not be saved.
    #[error("cannot write {}: {source}", path.display())]
    PasswordFile {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The users, their rights and the checks of their credentials.
pub struct Access {
    store: Store,
    roster: Arc<Roster>,
    /// Who everybody is while authentication is off.
    anonymous: Option<Caller>,
    client_user: Option<Arc<Account>>,
    network: Network,
    fingerprints: Fingerprinter,
    seen: papaya::HashMap<Fingerprint, login::Seen, foldhash::fast::RandomState>,
    throttle: Throttle,
    hashers: Arc<Semaphore>,
    token_key: hmac::Key,
    token_lifetime: Duration,
    password_file: PathBuf,
    wrote_password_file: bool,
}

impl Access {
    /// Loads the users and, if authentication is on and nobody could administer the server, creates [`ADMIN`].
    pub async fn open(store: Store, data_dir: &Path, settings: Settings) -> Result<Arc<Self>, AccessError> {
        let admin_password =
            settings.admin_password.as_ref().map(|password| from_settings(ADMIN, password)).transpose()?;
        let client_user = match &settings.client_user {
            Some((name, password)) => Some(Account::new(name, from_settings(name, password)?)),
            None => None,
        };
        if let Some(account) = &client_user {
            if account.name == ADMIN && admin_password.as_ref() == Some(&account.password) {
                return Err(AccessError::Invalid(
                    "the clients' user must not have the administrator's password".into(),
                ));
            }
            account.empower(Powers { is_client_user: true, ..Powers::default() });
        }
        let anonymous = (!settings.enabled).then(|| {
            let account = Account::new("anonymous", PasswordHash::generate().1);
            account.empower(Powers { grants: vec![Grant::unscoped(Right::Administer)], ..Powers::default() });
            Caller(account)
        });

        let roster = Arc::new(Roster::new(admin_password, settings.profiles));
        store.follow(roster::PREFIX, &roster).await?;
        let password_file = data_dir.join(PASSWORD_FILE);
        let wrote_password_file = settings.enabled && bootstrap::administrator(&store, &roster, &password_file).await?;
        Ok(Arc::new(Self {
            token_key: bootstrap::token_key(&store).await?,
            token_lifetime: settings.token_lifetime,
            store,
            roster,
            anonymous,
            client_user,
            network: settings.network,
            fingerprints: Fingerprinter::new(),
            seen: papaya::HashMap::default(),
            throttle: Throttle::new(),
            hashers: Arc::new(Semaphore::new(MAX_HASHERS)),
            password_file,
            wrote_password_file,
        }))
    }

    /// Whether callers have to prove who they are.
    pub fn enabled(&self) -> bool {
        self.anonymous.is_none()
    }

    /// The file with the password of [`ADMIN`], if this start wrote it.
    pub fn new_admin_password(&self) -> Option<&Path> {
        self.wrote_password_file.then_some(&self.password_file)
    }

    /// The rules about addresses.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Moves on after every change of users or rights. Read it before making a verdict that is to be remembered.
    pub fn epoch(&self) -> u64 {
        self.roster.epoch.load(Ordering::Acquire)
    }

    /// Wakes when the [`epoch`](Self::epoch) moves.
    pub fn watch(&self) -> watch::Receiver<u64> {
        self.roster.changes.subscribe()
    }

    /// The users and roles at this moment.
    pub fn directory(&self) -> Arc<Directory> {
        self.roster.directory()
    }

    /// Makes all of the edits or none, with their entry in the audit trail. They hold once this returns.
    pub async fn edit(&self, actor: &Actor, edits: &[Edit]) -> Result<(), AccessError> {
        let Some(first) = edits.first() else { return Ok(()) };
        let ends_admin_password = edits
            .iter()
            .any(|edit| matches!(edit, Edit::SetPassword { name, .. } | Edit::DeleteUser { name } if name == ADMIN));
        if ends_admin_password && self.roster.admin_password.is_some() {
            return Err(AccessError::Invalid("user admin is set by confluo.admin.password: change it there".into()));
        }
        let note = actor.note(first.action(), &edits.iter().map(Edit::to_string).collect::<Vec<_>>().join("; "));
        self.roster
            .update(&self.store, note, |directory| edits.iter().try_for_each(|edit| directory.apply(edit)))
            .await?;
        if ends_admin_password {
            bootstrap::remove_password_file(&self.password_file);
        }
        Ok(())
    }
}

fn from_settings(user: &str, password: &SecretString) -> Result<PasswordHash, AccessError> {
    match password.expose_secret() {
        password if (1..=MAX_PASSWORD).contains(&password.len()) => Ok(PasswordHash::quick(password)),
        _ => Err(AccessError::Invalid(format!("the password set for {user} must be 1 to {MAX_PASSWORD} bytes long"))),
    }
}
