//! Access as an adapter sees it.

mod grants;
mod logins;
mod rights;
mod users;

use std::net::{IpAddr, Ipv4Addr};

use tempfile::TempDir;

use super::*;
use crate::configs::DEFAULT_GROUP;

const HERE: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
const ELSEWHERE: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 2));

struct Install {
    dir: TempDir,
    store: Store,
    access: Arc<Access>,
}

impl Install {
    async fn new(settings: Settings) -> Self {
        let (dir, store) = (TempDir::new().unwrap(), Store::in_memory().await.unwrap());
        let access = Access::open(store.clone(), dir.path(), settings).await.unwrap();
        Self { dir, store, access }
    }

    async fn restart(&mut self, settings: Settings) {
        self.access = Access::open(self.store.clone(), self.dir.path(), settings).await.unwrap();
    }

    async fn edit(&self, edit: Edit) -> Result<(), AccessError> {
        self.access.edit(&Actor { user: "ops".into(), address: Some(HERE) }, &[edit]).await
    }

    /// Adds a user whose password is `secret`.
    async fn user(&self, name: &str, grants: &[&str]) -> Caller {
        self.edit(Edit::CreateUser { name: name.into(), password: PasswordHash::quick("secret") }).await.unwrap();
        for grant in grants {
            self.edit(Edit::Grant { to: Holder::User(name.into()), grant: grant.parse().unwrap() }).await.unwrap();
        }
        self.login(name, "secret").await.unwrap()
    }

    async fn login(&self, name: &str, password: &str) -> Result<Caller, AuthError> {
        self.access.authenticate(Credentials::Password { name, password }, HERE).await
    }

    fn admin_password(&self) -> Option<String> {
        Some(std::fs::read_to_string(self.dir.path().join(PASSWORD_FILE)).ok()?.trim().to_owned())
    }
}
