//! Which repository serves a request, and which settings are refused.

use super::*;

fn candidates(backend: &GitBackend, name: &str, profiles: &str) -> Result<String, SourceError> {
    let sources = backend.sources(&at(name, profiles, None))?;
    Ok(sources.iter().map(|source| source.name()).collect::<Vec<_>>().join(" "))
}

#[test]
fn the_first_matching_pattern_serves_alone() {
    let backend = World::new().backend(json!({"uri": "default", "repos": {
        "shop": {"uri": "by-name"},
        "dev": {"uri": "by-profile", "pattern": ["*/dev", "tool*"]},
        "teams": {"uri": "team/{profile}", "pattern": ["team-*"]},
    }}));
    for (name, profiles, expected) in [
        ("shop", "dev", "by-name"),
        ("shopping", "prod", "default"),
        ("cart", "dev,x", "by-profile"),
        ("cart", "x,dev", "default"),
        ("toolbox", "x", "by-profile"),
        ("team-a", "one,two", "team/two team/one default"),
    ] {
        assert_eq!(candidates(&backend, name, profiles).unwrap(), expected);
    }
    assert_eq!(backend.eager().len(), 3);
}

#[test]
fn request_text_stays_one_piece_of_an_address() {
    let world = World::new();
    let backend = world.backend(json!({"uri": "https://git.example/team/{application}.git"}));
    assert_eq!(candidates(&backend, "shop", "dev").unwrap(), "https://git.example/team/shop.git");
    for name in ["a/b", "..", ".git", "a?b", "a#b", "a%2fb", "a b", "a'b", "-x", "a@b", "", "{label}", &"a".repeat(201)]
    {
        assert!(matches!(candidates(&backend, name, "dev"), Err(SourceError::BadRequest(_))), "{name}");
    }
    let open = world.backend(json!({"uri": "https://git.example/{application}"}));
    assert_eq!(candidates(&open, "team/shop", "dev").unwrap(), "https://git.example/team/shop");
    assert!(candidates(&open, "team/../shop", "dev").is_err());
}

#[tokio::test]
async fn only_a_named_repository_that_never_existed_is_missing() {
    let world = World::new();
    let server = Server::start(&world);
    world.repository("shop");
    let http = format!("http://user:s3cret@127.0.0.1:{}/{{application}}", server.port);
    for uri in [server.uri("{application}"), http, world.path("{application}").display().to_string()] {
        let backend = world.backend(json!({"uri": uri}));
        assert_eq!(shop(&backend, None).await.unwrap(), "shop");
        let before = server.contacts();
        for _ in 0..20 {
            let outcome = backend.sources(&at("none", "dev", None)).unwrap().remove(0).check().state().await;
            assert!(matches!(outcome, Err(SourceError::NoSuchRepository(_))), "{outcome:?}");
        }
        assert!(server.contacts() - before < 5);
        assert_eq!(backend.status().len(), 1);

        fs::rename(world.path("shop"), world.path("away")).unwrap();
        assert!(state(&backend).await.unwrap().stale);
        fs::rename(world.path("away"), world.path("shop")).unwrap();
    }
    assert_unavailable(state(&world.backend(json!({"uri": server.uri("none")}))).await);
}

#[tokio::test]
async fn a_flood_of_names_is_bounded_and_spares_real_repositories() {
    let world = World::new();
    let server = Server::start(&world);
    world.repository("shop");
    for (uri, is_limited) in
        [(server.uri("{application}"), true), (world.path("{application}").display().to_string(), false)]
    {
        let backend = world.backend(json!({"uri": uri}));
        state(&backend).await.unwrap();
        let real = Arc::downgrade(&source(&backend));
        let flood = (0..2000).filter_map(|number| backend.sources(&at(&format!("app{number}"), "dev", None)).ok());
        let admitted: Vec<_> = flood.map(|sources| Arc::downgrade(&sources[0])).collect();
        assert_eq!(admitted.len() < 2000, is_limited);
        assert!(admitted.iter().filter(|source| source.strong_count() > 0).count() <= 256);
        assert!(real.upgrade().is_some());
    }
}

#[tokio::test]
async fn an_entry_inherits_credentials() {
    let world = World::new();
    let server = Server::start(&world);
    world.repository("own");
    let uri = |name| format!("http://127.0.0.1:{}/{name}", server.port);
    let repos = json!({"shop": {"uri": uri("own"), "clone_on_start": true}});
    let backend = world.backend(json!({"uri": uri("none"), "username": "user", "password": "s3cret", "repos": repos}));
    assert_eq!(shop(&backend, None).await.unwrap(), "own");
    assert_eq!(backend.eager().len(), 1);
}

#[test]
fn unusable_settings_are_named() {
    let world = World::new();
    let ssh = "git@git.example:config";
    for (settings, key) in [
        (json!({}), "uri"),
        (json!({"uri": "ftp://git.example/a"}), "uri"),
        (json!({"uri": "https://{application}.example/a"}), "uri"),
        (json!({"uri": "https://user:s3cret/x@git.example/a"}), "uri"),
        (json!({"uri": "a", "search_paths": ["../b"]}), "search-paths"),
        (json!({"uri": "a", "repos": {"b": {}}}), "repos.b.uri"),
        (json!({"uri": "a", "proxy": {"https": {"host": "proxy"}}}), "proxy.https"),
        (json!({"uri": "http://git.example/a", "proxy": {"http": {"host": "proxy", "port": 3128}}}), "proxy"),
        (json!({"uri": ssh, "strict_host_key_checking": false}), "strict-host-key-checking"),
        (json!({"uri": ssh, "ignore_local_ssh_settings": true}), "ignore-local-ssh-settings"),
        (json!({"uri": ssh, "host_key": "AAAA"}), "host-key"),
        (json!({"uri": ssh, "private_key": "s3cret"}), "private-key"),
        (json!({"uri": ssh, "known_hosts_file": world.path("none")}), "known-hosts-file"),
    ] {
        let error = try_backend(settings, &world.path("cache")).err().unwrap();
        assert_eq!(error.key, key);
        assert!(!error.cause.contains("s3cret"));
    }
    let settings = json!({"force_pull": true, "repos": {"a": {"basedir": "/tmp"}}});
    assert_eq!(serde_json::from_value::<GitSettings>(settings).unwrap().ignored(), ["force-pull", "repos.a.basedir"]);
}
