use std::collections::BTreeMap;

use super::*;

#[tokio::test]
async fn a_member_has_one_slot_in_a_service_until_it_is_dropped() {
    let server = Home::new().await.start().await;
    let (mut one, other) = (server.provider(at(1)), server.provider(at(9)));
    one.register(&pay(), vec![at(3), at(2)]).unwrap();
    assert_eq!(server.ports(), [2, 3, 9]);
    one.deregister(&pay(), Some(&at(9).address));
    assert_eq!(server.ports(), [9]);
    drop(other);
    assert!(server.ports().is_empty() && !server.registry.exists(&pay()));
}

#[tokio::test]
async fn an_address_stays_listed_while_any_connection_has_it() {
    let server = Home::new().await.start().await;
    let (old, new) = (server.provider(at(1)), server.provider(Instance { healthy: false, ..at(1) }));
    assert_eq!(server.ports(), [-1]);
    drop(new);
    assert_eq!(server.ports(), [1]);
    let _newest = server.provider(at(1));
    drop(old);
    assert_eq!(server.ports(), [1]);
}

#[tokio::test]
async fn a_burst_is_one_notice_and_a_repeat_is_none() {
    let server = Home::new().await.start().await;
    let (notes, mut consumer) = (Arc::new(Notes::default()), server.registry.member());
    let unknown = server.registry.listing(&pay());
    let empty = consumer.subscribe(&pay(), notes.clone()).unwrap();
    consumer.watch_presence(Some(notes.clone()));
    let (mut one, _other) = (server.provider(at(1)), server.provider(at(2)));
    assert_eq!(notes.take(), ["changed pay", "presence pay"]);

    let full = server.registry.listing(&pay());
    assert!(unknown.stamp < empty.stamp && empty.stamp < full.stamp);
    one.register(&pay(), vec![at(1)]).unwrap();
    assert!(notes.take().is_empty() && Arc::ptr_eq(&full, &server.registry.listing(&pay())));

    drop(consumer);
    drop(one);
    assert!(notes.take().is_empty());
}

#[tokio::test]
async fn an_answer_is_encoded_once_for_each_selection() {
    let server = Home::new().await.start().await;
    let _provider = server.provider(at(1));
    let mut made = 0;
    for clusters in ["", "A", "", "A", "A,DEFAULT"] {
        let bytes = server.registry.listing(&pay()).encoded(0, Selection::new(clusters, false).unwrap(), |found| {
            made += 1;
            found.instances.len().to_string().into()
        });
        assert_eq!(bytes, if clusters == "A" { "0" } else { "1" });
    }
    assert_eq!(made, 3);
}

#[tokio::test(start_paused = true)]
async fn a_silent_instance_turns_unhealthy_and_then_goes() {
    let server = Home::new().await.start().await;
    server.registry.lease(&pay(), at(1), LEASE).unwrap();
    pass(14).await;
    assert_eq!(server.ports(), [1]);
    pass(3).await;
    assert_eq!(server.ports(), [-1]);
    assert!(server.registry.beat(&pay(), &at(1).address).is_some());
    assert_eq!(server.ports(), [1]);
    pass(32).await;
    assert!(server.ports().is_empty() && server.registry.beat(&pay(), &at(1).address).is_none());
    assert!(server.registry.0.services.is_empty());
}

#[tokio::test]
async fn an_override_ends_with_its_process() {
    let server = Home::new().await.start().await;
    let mut first = server.provider(at(1));
    server.disable(1).await;
    first.register(&pay(), vec![Instance { weight: 2.0, ..at(1) }]).unwrap();
    assert!(server.ports().is_empty());
    drop(first);
    let _second = server.provider(at(1));
    assert_eq!(server.ports(), [1]);
}

#[tokio::test]
async fn over_heartbeats_a_second_registration_is_a_new_process() {
    let server = Home::new().await.start().await;
    server.registry.lease(&pay(), at(1), LEASE).unwrap();
    server.disable(1).await;
    // With no heartbeats, registering again is the heartbeat.
    server.registry.lease(&pay(), at(1), LEASE).unwrap();
    server.registry.beat(&pay(), &at(1).address).unwrap();
    assert!(server.ports().is_empty());
    server.registry.lease(&pay(), at(1), LEASE).unwrap();
    assert_eq!(server.ports(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_declared_id_keeps_its_override_over_a_lost_connection_for_a_while() {
    let home = Home::new().await;
    let server = home.start().await;
    let first = server.provider(named(1, "a"));
    server.disable(1).await;
    drop(first);
    pass(60).await;
    for (id, ports) in [("b", &[1][..]), ("a", &[])] {
        let _next = server.provider(named(1, id));
        assert_eq!(server.ports(), ports, "{id}");
    }
    pass(700).await;
    assert!(home.store.scan(record::PREFIX).await.unwrap().records.is_empty());
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_changes_nothing() {
    let server = Home::new().await.start().await;
    let mut member = server.provider(at(1));
    let large = BTreeMap::from([("k".to_owned(), "v".repeat(1024))]).into();
    let mut refusal = |instances| member.register(&pay(), instances).unwrap_err().to_string();
    for (found, cause) in [
        (refusal(vec![at(2), Instance { weight: -1.0, ..at(3) }]), "weight -1"),
        (refusal(vec![Instance { weight: f64::NAN, ..at(3) }]), "weight NaN"),
        (refusal(vec![Instance { metadata: large, ..at(3) }]), "1025 characters"),
        (refusal((0..=MAX_PER_MEMBER as u16).map(at).collect()), "a connection may register 10000"),
        (refusal((2..MAX_PER_MEMBER as u16 + 2).map(at).collect()), "may have 10000 instances"),
        (Address::new("10.0.0.1", 65_536, "").unwrap_err().to_string(), "port 65536"),
        (Address::new("a/b", 1, "").unwrap_err().to_string(), "neither an IP address"),
        (Address::new("a", 1, "x,y").unwrap_err().to_string(), "cluster"),
        (ServiceKey::new("", "", "a b").unwrap_err().to_string(), "no space"),
        (ServiceKey::new("", "", "a@@b").unwrap_err().to_string(), "@@"),
        (ServiceKey::new("a/b", "", "c").unwrap_err().to_string(), "namespace"),
    ] {
        assert!(found.contains(cause), "{found}");
    }
    assert_eq!(server.ports(), [1]);
}

#[tokio::test]
async fn too_few_healthy_instances_are_all_given() {
    let server = Home::new().await.start().await;
    let _providers = [at(1), Instance { healthy: false, ..at(2) }].map(|instance| server.provider(instance));
    for (threshold, count) in [(0.4, 1), (0.5, 2)] {
        let protect = |policy: &mut Policy| policy.protect_threshold = Some(threshold);
        server.registry.configure(&pay(), &Actor::server(), protect).await.unwrap();
        let listing = server.registry.listing(&pay());
        let found = listing.select(Selection::new("", true).unwrap());
        assert_eq!((found.instances.len(), found.protected), (count, count == 2));
    }
}
