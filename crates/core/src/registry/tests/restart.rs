use super::*;

#[tokio::test(start_paused = true)]
async fn instances_stay_listed_while_their_providers_reconnect() {
    let home = Home::new().await;
    let server = home.start().await;
    let providers = vec![server.provider(at(1)), server.provider(at(2))];
    server.registry.lease(&pay(), at(3), LEASE).unwrap();
    let before = server.registry.listing(&pay()).stamp;
    server.stop(providers).await;

    let server = home.start().await;
    let (notes, mut consumer) = (Arc::new(Notes::default()), server.registry.member());
    assert!(consumer.subscribe(&pay(), notes.clone()).unwrap().stamp > before);
    assert_eq!(server.ports(), [1, 2, 3]);
    pass(10).await;
    let back = server.provider(at(1));
    assert!(server.registry.beat(&pay(), &at(3).address).is_some());
    assert!(notes.take().is_empty());
    pass(22).await;
    assert_eq!(server.ports(), [1, -3]);

    drop(back);
    pass(10).await;
    assert!(server.ports().is_empty() && !notes.take().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_crash_loses_neither_instances_nor_overrides() {
    let home = Home::new().await;
    let crashed = home.start().await;
    let _providers = [at(1), at(2), named(3, "old"), at(4)].map(|instance| crashed.provider(instance));
    for port in 1..=3 {
        crashed.disable(port).await;
    }
    crashed.upkeep.abort();

    let server = home.start().await;
    assert_eq!(server.ports(), [4]);
    // The first is the same process. The others have been replaced while the server was away.
    let _providers = [at(1), Instance { weight: 2.0, ..at(2) }, named(3, "new")].map(|it| server.provider(it));
    pass(40).await;
    assert_eq!(server.ports(), [2, 3]);
}

#[tokio::test]
async fn stamps_that_ran_ahead_of_the_clock_still_rise_after_a_restart() {
    let home = Home::new().await;
    let server = home.start().await;
    let (mut provider, mut last) = (server.provider(at(1)), 0);
    for port in 2..5000 {
        provider.register(&pay(), vec![at(port)]).unwrap();
        let stamp = server.registry.listing(&pay()).stamp;
        assert!(stamp > std::mem::replace(&mut last, stamp));
    }
    server.stop(vec![provider]).await;
    assert!(home.start().await.registry.listing(&pay()).stamp > last);
}

#[tokio::test]
async fn a_damaged_roster_gives_what_can_be_read() {
    let home = Home::new().await;
    let roster = r#"{"format":1,"stamp":1}
{"service":"public/DEFAULT_GROUP/pay","instances":[{"life":1,"healthy":true,"instance":{"address":{"host":"a","port":1,"cluster":"DEFAULT"},"weight":1.0,"healthy":true,"enabled":true,"metadata":{}}}]}
{"service":"public/DEF"#;
    std::fs::write(home.dir.path().join("registry-roster.jsonl"), roster).unwrap();
    assert_eq!(home.start().await.ports(), [1]);
}
