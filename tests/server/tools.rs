//! `explain`, `encrypt` and `compare`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, Outcome, PASSWORD, assert_contains, encrypted};

#[test]
fn explain_gives_the_winner_and_the_losers_as_a_client_ranks_them() {
    let home = Home::new();
    let prod = format!("pool.maxSize: 2\nhosts: [c]\nsecret: '{}'", encrypted("k", "open"));
    let version = home.commit(&[("application.yml", "hosts: [a, b]\npool:\n  max-size: 1"), ("shop-prod.yml", &prod)]);
    let server = home.serve(&["--git", "repo", "--encrypt.key=k"]);
    let explain = |more: &[&str]| server.cli(&[&["explain", "shop", "prod"], more].concat());
    let keys = |key| serde_json::from_str::<Value>(&explain(&[key, "--json"]).ok()).unwrap()["keys"].take();

    let place =
        |key, value, file, line| json!({ "key": key, "value": value, "file": file, "line": line, "version": version });
    let winner = place("pool.maxSize", "2", "repo/shop-prod.yml", 1);
    let loser = place("pool.max-size", "1", "repo/application.yml", 3);
    assert_eq!(keys("POOL.max_size"), json!([{ "winner": winner, "losers": [loser] }]));
    assert_eq!(
        keys("hosts")[1],
        json!({ "winner": null, "losers": [place("hosts[1]", "b", "repo/application.yml", 1)] })
    );

    assert_contains(&explain(&["secret"]).ok(), "(secret)");
    assert_contains(&explain(&["secret", "--reveal"]).ok(), "open");
    assert_contains(&server.admin("/api/v1/audit").text, "secret.reveal");
    assert_eq!(explain(&["nothing"]).code, 5);
}

#[test]
fn encrypt_uses_a_local_key_or_else_the_servers() {
    let home = Home::new();
    home.write("repo/shop.yml", "a: 1");
    let server = home.serve(&["--dir", "repo", "--encrypt.key=k"]);
    let local = Outcome::of(&mut home.command(&["encrypt", "{key:x}one", "--encrypt.key=k"])).ok();
    home.write("repo/shop.properties", format!("a={local}b={}", server.cli(&["encrypt", "two"]).ok()));
    let reply = server.get("/shop/default");
    assert_eq!([reply.value("a"), reply.value("b")], ["{key:x}one", "two"]);
}

#[test]
fn rotation_changes_every_file_or_none() {
    let home = Home::new();
    let shop = format!("# kept\r\na: '{}'\r\n", encrypted("old", "one"));
    home.write("repo/shop.yml", &shop).write("repo/z.properties", format!("b={}", encrypted("lost", "two")));
    let keys = ["--encrypt.key=new", "--confluo.encrypt.previous[0].key=old"];
    let rotate = || Outcome::of(home.command(&["encrypt", "--rotate", "repo"]).args(keys));
    assert_contains(&rotate().error, "z.properties:1");
    assert_eq!(fs::read_to_string(home.path("repo/shop.yml")).unwrap(), shop);

    fs::remove_file(home.path("repo/z.properties")).unwrap();
    assert_eq!(home.serve(&[&["--dir", "repo"], &keys[..]].concat()).get("/shop/default").value("a"), "one");
    rotate().ok();
    assert!(fs::read_to_string(home.path("repo/shop.yml")).unwrap().starts_with("# kept\r\na: '{cipher}"));
    assert_eq!(home.serve(&["--dir", "repo", "--encrypt.key=new"]).get("/shop/default").value("a"), "one");
}

#[test]
fn compare_finds_the_applications_and_hides_the_values() {
    let (old_home, new_home) = (Home::new(), Home::new());
    for home in [&old_home, &new_home] {
        home.write("repo/shop.yml", "a: 1\n---\nspring.config.activate.on-profile: eu\na: 2")
            .write("repo/cart-dev.yml", "b: 1");
    }
    let (old, new) = (old_home.serve(&["--dir", "repo"]), new_home.serve(&["--dir", "repo"]));
    let urls = [old.port, new.port].map(|port| format!("http://admin:{PASSWORD}@127.0.0.1:{port}"));
    let compare = |more: &[&str]| Outcome::of(old_home.command(&["compare", &urls[0], &urls[1]]).args(more));
    assert_eq!(compare(&[]).ok(), "5 of 5 answers are the same.\n");

    new_home.write("repo/shop-eu.yml", "a: private");
    let differing = compare(&[]);
    assert!(
        differing.code == 1 && differing.out.contains("shop/eu") && !differing.out.contains("private"),
        "{differing:?}"
    );
    assert_contains(&compare(&["shop/eu", "--show-values"]).out, "private");

    let port = new.port;
    drop(new);
    let down = compare(&["shop/eu"]);
    assert!(down.error.contains(&port.to_string()) && !down.error.contains(PASSWORD), "{down:?}");
}
