//! `export` and `import nacos`.

use std::collections::HashMap;

use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::Operator;
use crate::support::Home;

#[test]
fn an_export_comes_back_under_each_policy() {
    for format in [1, 2] {
        let home = Home::new();
        let operator = Operator::new(&home, &[]);
        operator.put("a.yml", "a: 一\r\n", "--app shop");
        operator.put("b.yml", "b: 1", "");
        operator.ok(&format!("export all.zip --format {format}"));
        assert_eq!(operator.json("import nacos all.zip -n dev --dry-run")["configurations"]["created"], 2);
        operator.put("b.yml", "b: 2", "-n dev");

        assert!(operator.exits(6, "import nacos all.zip -n dev").contains("dev/DEFAULT_GROUP/b.yml"));
        operator.exits(5, "get a.yml -n dev");
        operator.ok("import nacos all.zip -n dev --on-conflict skip");
        assert_eq!([operator.ok("get a.yml -n dev"), operator.ok("get b.yml -n dev")], ["a: 一\r\n", "b: 2"]);
        assert_eq!(operator.json("get a.yml -n dev")["app"], "shop");
        operator.ok("import nacos all.zip -n dev --on-conflict overwrite");
        assert_eq!(operator.json("import nacos all.zip -n dev")["configurations"]["unchanged"], 2);
    }
}

#[test]
fn a_server_with_the_v3_routes_is_read() {
    let homes = [Home::new(), Home::new()];
    let (old, new) = (Operator::new(&homes[0], &["--no-auth"]), Operator::new(&homes[1], &[]));
    old.put("pay.yml", "v: 1\n", "-g G --description payments");
    old.put("pay.yml", "v: 2\n", "-g G --beta 192.0.2.7");
    new.ok(&format!("import nacos http://127.0.0.1:{} --no-users", old.server.nacos_port));
    let config = new.json("get pay.yml -g G");
    assert_eq!(
        [&config["description"], &config["formal"]["content"], &config["grays"][0]["gray"]["beta"]],
        ["payments", "v: 1\n", "192.0.2.7"]
    );
}

#[test]
fn a_server_with_the_v1_routes_is_read_with_its_users() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let login = post(async || Json(json!({"accessToken": "t"})));
    runtime.spawn(
        axum::serve(listener, Router::new().route("/nacos/v1/auth/users/login", login).fallback(nacos_2)).into_future(),
    );

    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    assert!(operator.exits(4, &format!("import nacos {url}")).contains("--nacos-user"));
    let (code, report) =
        operator.run(&["import", "nacos", &url, "--nacos-user", "nacos"], &[("NACOS_PASSWORD", "x")], "");
    assert_eq!(code, 1, "{report}");
    for remark in ["warning: dev/G/0.json", "refused: a permission of role readers", "warning: user nacos"] {
        assert!(report.contains(remark), "{report}");
    }
    assert_eq!(operator.json("get -n dev").as_array().unwrap().len(), CONFIGS);
    assert_eq!(operator.as_user("reader", "reader", "get 1.json -n dev -g G --gray beta"), (0, "[]".into()));
    assert_eq!(operator.as_user("reader", "reader", "get 2.json -n dev -g G").0, 4);
    assert_eq!(operator.as_user("nacos", "nacos", "get").0, 4);
}

/// More than one page.
const CONFIGS: usize = 201;

/// What the import asks of Nacos 2, with each user's name as their password.
async fn nacos_2(
    uri: Uri,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Json<Value>, StatusCode> {
    let path = uri.path().strip_prefix("/nacos/v1/").ok_or(StatusCode::NOT_FOUND)?;
    headers.get("authorization").filter(|value| *value == "Bearer t").ok_or(StatusCode::FORBIDDEN)?;
    let page = |items: Vec<Value>| {
        let [number, size] = ["pageNo", "pageSize"].map(|name| query[name].parse::<usize>().unwrap());
        json!({"totalCount": items.len(), "pageItems": items.chunks(size).nth(number - 1).unwrap_or_default()})
    };
    let user = |name| json!({"username": name, "password": bcrypt::hash(name, 4).unwrap()});
    let permission = |resource| json!({"role": "readers", "resource": resource, "action": "r"});
    Ok(Json(match path {
        "console/namespaces" => {
            json!({"code": 200, "data": [{"namespace": ""}, {"namespace": "dev", "namespaceShowName": "开发"}]})
        }
        "auth/users" => page(vec![user("nacos"), user("reader")]),
        "auth/roles" => page(vec![
            json!({"role": "ROLE_ADMIN", "username": "nacos"}),
            json!({"role": "readers", "username": "reader"}),
        ]),
        "auth/permissions" => page(vec![permission("dev:G:config/1*"), permission("console/users")]),
        _ if query.contains_key("search") => {
            let count = if query["tenant"] == "dev" { CONFIGS } else { 0 };
            page((0..count).map(|number| json!({"group": "G", "dataId": format!("{number}.json")})).collect())
        }
        _ if query.contains_key("beta") => {
            json!({"code": 200, "data": (query["dataId"] == "1.json").then(|| json!({"content": "[]", "betaIps": "192.0.2.7"}))})
        }
        _ => json!({"content": if query["dataId"] == "0.json" { "{" } else { "{}" }, "type": "json", "desc": null}),
    }))
}
