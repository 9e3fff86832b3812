//! Submodules: the pinned commit, and where they may be fetched from.

use super::*;

fn pin(origin: &Origin, url: &str, commit: &str) {
    let declaration = format!("[submodule \"lib\"]\r\n\tpath = sub/lib\r\n\turl = {url} # shared\r\n");
    origin.commit("main", &[(".gitmodules", &declaration), ("sub/lib", &format!("@{commit}"))]);
}

#[tokio::test]
async fn the_pinned_commit_is_served_and_followed() {
    let world = World::new();
    let server = Server::start(&world);
    let (origin, library) = (world.repository("config"), world.repository("library"));
    let http = format!("http://user:s3cret@127.0.0.1:{}/config", server.port);
    for uri in [server.uri("config"), http, world.path("config").display().to_string()] {
        let backend = world.backend(json!({"uri": uri, "clone_submodules": true}));
        for content in ["one", "two"] {
            let pinned = library.commit("main", &[("a.yml", content), ("up", "-> ../../shop.yml")]);
            library.commit("main", &[("a.yml", "not pinned")]);
            pin(&origin, "../library", &pinned);
            let now = current(&backend).await;
            assert_eq!(text(&*now, "sub/lib/a.yml").unwrap(), content);
            assert_eq!(text(&*now, "sub/lib/up").unwrap(), "config");
        }
        assert_eq!(text(&*current(&world.backend(json!({"uri": uri}))).await, "sub/lib/a.yml"), None);
    }
}

#[tokio::test]
async fn only_allowed_hosts_are_contacted_and_a_failure_is_no_absence() {
    let world = World::new();
    let (server, other) = (Server::start(&world), Server::start(&world));
    let origin = world.repository("config");
    let pinned = world.repository("library").commit("main", &[("a.yml", "a")]);
    let backend = world.backend(json!({"uri": server.uri("config"), "clone_submodules": true}));

    pin(&origin, "../none", &pinned);
    assert_unavailable(current(&backend).await.find("sub/lib/a.yml"));
    pin(&origin, world.path("library").to_str().unwrap(), &pinned);
    assert_refused(current(&backend).await.find("sub/lib/a.yml"), "path on the server");
    pin(&origin, &other.uri("library"), &pinned);
    assert_refused(current(&backend).await.find("sub/lib/a.yml"), "submodule-hosts");
    assert_eq!(other.contacts(), 0);

    let hosts = [format!("127.0.0.1:{}", other.port)];
    let allowed =
        world.backend(json!({"uri": server.uri("config"), "clone_submodules": true, "submodule_hosts": hosts}));
    assert_eq!(text(&*current(&allowed).await, "sub/lib/a.yml").unwrap(), "a");
}
