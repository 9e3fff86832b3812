//! What a start sets up: the key for tokens, and an administrator who can sign in.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use aws_lc_rs::hmac;
use confluo_store::{Proposal, Store, StoreError};
use secrecy::ExposeSecret;

use super::directory::{Directory, Edit};
use super::password::{PasswordHash, random};
use super::roster::Roster;
use super::{ADMIN, ADMIN_ROLE, AccessError};
use crate::audit::Actor;

const TOKEN_KEY: &str = "access/token-key";

pub(super) async fn token_key(store: &Store) -> Result<hmac::Key, StoreError> {
    loop {
        if let Some(record) = store.get(TOKEN_KEY).await? {
            return Ok(hmac::Key::new(hmac::HMAC_SHA256, &record.value));
        }
        match store.commit(Proposal::new().expect(TOKEN_KEY, None).put(TOKEN_KEY, random::<32>().to_vec())).await {
            Ok(_) | Err(StoreError::Conflict { .. }) => {}
            Err(error) => return Err(error),
        }
    }
}

/// Makes sure that an administrator can sign in. Says whether a new password was written to `file`.
pub(super) async fn administrator(store: &Store, roster: &Roster, file: &Path) -> Result<bool, AccessError> {
    if roster.admin_password.is_some() {
        let note = Actor::server().note("access.set-password", "user admin takes its password from the settings");
        roster.update(store, note, |directory| install_admin(directory, None)).await?;
        remove_password_file(file);
        return Ok(false);
    }
    let directory = roster.directory();
    if directory.has_administrator() && directory.users.get(ADMIN).is_none_or(|admin| admin.password.is_some()) {
        return Ok(false);
    }
    // The file comes first. After a crash between the two, the next start finds no administrator and does both again.
    let (password, hash) = PasswordHash::generate();
    write_privately(file, password.expose_secret())
        .map_err(|source| AccessError::PasswordFile { path: file.to_owned(), source })?;
    let note = Actor::server().note("access.set-password", "user admin gets a generated password");
    roster.update(store, note, |directory| install_admin(directory, Some(hash.clone()))).await?;
    Ok(true)
}

fn install_admin(directory: &mut Directory, password: Option<PasswordHash>) -> Result<(), AccessError> {
    let admin = directory.users.entry(ADMIN.into()).or_default();
    if admin.identity.take().is_some() || password.is_some() {
        admin.tokens.clear();
    }
    admin.password = password;
    directory.apply(&Edit::Bind { user: ADMIN.into(), role: ADMIN_ROLE.into() })
}

/// For when the password in it no longer works.
pub(super) fn remove_password_file(file: &Path) {
    if let Err(error) = fs::remove_file(file)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, file = %file.display(), "cannot remove the outdated password file");
    }
}

fn write_privately(path: &Path, password: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // A temporary file is readable by its owner alone.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{password}")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
