//! Starting, stopping, TLS, and what the server leaves behind.

use std::os::unix::fs::PermissionsExt;

use reqwest::blocking::Client;
use reqwest::{Certificate, Method};

use crate::support::{Home, PASSWORD, Reply, assert_contains, encrypted, is_on_disk};

#[test]
fn sigterm_ends_idle_connections_and_exits_cleanly() {
    let home = Home::new();
    let mut server = home.serve(&[]);
    assert_eq!(server.get("/shop/default").status, 200);
    assert!(server.terminate().success());
    let log = server.log();
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{log}");
    assert!(log.contains("stopped") && !log.contains("did not finish"), "{log}");
}

#[test]
fn one_data_directory_has_one_server_and_is_private() {
    let home = Home::new();
    let _first = home.serve(&[]);
    assert_contains(&home.try_serve(&[], &[]).err().unwrap_or_default(), "confluo-data");
    assert_eq!(home.path("confluo-data").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn tls_covers_every_port() {
    let home = Home::new();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    home.write("cert.pem", identity.cert.pem()).write("key.pem", identity.signing_key.serialize_pem());
    let server =
        home.serve(&["--server.ssl.certificate=cert.pem", "--server.ssl.certificate-private-key=file:key.pem"]);
    let trusted = Certificate::from_der(identity.cert.der()).unwrap();
    let client = Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    for (port, path) in [
        (server.port, "/shop/default"),
        (server.admin_port, "/metrics"),
        (server.nacos_port, "/nacos/v1/console/health/liveness"),
    ] {
        let request = client.get(format!("https://127.0.0.1:{port}{path}")).basic_auth("admin", Some(PASSWORD));
        assert_eq!(Reply::of(request).status, 200);
        assert!(server.request(Method::GET, port, path).send().is_err());
    }
}

#[test]
fn a_secret_reaches_no_log_metric_error_or_file() {
    const SECRET: &str = "planted-secret";
    let home = Home::new();
    let file = format!("secret: '{}'\ncycle: ${{secret}}${{cycle}}", encrypted("k", SECRET));
    home.commit(&[("shop.yml", &file)]);
    let mut server = home.serve(&["--git", "repo", "--encrypt.key=k", "--confluo.log.level=debug"]);
    assert_eq!(server.get("/shop/default").value("secret"), SECRET);
    home.commit(&[("shop.yml", &format!("{file}\n\t"))]);
    let shown = [
        server.get("/shop-default.yml").text,
        server.admin("/metrics").text,
        server.cli(&["explain", "shop", "dev"]).ok(),
    ];
    server.terminate();
    assert!(!shown.concat().contains(SECRET) && !is_on_disk(&home.path("."), SECRET));
}
