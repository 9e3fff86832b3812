//! Spring's routes, and what bad files and paths get on them.

use std::os::unix::fs::symlink;

use reqwest::Method;
use serde_json::json;

use crate::support::{Home, Reply, assert_contains, encrypted};

const V2: &str = "application/vnd.spring-cloud.config-server.v2+json";

#[test]
fn the_environment_has_origins_stable_names_and_overrides_on_top() {
    let home = Home::new();
    let shop = format!("secret: '{}'\nport: 010\n---\nport: 2", encrypted("k", "open"));
    let version = home.commit(&[("shop.yml", &shop)]);
    let uri = format!("file://{}", home.path("repo").display());
    let server = home.serve(&["--git", &uri, "--encrypt.key=k", r"--spring.cloud.config.server.overrides.a.b=\${c}"]);
    let reply = Reply::of(server.request(Method::GET, server.port, "/shop/dev,db/main").header("accept", V2));
    let wanted = json!({
        "name": "shop", "profiles": ["dev,db"], "label": "main", "version": version, "state": "",
        "propertySources": [
            { "name": "overrides", "source": { "a.b": { "value": "${c}", "origin": "Config server overrides" } } },
            { "name": format!("{uri}/shop.yml (document #1)"), "source": { "port": { "value": 2, "origin": "4:7" } } },
            { "name": format!("{uri}/shop.yml"), "source": { "port": { "value": 8, "origin": "2:7" }, "secret": "open" } },
        ],
    });
    assert_eq!((reply.header("content-type"), &reply.text), (Some(V2), &wanted.to_string()));
    // The two forms of one path are cached apart.
    assert_eq!(server.get("/shop/dev,db/main").value("port"), 2);
}

#[test]
fn merged_views_replace_lists_whole_and_keep_every_other_key() {
    let home = Home::new();
    home.write("repo/application.yml", "list: [a, b]\nhosts:\n  '[x]': 1\nhost: h");
    home.write("repo/shop.yml", "list: [c]\nhosts:\n  '[y]': 2\nurl: \"${host}:${port:80}/${PATH}\\nnext\"");
    let server = home.serve(&["--dir", "repo"]);
    let wanted = json!({ "host": "h", "url": "h:80/${PATH}\nnext", "list": ["c"], "hosts[x]": 1, "hosts[y]": 2 });
    assert_eq!(server.get("/shop-dev.json").json(), wanted);
    assert_contains(&server.get("/shop-dev.properties").text, "url: h:80/${PATH}\\nnext\n");
    assert_contains(&server.get("/shop-dev.yml").text, "list:\n- c\n");
}

#[test]
fn files_come_as_text_or_bytes_and_the_tag_follows_the_values() {
    let home = Home::new();
    home.write("repo/shop.yml", "host: one").write("repo/logo.bin", b"\xff\x00${host}");
    home.write("repo/web/site.conf", "plain ${host}").write("repo/web/site-dev.conf", "dev ${host}");
    home.write("repo/keys.json", format!("{{\n\t\"a\": \"{}\"\n}}", encrypted("k", "open")));
    let server = home.serve(&[
        "--dir",
        "repo",
        "--encrypt.key=k",
        "--spring.cloud.config.server.encrypt.plain-text-encrypt=true",
    ]);
    let get = |path| server.request(Method::GET, server.port, path);
    let bytes = get("/shop/dev/main/logo.bin").header("accept", "application/octet-stream").send().unwrap().bytes();
    assert_eq!(bytes.unwrap(), &b"\xff\x00${host}"[..]);
    assert_contains(&server.get("/shop/dev/main/logo.bin").text, "application/octet-stream");
    assert_eq!(server.get("/shop/dev/keys.json?useDefaultLabel").json(), json!({ "a": "open" }));

    let first = server.get("/shop/dev/main/web/site.conf");
    assert_eq!(first.text, "dev one");
    let again =
        || Reply::of(get("/shop/dev/main/web/site.conf").header("if-none-match", first.header("etag").unwrap()));
    assert_eq!(again().status, 304);
    home.write("repo/shop.yml", "host: two");
    assert_eq!(again().text, "dev two");
}

#[test]
fn nothing_outside_the_source_or_private_within_it_is_served() {
    let home = Home::new();
    home.write("outside.yml", "leak: 1").write("repo/.confluo/rollout.yml", "leak: {}");
    home.write("repo/importer.yml", "spring.config.import: ../outside.yml");
    symlink("../outside.yml", home.path("repo/link.yml")).unwrap();
    home.commit(&[("shop.yml", "a: 1")]);
    home.write("repo/own.yml", "encrypt.key: leak");
    for source in ["--dir", "--git"] {
        let server = home.serve(&[source, "repo", "--config", "repo/own.yml", "--data-dir", "repo/data"]);
        for (path, status) in [
            ("/link/default", 500),
            ("/importer/default", 500),
            ("/shop/default/main/link.yml", 500),
            ("/shop/default/main/..(_)outside.yml", 400),
            ("/shop/default/main/%252e%252e(_)outside.yml", 400),
            ("/..(_)outside/default", 400),
            ("/shop/default/main/.git/HEAD", 404),
            ("/shop/default/main/.confluo/rollout.yml", 404),
            ("/shop/default/main/own.yml", 404),
            ("/shop/default/main/data/store.db", 404),
            ("/own/default", 200),
            ("/.confluo(_)rollout/default", 200),
        ] {
            let reply = server.get(path);
            assert!(
                reply.status == status && !reply.text.contains("leak"),
                "{source} {path}: {} {}",
                reply.status,
                reply.text
            );
        }
    }
}

#[test]
fn input_past_a_limit_is_refused_by_file_and_line() {
    let home = Home::new();
    let aliases = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1));
    home.write("repo/bomb.yml", format!("a0: &a0 [x]\n{}", aliases.collect::<String>()));
    home.write("repo/deep.yml", format!("a: {}", "[".repeat(100_000)));
    home.write("repo/index.properties", "a=1\nlist[2000000000]=x");
    home.write("repo/cycle.properties", "a=${b}\nb=${a}");
    let server = home.serve(&["--dir", "repo"]);
    for (path, status, place) in [
        ("/bomb/default", 500, "bomb.yml:"),
        ("/deep/default", 500, "deep.yml:1:"),
        ("/index-default.json", 400, "index.properties:2:"),
        ("/cycle-default.yml", 400, "cycle.properties:1:"),
        (&format!("/{}a/default", "a,".repeat(40)), 400, "at most 32 names"),
    ] {
        let reply = server.get(path);
        assert_eq!(reply.status, status, "{path}");
        assert_contains(&reply.text, place);
    }
}

#[test]
fn the_prefix_and_accept_empty_apply() {
    let home = Home::new();
    home.write("repo/shop.yml", "a: 1");
    let prefix = "--spring.cloud.config.server.prefix=config/";
    let server = home.serve(&["--dir", "repo", prefix, "--spring.cloud.config.server.accept-empty=false"]);
    let statuses = ["/config/shop/dev", "/shop/dev", "/config/nobody/dev"].map(|path| server.get(path).status);
    assert_eq!(statuses, [200, 404, 404]);
    // As upstream, finding no source for `app` then counts as down.
    assert_eq!(server.get("/actuator/health").status, 503);
}

#[test]
fn what_is_encrypted_decrypts_again() {
    let home = Home::new();
    let server = home.serve(&["--encrypt.key=k"]);
    let post = |path, body: &str| Reply::of(server.request(Method::POST, server.port, path).body(body.to_owned()));
    assert_eq!(post("/decrypt", &post("/encrypt", "a+b= 密").text).text, "a+b= 密");
    assert_eq!(post("/decrypt", "00").json()["status"], "INVALID");
    assert_eq!(post("/encrypt", "").status, 400);
    assert_eq!([server.get("/encrypt/status").status, server.get("/key").status], [200, 404]);
}
