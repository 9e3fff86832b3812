//! `confluo check`.

use crate::support::{Home, Outcome, assert_contains, encrypted};

fn check(home: &Home, arguments: &[&str]) -> Outcome {
    Outcome::of(&mut home.command(&[&["check", "repo"], arguments].concat()))
}

#[test]
fn what_the_gate_would_hold_back_is_shown_in_its_line() {
    let home = Home::new();
    let schema = r#"{"properties": {"workers": {"minimum": 1}}}"#;
    home.commit(&[("shop.yml", "workers: 8"), (".confluo/shop.schema.json", schema), ("pom.xml", "<project/>")]);
    assert_contains(&check(&home, &["--strict"]).ok(), "Errors: 0. Warnings: 0.");

    home.write("repo/shop-prod.yml", "\u{feff}a: 1\r\nworkers: 0\r\n").write("repo/.confluo/cart.schema.json", "{,}");
    home.write("repo/pay.yml", format!("key: '{}'", encrypted("another", "x")));
    let failed = check(&home, &["--encrypt.key=k"]);
    assert_eq!(failed.code, 1);
    for part in ["shop-prod.yml:2:10", "2 | workers: 0", "cart.schema.json:1:", "cannot be decrypted", "Errors: 3."] {
        assert_contains(&failed.out, part);
    }
}

#[test]
fn it_warns_of_retyping_clear_secrets_and_dead_keys() {
    let home = Home::new();
    home.write("repo/shop.yml", "zip: 010\nversion: 1.10\ncountry: no\nfine: 10\ndb.password: hunter2\nlost: 1");
    home.write("repo/shop.properties", "lost=2\nurl=postgres://a:hunter2@db/shop").write("repo/old/cart.yml", "a: 1");
    let out = check(&home, &[]).ok();
    for part in ["`010` as `8`", "`1.10` as `1.1`", "`no` as `false`", "this `lost`", "old/cart.yml", "Warnings: 7."] {
        assert_contains(&out, part);
    }
    assert!(!out.contains("hunter2"), "{out}");
    assert_contains(&check(&home, &["--search-path=old"]).ok(), "Warnings: 6.");
    assert_eq!(check(&home, &["--strict"]).code, 1);
}

#[test]
fn against_a_revision_it_shows_effective_changes_without_secrets() {
    let home = Home::new();
    let secret = |text| format!("a: 1\nkey: '{}'", encrypted("k", text));
    home.commit(&[("application.yml", "a: 1"), ("shop.yml", &secret("hunter2")), ("cart.yml", "b: 1")]);
    home.write("repo/application.yml", "a: 2").write("repo/shop.yml", secret("hunter3"));
    let json = check(&home, &["--against=HEAD", "--json", "--encrypt.key=k"]).ok();
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let shown = |it: &serde_json::Value| {
        ["application", "key", "before", "after"].map(|name| it[name].as_str().unwrap()).join(" ")
    };
    let changes: Vec<_> = json["changes"].as_array().unwrap().iter().map(shown).collect();
    assert_eq!(changes, ["application a 1 2", "cart a 1 2", "shop key ****** ******"]);
    assert_eq!(std::fs::read_to_string(home.path("repo/application.yml")).unwrap(), "a: 2");
    assert_eq!(check(&home, &["--against=nowhere"]).code, 2);
}
