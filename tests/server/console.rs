//! The queries behind the console's pages, and the OpenAPI document. The pages are in `cargo xtask interop console`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::fleet::load;
use crate::rights::{PASSWORD, add_user};
use crate::support::{Home, Reply, Server, until};

fn commit(server: &Server<'_>, namespace: &str, data_id: &str, content: &str) -> String {
    let put = json!({"put": [{"namespace": namespace, "data_id": data_id, "content": content}]});
    let reply = Reply::of(server.request(Method::POST, server.admin_port, "/api/v1/commits").json(&put));
    format!("{namespace}@{}", reply.json()["revision"])
}

#[test]
fn answers_about_a_busy_fleet_fit_the_document() {
    let home = Home::new();
    let policy = "shop: {approval: true, metrics: [{query: 'up{id=~\"{ids}\"}', max: 1}]}";
    home.commit(&[("shop.yml", "workers: 8"), ("application.yml", "workers: 1"), (".confluo/rollout.yml", policy)]);
    let server = home.serve(&["--git=repo"]);
    let _instance = server.watcher("A").load().unwrap();
    load(&server, "B");
    home.commit(&[("shop.yml", "workers: 9")]);
    until(true, || server.admin("/api/v1/rollouts").json()[0]["run"]["cohort"][0].is_object());

    let document = server.admin("/api/v1/openapi.json").json();
    let fits = |method: &str, path: &str, answer: Value| {
        let mut schema =
            document["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"].clone();
        schema["components"] = document["components"].clone();
        jsonschema::draft202012::validate(&schema, &answer).unwrap_or_else(|error| panic!("{path}: {error}"));
        assert!(!jsonschema::draft202012::is_valid(&schema, &json!([{}])), "{path} takes anything");
    };
    for route in
        "/status /instances /applications /rollouts /rollout?name=shop /explain?application=shop&profiles=a".split(' ')
    {
        fits("get", route.split('?').next().unwrap(), server.admin(&format!("/api/v1{route}")).json());
    }
    for (path, body) in
        [("/rollout", json!({"name": "shop", "command": "pause"})), ("/rollback", json!({"name": "shop"}))]
    {
        fits(
            "post",
            path,
            Reply::of(server.request(Method::POST, server.admin_port, &format!("/api/v1{path}")).json(&body)).json(),
        );
    }
    fits("get", "/rollouts", server.admin("/api/v1/rollouts").json());
}

#[test]
fn old_versions_and_searches_stay_within_a_user_s_rights() {
    let home = Home::new();
    let server = home.serve(&[]);
    add_user(&server, "dev", &["read,write namespace=dev"]);
    let get = |path: &str| {
        Reply::of(
            server
                .anonymous(Method::GET, server.admin_port, &format!("/api/v1/{path}"))
                .basic_auth("dev", Some(PASSWORD)),
        )
    };
    let at = |version: &str| get(&format!("explain?application=shop&profiles=default&label=dev&version={version}"));
    let (old, other) =
        (commit(&server, "dev", "shop.yml", "pool.size: 1"), commit(&server, "prod", "shop.yml", "pool.size: 7"));
    server.get("/shop/default/dev");
    let new = commit(&server, "dev", "shop.yml", "pool.size: 2");
    assert_eq!(get("versions?application=shop&label=dev").json(), json!({"served": new, "versions": [new, old]}));
    assert_eq!(at(&old).json()["keys"][0]["winner"]["value"], "1");
    assert_eq!(
        [at(&other).status, get("versions?application=shop&label=prod").status, get("inventory").status],
        [400, 403, 403]
    );
    let rollback =
        server.anonymous(Method::POST, server.admin_port, "/api/v1/rollback").basic_auth("dev", Some(PASSWORD));
    assert_eq!(Reply::of(rollback.json(&json!({"name": "shop", "label": "dev", "to": other}))).status, 400);
    let found = get("keys?q=pool.s").json();
    assert_eq!([&found["total"], &found["items"][0]["file"]], [&json!(1), &json!("dev/DEFAULT_GROUP/shop.yml")]);
}

#[test]
fn a_stored_file_reaches_those_who_read_it_by_name_or_by_import() {
    let home = Home::new();
    let server = home.serve(&[]);
    commit(&server, "public", "pool.yml", "size: 1");
    commit(&server, "public", "shop.yml", "spring.config.import: pool.yml");
    load(&server, "A");
    let readers = |place: &str| server.admin(&format!("/api/v1/configs/{place}/instances")).json()["total"].clone();
    for (data_id, count) in
        [("shop.yml", 1), ("pool.yml", 1), ("application-prod.yml", 1), ("shop-dev.yml", 0), ("shopping.yml", 0)]
    {
        until(count, || readers(&format!("public/DEFAULT_GROUP/{data_id}")));
    }
    assert_eq!([readers("dev/DEFAULT_GROUP/shop.yml"), readers("public/OTHER/shop.yml")], [0, 0]);
}
