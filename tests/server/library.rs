//! The library against the server: watches, reports, Nacos imports and TLS.

use reqwest::Method;
use serde_json::json;

use crate::support::{Home, PASSWORD, Reply, assert_contains, until};

const GIT: &[&str] = &["--git", "repo"];

#[test]
fn a_commit_reaches_a_watcher_which_says_what_became_of_it() {
    let home = Home::new();
    home.commit(&[("shop.yml", "workers: 8\nregion: eu")]);
    let mut server = home.serve(GIT);
    let config = server.watcher("A").variables([("REGION", "us")]).load().unwrap();
    let workers = config.live::<u8>("workers").unwrap();
    until("applied", || server.instance("A")["state"].clone());
    assert_eq!(server.instance("A")["shadowed"][0]["key"], "region");

    let good = home.commit(&[("shop.yml", "workers: 9")]);
    server.cli(&["status", "shop", "--wait"]).ok();
    assert_eq!(*workers.read(), 9);

    home.commit(&[("shop.yml", "workers: hunter2")]);
    until("rejected", || server.instance("A")["state"].clone());
    let status = server.cli(&["status", "shop"]);
    assert_contains(&status.out, "workers (");
    assert!(status.code == 1 && !status.out.contains("hunter2"), "{status:?}");

    server.crash(GIT);
    until("rejected", || server.instance("A")["state"].clone());
    assert_eq!((&server.instance("A")["version"], *workers.read()), (&json!(good), 9));
    home.commit(&[("shop.yml", "workers: 10")]);
    until(10, || *workers.read());
    drop((workers, config));
    until("gone", || server.instance("A")["presence"].clone());
}

#[test]
fn a_poll_is_answered_at_the_next_change() {
    let home = Home::new();
    home.commit(&[("shop.yml", "a: 1")]);
    let server = home.serve(GIT);
    let poll = |reports| {
        let hello = json!({"instance": "A", "views": [{"name": "shop", "profiles": "default"}], "reports": reports});
        server.request(Method::POST, server.port, "/_confluo/v1/poll").json(&hello)
    };
    let first = Reply::of(poll(json!([]))).json();
    let held = poll(json!([{"digest": first["digest"], "outcome": "applied"}]));
    let held = std::thread::spawn(|| Reply::of(held).json());
    until("applied", || server.instance("A")["state"].clone());
    let next = home.commit(&[("shop.yml", "a: 2")]);
    assert_eq!(held.join().unwrap()["version"], next);
}

#[test]
fn a_nacos_import_follows_publishes_and_is_in_the_fleet() {
    let home = Home::new();
    let server = home.serve(&[]);
    let put = |text: &str| {
        home.write("shop.yml", text);
        server.cli(&["put", "shop.yml"]).ok();
    };
    put("workers: 8");
    let config = server.library("A").default("spring.config.import", "nacos:shop.yml").load().unwrap();
    let workers = config.live::<u8>("workers").unwrap();
    for count in [9, 10] {
        put(&format!("workers: {count}"));
        until(count, || *workers.read());
        until("loaded", || server.instance("A")["state"].clone());
    }
    assert_eq!(server.instance("A")["application"], "shop");
}

#[test]
fn a_watch_works_over_tls_and_only_with_a_trusted_server() {
    let (home, identity) = (Home::new(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    home.write("cert.pem", identity.cert.pem()).write("key.pem", identity.signing_key.serialize_pem());
    home.commit(&[("shop.yml", "a: 1")]);
    let server = home
        .serve(&[GIT, &["--server.ssl.certificate=cert.pem", "--server.ssl.certificate-private-key=key.pem"]].concat());
    let uri = format!("--spring.cloud.config.uri=https://admin:{PASSWORD}@127.0.0.1:{}", server.port);
    let load = |trusted: String| {
        server.watcher("A").arguments([&uri]).default("spring.cloud.config.tls.trust-certificate", trusted).load()
    };
    assert!(load(rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem()).is_err());
    let a = load(identity.cert.pem()).unwrap().live::<u8>("a").unwrap();
    home.commit(&[("shop.yml", "a: 2")]);
    until(2, || *a.read());
}
