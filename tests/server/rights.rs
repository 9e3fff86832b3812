//! Who may read what on Spring's routes.

use reqwest::Method;

use crate::support::{Home, Reply, Server};

fn status(server: &Server<'_>, user: &str, method: Method, port: u16, path: &str) -> u16 {
    Reply::of(server.anonymous(method, port, path).basic_auth(user, Some("a-long-password")).body("00")).status
}

#[test]
fn only_probes_are_open() {
    let home = Home::new();
    home.write("repo/shop.yml", "a: 1");
    let server = home.serve(&["--dir", "repo"]);
    // An answer in the cache is as closed as any other.
    assert_eq!(server.get("/shop/dev").status, 200);
    let open = |port, path| Reply::of(server.anonymous(Method::GET, port, path)).status;
    for path in ["/shop/dev", "/shop-dev.yml", "/shop/dev/main/shop.yml", "/key", "/encrypt/status", "/_confluo/v1/inventory", "/"] {
        assert_eq!([open(server.port, path), status(&server, "admin", Method::GET, server.port, path)], [401; 2], "{path}");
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
}
