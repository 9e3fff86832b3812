//! The library's discovery against the server's registry.

use confluo_client::discovery::{Balancer, Discovery, Instance, Nacos, Strategy, discover};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tower::load::{CompleteOnResponse, PendingRequestsDiscover};
use tower::{ServiceExt, service_fn};

use crate::support::{Home, assert_contains, until};

async fn listen() -> (TcpListener, Instance) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let instance = Instance::new("127.0.0.1", listener.local_addr().unwrap().port());
    (listener, instance)
}

#[test]
fn hyper_and_tonic_reach_what_is_registered() {
    let home = Home::new();
    let server = home.serve(&[]);
    let nacos = Nacos::new(&server.library("A").load().unwrap()).unwrap();
    Runtime::new().unwrap().block_on(async {
        let (listener, instance) = listen().await;
        let app = axum::Router::new().route("/ping", axum::routing::get(async || "pong"));
        tokio::spawn(axum::serve(listener, app).into_future());
        let _web = nacos.register("web", instance).await.unwrap();
        let http = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
        let instances = discover(nacos.clone(), "web", move |instance| {
            let (http, instance) = (http.clone(), instance.clone());
            service_fn(move |request| http.request(instance.aim(request).unwrap()))
        });
        let balance =
            tower::balance::p2c::Balance::new(PendingRequestsDiscover::new(instances, CompleteOnResponse::default()));
        let response = balance.oneshot(hyper::Request::get("/ping").body(Empty::new()).unwrap()).await.unwrap();
        assert_eq!(response.collect().await.unwrap().to_bytes(), "pong");

        let (listener, instance) = listen().await;
        let (_reporter, health) = tonic_health::server::health_reporter();
        tokio::spawn(Server::builder().add_service(health).serve_with_incoming(TcpIncoming::from(listener)));
        let _rpc = nacos.register("rpc", instance).await.unwrap();
        let balancer = Balancer::new(nacos.clone(), "rpc", Strategy::Weighted).await.unwrap();
        let channel = balancer.service(|instance| Endpoint::from_shared(instance.url()).unwrap().connect_lazy());
        HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap();
        assert_eq!(nacos.services().await.unwrap(), ["rpc", "web"]);
    });
}

#[test]
fn a_provider_finds_its_config_server_and_is_listed_with_its_version() {
    let (home, runtime) = (Home::new(), Runtime::new().unwrap());
    let commit = home.commit(&[("shop.yml", "a: 1")]);
    let arguments = &["--git", "repo", "--confluo.registry.self.enabled=true"];
    let mut server = home.serve(arguments);
    let settings = ["discovery.enabled=true", "username=admin", &format!("password={}", crate::support::PASSWORD)];
    let config =
        server.watcher("A").arguments(settings.map(|it| format!("--spring.cloud.config.{it}"))).load().unwrap();
    let nacos = Nacos::new(&config).unwrap();
    let _listed = runtime.block_on(nacos.register("shop", Instance::new("127.0.0.1", 1))).unwrap();
    server.cli(&["status", "--wait"]).ok();
    until(true, || server.cli(&["services", "shop"]).ok().contains(&commit[..10]));

    assert_eq!(runtime.block_on(nacos.instances("shop")).unwrap().len(), 1);
    server.crash(arguments);
    assert_eq!(runtime.block_on(nacos.instances("shop")).unwrap().len(), 1);
    until(true, || server.cli(&["services", "shop"]).out.contains("connection"));
    assert_contains(&server.cli(&["services"]).ok(), "configserver");
}
