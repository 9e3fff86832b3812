use confluo_core::access::{Edit, Holder};
use confluo_core::audit::Actor;
use confluo_protocol::nacos::client::expect;
use confluo_protocol::nacos::naming::*;
use confluo_protocol::nacos::{code, fuzzy};
use serde_json::json;

use super::Client;
use crate::support::Server;

fn at(port: i64) -> Instance {
    Instance { ip: "10.0.0.1".into(), port, ..Default::default() }
}

fn registration(service: &str, action: &str, instance: Instance) -> InstanceRequest {
    InstanceRequest { service_name: service.into(), action: action.into(), instance, ..Default::default() }
}

fn subscription(service: &str, subscribe: bool) -> SubscribeServiceRequest {
    SubscribeServiceRequest { service_name: service.into(), subscribe, ..Default::default() }
}

fn ports(info: &ServiceInfo) -> Vec<i64> {
    info.hosts.iter().map(|host| host.port).collect()
}

impl Client {
    async fn register(&self, service: &str, port: i64) {
        self.session.call(&registration(service, REGISTER, at(port))).await.unwrap();
    }

    async fn find(&self, service: &str) -> Vec<i64> {
        let query = ServiceQueryRequest { service_name: service.into(), ..Default::default() };
        ports(&self.session.call(&query).await.unwrap().service_info)
    }

    /// Subscribes, and takes the push that follows.
    async fn subscribe(&mut self, service: &str) -> Vec<i64> {
        let answered = ports(&self.session.call(&subscription(service, true)).await.unwrap().service_info);
        assert_eq!(self.pushed().await, (service.to_owned(), answered.clone()));
        answered
    }

    async fn pushed(&mut self) -> (String, Vec<i64>) {
        let info = self.push::<NotifySubscriberRequest>().await.service_info;
        (info.name.clone(), ports(&info))
    }
}

#[tokio::test]
async fn a_list_has_every_field_that_an_sdk_requires() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let register = r#"{"namespace":"public","groupName":"G","serviceName":"pay","type":"registerInstance",
        "instance":{"ip":"10.0.0.1","port":80,"weight":2,"clusterName":"","metadata":{"zone":"a"},"instanceId":null}}"#;
    assert_eq!(client.raw("InstanceRequest", register).await.1["type"], REGISTER);
    let query = r#"{"groupName":"G","serviceName":"pay","cluster":"DEFAULT,B"}"#;
    let (kind, mut answer) = client.raw("ServiceQueryRequest", query).await;
    assert!(answer["serviceInfo"]["lastRefTime"].take().as_i64().unwrap() > 1_700_000_000_000);
    let host = json!({
        "instanceId": "10.0.0.1#80#DEFAULT#G@@pay", "ip": "10.0.0.1", "port": 80, "weight": 2.0, "healthy": true,
        "enabled": true, "ephemeral": true, "clusterName": "DEFAULT", "serviceName": "G@@pay", "metadata": {"zone": "a"},
        "instanceHeartBeatInterval": 5000, "instanceHeartBeatTimeOut": 15000, "ipDeleteTimeout": 30000,
    });
    let info = json!({
        "name": "pay", "groupName": "G", "clusters": "DEFAULT,B", "cacheMillis": 10000, "hosts": [host],
        "lastRefTime": null, "checksum": "", "allIPs": false, "allIps": false, "reachProtectionThreshold": false,
        "valid": true,
    });
    assert_eq!((&*kind, &answer["serviceInfo"]), ("QueryServiceResponse", &info));
}

#[tokio::test]
async fn a_subscriber_hears_of_each_change_until_it_unsubscribes() {
    let server = Server::start().await;
    let (mut consumer, provider) = (Client::open(&server).await, Client::open(&server).await);
    assert!(consumer.subscribe("pay").await.is_empty());
    provider.register("pay", 1).await;
    assert_eq!(consumer.pushed().await.1, [1]);
    let (service_name, action, instances) = ("pay".into(), BATCH_REGISTER.into(), vec![at(2), at(3)]);
    provider
        .session
        .call(&BatchInstanceRequest { service_name, action, instances, ..Default::default() })
        .await
        .unwrap();
    assert_eq!(consumer.pushed().await.1, [2, 3]);
    drop(provider);
    assert!(consumer.pushed().await.1.is_empty());

    consumer.session.call(&subscription("pay", false)).await.unwrap();
    consumer.register("pay", 4).await;
    assert!(consumer.subscribe("other").await.is_empty());
    consumer.session.call(&registration("pay", DEREGISTER, at(0))).await.unwrap();
    assert!(consumer.find("pay").await.is_empty());
}

#[tokio::test]
async fn changes_that_come_before_the_ack_are_sent_as_one() {
    let server = Server::start().await;
    let (mut consumer, provider) = (Client::open(&server).await, Client::open(&server).await);
    consumer.session.call(&subscription("pay", true)).await.unwrap();
    let first = consumer.pushes.next().await.unwrap().unwrap();
    for port in 1..=20 {
        provider.register("pay", port).await;
        assert_eq!(provider.find("pay").await, [port]);
    }
    consumer.pushes.ack::<NotifySubscriberRequest>(&first).unwrap();
    let second = consumer.push::<NotifySubscriberRequest>().await.service_info;
    assert_eq!(ports(&second), [20]);
    assert!(second.last_ref_time > expect::<NotifySubscriberRequest>(&first).unwrap().service_info.last_ref_time);
}

#[tokio::test]
async fn a_push_with_no_ack_is_repeated_with_the_newest_list() {
    let server = Server::start().await;
    let mut consumer = Client::open(&server).await;
    tokio::time::pause();
    consumer.session.call(&subscription("pay", true)).await.unwrap();
    consumer.pushes.next().await.unwrap().unwrap();
    consumer.register("pay", 1).await;
    assert_eq!(consumer.pushed().await.1, [1]);
}

#[tokio::test]
async fn a_persistent_instance_outlives_its_connection() {
    let server = Server::start().await;
    let request = |action: &str| PersistentInstanceRequest {
        service_name: "db".into(),
        action: action.into(),
        instance: at(5432),
        ..Default::default()
    };
    Client::open(&server).await.session.call(&request(REGISTER)).await.unwrap();
    let mut client = Client::open(&server).await;
    assert_eq!(client.subscribe("db").await, [5432]);
    client.session.call(&request(DEREGISTER)).await.unwrap();
    assert!(client.pushed().await.1.is_empty());
}

#[tokio::test]
async fn a_refusal_is_an_error_response_so_that_no_sdk_takes_it_for_an_empty_list() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let (kind, answer) = client.raw("SubscribeServiceRequest", r#"{"serviceName":"a b","subscribe":true}"#).await;
    assert_eq!((&*kind, &answer["errorCode"]), ("ErrorResponse", &json!(code::INVALID)));
    let (code, message) = client.refusal(&registration("pay", REGISTER, at(70_000))).await;
    assert_eq!((code, &*message), (code::INVALID, "the port 70000 is not 0 to 65535"));
    assert_eq!(client.refusal(&registration("pay", "other", at(1))).await.0, code::INVALID);
}

#[tokio::test]
async fn rights_apply_to_each_service_and_to_each_push() {
    let server = Server::guarded().await;
    const READ: &str = "read namespace=public service=pay";
    let provider = Client::log_in(&server, &server.user("provider", &["write namespace=public"]).await).await;
    let token =
        server.user("shop", &[READ, "read namespace=public service=open", "read namespace=public data=*"]).await;
    let mut consumer = Client::log_in(&server, &token).await;
    provider.register("secret", 1).await;
    provider.register("pay", 1).await;
    assert_eq!(consumer.refusal(&subscription("secret", true)).await.0, code::DENIED);
    assert_eq!(consumer.refusal(&registration("pay", REGISTER, at(2))).await.0, code::DENIED);
    assert_eq!(Client::open(&server).await.refusal(&subscription("pay", true)).await.0, code::DENIED);
    let list = ServiceListRequest { page_no: 1, page_size: i32::MAX.into(), ..Default::default() };
    assert_eq!(consumer.session.call(&list).await.unwrap().service_names, ["pay"]);
    assert_eq!(consumer.refusal(&ServiceListRequest { namespace: "dev".into(), ..list }).await.0, code::DENIED);

    consumer.subscribe("pay").await;
    server.revoke("shop", READ).await;
    provider.register("pay", 2).await;
    // Pushes come in order, so this one shows that the change was not pushed.
    consumer.subscribe("open").await;
    let grant = Edit::Grant { to: Holder::User("shop".into()), grant: READ.parse().unwrap() };
    server.access.edit(&Actor::server(), &[grant]).await.unwrap();
    assert_eq!(consumer.pushed().await, ("pay".into(), vec![2]));
}

#[tokio::test]
async fn a_fuzzy_watch_lists_what_matches_and_then_follows_it() {
    let server = Server::start().await;
    let (mut watcher, provider) = (Client::open(&server).await, Client::open(&server).await);
    for number in 0..12 {
        provider.register(&format!("pay-{number}"), 1).await;
    }
    provider.register("other", 1).await;
    let key = |name| service_key("public", "DEFAULT_GROUP", name);
    let watch = NamingFuzzyWatchRequest {
        group_key_pattern: "public>>*>>pay*".into(),
        received_group_keys: vec![key("pay-0"), key("pay-gone")],
        watch_type: fuzzy::WATCH.into(),
        initializing: true,
        ..Default::default()
    };
    watcher.session.call(&watch).await.unwrap();
    let gone = watcher.push::<NamingFuzzyWatchChangeNotifyRequest>().await;
    assert_eq!((gone.service_key, &*gone.changed_type), (key("pay-gone"), DELETED));
    for (sync_type, count) in [(fuzzy::SYNC_INITIAL, 10), (fuzzy::SYNC_INITIAL, 1), (fuzzy::SYNC_FINISHED, 0)] {
        let sync = watcher.push::<NamingFuzzyWatchSyncRequest>().await;
        assert_eq!((&*sync.sync_type, sync.contexts.len()), (sync_type, count));
    }
    provider.register("another", 1).await;
    for (action, change) in [(REGISTER, ADDED), (DEREGISTER, DELETED)] {
        provider.session.call(&registration("payroll", action, at(1))).await.unwrap();
        let notice = watcher.push::<NamingFuzzyWatchChangeNotifyRequest>().await;
        assert_eq!((notice.service_key, &*notice.changed_type), (key("payroll"), change));
    }
}
