//! What the fleet makes of the requests of Spring clients. Real ones are in `cargo xtask interop`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::rights::{PASSWORD, add_user};
use crate::support::{Home, Reply, Server, assert_contains, until};

const GIT: &[&str] = &["--git", "repo", "--confluo.fleet.serve-bus-id=true"];

/// One request of Spring's client. An empty `id` is none.
pub(crate) fn ask(server: &Server<'_>, id: &str, profile: &str) -> Reply {
    let request = server.request(Method::GET, server.port, &format!("/shop/{profile}"));
    let request = request.header("accept", "application/vnd.spring-cloud.config-server.v2+json");
    Reply::of(if id.is_empty() { request } else { request.header("x.confluo.instance", id) })
}

pub(crate) fn load(server: &Server<'_>, id: &str) -> Reply {
    ask(server, id, "default");
    ask(server, id, "prod")
}

fn source<'a>(environment: &'a Value, name: &str) -> Option<&'a Value> {
    let sources = environment["propertySources"].as_array().unwrap();
    sources.iter().find(|source| source["name"].as_str().unwrap().ends_with(name)).map(|source| &source["source"])
}

#[test]
fn an_instance_is_behind_only_when_its_values_differ() {
    let home = Home::new();
    let first = home.commit(&[("shop.yml", "a: 1"), ("shop-prod.yml", "b: 1")]);
    let mut server = home.serve(GIT);
    load(&server, "A");
    home.commit(&[("cart.yml", "size: 1"), ("shop.yml", "# a comment\na: 1")]);
    assert_contains(&server.cli(&["status", "shop", "--wait"]).ok(), "1 of 1 instances have caught up");

    let second = home.commit(&[("shop-prod.yml", "b: 2")]);
    assert_eq!(server.cli(&["status", "shop", "--wait", "--timeout=0"]).code, 1);
    assert_contains(&server.admin("/metrics").text, "confluo_fleet_instances{state=\"behind\"} 1");
    assert!(server.terminate().success());
    let server = home.serve(GIT);
    let a = server.instance("A");
    assert_eq!([&a["state"], &a["version"], &a["wanted"]], ["behind", &first, &second]);
    load(&server, "A");
    assert_eq!(server.instance("A")["state"], "served");
}

#[test]
fn a_load_gets_one_version_and_half_a_load_is_behind() {
    let home = Home::new();
    let first = home.commit(&[("shop.yml", "a: 1"), ("shop-prod.yml", "b: 1")]);
    let server = home.serve(GIT);
    ask(&server, "A", "default");
    home.commit(&[("shop.yml", "a: 2"), ("shop-prod.yml", "b: 2")]);
    assert_eq!(ask(&server, "A", "prod").version(), first);

    ask(&server, "A", "default");
    let a = server.instance("A");
    assert_eq!((&a["state"], &a["torn"]), (&json!("behind"), &json!(true)));
}

#[test]
fn only_a_named_instance_gets_stamps_a_bus_id_and_retractions() {
    let home = Home::new();
    home.commit(&[("shop.yml", "a: 1"), ("shop-prod.yml", "b: 1")]);
    let server = home.serve(GIT);
    load(&server, "A");
    std::fs::remove_file(home.path("repo/shop-prod.yml")).unwrap();
    let commit = home.commit(&[]);

    let named = load(&server, "A").json();
    assert_eq!(source(&named, "shop-prod.yml"), Some(&json!({})));
    assert!(source(&named, "shop.yml").unwrap()["a"]["origin"].as_str().unwrap().ends_with(&commit));
    assert!(source(&named, "confluo").unwrap()["spring.cloud.bus.id"].is_string());
    assert_eq!(server.instance("A")["restart_needed"], true);
    for id in ["", "${HOSTNAME}"] {
        let sources = load(&server, id).json()["propertySources"].take();
        assert_eq!((&sources[0]["source"], sources.get(1)), (&json!({"a": {"value": 1, "origin": "1:4"}}), None));
    }
    assert_eq!(server.instance("127.0.0.1")["named"], false);
}

#[test]
fn an_actuator_outside_the_allow_list_is_not_called() {
    let (home, actuator) = (Home::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    home.commit(&[("shop.yml", "a: 1")]);
    let server = home.serve(&["--git", "repo", "--confluo.outbound.allow=127.0.0.2"]);
    let request = server.request(Method::GET, server.port, "/shop/default").header("x-confluo-instance", "A");
    Reply::of(request.header("x-confluo-actuator", format!("http://{}/actuator", actuator.local_addr().unwrap())));
    until(true, || server.instance("A")["reason"].as_str().is_some_and(|it| it.contains("confluo.outbound.allow")));
    actuator.set_nonblocking(true).unwrap();
    assert!(actuator.accept().is_err());
}

#[test]
fn the_fleet_is_bounded_paged_and_shown_by_rights() {
    let home = Home::new();
    home.commit(&[("shop.yml", "a: 1"), ("cart.yml", "a: 1")]);
    let server = home.serve(&["--git", "repo", "--confluo.fleet.max-instances=3"]);
    for id in ["A", "B", "C", "D"] {
        assert_eq!(load(&server, id).status, 200);
    }
    let page = server.admin("/api/v1/instances?limit=2").json();
    let next = server.request(Method::GET, server.admin_port, "/api/v1/instances").query(&[("after", &page["next"])]);
    assert_eq!((&page["summary"]["total"], &Reply::of(next).json()["instances"][0]["id"]), (&json!(3), &json!("C")));

    add_user(&server, "cart", &["read app=cart"]);
    let as_cart = |method, port, path| server.anonymous(method, port, path).basic_auth("cart", Some(PASSWORD));
    assert_eq!(Reply::of(as_cart(Method::GET, server.admin_port, "/api/v1/instances")).json()["summary"]["total"], 0);
    let hello = json!({"instance": "E", "views": [{"name": "shop", "profiles": "default"}]});
    assert_eq!(Reply::of(as_cart(Method::POST, server.port, "/_confluo/v1/poll").json(&hello)).status, 403);
}
