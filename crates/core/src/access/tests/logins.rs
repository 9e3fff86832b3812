//! Passwords, tokens, the throttle and addresses.

use tokio::task::JoinSet;

use super::*;

async fn guess(access: &Access, password: &str, from: IpAddr) -> Result<Caller, AuthError> {
    access.authenticate(Credentials::Password { name: "pay", password }, from).await
}

#[tokio::test(start_paused = true)]
async fn a_header_is_recognized_once_it_was_accepted() {
    let install = Install::new(Settings::default()).await;
    install.user("pay", &[]).await;
    let header = Credentials::Header(b"basic cGF5OnNlY3JldA==");
    assert!(install.access.recognize(header, HERE).is_none());
    install.access.authenticate(header, HERE).await.unwrap();
    assert_eq!(install.access.recognize(header, HERE).unwrap().name(), "pay");
    assert!(install.access.recognize(header, ELSEWHERE).is_none());
    for bad in
        [&b""[..], b"Basic", b"Basic !", b"Basic cGF5", b"Digest cGF5OnNlY3JldA==", b"Bearer a.1.b", b"\xff \xff"]
    {
        assert_eq!(install.access.authenticate(Credentials::Header(bad), HERE).await.err(), Some(AuthError::Invalid));
    }
    assert_eq!(install.access.authenticate(Credentials::None, HERE).await.err(), Some(AuthError::Missing));
}

#[tokio::test]
async fn a_fleet_that_starts_at_once_gets_in_on_argon2_and_on_bcrypt() {
    let install = Install::new(Settings::default()).await;
    install.user("pay", &[]).await;
    let imported = PasswordHash::from_bcrypt(
        &bcrypt::hash_with_result("密码", 4).unwrap().format_for_version(bcrypt::Version::TwoA),
    );
    for password in [install.access.hash_password("密码").await.unwrap(), imported.unwrap()] {
        install.edit(Edit::SetPassword { name: "pay".into(), password }).await.unwrap();
        assert!(guess(&install.access, "secret", HERE).await.is_err());
        let logins =
            (0..500).map(|_| install.access.clone()).map(|access| async move { guess(&access, "密码", HERE).await });
        assert!(logins.collect::<JoinSet<_>>().join_all().await.iter().all(Result::is_ok));
        assert!(guess(&install.access, "other", HERE).await.is_err());
    }
    assert!(PasswordHash::from_bcrypt(&format!("$2a$31${}", ".".repeat(53))).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_guesser_is_stopped_and_the_fleet_is_not() {
    let mut install = Install::new(Settings::default()).await;
    install.user("pay", &[]).await;
    install.restart(Settings::default()).await;
    let access = &install.access;
    for number in 0..GUESSES_PER_USER {
        assert_eq!(guess(access, &number.to_string(), ELSEWHERE).await.err(), Some(AuthError::Invalid));
    }
    assert!(guess(access, "secret", HERE).await.is_ok());
    let Err(AuthError::Throttled { retry_after }) = guess(access, "secret", ELSEWHERE).await else { panic!("let in") };
    tokio::time::sleep(retry_after).await;
    assert!(guess(access, "secret", ELSEWHERE).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_outdated_password_does_not_lock_out_its_neighbours() {
    let install = Install::new(Settings::default()).await;
    install.user("pay", &[]).await;
    for _ in 0..5 * GUESSES_PER_USER {
        assert_eq!(guess(&install.access, "next", ELSEWHERE).await.err(), Some(AuthError::Invalid));
    }
    assert!(guess(&install.access, "secret", ELSEWHERE).await.is_ok());
    install.edit(Edit::SetPassword { name: "pay".into(), password: PasswordHash::quick("next") }).await.unwrap();
    assert!(guess(&install.access, "next", ELSEWHERE).await.is_ok());
}

#[tokio::test]
async fn a_token_survives_a_restart_but_not_its_password_or_its_time() {
    let mut install = Install::new(Settings::default()).await;
    let token = install.access.token(&install.user("pay", &[]).await).text;
    install.restart(Settings { token_lifetime: Duration::ZERO, ..Settings::default() }).await;
    let present = |token: &str| install.access.by_token(token, HERE);
    let caller = present(&token).unwrap();
    assert!(present(&install.access.token(&caller).text).is_err());
    assert!(present(&token.replacen('.', ".9", 1)).is_err());

    let stranger = Install::new(Settings::default()).await;
    assert!(present(&stranger.access.token(&stranger.user("pay", &[]).await).text).is_err());

    install.edit(Edit::SetPassword { name: "pay".into(), password: PasswordHash::quick("next") }).await.unwrap();
    assert!(present(&token).is_err());
}

#[tokio::test]
async fn with_authentication_off_everybody_admitted_may_do_anything() {
    let network = Network { allow: vec!["192.0.2.1".parse().unwrap()], ..Network::default() };
    let install = Install::new(Settings { enabled: false, network, ..Settings::default() }).await;
    assert!(install.login("nobody", "anything").await.unwrap().is_administrator());
    assert_eq!(install.access.authenticate(Credentials::None, ELSEWHERE).await.err(), Some(AuthError::Address));
    assert_eq!(install.admin_password(), None);
}

#[test]
fn forwarded_addresses_count_only_from_trusted_proxies() {
    let network = Network { trusted_proxies: vec!["10.0.0.0/8".parse().unwrap()], ..Network::default() };
    for (peer, headers, client) in [
        ("192.0.2.1", &["192.0.2.9"][..], "192.0.2.1"),
        ("10.0.0.1", &[], "10.0.0.1"),
        ("::ffff:10.0.0.1", &["192.0.2.9, 192.0.2.1:443", "10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", &["192.0.2.9, unknown"], "10.0.0.1"),
    ] {
        let found = network.client(peer.parse().unwrap(), headers.iter().map(|header| header.as_bytes()));
        assert_eq!(found.to_string(), client);
    }
}
