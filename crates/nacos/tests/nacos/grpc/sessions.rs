//! The handshake, liveness and shutdown.

use std::time::Duration;

use confluo_protocol::grpc::{Channel, ChannelError};
use confluo_protocol::nacos::session::{
    ClientDetectionRequest, ConnectResetRequest, ConnectionSetupRequest, HealthCheckRequest, ServerCheckRequest,
};
use confluo_protocol::nacos::{Message, Payload, code};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{pause, sleep, timeout};

use super::{Client, code_of, connect, publish, socket};
use crate::support::{Server, key};

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_server_check_needs_no_session_and_no_token() {
    let server = Server::guarded().await;
    let checked = connect(&server).await.call(&ServerCheckRequest {}).await.unwrap();
    assert!(checked.support_ability_negotiation);
    assert!(checked.connection_id.ends_with("_127.0.0.1_50000"), "{}", checked.connection_id);
}

#[tokio::test]
async fn abilities_go_only_to_a_client_that_sent_a_table() {
    let server = Server::start().await;
    let setup = ConnectionSetupRequest { ability_table: Some([].into()), ..Default::default() };
    let new = Client::set_up(&server, &setup, "").await;
    assert_eq!(new.pushes.abilities().keys().collect::<Vec<_>>(), ["fuzzyWatch", "supportPersistentInstanceByGrpc"]);

    let mut old = Client::open(&server).await;
    old.listen(&["a"]).await.unwrap();
    server.put("a", "1").await;
    assert_eq!(old.changed().await, "a");
}

#[tokio::test]
async fn a_call_that_overtakes_the_setup_waits_for_it() {
    let server = Server::start().await;
    pause();
    let session = connect(&server).await;
    let late_setup = async {
        sleep(Duration::from_millis(300)).await;
        session.set_up(&ConnectionSetupRequest::default(), "").await.unwrap()
    };
    let (checked, _pushes) = tokio::join!(session.call(&HealthCheckRequest {}), late_setup);
    checked.unwrap();
}

#[tokio::test]
async fn a_call_with_no_session_is_told_to_reconnect() {
    let server = Server::start().await;
    pause();
    let session = connect(&server).await;
    let answer = session.send(Payload::request(&HealthCheckRequest {}, "").frame()).await.unwrap();
    assert_eq!((answer.kind(), answer.status().unwrap().error_code), ("ErrorResponse", code::NO_SESSION));
}

#[tokio::test]
async fn the_end_of_the_stream_ends_the_session_and_its_listens() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    client.listen(&["a"]).await.unwrap();
    assert_eq!((server.metric("nacos_grpc_sessions"), server.configs.listeners_of(&key("a")).len()), (1, 1));
    pause();
    drop(client.pushes);
    sleep(Duration::from_millis(1)).await;
    assert_eq!(client.session.call(&HealthCheckRequest {}).await.map(drop).map_err(code_of), Err(code::NO_SESSION));
    assert_eq!((server.metric("nacos_grpc_sessions"), server.configs.listeners_of(&key("a")).len()), (0, 0));
}

#[tokio::test]
async fn a_silent_client_is_probed_and_kept_only_if_it_answers() {
    let server = Server::start().await;
    let (mut alive, mut dead) = (Client::open(&server).await, Client::open(&server).await);
    pause();
    assert!(timeout(10 * MINUTE, alive.pushes.next()).await.is_err(), "it is sent nothing but probes");
    alive.session.call(&HealthCheckRequest {}).await.unwrap();

    assert_eq!(dead.pushes.next_payload().await.unwrap().unwrap().kind(), ClientDetectionRequest::TYPE);
    assert!(dead.session.call(&HealthCheckRequest {}).await.is_err());
    assert_eq!(server.metric(r#"nacos_grpc_disconnects_total{cause="silent"}"#), 1);
}

#[tokio::test]
async fn connections_that_never_open_a_session_are_closed() {
    let server = Server::start().await;
    pause();
    let (_mute, chatty) = (socket(&server), connect(&server).await);
    let chatter = async {
        while chatty.call(&ServerCheckRequest {}).await.is_ok() {
            sleep(Duration::from_secs(1)).await;
        }
    };
    timeout(MINUTE, chatter).await.unwrap();
    assert_eq!(server.metric("nacos_grpc_connections"), 0);
}

#[tokio::test]
async fn another_protocol_or_method_is_turned_away() {
    let server = Server::start().await;
    let mut http1 = socket(&server);
    http1.write_all(b"GET /nacos/v1/cs/configs HTTP/1.1\r\n\r\n").await.unwrap();
    http1.read_to_end(&mut Vec::new()).await.unwrap();
    assert_eq!(server.metric("nacos_grpc_connections"), 0);

    let channel = Channel::open(socket(&server), "nacos").await.unwrap();
    let (_request, mut answers) = channel.stream("/grpc.health.v1.Health/Check").await.unwrap();
    assert!(matches!(answers.next().await, Err(ChannelError::Status { code, .. }) if code == "12"));
}

#[tokio::test]
async fn unknown_requests_are_not_supported() {
    let server = Server::start().await;
    let client = Client::open(&server).await;
    let message = "LockOperationRequest is not supported";
    let refusal = json!({"resultCode": 500, "errorCode": 302, "success": false, "message": message});
    assert_eq!(client.raw("LockOperationRequest", "{}").await, ("ErrorResponse".into(), refusal));
}

#[tokio::test]
async fn shutting_down_answers_calls_in_flight_and_sends_clients_elsewhere() {
    let server = Server::start().await;
    let mut client = Client::open(&server).await;
    let request = publish("a", "1");
    let (published, ()) = tokio::join!(client.session.call(&request), async { server.nacos.shut_down() });
    published.unwrap();
    assert_eq!(client.pushes.next().await.unwrap().unwrap().kind(), ConnectResetRequest::TYPE);
    assert!(client.pushes.next().await.is_err(), "the Python SDK reconnects only after an error");
    pause();
    sleep(Duration::from_secs(4)).await;
    assert_eq!(server.metric("nacos_grpc_connections"), 0);
}
