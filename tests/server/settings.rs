//! How the server finds its settings, and which ones it refuses.

use reqwest::Certificate;
use reqwest::blocking::Client;

use crate::support::{Home, PASSWORD, Reply, assert_contains};

#[test]
fn an_existing_application_yml_and_its_variables_work() {
    let home = Home::new();
    home.commit(&[("teams/shop/shop.yml", "a: 1")]);
    let git = "spring.cloud.config.server.git:\n  searchPaths: 'teams/{application}'\n  force-pull: true";
    home.write("application.yml", format!("spring.application.name: configserver\n{git}"));
    let variables = [
        ("SPRING_CLOUD_CONFIG_SERVER_GIT_URI", "file:repo"),
        // Kubernetes sets these for services named `confluo` and `confluo-admin`.
        ("CONFLUO_PORT", "tcp://127.0.0.1:8888"),
        ("CONFLUO_PORT_8888_TCP_PORT", "8888"),
        ("CONFLUO_SERVICE_HOST", "127.0.0.1"),
        ("CONFLUO_ADMIN_SERVICE_PORT", "8800"),
        ("CONFLUO_SERVER", "http://127.0.0.1:8800"),
    ];
    let server = home.try_serve(&[], &variables).unwrap_or_else(|log| panic!("{log}"));
    assert_eq!(server.get("/shop/default").value("a"), 1);
    assert_contains(&server.log(), "spring.cloud.config.server.git.force-pull");
}

#[test]
fn a_setting_that_cannot_be_honoured_stops_the_start_by_name() {
    let home = Home::new();
    home.write("typo.yml", "spring.cloud.config.server:\n  accept-emty: false");
    for (arguments, variables, cause) in [
        (&["--config", "typo.yml"][..], &[][..], "accept-emty (typo.yml:2:16)"),
        (&["--config", "missing.yml"], &[], "missing.yml"),
        (&["--confluo.charsett=GBK"], &[], "confluo.charsett"),
        (&[], &[("CONFLUO_CACHE_SIZ", "1MB")], "CONFLUO_CACHE_SIZ"),
        (&["--confluo.cache-size=lots"], &[], "confluo.cache-size"),
        (&["--spring.profiles.active=jdbc"], &[], "spring.datasource.url"),
        (&["--spring.cloud.config.server.native.search-locations=file:."], &[], "`native` is not active"),
        (&["--server.ssl.bundle=web"], &[], "server.ssl"),
        (&["--spring.security.user.password=${UNSET}"], &[], "UNSET"),
        (&["--dir", "nowhere"], &[], "nowhere"),
        (&["--git", "nowhere"], &[], "nowhere"),
    ] {
        assert_contains(&home.try_serve(arguments, variables).err().unwrap_or_default(), cause);
    }
}

#[test]
fn the_shared_application_yml_is_served_and_the_servers_own_is_not() {
    for folder in [".", "config"] {
        let home = Home::new();
        let file = format!("{folder}/application.yml");
        home.write(&file, "server.servlet.context-path: /shop\na: 1");
        assert_eq!(home.serve(&["--dir", folder]).get("/shop/default").value("a"), 1);

        home.write(&file, "encrypt.key: private\na: 1");
        let server = home.serve(&["--dir", folder]);
        assert_eq!((server.get("/encrypt/status").status, server.get("/shop/default").value("a")), (200, ().into()));
    }
}

#[test]
fn other_bytes_than_utf8_need_the_charset_named() {
    let home = Home::new();
    home.write("repo/shop.properties", b"city=K\xf6ln");
    assert_contains(&home.serve(&["--dir", "repo"]).get("/shop/default").text, "confluo.charset");
    assert_eq!(
        home.serve(&["--dir", "repo", "--confluo.charset=ISO-8859-1"]).get("/shop/default").value("city"),
        "Köln"
    );
}

#[test]
fn the_servers_secrets_are_not_served_from_git_under_any_name() {
    let home = Home::new();
    let key_store = include_bytes!("../../crates/cipher/tests/fixtures/keys.jks");
    let settings =
        "encrypt.key-store:\n  location: keys.jks\n  password: störe-密码\n  alias: main\n  secret: changeme\n";
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    // Git may have changed the line ends of a committed copy.
    home.write("keys.jks", key_store).write("server.yml", settings.replace('\n', "\r\n"));
    home.write("cert.pem", &certificate).write("key.pem", &key).write("repo/old/copy.bin", key_store);
    std::os::unix::fs::symlink("tls.key", home.path("repo/link.txt")).unwrap();
    home.commit(&[("shop.yml", settings), ("tls.key", &key), ("tls.crt", &certificate)]);
    let tls = ["--server.ssl.certificate=cert.pem", "--server.ssl.certificate-private-key=key.pem"];
    let server = home.serve(&["--git", "repo", "--config", "server.yml", tls[0], tls[1]]);

    let trusted = Certificate::from_der(identity.cert.der()).unwrap();
    let client = Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    let get = |path: &str| {
        let request = client.get(format!("https://127.0.0.1:{}/shop/default{path}", server.port));
        Reply::of(request.basic_auth("admin", Some(PASSWORD)))
    };
    for file in ["old/copy.bin", "shop.yml", "tls.key", "link.txt"] {
        assert_eq!(get(&format!("/main/{file}")).status, 404, "{file}");
    }
    assert!(get("").value("encrypt.key-store.password").is_null());
    assert_eq!(get("/main/tls.crt").text, certificate);
}

#[test]
fn no_version_of_the_servers_files_in_a_work_tree_is_served_unless_they_are_harmless() {
    let home = Home::new();
    let old = home.commit(&[("server.yml", "encrypt.key: old")]);
    home.commit(&[("server.yml", "encrypt.key: current")]);
    let server = home.serve(&["--git", "repo", "--config", "repo/server.yml", "--data-dir", "repo/data"]);
    home.commit(&[("server.yml", "encrypt.key: next")]);
    for path in [&format!("{old}/server.yml"), "main/server.yml", "main/data/store.db"] {
        assert_eq!(server.get(&format!("/shop/default/{path}")).status, 404, "{path}");
    }

    let home = Home::new();
    home.write("server.yml", "logging.level.root: warn").commit(&[("application.yml", "logging.level.root: warn")]);
    let server = home.serve(&["--git", "repo", "--config", "server.yml"]);
    assert_eq!(server.get("/shop/default").value("logging.level.root"), "warn");
}
