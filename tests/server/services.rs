//! Service discovery in the running program: the command, the API, restarts and health checks.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Home, Reply, Server, assert_contains};

fn nacos(server: &Server<'_>, method: Method, path: &str) -> Reply {
    let reply = Reply::of(server.request(method, server.nacos_port, &format!("/nacos/v1/ns/{path}")));
    assert_eq!(reply.status, 200, "{}", reply.text);
    reply
}

fn register(server: &Server<'_>, port: u16, more: &str) {
    nacos(server, Method::POST, &format!("instance?serviceName=pay&ip=127.0.0.1&port={port}&{more}"));
}

/// One field of each instance that consumers see.
fn listed(server: &Server<'_>, service: &str, field: &str) -> Value {
    let list = nacos(server, Method::GET, &format!("instance/list?serviceName={service}")).json();
    list["hosts"].as_array().unwrap().iter().map(|host| host[field].clone()).collect()
}

#[test]
fn an_operators_changes_survive_a_crash_and_end_with_the_process() {
    let home = Home::new();
    let server = home.serve(&[]);
    assert_eq!(server.cli(&["services"]).ok(), "No services are registered.\n");
    (1..=3).for_each(|port| register(&server, port, ""));
    server.cli(&["services", "pay", "127.0.0.1:1", "--disable"]).ok();
    let shown = server.cli(&["services", "pay", "127.0.0.1:2", "--weight", "0.5"]).ok();
    assert_contains(&shown, "127.0.0.1:1  DEFAULT  disabled*  1       heartbeat");
    assert_contains(&server.cli(&["audit"]).ok(), "service.override");
    drop(server);

    let server = home.serve(&[]);
    assert_eq!(listed(&server, "pay", "weight"), json!([0.5, 1.0]));
    assert_contains(&server.cli(&["services", "p*"]).ok(), "public     DEFAULT_GROUP  pay      3/3      1");
    server.cli(&["services", "pay", "127.0.0.1:1", "--remove"]).ok();
    register(&server, 1, "");
    server.cli(&["services", "pay", "127.0.0.1:2", "--reset"]).ok();
    assert_eq!(listed(&server, "pay", "weight"), json!([1.0, 1.0, 1.0]));

    for (arguments, cause) in [
        (&["services", "shop"][..], "there is no service public/DEFAULT_GROUP/shop"),
        (&["services", "pay", "127.0.0.1:9", "--enable"], "there is no instance"),
        (&["services", "pay", "127.0.0.1:1", "--weight", "20000"], "the weight 20000"),
        (&["services", "pay", "--disable"], "HOST:PORT"),
        (&["services", "pay", "127.0.0.1:1"], "--disable"),
    ] {
        let outcome = server.cli(arguments);
        assert_ne!(outcome.code, 0);
        assert_contains(&outcome.error, cause);
    }
}

#[test]
fn prometheus_is_given_the_instances_that_its_user_may_read() {
    let home = Home::new();
    let server = home.serve(&[]);
    register(&server, 1, "metadata=management.port=9090,__address__=elsewhere");
    let labels = json!({
        "__meta_confluo_namespace": "public", "__meta_confluo_group": "DEFAULT_GROUP", "__meta_confluo_service": "pay",
        "__meta_confluo_cluster": "DEFAULT", "__meta_confluo_healthy": "true", "__meta_confluo_enabled": "true",
        "__meta_confluo_weight": "1", "__meta_confluo_metadata_management_port": "9090",
        "__meta_confluo_metadata___address__": "elsewhere",
    });
    let targets = "/api/v1/prometheus/targets";
    assert_eq!(server.admin(targets).json(), json!([{"targets": ["127.0.0.1:1"], "labels": labels}]));
    assert_eq!(server.admin(&format!("{targets}?namespace=dev")).json(), json!([]));

    let added =
        server.cli(&["user", "add", "shop", "--grant", "read,write namespace=public service=shop", "--json"]).ok();
    let password = serde_json::from_str::<Value>(&added).unwrap()["password"].as_str().unwrap().to_owned();
    let shop = |method, path: &str| {
        Reply::of(server.anonymous(method, server.admin_port, path).basic_auth("shop", Some(&password)))
    };
    assert_eq!(shop(Method::GET, targets).json(), json!([]));
    assert_eq!(shop(Method::GET, "/api/v1/services").json()["total"], 0);
    let pay = "/api/v1/services/public/DEFAULT_GROUP/pay";
    assert_eq!(shop(Method::GET, pay).status, 403);
    assert_eq!(shop(Method::DELETE, &format!("{pay}/instances/127.0.0.1:1")).status, 403);
}

#[test]
fn the_server_lists_itself_for_clients_that_find_it_by_discovery() {
    let home = Home::new();
    let server = home.serve(&["--confluo.registry.self.enabled=true", "--spring.cloud.config.server.prefix=/config"]);
    assert_eq!(listed(&server, "configserver", "port"), json!([server.port]));
    assert_eq!(listed(&server, "configserver", "metadata"), json!([{"configPath": "/config", "secure": "false"}]));
    drop(server);
    let refusal = home.try_serve(&["--confluo.registry.self.enabled=true", "--bind=0.0.0.0"], &[]).err().unwrap();
    assert_contains(&refusal, "confluo.registry.self.host");
}
