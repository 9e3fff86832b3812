//! Query, publish and remove.

use std::sync::Arc;
use std::time::Duration;

use confluo_core::access;
use confluo_core::configs::{Key, Md5, Mount, Settings};
use confluo_protocol::nacos::code;
use confluo_protocol::nacos::config::{ConfigPublishRequest, ConfigQueryRequest, ConfigRemoveRequest};
use confluo_protocol::nacos::fuzzy::ConfigFuzzyWatchRequest;
use confluo_protocol::nacos::session::ConnectionSetupRequest;
use confluo_sources::{Check, Coordinates, Head, Snapshot, Source, SourceError};
use serde_json::json;

use super::{Client, GROUP, context, listen, publish, query};
use crate::support::Server;

fn remove(data_id: &str, tag: &str) -> ConfigRemoveRequest {
    ConfigRemoveRequest { data_id: data_id.into(), group: GROUP.into(), tenant: String::new(), tag: tag.into() }
}

#[tokio::test]
async fn a_publish_is_read_back_at_once_under_either_spelling() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let content = "name: \"商店\"\r\n";
    let request = json!({"dataId": "a.yml", "group": GROUP, "tenant": null, "content": content, "casMd5": null,
        "additionMap": {"type": "yaml", "encryptedDataKey": ""}, "headers": {}, "module": "config"});
    let published = json!({"resultCode": 200, "errorCode": 0, "success": true});
    assert_eq!(
        client.raw("ConfigPublishRequest", request.to_string()).await,
        ("ConfigPublishResponse".into(), published)
    );

    let request = json!({"dataId": "a.yml", "group": GROUP, "tenant": "public", "notify": false});
    let (kind, mut found) = client.raw("ConfigQueryRequest", request.to_string()).await;
    assert!(found["lastModified"].take().as_i64().unwrap() > 0);
    let expected = json!({"resultCode": 200, "errorCode": 0, "success": true, "content": content, "lastModified": null,
        "md5": Md5::of(content.as_bytes()).as_str(), "contentType": "yaml", "encryptedDataKey": "", "beta": false});
    assert_eq!((kind.as_str(), found), ("ConfigQueryResponse", expected));
    assert_eq!(server.metric(r#"nacos_grpc_requests_total{type="ConfigQueryRequest",outcome="ok"}"#), 1);
}

#[tokio::test]
async fn each_version_has_its_own_answer_until_it_is_removed() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    for content in ["1", "2", &"large\n".repeat(500_000)] {
        client.session.call(&publish("a", content)).await.unwrap();
        assert!(client.read("a").await.unwrap() == content);
    }
    for _ in 0..2 {
        client.session.call(&remove("a", "")).await.unwrap();
        assert_eq!(client.read("a").await, Err(code::NOT_FOUND));
    }
}

#[tokio::test]
async fn compare_and_set_refuses_a_stale_md5() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let over =
        |old: &str, new| ConfigPublishRequest { cas_md5: Md5::of(old.as_bytes()).to_string(), ..publish("a", new) };
    client.session.call(&over("anything, as there is none", "1")).await.unwrap();
    client.session.call(&over("1", "2")).await.unwrap();
    assert_eq!(client.refusal(&over("1", "3")).await.0, code::FAILED);
    assert_eq!(client.read("a").await.unwrap(), "2");
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_never_as_not_found() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let mut broken = publish("a.json", "{\n\"a\": }");
    broken.addition_map.kind = "json".into();
    let (refused, message) = client.refusal(&broken).await;
    assert!(refused == code::INVALID && message.contains("line 2"), "{refused} {message}");
    assert_eq!(client.refusal(&publish("a", " ")).await.0, code::INVALID);
    assert_eq!(client.read("a/../b").await, Err(code::INVALID));

    let (kind, answer) = client.raw("ConfigQueryRequest", "{\"dataId\":").await;
    assert_eq!((kind.as_str(), &answer["errorCode"]), ("ErrorResponse", &json!(code::UNPARSABLE)));
    let garbage = client.session.send(bytes::Bytes::from_static(b"\0\0\0\0\x01\xff")).await.unwrap();
    assert_eq!(garbage.status().unwrap().error_code, code::UNPARSABLE);
}

#[tokio::test]
async fn a_beta_goes_to_the_addresses_that_clients_claim() {
    let server = Server::start().await;
    server.put("a", "formal").await;
    let mut chosen = Client::set_up(&server, &ConnectionSetupRequest::default(), "10.0.0.7").await;
    let mut other = Client::open(&server).await;
    for client in [&chosen, &other] {
        client.listen(&["a", "b"]).await.unwrap();
    }
    let mut beta = publish("a", "beta");
    beta.addition_map.beta_ips = "10.0.0.6,10.0.0.7".into();
    other.session.call(&beta).await.unwrap();
    server.put("b", "1").await;

    assert_eq!((chosen.changed().await, other.changed().await), ("a".into(), "b".into()));
    let found = chosen.session.call(&query("a")).await.unwrap();
    assert_eq!((found.content.unwrap(), found.beta), ("beta".into(), true));
    assert_eq!(other.read("a").await.unwrap(), "formal");
}

#[tokio::test]
async fn a_tag_comes_from_the_connection_or_the_query() {
    let server = Server::start().await;
    server.put("a", "formal").await;
    let labelled = |name: &str, tag: &str| ConnectionSetupRequest {
        labels: [(name.into(), Some(tag.into()))].into(),
        ..Default::default()
    };
    let plain = Client::open(&server).await;
    let mut tagged = publish("a", "blue");
    tagged.addition_map.tag = "blue".into();
    plain.session.call(&tagged).await.unwrap();

    for (label, tag, expected) in [
        ("app_Vipserver-Tag", "blue", "blue"),
        ("app_Vipserver-Tag", "red", "formal"),
        ("Vipserver-Tag", "blue", "formal"),
    ] {
        assert_eq!(Client::set_up(&server, &labelled(label, tag), "").await.read("a").await.unwrap(), expected);
    }
    let asking = |tag: &str| ConfigQueryRequest { tag: tag.into(), ..query("a") };
    assert_eq!(plain.session.call(&asking("blue")).await.unwrap().content.unwrap(), "blue");
    assert_eq!(plain.refusal(&asking("red")).await.0, code::NOT_FOUND);

    plain.session.call(&remove("a", "blue")).await.unwrap();
    assert_eq!(plain.refusal(&asking("blue")).await.0, code::NOT_FOUND);
    assert_eq!(plain.read("a").await.unwrap(), "formal");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn more_concurrent_calls_than_streams_all_get_their_own_answers() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let calls = (0..300).map(|number: u32| {
        let (session, name) = (client.session.clone(), number.to_string());
        async move {
            session.call(&publish(&name, &name.repeat(3000))).await.unwrap();
            session.call(&query(&name)).await.unwrap().content == Some(name.repeat(3000))
        }
    });
    assert_eq!(calls.collect::<tokio::task::JoinSet<_>>().join_all().await, [true; 300]);
}

/// A source that cannot be reached.
struct Down;

impl Down {
    fn error() -> SourceError {
        SourceError::Unavailable { name: "down".into(), cause: "connection refused".into() }
    }
}

impl Source for Down {
    fn name(&self) -> &str {
        "down"
    }

    fn check(self: Arc<Self>) -> Check {
        Check::Pending(Box::pin(async { Err(Self::error()) }))
    }

    fn heads(&self, _: &Coordinates) -> Result<Vec<Head>, SourceError> {
        Err(Self::error())
    }

    fn snapshot(&self, _: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        Err(Self::error())
    }

    fn locations(&self, _: &dyn Snapshot, _: &Coordinates, _: &str) -> Result<Vec<String>, SourceError> {
        Err(Self::error())
    }

    fn describe(&self, path: &str) -> String {
        path.to_owned()
    }
}

#[tokio::test]
async fn a_mount_that_is_down_never_looks_empty() {
    let mount = Mount { namespace: "git".into(), source: Arc::new(Down), label: None, poll: Duration::from_secs(60) };
    let open = access::Settings { enabled: false, ..Default::default() };
    let server = Server::with(open, Settings { mounts: vec![mount], ..Default::default() }).await;
    let client = Client::open(&server).await;
    assert_eq!(client.refusal(&ConfigQueryRequest { tenant: "git".into(), ..query("a") }).await.0, code::FAILED);

    let held = context("git", "a", Md5::of(b"1").as_str());
    assert!(client.session.call(&listen([held])).await.unwrap().changed_configs.is_empty());
    assert_eq!(server.configs.listeners_of(&Key::new("git", GROUP, "a").unwrap()).len(), 1);

    let watch = ConfigFuzzyWatchRequest { group_key_pattern: "git>>*>>*".into(), ..super::fuzzy::watch("") };
    assert_eq!(client.refusal(&watch).await.0, code::FAILED);
}
