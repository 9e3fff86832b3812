//! Who may read what on Spring's routes.

use reqwest::Method;

use serde_json::json;

use crate::support::{Home, Reply, Server, assert_contains, encrypted};

pub(crate) const PASSWORD: &str = "a-long-password";

fn status(server: &Server<'_>, user: &str, method: Method, port: u16, path: &str) -> u16 {
    Reply::of(server.anonymous(method, port, path).basic_auth(user, Some(PASSWORD)).body("00")).status
}

#[test]
fn only_probes_are_open() {
    let home = Home::new();
    home.write("repo/shop.yml", "a: 1");
    let server = home.serve(&["--dir", "repo"]);
    // An answer in the cache is as closed as any other.
    assert_eq!(server.get("/shop/dev").status, 200);
    let open = |port, path| Reply::of(server.anonymous(Method::GET, port, path)).status;
    for path in [
        "/shop/dev",
        "/shop-dev.yml",
        "/shop/dev/main/shop.yml",
        "/key",
        "/encrypt/status",
        "/_confluo/v1/inventory",
        "/",
    ] {
        assert_eq!(
            [open(server.port, path), status(&server, "admin", Method::GET, server.port, path)],
            [401; 2],
            "{path}"
        );
    }
    assert_eq!(["/metrics", "/api/v1/status"].map(|path| open(server.admin_port, path)), [401; 2]);
    assert_eq!(["/livez", "/readyz"].map(|path| open(server.admin_port, path)), [200; 2]);
    assert_eq!(open(server.port, "/actuator/health"), 200);
}

#[test]
fn springs_user_can_do_what_it_could_upstream_and_no_more() {
    let home = Home::new();
    home.write("repo/shop.yml", "a: 1");
    let server = home.serve(&["--dir", "repo", "--encrypt.key=k", "--spring.security.user.password=a-long-password"]);
    assert_eq!(status(&server, "user", Method::GET, server.port, "/shop/dev"), 200);
    assert_eq!(status(&server, "user", Method::POST, server.port, "/encrypt"), 200);
    assert_eq!(status(&server, "user", Method::POST, server.port, "/decrypt"), 400);
    assert_eq!(status(&server, "user", Method::GET, server.admin_port, "/api/v1/users"), 403);

    let as_user = |port, path| server.anonymous(Method::POST, port, path).basic_auth("user", Some(PASSWORD));
    let commit = json!({"put": [{"data_id": "shop.yml", "content": "a: 2"}]});
    assert_eq!(Reply::of(as_user(server.admin_port, "/api/v1/commits").json(&commit)).status, 403);
    assert_eq!(Reply::of(as_user(server.admin_port, "/api/v1/backup")).status, 403);
    let publish = as_user(server.nacos_port, "/nacos/v1/cs/configs?dataId=shop.yml&group=DEFAULT_GROUP&content=a");
    assert_eq!(Reply::of(publish).status, 403);
    assert_eq!(server.admin("/api/v1/configs").json()["total"], 0);
}

/// Three applications in one repository. Whatever `pay` must not see says `private`.
fn repository() -> Home {
    let home = Home::new();
    home.commit(&[
        ("application.yml", "shared: 1"),
        ("pay.yml", "who: pay"),
        ("pay-dev.yml", "who: pay-dev"),
        ("pay-prod.yml", "who: pay-prod"),
        ("pay-gateway.yml", "who: private"),
        ("orders.yml", "who: private"),
        ("orders/application.yml", "who: private"),
        ("orders/key.pem", "private"),
        ("pay/notes.txt", "notes"),
        ("nginx.conf", "private"),
    ]);
    home
}

pub(crate) fn add_user(server: &Server<'_>, name: &str, grants: &[&str]) {
    let user = json!({"name": name, "password": {"text": PASSWORD}, "grants": grants});
    let reply = Reply::of(server.request(Method::POST, server.admin_port, "/api/v1/users").json(&user));
    assert!(reply.status < 300, "{}", reply.text);
}

fn read(server: &Server<'_>, user: &str, path: &str) -> Reply {
    Reply::of(server.anonymous(Method::GET, server.port, path).basic_auth(user, Some(PASSWORD)))
}

/// Asks before and after the administrator has put each answer into the cache.
#[track_caller]
fn assert_reach(server: &Server<'_>, user: &str, allowed: &[&str], refused: &[&str]) {
    for (paths, wanted) in [(allowed, 200), (refused, 403)] {
        for path in paths {
            let cold = read(server, user, path);
            assert_eq!(server.get(path).status, 200, "{path}");
            for reply in [cold, read(server, user, path)] {
                assert_eq!(reply.status, wanted, "{user} {path}: {}", reply.text);
                assert!(wanted == 200 || !reply.text.contains("private"), "{path}: {}", reply.text);
            }
        }
    }
}

#[test]
fn a_grant_reaches_no_other_application() {
    let home = repository();
    let server = home.serve(&["--git", "repo", "--spring.cloud.config.server.git.search-paths={application}"]);
    add_user(&server, "pay", &["read app=pay"]);
    let allowed = [
        "/pay/default",
        "/pay/dev,prod/main",
        "/pay-prod.yml",
        "/application/default",
        "/pay/prod/main/pay.yml",
        "/pay/prod/main/notes.txt",
    ];
    let refused = [
        "/orders/prod",
        "/pay,orders/prod",
        "/orders,pay/prod",
        "/pay%2Corders/prod",
        "/main/pay,orders-prod.json",
        "/pay(_)x,orders/prod",
        "/pay/gateway",
        "/pay/prod,gateway",
        "/pay-gateway.properties",
        "/pay/x/main/orders.yml",
        "/pay/prod/main/orders.yml",
        "/pay/prod/orders.yml?useDefaultLabel",
        "/pay/prod/main/pay-gateway.yml",
        "/pay/gateway/main/pay.yml?resolvePlaceholders=false",
        "/pay/prod/main/orders/key.pem",
        "/pay/prod/main/orders(_)application.yml",
        "/pay/prod/main/nginx.conf",
    ];
    assert_reach(&server, "pay", &allowed, &refused);
    let inventory = read(&server, "pay", "/_confluo/v1/inventory");
    assert!(!inventory.text.contains("orders"), "{}", inventory.text);

    add_user(&server, "proxy", &["read app=pay profile=gateway file=nginx.conf"]);
    assert_reach(
        &server,
        "proxy",
        &["/pay/gateway", "/pay/default/main/nginx.conf"],
        &["/pay/default/main/orders.yml"],
    );
}

#[test]
fn a_file_cannot_bring_in_what_its_reader_may_not_see() {
    let home = repository();
    let server = home.serve(&["--git", "repo"]);
    add_user(&server, "pay", &["read app=pay profile=dev"]);
    assert_reach(&server, "pay", &["/pay/dev"], &[]);
    for content in
        ["spring.config.import: orders.yml", "spring.profiles.include: gateway", "spring.profiles.group.dev: prod"]
    {
        home.commit(&[("pay.yml", content)]);
        assert_reach(&server, "pay", &[], &["/pay/dev", "/pay-dev.yml", "/pay/dev/main/pay.yml"]);
    }
}

#[test]
fn a_label_that_is_a_folder_leads_to_no_other_application() {
    let home = repository();
    let server = home.serve(&["--dir", "repo"]);
    add_user(&server, "pay", &["read app=pay"]);
    let refused = ["/pay/prod/orders", "/pay/prod/master,orders", "/pay/prod/orders/key.pem"];
    assert_reach(&server, "pay", &["/pay/prod", "/pay/prod/v2"], &refused);
}

#[test]
fn profile_and_label_scopes_hold_for_every_entry_of_a_list() {
    let home = repository();
    let commit = home.commit(&[]);
    let repo = git2::Repository::open(home.path("repo")).unwrap();
    repo.branch("next", &repo.head().unwrap().peel_to_commit().unwrap(), false).unwrap();
    let server = home.serve(&["--git", "repo"]);
    add_user(&server, "dev", &["read app=pay profile=dev label=main"]);
    // A Java client asks for `default` first, whatever its profile.
    let allowed = ["/pay/default", "/pay/dev", "/pay/dev/main", "/pay/dev/main/pay-dev.yml"];
    let refused = [
        "/pay/prod",
        "/pay/dev,prod",
        "/pay-prod/default",
        "/pay/dev/main/pay-prod.yml",
        "/pay/dev/next",
        "/pay/dev/main,next",
        "/next/pay-dev.yml",
        "/pay/dev/next/pay.yml",
        &format!("/pay/dev/{commit}"),
    ];
    assert_reach(&server, "dev", &allowed, &refused);

    add_user(&server, "next", &["read app=pay label=next"]);
    assert_reach(&server, "next", &["/pay/prod/next"], &["/pay/prod"]);
}

#[test]
fn reading_and_decrypting_are_separate_rights() {
    let home = Home::new();
    let secret = encrypted("k", "hunter2");
    home.commit(&[("pay.yml", &format!("password: '{secret}'"))]);
    let server = home.serve(&["--git", "repo", "--encrypt.key=k"]);
    for (user, grant, reads, decrypts) in [
        ("reader", "read", 200, 403),
        ("scoped", "read,decrypt app=pay", 200, 403),
        ("opener", "decrypt", 403, 200),
        ("writer", "write", 403, 403),
    ] {
        add_user(&server, user, &[grant]);
        let post = |path| server.anonymous(Method::POST, server.port, path).basic_auth(user, Some(PASSWORD));
        for path in ["/decrypt", "/decrypt/pay/default"] {
            assert_eq!(Reply::of(post(path).body(secret.clone())).status, decrypts, "{grant}");
        }
        assert_eq!(read(&server, user, "/pay/default").status, reads, "{grant}");
        assert_eq!(Reply::of(post("/encrypt").body("text")).status, 200, "{grant}");
    }
    assert_eq!(read(&server, "reader", "/pay/default").value("password"), "hunter2");
}

#[test]
fn a_change_of_rights_holds_for_answers_already_cached() {
    let home = repository();
    let server = home.serve(&["--git", "repo"]);
    add_user(&server, "pay", &["read app=pay", "read app=orders"]);
    assert_reach(&server, "pay", &["/pay/prod", "/orders/prod"], &[]);

    server.cli(&["user", "revoke", "pay", "read app=orders"]).ok();
    assert_reach(&server, "pay", &["/pay/prod"], &["/orders/prod"]);
    // Somebody else's grant makes `pay-prod.yml` another application's file.
    add_user(&server, "other", &["read app=pay-prod"]);
    assert_reach(&server, "pay", &["/pay/dev"], &["/pay/prod"]);
    server.cli(&["user", "delete", "pay"]).ok();
    assert_eq!(read(&server, "pay", "/pay/dev").status, 401);
}

#[test]
fn another_applications_broken_file_is_refused_before_it_is_explained() {
    let home = Home::new();
    home.commit(&[("pay.yml", "who: pay"), ("orders.yml", "private: '{cipher}00'"), ("pay-gateway.yml", "private: [")]);
    let server = home.serve(&["--git", "repo"]);
    add_user(&server, "pay", &["read app=pay"]);
    assert_contains(&server.get("/orders/prod").text, "private");
    for path in ["/orders/prod", "/pay,orders/prod", "/pay/gateway"] {
        assert_eq!(read(&server, "pay", path).status, 403, "{path}");
    }
}
