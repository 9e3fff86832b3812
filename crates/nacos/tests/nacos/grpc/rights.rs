//! Tokens, and rights on each key.

use confluo_core::access::Edit;
use confluo_core::audit::Actor;
use confluo_protocol::nacos::config::ConfigRemoveRequest;
use confluo_protocol::nacos::{Payload, code};

use super::fuzzy::watch;
use super::{Client, GROUP, publish, query};
use crate::support::{Server, key};

const READ_A: &str = "read namespace=public data=a*";
const READ_B: &str = "read namespace=public data=b*";

#[tokio::test]
async fn every_call_needs_its_own_valid_token() {
    let server = Server::guarded().await;
    server.put("a", "secret").await;
    let token = server.user("shop", &[READ_A]).await;
    let client = Client::open(&server).await;
    let with_token = Payload::request(&query("a"), "").with_header("ACCESSTOKEN", token.clone());
    assert!(client.session.send(with_token.frame()).await.unwrap().status().unwrap().is_ok());

    for client in [client, Client::log_in(&server, &format!("{token}x")).await] {
        for kind in ["ConfigQuery", "ConfigPublish", "ConfigRemove", "ConfigFuzzyWatch"] {
            let (answer, body) = client.raw(format!("{kind}Request").leak(), "not even parsed").await;
            assert_eq!((answer, &body["errorCode"]), (format!("{kind}Response"), &code::DENIED.into()));
        }
        assert_eq!(client.listen(&["a"]).await, Err(code::DENIED));
    }
}

#[tokio::test]
async fn rights_apply_to_each_key_whether_or_not_it_exists() {
    let server = Server::guarded().await;
    server.put_all(&["a", "b"], "1").await;
    let client = Client::log_in(&server, &server.user("shop", &[READ_A]).await).await;
    assert_eq!(client.read("a").await.unwrap(), "1");
    assert_eq!((client.read("b").await, client.read("b-absent").await), (Err(code::DENIED), Err(code::DENIED)));
    assert_eq!(client.refusal(&publish("a", "2")).await.0, code::DENIED);
    let remove = ConfigRemoveRequest { data_id: "a".into(), group: GROUP.into(), ..Default::default() };
    assert_eq!(client.refusal(&remove).await.0, code::DENIED);
}

#[tokio::test]
async fn a_forbidden_key_does_not_spoil_the_rest_of_a_listen() {
    let server = Server::guarded().await;
    server.put_all(&["a", "b"], "1").await;
    let mut client = Client::log_in(&server, &server.user("shop", &[READ_A]).await).await;
    assert_eq!(client.listen(&["b"]).await, Err(code::DENIED));
    assert_eq!(client.listen(&["b", "bad name", "a"]).await.unwrap(), ["a"]);
    server.put("b", "2").await;
    server.put("a", "2").await;
    assert_eq!(client.changed().await, "a");
}

#[tokio::test]
async fn a_revoked_right_or_a_deleted_user_ends_open_listens() {
    let server = Server::guarded().await;
    let mut client = Client::log_in(&server, &server.user("shop", &[READ_A, READ_B]).await).await;
    client.listen(&["a", "b"]).await.unwrap();
    server.revoke("shop", READ_B).await;
    server.put("b", "1").await;
    server.put("a", "1").await;
    assert_eq!(client.changed().await, "a");
    assert!(server.configs.listeners_of(&key("b")).is_empty());

    server.access.edit(&Actor::server(), &[Edit::DeleteUser { name: "shop".into() }]).await.unwrap();
    assert_eq!(client.read("a").await, Err(code::DENIED));
    assert!(server.configs.listeners_of(&key("a")).is_empty());
}

#[tokio::test]
async fn a_watch_shows_only_what_its_user_may_read_now() {
    let server = Server::guarded().await;
    server.put_all(&["a", "b", "c"], "1").await;
    let stranger = Client::log_in(&server, &server.user("other", &["read namespace=dev"]).await).await;
    assert_eq!(stranger.refusal(&watch("*")).await.0, code::DENIED);

    let mut client = Client::log_in(&server, &server.user("shop", &[READ_A, READ_B]).await).await;
    assert_eq!(client.watch("*").await, ["+a", "+b"]);
    server.revoke("shop", READ_B).await;
    for data_id in ["c2", "b2", "a2"] {
        server.put(data_id, "1").await;
    }
    assert_eq!(client.notice().await, "+a2");
}
