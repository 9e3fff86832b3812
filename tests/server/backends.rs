//! Databases and composites behind the gate, the fleet and rights, on SQLite. Real servers are in `cargo xtask interop`.

use reqwest::Method;
use serde_json::json;

use crate::fleet::load;
use crate::rights::{PASSWORD, add_user};
use crate::support::{Home, Reply, assert_contains, encrypted, until};

const JDBC: &[&str] = &["--spring.profiles.active=jdbc", "--spring.datasource.url=jdbc:sqlite:config.db"];
const COMPOSITE: &[&str] = &[
    "--spring.profiles.active=jdbc,git",
    "--spring.datasource.url=jdbc:sqlite:config.db",
    "--spring.cloud.config.server.git.uri=repo",
];

/// Sets a key of `shop`, or of another application if the profile is written `name/profile`.
fn set(home: &Home, profile: Option<&str>, key: &str, value: &str) {
    let (name, profile) =
        profile.and_then(|it| it.split_once('/')).map_or(("shop", profile), |(name, it)| (name, Some(it)));
    let database = rusqlite::Connection::open(home.path("config.db")).unwrap();
    database
        .execute_batch(r#"CREATE TABLE IF NOT EXISTS PROPERTIES (APPLICATION, PROFILE, LABEL, "KEY", "VALUE")"#)
        .unwrap();
    database.execute("INSERT INTO PROPERTIES VALUES (?, ?, 'master', ?, ?)", (name, profile, key, value)).unwrap();
}

#[test]
fn both_requests_of_a_load_get_one_version() {
    let home = Home::new();
    set(&home, None, "a", "1");
    set(&home, Some("prod"), "b", "1");
    let server = home.serve(JDBC);
    assert_eq!(load(&server, "A").value("b")["value"], "1");
    assert_contains(&server.cli(&["status", "shop", "--wait"]).ok(), "1 of 1 instances have caught up");

    crate::fleet::ask(&server, "A", "default");
    set(&home, Some("prod"), "b", "2");
    assert_eq!(crate::fleet::ask(&server, "A", "prod").value("b")["value"], "1");
    until("behind", || server.instance("A")["state"].clone());
    load(&server, "A");
    until("served", || server.instance("A")["state"].clone());
}

#[test]
fn a_change_reaches_a_watcher_whether_or_not_the_database_is_polled() {
    for rate in ["0", "1"] {
        let home = Home::new();
        set(&home, None, "workers", "8");
        let rate = format!("--spring.cloud.config.server.jdbc.refresh-rate={rate}");
        let server = home.serve(&[JDBC, &[&rate, "--confluo.fleet.poll=100ms"]].concat());
        let config = server.watcher("A").load().unwrap();
        let workers = config.live::<u8>("workers").unwrap();
        set(&home, None, "workers", "9");
        until(9, || *workers.read());
        server.cli(&["status", "shop", "--wait"]).ok();
    }
}

#[test]
fn a_secret_that_does_not_decrypt_is_held_back_across_a_restart() {
    let (home, arguments) = (Home::new(), [JDBC, &["--encrypt.key=k"]].concat());
    set(&home, None, "password", &format!("{{cipher}}{}", encrypted("k", "clear").trim_start_matches("{cipher}")));
    let mut server = home.serve(&arguments);
    assert_eq!(server.get("/shop/default").value("password"), "clear");
    set(&home, None, "password", "{cipher}0000");
    assert_contains(server.get("/shop/default").header("x-confluo-held").unwrap(), "cannot be decrypted");
    assert!(server.terminate().success());
    assert_eq!(home.serve(&arguments).get("/shop/default").value("password"), "clear");
}

#[test]
fn a_schema_in_one_member_judges_the_merged_result() {
    let home = Home::new();
    let schema =
        json!({ "required": ["workers", "region"], "properties": { "workers": { "type": "integer", "minimum": 1 } } });
    home.commit(&[("shop.yml", "region: eu\nworkers: 0"), (".confluo/shop.schema.json", &schema.to_string())]);
    set(&home, None, "workers", "8");
    let server = home.serve(COMPOSITE);
    assert_eq!(server.get("/shop/prod").value("workers"), "8");
    set(&home, None, "workers", "0");
    let held = server.get("/shop/prod");
    assert_eq!((held.value("workers"), held.header("x-confluo-held").is_some()), (json!("8"), true));
    set(&home, None, "workers", "9");
    home.commit(&[("shop.yml", "region: us")]);
    let fixed = server.get("/shop/prod");
    assert_eq!([fixed.value("workers"), fixed.value("region")], ["9", "us"]);
}

#[test]
fn a_composite_is_rolled_out_in_steps() {
    let home = Home::new();
    home.commit(&[(".confluo/rollout.yml", "shop: {steps: [1], bake: 100ms, interval: 100ms, approval: true}")]);
    set(&home, None, "workers", "8");
    let server = home.serve(&[COMPOSITE, &["--confluo.fleet.poll=100ms"]].concat());
    let configs = ["A", "B"].map(|id| server.watcher(id).load().unwrap());
    let workers = [0, 1].map(|index| configs[index].live::<u8>("workers").unwrap());
    until(2, || server.admin("/api/v1/instances").json()["summary"]["caught_up"].clone());
    set(&home, None, "workers", "9");
    until(true, || server.cli(&["rollout", "show", "shop"]).out.contains("awaits approval"));
    assert_eq!(workers.each_ref().map(|workers| *workers.read()), [9, 8]);
    server.cli(&["rollout", "promote", "shop", "--all"]).ok();
    until([9, 9], || workers.each_ref().map(|workers| *workers.read()));
}

#[test]
fn rights_cover_rows() {
    let home = Home::new();
    set(&home, Some("prod"), "a", "1");
    set(&home, Some("cart/prod"), "a", "2");
    let server = home.serve(JDBC);
    add_user(&server, "reader", &["read app=shop"]);
    let status =
        |path| Reply::of(server.anonymous(Method::GET, server.port, path).basic_auth("reader", Some(PASSWORD))).status;
    assert_eq!(["/shop/prod", "/cart/prod", "/cart,shop/prod"].map(status), [200, 403, 403]);
}

#[test]
fn a_missing_file_or_table_is_no_empty_answer() {
    let home = Home::new();
    let server = home.serve(JDBC);
    assert_eq!(server.get("/shop/prod").status, 503);
    home.write("config.db", "");
    assert_contains(&server.get("/cart/prod").text, "no such table");
}

#[test]
fn what_cannot_work_stops_the_start_by_name() {
    for (arguments, cause) in [
        (&[JDBC[0], "--spring.datasource.url=jdbc:h2:mem:config"][..], "H2 runs only inside Java"),
        (&[JDBC[0], JDBC[1], "--spring.cloud.config.server.jdbc.sql=SELECT 1, 2 WHERE ?"], "it has 1 `?`, and needs 3"),
        (&[JDBC[0], JDBC[1], "--confluo.mounts.files.label=main"], "set `git.uri` or `native.search-locations`"),
        (&["--spring.cloud.config.server.vault.port=1"], "`vault` is not active"),
        (
            &["--spring.profiles.active=vault", "--spring.cloud.config.server.vault.authentication=AZURE_MSI"],
            "AZURE_MSI is not supported",
        ),
        (
            &["--spring.profiles.active=composite", "--spring.cloud.config.server.composite[0].type=ftp"],
            "no back end `ftp`",
        ),
        (&["--spring.profiles.active=awss3", "--spring.cloud.config.server.awss3.buckt=a"], "awss3.buckt"),
    ] {
        assert_contains(&Home::new().try_serve(arguments, &[]).err().unwrap(), cause);
    }
}
