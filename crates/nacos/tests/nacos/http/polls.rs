//! Long polling.

use std::time::Duration;

use confluo_core::configs::Md5;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::*;

const LISTENER: &str = "/v1/cs/configs/listener";

fn holding(content: &str) -> String {
    format!("a.yml%02G%02{}%01", Md5::of(content.as_bytes()))
}

async fn poll(web: &Web, records: &str) -> Reply {
    web.with("long-pulling-timeout", "30000").post(LISTENER, &format!("Listening-Configs={records}")).await
}

/// Starts a poll of `a.yml` and returns once the server holds it.
async fn held(web: &Web, records: String) -> JoinHandle<Reply> {
    let poller = web.clone();
    let task = tokio::spawn(async move { poll(&poller, &records).await });
    tokio::task::yield_now().await;
    assert!(listeners(web).await["127.0.0.1"].is_string() && !task.is_finished());
    task
}

async fn listeners(web: &Web) -> Value {
    web.get(&format!("{LISTENER}?{KEY}")).await.json()["lisentersGroupkeyStatus"].take()
}

#[tokio::test]
async fn what_differs_is_answered_at_once_in_the_clients_spelling() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "x").await;
    let records = "a.yml%02G%02%01absent%02G%02%01a.yml%02G%02stale%02public%01gone%02G%02stale%02dev%01";
    let changed = "a.yml%02G%01a.yml%02G%02public%01gone%02G%02dev%01";
    assert_eq!(poll(&admin, records).await.text(), format!("{changed}\n"));
    assert_eq!(poll(&admin, &records.replace('%', "%25")).await.text(), format!("{changed}\n"));
    let short = admin.post(LISTENER, &format!("Listening-Configs={records}")).await;
    assert_eq!(short.headers["probe-modify-response-new"], changed);
    assert_eq!(poll(&admin.with("long-pulling-timeout-no-hangup", "true"), &holding("x")).await.text(), "");
}

#[tokio::test]
async fn a_held_poll_wakes_only_for_a_change_that_its_client_would_get() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "one").await;
    let waiting = held(&admin, holding("one")).await;
    let listens = admin.get("/v3/admin/cs/listener?ip=127.0.0.1").await.json();
    assert_eq!(listens["data"]["listenersStatus"]["a.yml+G+public"], Md5::of(b"one").as_str());

    admin.publish(KEY, "one").await;
    admin.with("betaIps", "127.0.0.9").publish(KEY, "beta").await;
    assert!(!waiting.is_finished());
    admin.publish(KEY, "two").await;
    assert_eq!(waiting.await.unwrap().text(), "a.yml%02G%01\n");
}

#[tokio::test]
async fn a_quiet_poll_ends_empty_just_before_its_timeout() {
    let (_server, admin) = start().await;
    tokio::time::pause();
    let began = Instant::now();
    assert_eq!(poll(&admin, "a.yml%02G%02%01").await.text(), "");
    assert!((Duration::from_secs(29)..Duration::from_secs(30)).contains(&began.elapsed()));
}

#[tokio::test]
async fn a_poll_ends_with_its_right_its_client_or_the_server() {
    let (server, admin) = start().await;
    admin.publish(KEY, "x").await;
    let user = admin.user("user", &[("public:G:config/a.yml", "r")]).await;
    let revoked = held(&user, holding("x")).await;
    admin.delete("/v1/auth/roles?role=user").await.text();
    revoked.await.unwrap().assert_refused(403, "may not read");

    let abandoned = held(&admin, holding("x")).await;
    abandoned.abort();
    assert!(abandoned.await.is_err());
    assert_eq!(listeners(&admin).await, serde_json::json!({}));

    let stopped = held(&admin, holding("x")).await;
    server.nacos.shut_down();
    assert_eq!(stopped.await.unwrap().text(), "");
}

#[tokio::test]
async fn a_malformed_poll_is_refused() {
    let (_server, admin) = start().await;
    poll(&admin, "").await.assert_refused(400, "Listening-Configs");
    poll(&admin, "a%02G%02%01junk%01").await.assert_refused(400, "record 2");
    poll(&admin, &"a%02G%02%01".repeat(10_001)).await.assert_refused(413, "10000");
}
