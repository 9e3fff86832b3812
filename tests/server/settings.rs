//! How the server finds its settings, and which ones it refuses.

use crate::support::{Home, assert_contains};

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
        (&["--spring.profiles.active=jdbc"], &[], "`jdbc` is not supported"),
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
