//! Listens, pushes and acks.

use std::time::Duration;

use confluo_core::configs::Md5;
use confluo_protocol::nacos::Payload;
use confluo_protocol::nacos::config::{ConfigBatchListenRequest, ConfigChangeNotifyRequest};
use confluo_protocol::nacos::session::HealthCheckRequest;
use serde_json::{Value, json};
use tokio::time::{pause, timeout};

use super::{Client, GROUP, context, listen};
use crate::support::Server;

/// Longer than all the repeats of a push.
const LONG: Duration = Duration::from_secs(600);

#[tokio::test]
async fn a_listen_names_what_differs_at_once() {
    let server = Server::start().await;
    server.put("same", "1").await;
    server.put("other", "2").await;
    let md5 = Md5::of(b"1").to_string();
    let held = [("same", &*md5), ("other", &md5), ("gone", &md5), ("absent", "")];
    let request = listen(held.map(|(data_id, md5)| context("public", data_id, md5)));
    let changed = Client::open(&server).await.session.call(&request).await.unwrap().changed_configs;
    let changed: Vec<_> = changed.iter().map(|changed| (&*changed.data_id, &*changed.tenant)).collect();
    assert_eq!(changed, [("other", "public"), ("gone", "public")]);
}

#[tokio::test]
async fn each_listener_hears_its_own_spelling_of_the_tenant() {
    let server = Server::start().await;
    let mut clients = Vec::new();
    for tenant in ["", "public"] {
        let client = Client::open(&server).await;
        client.session.call(&listen([context(tenant, "a", "")])).await.unwrap();
        clients.push((tenant, client));
    }
    server.put("a", "1").await;
    for (tenant, mut client) in clients {
        let push: Value = client.pushes.next().await.unwrap().unwrap().body().unwrap();
        let expected = json!({"headers": {}, "requestId": "1", "module": "config", "dataId": "a", "group": GROUP, "tenant": tenant});
        assert_eq!(push, expected);
    }
}

#[tokio::test]
async fn changes_and_deletes_are_pushed_until_the_listen_ends() {
    let server = Server::start().await;
    let mut client = Client::open(&server).await;
    client.listen(&["a", "b"]).await.unwrap();
    server.put("a", "1").await;
    assert_eq!(client.changed().await, "a");
    server.put("a", "1").await;
    server.put("b", "1").await;
    assert_eq!(client.changed().await, "b", "the same content again is no change");
    server.delete("a").await;
    assert_eq!(client.changed().await, "a");

    let stop = ConfigBatchListenRequest { listen: Some(false), ..listen([context("", "a", "")]) };
    client.session.call(&stop).await.unwrap();
    server.put("a", "2").await;
    server.put("b", "2").await;
    assert_eq!(client.changed().await, "b");
}

#[tokio::test]
async fn an_ack_counts_by_its_id_and_result_code_alone() {
    let server = Server::start().await;
    let mut client = Client::open(&server).await;
    client.listen(&["a"]).await.unwrap();
    server.put("a", "1").await;
    pause();
    // A failure, and then a success as Go words it.
    for result in [500, 200] {
        let id = client.pushes.next().await.unwrap().unwrap().status().unwrap().request_id;
        let ack = json!({"requestId": id, "resultCode": result, "success": false, "message": null});
        client.pushes.send(&Payload::new("NotifySubscriberResponse", ack.to_string())).unwrap();
    }
    assert!(timeout(LONG, client.pushes.next()).await.is_err());
    assert_eq!(server.metric("nacos_grpc_pushes_repeated_total"), 1);
}

#[tokio::test]
async fn a_push_that_is_never_acked_is_repeated_and_then_given_up_alone() {
    let server = Server::start().await;
    let mut client = Client::open(&server).await;
    client.listen(&["a"]).await.unwrap();
    server.put("a", "1").await;
    pause();
    let mut attempts = 0;
    while let Ok(push) = timeout(LONG, client.pushes.next()).await {
        push.unwrap().unwrap();
        attempts += 1;
    }
    assert_eq!((attempts, server.metric("nacos_grpc_pushes_abandoned_total")), (6, 1));
    client.session.call(&HealthCheckRequest {}).await.unwrap();
}

#[tokio::test]
async fn the_ack_of_an_earlier_change_does_not_settle_a_later_one() {
    let server = Server::start().await;
    let mut client = Client::open(&server).await;
    client.listen(&["a"]).await.unwrap();
    server.put("a", "1").await;
    let first = client.pushes.next().await.unwrap().unwrap();
    server.put("a", "2").await;
    client.pushes.next().await.unwrap().unwrap();
    client.pushes.ack::<ConfigChangeNotifyRequest>(&first).unwrap();
    pause();
    assert_eq!(client.changed().await, "a");
}

#[tokio::test]
async fn a_client_that_stops_reading_delays_nobody_and_later_hears_of_every_key() {
    let server = Server::start().await;
    // These pushes are more than the client's window of 1 MiB.
    let names: Vec<_> = (0..3000).map(|number| format!("{number:x>250}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let (mut slow, mut quick) = (Client::open(&server).await, Client::open(&server).await);
    slow.listen(&names).await.unwrap();
    quick.listen(&names[..1]).await.unwrap();
    for version in ["1", "2", "3"] {
        server.put_all(&names, version).await;
        assert_eq!(quick.changed().await, names[0]);
    }
    assert!(server.metric("nacos_grpc_pushes_total") < 3000, "the rest wait, one for each key");

    let mut unheard: std::collections::BTreeSet<_> = names.into_iter().collect();
    while !unheard.is_empty() {
        unheard.remove(slow.changed().await.as_str());
    }
}
