//! A browser's sign-in: `nonce.token`, signed under a key of its own, so that it is worth nothing as a plain token.
//!
//! Only its end is stored. So it holds on every node and across restarts, and signing out really ends it.

use std::net::IpAddr;
use std::time::Duration;

use aws_lc_rs::{constant_time, hmac};
use confluo_store::{Proposal, StoreError};

use super::password::random;
use super::token::{self, Claim, Token};
use super::{Access, Caller};
use crate::audit::{self, Actor};

const ENDED: &str = "access/signed-out/";

/// A sign-in that holds.
#[derive(Clone)]
pub struct Session {
    /// Whose it is.
    pub caller: Caller,
    /// What a request that changes something must also carry. Another site's page cannot learn it.
    pub csrf: String,
    /// The record that ends it. These sort by expiry.
    end: String,
}

impl Session {
    fn new(caller: Caller, key: &hmac::Key, nonce: &str, expiry: u64) -> Self {
        Self { caller, csrf: hex::encode(hmac::sign(key, b"csrf")), end: format!("{ENDED}{expiry:020}-{nonce}") }
    }

    /// Whether `offered` is its [`csrf`](Self::csrf).
    pub fn vouches_for(&self, offered: &[u8]) -> bool {
        constant_time::verify_slices_are_equal(self.csrf.as_bytes(), offered).is_ok()
    }
}

impl Access {
    /// Starts a session, and gives the text of its cookie. `method` is for the audit trail.
    pub async fn sign_in(&self, caller: Caller, client: IpAddr, method: &str, lifetime: Duration) -> (String, Session) {
        // With a full disk, an administrator must still be able to look.
        if let Err(error) = audit::record(&self.store, &caller.at(client), "access.sign-in", method).await {
            tracing::warn!(%error, user = caller.name(), %client, "a sign-in is missing from the audit trail");
        }
        let nonce = hex::encode(random::<16>());
        let key = self.session_key(&nonce);
        let token = Token::issue(&key, &caller.0, lifetime).text;
        let expiry = Claim::parse(&token).map_or(0, |claim| claim.expiry);
        (format!("{nonce}.{token}"), Session::new(caller, &key, &nonce, expiry))
    }

    /// The session of a cookie, unless it has expired, was signed out, or its user has a new password.
    pub async fn session(&self, cookie: &str) -> Result<Option<Session>, StoreError> {
        let claimed = cookie.split_once('.').and_then(|(nonce, token)| {
            let (key, claim) = (self.session_key(nonce), Claim::parse(token)?);
            Some(Session::new(Caller(self.signer(&claim, &key)?), &key, nonce, claim.expiry))
        });
        let Some(session) = claimed else { return Ok(None) };
        Ok(self.store.get(&session.end).await?.is_none().then_some(session))
    }

    /// Ends a session, and forgets the ended ones that have expired anyway.
    pub async fn sign_out(&self, session: &Session, actor: &Actor) -> Result<(), StoreError> {
        let present = format!("{ENDED}{:020}", token::now());
        let expired = self
            .store
            .scan(ENDED)
            .await?
            .records
            .into_iter()
            .filter(|it| *it.key < *present && *it.key != *session.end);
        let proposal = expired.fold(Proposal::new(), |proposal, record| proposal.delete(record.key.to_string()));
        self.store
            .commit(proposal.put(session.end.clone(), "1").note(actor.note("access.sign-out", "")))
            .await
            .map(drop)
    }

    fn session_key(&self, nonce: &str) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&self.token_key, format!("session {nonce}").as_bytes()).as_ref())
    }
}
