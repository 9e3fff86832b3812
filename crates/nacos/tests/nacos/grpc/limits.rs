//! What one connection can make the server hold.

use confluo_protocol::grpc::Channel;
use confluo_protocol::nacos::session::HealthCheckRequest;
use confluo_protocol::nacos::{CALL_PATH, Payload, code};

use super::{Client, context, listen, publish, socket};
use crate::support::Server;

/// Sends the first `length` bytes of a request and leaves the call open.
async fn begin(channel: &Channel, request: &Payload, length: usize) -> impl Future<Output = Payload> + use<> {
    let (mut sending, mut answers) = channel.stream(CALL_PATH).await.unwrap();
    sending.send_data(request.frame().slice(..length), false).unwrap();
    async move {
        let _open = sending;
        Payload::decode(answers.next().await.unwrap().unwrap()).unwrap()
    }
}

/// Leaves `count` publishes unfinished, after `length` bytes each.
async fn first_answer(channel: &Channel, count: usize, length: usize) -> Payload {
    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..count {
        calls.spawn(begin(channel, &publish_of(length), length).await);
    }
    calls.join_next().await.unwrap().unwrap()
}

fn publish_of(size: usize) -> Payload {
    Payload::new("ConfigPublishRequest", vec![b' '; size])
}

#[tokio::test]
async fn an_oversized_message_is_refused_by_its_start() {
    let server = Server::start().await;
    let channel = Channel::open(socket(&server), "nacos").await.unwrap();
    let answer = begin(&channel, &publish_of(10 << 20), 100).await.await;
    let status = answer.status().unwrap();
    assert_eq!((answer.kind(), status.error_code), ("ConfigPublishResponse", code::INVALID));
    assert!(status.message.contains("the limit is 10485760"), "{}", status.message);
}

#[tokio::test]
async fn a_stranger_cannot_send_much_but_a_first_call_with_a_token_can() {
    let server = Server::guarded().await;
    let channel = Channel::open(socket(&server), "nacos").await.unwrap();
    let beyond = first_answer(&channel, 2, 40_000).await;
    assert_eq!((beyond.kind(), beyond.status().unwrap().error_code), ("ConfigPublishResponse", code::DENIED));

    let client = Client::log_in(&server, &server.user("shop", &["write"]).await).await;
    client.session.call(&publish("a", &"x".repeat(1 << 20))).await.unwrap();
}

#[tokio::test]
async fn unfinished_calls_share_one_budget() {
    let server = Server::start().await;
    let channel = Channel::open(socket(&server), "nacos").await.unwrap();
    assert_eq!(first_answer(&channel, 4, 9_000_000).await.status().unwrap().error_code, code::OVER_LIMIT);
}

#[tokio::test]
async fn listens_are_bounded_and_the_session_outlives_a_refusal() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let batch = |from: usize, count| listen((from..from + count).map(|number| context("", &number.to_string(), "")));
    assert_eq!(client.refusal(&batch(0, 40_000)).await.0, code::INVALID, "too large a body");
    let limit = confluo_core::configs::MAX_LISTENS;
    client.session.call(&batch(0, limit)).await.unwrap();
    assert_eq!(client.refusal(&batch(limit, 1)).await.0, code::OVER_LIMIT);
    client.session.call(&HealthCheckRequest {}).await.unwrap();
}
