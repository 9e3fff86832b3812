//! A name with one password, as this process knows it. A new password makes a new account.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arc_swap::ArcSwap;

use super::content::Vocabulary;
use super::grant::{Grant, Right};
use super::password::{Fingerprint, PasswordHash};

pub(super) struct Account {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) password: PasswordHash,
    /// The password's fingerprint, once it has been seen. Checks take turns on this lock, so they share one hash.
    pub(super) proven: Arc<tokio::sync::Mutex<Option<Fingerprint>>>,
    pub(super) powers: ArcSwap<Powers>,
    pub(super) reads_every_application: AtomicBool,
    /// For a token: whose it is, and what it is called. It may do only what both may.
    pub(super) owner: Option<(Arc<Account>, String)>,
    closed: AtomicBool,
}

/// What an account may do at one moment.
#[derive(Default)]
pub(super) struct Powers {
    /// Its own grants and those of its roles.
    pub(super) grants: Vec<Grant>,
    /// The user from the settings, who reads every application and uses the cipher, but no namespace.
    pub(super) is_client_user: bool,
    pub(super) vocabulary: Arc<Vocabulary>,
}

impl Account {
    /// An account that may do nothing yet.
    pub(super) fn new(name: &str, password: PasswordHash) -> Arc<Self> {
        Self::owned(name, password, None)
    }

    pub(super) fn owned(name: &str, password: PasswordHash, owner: Option<(Arc<Self>, String)>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: name.to_owned(),
            password,
            proven: Arc::default(),
            powers: ArcSwap::default(),
            reads_every_application: AtomicBool::new(false),
            owner,
            closed: AtomicBool::new(false),
        })
    }

    pub(super) fn empower(&self, powers: Powers) {
        let is_unlimited = (powers.is_client_user || powers.everywhere(Right::Read))
            && self.owner.as_ref().is_none_or(|(owner, _)| owner.reads_every_application.load(Ordering::Acquire));
        self.reads_every_application.store(is_unlimited, Ordering::Release);
        self.powers.store(Arc::new(powers));
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Ordering::Release);
        self.empower(Powers::default());
    }

    pub(super) fn is_open(&self) -> bool {
        !self.closed.load(Ordering::Acquire)
    }
}
