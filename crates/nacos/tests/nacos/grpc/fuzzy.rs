//! Fuzzy watch.

use confluo_protocol::nacos::client::expect;
use confluo_protocol::nacos::code;
use confluo_protocol::nacos::fuzzy::{
    ConfigFuzzyWatchChangeNotifyRequest as Notice, ConfigFuzzyWatchRequest, ConfigFuzzyWatchSyncRequest as Sync,
};

use super::Client;
use crate::support::Server;

const FINISHED: &str = "FINISH_FUZZY_WATCH_INIT_NOTIFY";

pub(super) fn watch(data_ids: &str) -> ConfigFuzzyWatchRequest {
    let group_key_pattern = format!("public>>DEFAULT*>>{data_ids}");
    ConfigFuzzyWatchRequest { group_key_pattern, watch_type: "WATCH".into(), initializing: true, ..Default::default() }
}

fn group_key(data_id: &str) -> String {
    format!("{data_id}+DEFAULT_GROUP+public")
}

/// `+a` for an added data id, `-a` for a deleted one.
fn brief(change: &str, group_key: &str) -> String {
    let data_id = group_key.strip_suffix("+DEFAULT_GROUP+public").unwrap();
    match change {
        "ADD_CONFIG" | "CONFIG_CHANGED" => format!("+{data_id}"),
        "DELETE_CONFIG" => format!("-{data_id}"),
        other => panic!("{other} is no kind of change"),
    }
}

fn changes(sync: &Sync) -> Vec<String> {
    sync.contexts.iter().map(|context| brief(&context.changed_type, &context.group_key)).collect()
}

impl Client {
    /// Starts a watch and gives all that its first sync says.
    pub(super) async fn watch(&mut self, data_ids: &str) -> Vec<String> {
        self.session.call(&watch(data_ids)).await.unwrap();
        self.first_sync().await
    }

    async fn first_sync(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        loop {
            let sync = self.push::<Sync>().await;
            if sync.sync_type == FINISHED {
                return all;
            }
            all.extend(changes(&sync));
        }
    }

    pub(super) async fn notice(&mut self) -> String {
        let notice = self.push::<Notice>().await;
        brief(&notice.change_type, &notice.group_key)
    }
}

#[tokio::test]
async fn the_first_sync_finishes_only_when_every_batch_is_acked() {
    let server = Server::start().await;
    server.put_all(&(0..25).map(|number| format!("a{number}")).chain(["b".into()]).collect::<Vec<_>>(), "1").await;
    let mut client = Client::open(&server).await;
    client.session.call(&watch("a*")).await.unwrap();
    let mut batches = Vec::new();
    for (number, size) in [(1, 20), (2, 5)] {
        let push = client.pushes.next().await.unwrap().unwrap();
        let sync: Sync = expect(&push).unwrap();
        assert_eq!(
            (&*sync.sync_type, &sync.group_key_pattern),
            ("FUZZY_WATCH_INIT_NOTIFY", &watch("a*").group_key_pattern)
        );
        assert_eq!((sync.current_batch, sync.total_batch, sync.contexts.len()), (number, 2, size));
        batches.push(push);
    }
    for _ in 0..2 {
        client.pushes.ack::<Sync>(&batches[0]).unwrap();
    }
    server.put("a-new", "1").await;
    assert_eq!(client.notice().await, "+a-new");
    client.pushes.ack::<Sync>(&batches[1]).unwrap();
    assert_eq!(client.push::<Sync>().await.sync_type, FINISHED);
}

#[tokio::test]
async fn keys_that_appear_or_vanish_are_reported_until_the_watch_is_cancelled() {
    let server = Server::start().await;
    let mut client = Client::open(&server).await;
    assert!(client.watch("a*").await.is_empty() && client.watch("*z").await.is_empty());
    server.put("a", "1").await;
    assert_eq!(client.notice().await, "+a");
    server.put("a", "edited").await;
    server.put("b", "unmatched").await;
    server.delete("a").await;
    assert_eq!(client.notice().await, "-a");

    client.session.call(&ConfigFuzzyWatchRequest { watch_type: "CANCEL_WATCH".into(), ..watch("a*") }).await.unwrap();
    server.put("a", "1").await;
    server.put("z", "1").await;
    assert_eq!(client.notice().await, "+z");
}

#[tokio::test]
async fn a_later_request_gets_only_the_differences() {
    let server = Server::start().await;
    server.put_all(&["known", "new"], "1").await;
    let mut client = Client::open(&server).await;
    let received_group_keys = ["known", "gone"].map(group_key).into();
    client
        .session
        .call(&ConfigFuzzyWatchRequest { received_group_keys, initializing: false, ..watch("*") })
        .await
        .unwrap();
    let sync = client.push::<Sync>().await;
    assert_eq!(
        (&*sync.sync_type, changes(&sync)),
        ("FUZZY_WATCH_DIFF_SYNC_NOTIFY", vec!["+new".into(), "-gone".into()])
    );
    server.put("next", "1").await;
    assert_eq!(client.notice().await, "+next", "no finish follows");
}

#[tokio::test]
async fn a_star_in_the_middle_matches_nothing_and_a_malformed_pattern_is_refused() {
    let server = Server::start().await;
    server.put("a-b", "1").await;
    let mut client = Client::open(&server).await;
    assert!(client.watch("a*b").await.is_empty());
    assert_eq!(client.watch("*-*").await, ["+a-b"]);
    let malformed = ConfigFuzzyWatchRequest { group_key_pattern: "a*".into(), ..watch("") };
    assert_eq!(client.refusal(&malformed).await.0, code::INVALID);
}

#[tokio::test]
async fn patterns_and_matches_are_bounded() {
    let server = Server::start().await;
    server.put_all(&(0..=5000).map(|number| format!("a{number}")).collect::<Vec<_>>(), "1").await;
    let mut client = Client::open(&server).await;
    assert_eq!(client.refusal(&watch("a*")).await.0, code::TOO_MANY_MATCHES);
    assert_eq!(client.first_sync().await.len(), 5000);
    for number in 1..20 {
        client.watch(&format!("b{number}*")).await;
    }
    assert_eq!(client.refusal(&watch("c*")).await.0, code::TOO_MANY_PATTERNS);
    server.put("a-new", "1").await;
    assert_eq!(client.notice().await, "+a-new", "the watch with too many matches stands");
}
