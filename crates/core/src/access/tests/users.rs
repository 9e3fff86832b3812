//! The first start, users from the settings, and changes of rights.

use super::*;
use crate::audit;

#[tokio::test]
async fn the_first_start_alone_writes_a_private_password() {
    let mut install = Install::new(Settings::default()).await;
    let password = install.admin_password().unwrap();
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(install.access.new_admin_password().unwrap().metadata().unwrap().mode() & 0o777, 0o600);
    }
    install.restart(Settings::default()).await;
    assert!(install.access.new_admin_password().is_none());
    assert!(install.login(ADMIN, &password).await.unwrap().is_administrator());

    install.edit(Edit::SetPassword { name: ADMIN.into(), password: PasswordHash::quick("chosen") }).await.unwrap();
    assert_eq!(install.admin_password(), None);
}

#[tokio::test(start_paused = true)]
async fn the_setting_replaces_the_administrators_password_for_good() {
    let mut install = Install::new(Settings::default()).await;
    let first = install.admin_password().unwrap();
    install.restart(Settings { admin_password: Some("set".into()), ..Settings::default() }).await;
    assert!(install.login(ADMIN, "set").await.unwrap().is_administrator());
    assert_eq!(install.admin_password(), None);
    assert!(install.edit(Edit::SetPassword { name: ADMIN.into(), password: PasswordHash::quick("x") }).await.is_err());

    install.restart(Settings::default()).await;
    assert!(install.login(ADMIN, &first).await.is_err() && install.login(ADMIN, "set").await.is_err());
    assert!(install.login(ADMIN, &install.admin_password().unwrap()).await.is_ok());
}

#[tokio::test]
async fn the_clients_user_gains_nothing_by_being_called_admin() {
    let install =
        Install::new(Settings { client_user: Some((ADMIN.into(), "shared".into())), ..Settings::default() }).await;
    let token = install.access.token(&install.login(ADMIN, "shared").await.unwrap());
    let caller = install.access.authenticate(Credentials::Token(&token.text), HERE).await.unwrap();
    assert!(caller.reads_every_application() && caller.may_encrypt() && caller.may_decrypt());
    assert!(!caller.is_administrator() && !caller.may(Right::Write, "public", DEFAULT_GROUP, "a.yml"));
    assert!(install.login(ADMIN, &install.admin_password().unwrap()).await.unwrap().is_administrator());
}

#[tokio::test(start_paused = true)]
async fn a_held_caller_follows_every_change() {
    let install = Install::new(Settings::default()).await;
    let caller = install.user("pay", &[]).await;
    let mut changes = install.access.watch();
    for (edit, reads) in [
        (Edit::Bind { user: "pay".into(), role: "readers".into() }, false),
        (Edit::Grant { to: Holder::Role("readers".into()), grant: "read".parse().unwrap() }, true),
        (Edit::DeleteRole { name: "readers".into() }, false),
        (Edit::Bind { user: "pay".into(), role: ADMIN_ROLE.into() }, true),
        (Edit::DeleteUser { name: "pay".into() }, false),
    ] {
        install.edit(edit).await.unwrap();
        assert!(changes.has_changed().unwrap());
        assert_eq!(*changes.borrow_and_update(), install.access.epoch());
        assert_eq!([caller.reads_every_application(), caller.may(Right::Read, "dev", "G", "a")], [reads; 2]);
    }
    assert!(install.login("pay", "secret").await.is_err());
}

#[tokio::test]
async fn one_administrator_remains_even_in_a_race() {
    let install = Install::new(Settings::default()).await;
    install.user("second", &["administer"]).await;
    let (first, second) = tokio::join!(
        install.edit(Edit::Unbind { user: ADMIN.into(), role: ADMIN_ROLE.into() }),
        install.edit(Edit::DeleteUser { name: "second".into() }),
    );
    assert!(matches!(
        (first, second),
        (Ok(()), Err(AccessError::LastAdministrator)) | (Err(AccessError::LastAdministrator), Ok(()))
    ));
    assert!(install.edit(Edit::DeleteRole { name: ADMIN_ROLE.into() }).await.is_err());
}

#[tokio::test]
async fn the_trail_pages_through_changes_and_omits_refusals() {
    let install = Install::new(Settings::default()).await;
    install.user("pay", &["read app=pay"]).await;
    let mistyped = Edit::Revoke { from: Holder::User("pay".into()), grant: "read app=pya".parse().unwrap() };
    assert!(matches!(install.edit(mistyped).await, Err(AccessError::NotFound(_))));

    let mut query = audit::Query { limit: 1, user: Some("ops".into()), ..audit::Query::default() };
    for (detail, is_last) in [("give `read app=pay` to user pay", false), ("create user pay", true)] {
        let page = audit::page(&install.store, &query).await.unwrap();
        let note = &page.entries[0].note;
        assert_eq!((note.detail.as_str(), note.address, page.next.is_none()), (detail, Some(HERE), is_last));
        query.before = page.next;
    }
}
