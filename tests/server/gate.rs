//! A bad commit holds back the applications that read it, and only those.

use crate::support::{Home, assert_contains, encrypted};

const GIT: &[&str] = &["--git", "repo", "--encrypt.key=k"];
const BROKEN: &str = "workers: 1\nworkers: 2\n";

#[test]
fn a_broken_file_holds_its_application_visibly_and_others_move_on() {
    let home = Home::new();
    let good = home.commit(&[("shop.yml", "workers: 8"), ("cart.yml", "size: 1")]);
    let server = home.serve(GIT);
    assert_eq!(server.get("/shop/default").header("x-confluo-held"), None);

    let bad = home.commit(&[("shop.yml", BROKEN), ("cart.yml", "size: 2")]);
    let shop = server.get("/shop/default");
    assert_eq!((shop.version(), shop.value("workers")), (good, 8.into()));
    assert_contains(shop.header("x-confluo-held").unwrap(), &bad);
    assert_contains(shop.header("x-confluo-held").unwrap(), "shop.yml:2:1");
    let cart = server.get("/cart/default");
    assert_eq!((cart.version(), cart.value("size"), cart.header("x-confluo-held")), (bad.clone(), 2.into(), None));
    assert_eq!(server.get("/shop-default.properties").text, "workers: 8");

    let status = server.cli(&["status"]);
    assert_eq!(status.code, 1);
    assert_contains(&status.out, "shop.yml:2:1");
    assert_contains(&server.admin("/metrics").text, "confluo_held_applications 1");
    assert_eq!(server.log().matches("a version is held back").count(), 1);

    // A commit id gets that commit or an error.
    assert_eq!(server.get(&format!("/shop/default/{bad}")).status, 500);

    let fixed = home.commit(&[("shop.yml", "workers: 9")]);
    assert_contains(&server.cli(&["status"]).ok(), "Nothing is held back");
    assert_eq!(server.get("/shop/default").version(), fixed);
}

#[test]
fn both_requests_of_a_load_get_one_version() {
    for broken in [BROKEN.to_owned(), format!("secret: '{}'", encrypted("another key", "x"))] {
        let home = Home::new();
        let good = home.commit(&[("shop.yml", "a: 1"), ("application-prod.yml", "b: 1")]);
        let server = home.serve(GIT);
        assert_eq!(server.get("/shop/prod").version(), good);
        home.commit(&[("shop.yml", "a: 2"), ("application-prod.yml", &broken)]);
        assert_eq!([server.get("/shop/default").version(), server.get("/shop/prod").version()], [&*good, &*good]);
    }
}

#[test]
fn an_application_that_was_never_asked_for_gets_the_last_good_version_seen() {
    let home = Home::new();
    let good = home.commit(&[("shop.yml", "a: 1"), ("shop-prod.yml", "b: 1")]);
    let server = home.serve(GIT);
    home.commit(&[("shop.yml", "a: 2"), ("shop-prod.yml", BROKEN)]);
    assert_eq!([server.get("/shop/default").version(), server.get("/shop/prod").version()], [&*good, &*good]);
}

#[test]
fn a_longer_name_or_another_environments_key_holds_nobody_else() {
    let home = Home::new();
    home.commit(&[("pay.yml", "a: 1"), ("pay-gateway.yml", "b: 1")]);
    let server = home.serve(GIT);
    server.get("/pay/default");
    server.get("/pay-gateway/default");
    let foreign = encrypted("another key", "x");
    let pay = format!("a: 2\n---\nspring.config.activate.on-profile: prod\nsecret: '{foreign}'");
    let next =
        home.commit(&[("pay.yml", &pay), ("pay-gateway.yml", BROKEN), ("pay-qa.yml", &format!("s: '{foreign}'"))]);
    assert_eq!(server.get("/pay/default").version(), next);
    assert_ne!(server.get("/pay-gateway/default").version(), next);
    let prod = server.get("/pay/prod");
    assert_eq!(prod.status, 500);
    assert_contains(&prod.text, "pay.yml:4:9: the secret `secret` cannot be decrypted");
}

#[test]
fn with_no_good_version_only_the_views_that_read_the_file_fail() {
    let home = Home::new();
    home.commit(&[("application.yml", "shared: 1"), ("shop.yml", "a: 1"), ("shop-dev.yml", BROKEN)]);
    let server = home.serve(GIT);
    assert_eq!(server.get("/shop/prod").value("a"), 1);
    assert_contains(&server.get("/shop/dev").text, "shop-dev.yml:2:1");

    // What was always broken holds nothing back, and a new application does not get the shared files alone.
    home.commit(&[("shop.yml", "a: 2"), ("fresh.yml", BROKEN)]);
    assert_eq!(server.get("/shop/prod").value("a"), 2);
    assert_eq!(server.get("/fresh/default").status, 500);
}

#[test]
fn a_hold_outlasts_many_commits_and_a_crash() {
    let home = Home::new();
    let good = home.commit(&[("shop.yml", "workers: 8"), ("cart.yml", "n: 0")]);
    let server = home.serve(GIT);
    assert_eq!(server.get("/shop/default").version(), good);
    for round in 1..=20 {
        home.commit(&[("shop.yml", BROKEN), ("cart.yml", &format!("n: {round}"))]);
        assert_eq!(server.get("/cart/default").value("n"), round);
    }
    assert_eq!(server.get("/shop/default").version(), good);
    drop(server);
    let server = home.serve(GIT);
    assert_eq!(server.get("/shop/default").version(), good);
}

#[test]
fn a_directory_is_held_too_and_every_finished_write_is_seen() {
    let home = Home::new();
    home.write("repo/shop.yml", "n: 0");
    let server = home.serve(&["--dir", "repo"]);
    for round in 1..=200 {
        home.write("repo/shop.yml", format!("n: {}", round % 10));
        assert_eq!(server.get("/shop/default").value("n"), round % 10);
    }
    home.write("repo/shop.yml", BROKEN);
    let held = server.get("/shop/default");
    assert_eq!((held.value("n"), held.header("x-confluo-held").is_some()), (0.into(), true));
}

#[test]
fn with_decryption_off_cipher_text_passes_through() {
    let (home, secret) = (Home::new(), encrypted("a key of the clients", "x"));
    home.commit(&[("shop.properties", &format!("secret={secret}"))]);
    let server = home.serve(&["--git", "repo", "--spring.cloud.config.server.encrypt.enabled=false"]);
    assert_eq!(server.get("/shop/default").value("secret"), secret);
}
