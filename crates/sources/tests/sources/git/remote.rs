//! Remote repositories: sharing fetches, outages, and the cache.

use confluo_sources::Check;

use super::*;

fn remote() -> (World, Origin, Server, GitBackend) {
    let world = World::new();
    let (origin, server) = (world.repository("config"), Server::start(&world));
    let backend = world.backend(json!({"uri": server.uri("config")}));
    (world, origin, server, backend)
}

async fn recovers(backend: &GitBackend) {
    eventually(async || state(backend).await.is_ok_and(|state| !state.stale)).await;
}

#[tokio::test]
async fn ref_changes_are_seen_at_once() {
    let (_world, origin, _server, backend) = remote();
    follows_every_ref_change(&origin, &backend).await;
}

#[tokio::test]
async fn a_branch_outranks_a_tag_of_its_name_unless_the_tag_is_ahead() {
    let (_world, origin, _server, backend) = remote();
    let first = origin.commit("v1", &[("shop.yml", "first")]);
    origin.tag("v1", &first);
    let second = origin.commit("v1", &[("shop.yml", "second")]);
    assert_eq!(shop(&backend, Some("v1")).await.unwrap(), "second");
    origin.tag("v1", &second);
    origin.0.reference("refs/heads/v1", first.parse().unwrap(), true, "").unwrap();
    assert_eq!(shop(&backend, Some("v1")).await.unwrap(), "second");
}

#[tokio::test]
async fn a_crowd_shares_one_fetch_that_starts_after_it_arrived() {
    let (_world, _origin, server, backend) = remote();
    server.set(Mood::Paused);
    let mut crowd = tokio::task::JoinSet::new();
    crowd.spawn(source(&backend).check().state());
    eventually(async || server.contacts() == 1).await;
    for _ in 0..1000 {
        crowd.spawn(source(&backend).check().state());
    }
    tokio::task::yield_now().await;
    server.set(Mood::Up);
    assert!(crowd.join_all().await.iter().all(Result::is_ok));
    assert_eq!(server.contacts(), 2);
}

#[tokio::test]
async fn an_outage_serves_the_last_content_without_waiting_until_it_ends() {
    for mood in [Mood::Down, Mood::Hung, Mood::Cut] {
        let (_world, origin, server, backend) = remote();
        origin.delete("main");
        origin.commit("master", &[("shop.yml", "old")]);
        assert_eq!(shop(&backend, None).await.unwrap(), "old");
        origin.commit("master", &[("shop.yml", "new")]);
        server.set(mood);
        assert!(state(&backend).await.unwrap().stale);
        assert!(matches!(source(&backend).check(), Check::Done(State { stale: true, .. })));
        assert_eq!(shop(&backend, None).await.unwrap(), "old");
        assert_unavailable(shop(&backend, Some("unknown")).await);
        assert!(backend.status()[0].failure.is_some());

        server.set(Mood::Up);
        recovers(&backend).await;
        assert_eq!(shop(&backend, None).await.unwrap(), "new");
        assert!(backend.status()[0].failure.is_none());
    }
}

#[tokio::test]
async fn a_restart_during_an_outage_serves_the_cache() {
    let (world, origin, server, backend) = remote();
    server.set(Mood::Down);
    assert_unavailable(state(&backend).await);
    server.set(Mood::Up);
    recovers(&backend).await;
    drop(backend);

    origin.commit("main", &[("shop.yml", "new")]);
    server.set(Mood::Cut);
    let restarted = world.backend(json!({"uri": server.uri("config")}));
    assert!(state(&restarted).await.unwrap().stale);
    assert_eq!(shop(&restarted, None).await.unwrap(), "config");
}

#[tokio::test]
async fn a_damaged_cache_is_rebuilt() {
    fn overwrite(world: &World, extension: &str, damage: fn(&mut Vec<u8>)) {
        for path in world.cached(extension) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }
    let damages: [fn(&World); 6] = [
        |world| fs::remove_dir_all(world.path("cache")).unwrap(),
        |world| world.cached(".pack").iter().for_each(|path| fs::remove_file(path).unwrap()),
        |world| overwrite(world, ".pack", Vec::clear),
        |world| overwrite(world, ".pack", |bytes| bytes[12..].iter_mut().rev().skip(20).for_each(|byte| *byte ^= 1)),
        |world| overwrite(world, ".idx", |bytes| bytes.truncate(100)),
        |world| overwrite(world, "packed-refs", |bytes| bytes.truncate(bytes.len() - 2)),
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        // Found by a fetch, by a reader, and after a restart.
        for (refresh_rate, restart) in [(0, false), (-1, false), (0, true)] {
            let (world, _origin, server, _) = remote();
            let settings = json!({"uri": server.uri("config"), "refresh_rate": refresh_rate});
            let mut backend = world.backend(settings.clone());
            let version = current(&backend).await.version().to_owned();
            if restart {
                backend = world.backend(settings);
            }
            damage(&world);
            tokio::time::sleep(Duration::from_millis(5)).await;
            assert_eq!(shop(&backend, Some(&version)).await.unwrap(), "config", "{number} {refresh_rate} {restart}");
            assert_eq!(shop(&backend, None).await.unwrap(), "config");
        }
    }
}

#[tokio::test]
async fn packs_stay_few_and_every_version_is_kept() {
    let (world, origin, _server, backend) = remote();
    let mut versions = Vec::new();
    for round in 0..60 {
        origin.delete("main");
        versions.push(origin.commit("main", &[("shop.yml", &round.to_string())]));
        recovers(&backend).await;
        assert!(world.cached(".pack").len() <= 16);
    }
    for (round, version) in versions.iter().enumerate() {
        assert_eq!(text(&*source(&backend).snapshot(version).unwrap().unwrap(), "shop.yml"), Some(round.to_string()));
    }
}

#[tokio::test]
async fn a_refresh_rate_takes_fetches_off_the_request_path() {
    let (world, origin, server, _) = remote();
    let polled = world.backend(json!({"uri": server.uri("config"), "refresh_rate": 1}));
    let frozen = try_backend(json!({"uri": server.uri("config"), "refresh_rate": -1}), &world.path("other")).unwrap();
    for backend in [&polled, &frozen] {
        state(backend).await.unwrap();
        assert!(matches!(source(backend).check(), Check::Done(_)));
    }
    origin.commit("main", &[("shop.yml", "new")]);
    eventually(async || shop(&polled, None).await.unwrap() == "new").await;
    assert_eq!(shop(&frozen, None).await.unwrap(), "config");
    assert_eq!(frozen.status()[0].refreshes, 1);
}

#[tokio::test]
async fn https_goes_through_the_proxy() {
    let world = World::new();
    let (proxy, target) = (Server::start(&world), Server::start(&world));
    [&proxy, &target].iter().for_each(|server| server.set(Mood::Down));
    for (excepted, contacts) in [("other", (1, 0)), ("other|127.*", (1, 1))] {
        let https = json!({"host": "127.0.0.1", "port": proxy.port, "non_proxy_hosts": excepted});
        let uri = format!("https://127.0.0.1:{}/{{application}}", target.port);
        assert_unavailable(state(&world.backend(json!({"uri": uri, "proxy": {"https": https}}))).await);
        assert_eq!((proxy.contacts(), target.contacts()), contacts);
    }
}

#[tokio::test]
async fn http_credentials_are_used_and_never_shown() {
    let (world, _origin, server, _) = remote();
    let address = format!("127.0.0.1:{}", server.port);
    for settings in [
        json!({"uri": format!("http://user:s3cret@{address}/config")}),
        json!({"uri": format!("http://{address}/config"), "username": "user", "password": "s3cret"}),
    ] {
        assert!(!format!("{:?}", serde_json::from_value::<GitSettings>(settings.clone())).contains("s3cret"));
        let backend = world.backend(settings);
        assert_eq!(shop(&backend, None).await.unwrap(), "config");
        assert!(!state(&backend).await.unwrap().stale);
        assert!(!source(&backend).name().contains('@'));
    }
    assert!(world.cached("").iter().all(|path| !String::from_utf8_lossy(&fs::read(path).unwrap()).contains("s3cret")));

    for (login, why) in
        [("user:wrong@", "it refused the credentials"), ("", "it asks for credentials, and none are set")]
    {
        let backend = try_backend(json!({"uri": format!("http://{login}{address}/config")}), &world.path("other"));
        let error = state(&backend.unwrap()).await.unwrap_err();
        assert_eq!(error.to_string(), format!("http://{address}/config is unavailable: {why}"));
    }
}
