use super::*;

#[tokio::test]
async fn a_persistent_instance_stays_until_it_is_removed() {
    let (home, actor) = (Home::new().await, Actor::server());
    let server = home.start().await;
    for _ in 0..2 {
        server.registry.persist(&pay(), at(1), &actor).await.unwrap();
    }
    assert_eq!(*home.store.head().borrow(), 1);
    let mixed = server.registry.lease(&pay(), at(2), LEASE).unwrap_err();
    assert!(mixed.to_string().contains("has persistent instances"), "{mixed}");
    server.registry.set_health(&pay(), &at(1).address, false, &actor).await.unwrap();
    server.stop(Vec::new()).await;

    let server = home.start().await;
    assert_eq!(server.ports(), [-1]);
    server.disable(1).await;
    server.registry.persist(&pay(), at(1), &actor).await.unwrap();
    assert!(server.ports().is_empty());
    assert!(server.registry.delete(&pay(), &actor).await.is_err());
    server.registry.remove(&pay(), &at(1).address, &actor).await.unwrap();
    assert!(home.store.scan(record::PREFIX).await.unwrap().records.is_empty());
}

#[tokio::test(start_paused = true)]
async fn three_results_in_a_row_change_its_health_and_a_refusal_does_at_once() {
    let home = Home::new().await;
    let server = home.start().await;
    server.registry.persist(&pay(), at(1), &Actor::server()).await.unwrap();
    // Between two rounds, which are two seconds apart.
    pass(1).await;
    use Verdict::*;
    let verdicts = [Passed, Failed, Failed, Passed, Failed, Failed, Failed, Passed, Passed, Passed, Down, Unchecked];
    let mut health = Vec::new();
    for verdict in verdicts {
        *home.verdict.lock() = verdict;
        pass(2).await;
        health.extend(server.ports());
    }
    assert_eq!(health, [1, 1, 1, 1, 1, 1, -1, -1, -1, 1, -1, 1]);
}

/// Data that a release has stored must open in every later one.
#[tokio::test]
async fn reads_the_first_format_of_its_records() {
    let home = Home::new().await;
    let instance = r#"{"life":7,"instance":{"address":{"host":"::1","port":80,"cluster":"A"},"weight":1.0,
        "healthy":true,"enabled":true,"metadata":{"a":"1","b":"2"}}}"#;
    let policy = r#"{"protect_threshold":0.5,"clusters":{"A":{"check":{"type":"none"}}}}"#;
    let change = r#"{"life":7,"change":{"weight":3.0,"metadata":{"a":null}}}"#;
    let records = confluo_store::Proposal::new()
        .put("registry/instance/::1/80/A/dev/G/a/b", instance)
        .put("registry/override/::1/80/A/dev/G/a/b", change)
        .put("registry/policy/dev/G/a/b", policy)
        .put("registry/later/anything", "?");
    home.store.commit(records).await.unwrap();

    let (registry, service) = (home.start().await.registry, ServiceKey::new("dev", "G", "a/b").unwrap());
    let [Entry { instance, .. }] = &registry.entries(&service)[..] else { panic!("not one instance") };
    assert_eq!((instance.address.to_string(), instance.weight), ("[::1]:80".into(), 3.0));
    assert_eq!(instance.metadata.iter().collect::<Vec<_>>(), [("b", "2")]);
    assert_eq!(registry.summary(&service).unwrap().policy.unwrap().clusters["A"].check, Check::None);
}
