//! The admin API's guards, errors and paging.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::cli::Operator;
use crate::support::Home;

/// The status and the JSON body, which for an error must have the one shape.
fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    let status = response.status().as_u16();
    let body: Value = response.json().unwrap_or_default();
    assert!(status < 400 || (body["error"].is_string() && body["message"].is_string()), "{status} {body}");
    (status, body)
}

const FOR_ADMINISTRATORS: [&str; 15] = [
    "GET users",
    "POST users",
    "GET users/admin",
    "PATCH users/admin",
    "DELETE users/admin",
    "GET roles",
    "PATCH roles/r",
    "DELETE roles/r",
    "GET audit",
    "POST backup",
    "POST import",
    "POST import/zip",
    "PUT namespaces/n",
    "DELETE namespaces/n",
    "HEAD users",
];

#[test]
fn only_what_holds_no_data_is_open() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    for path in ["livez", "readyz", "", "console/main.js", "api/v1/openapi.json", "api/v1/sign-in"] {
        assert_eq!(answer(operator.request(Method::GET, path)).0, 200);
    }
    for (path, signed_in) in
        [("metrics", 200), ("api/v1/configs", 200), ("api/v1/commits", 405), ("api/v1/nothing", 404), ("other", 404)]
    {
        assert_eq!(answer(operator.request(Method::GET, path)).0, 401, "{path}");
        assert_eq!(answer(operator.as_admin(Method::GET, path)).0, signed_in, "{path}");
    }
}

#[test]
fn nothing_short_of_administer_manages_the_server() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let password = operator.add_user("almost", "read,write,decrypt");
    for route in FOR_ADMINISTRATORS {
        let (method, path) = route.split_once(' ').unwrap();
        let request = operator.request(method.parse().unwrap(), &format!("api/v1/{path}"));
        assert_eq!(request.basic_auth("almost", Some(&password)).send().unwrap().status(), 403, "{route}");
    }
}

#[test]
fn other_sites_cannot_use_a_browser_against_it() {
    let home = Home::new();
    let operator = Operator::new(&home, &["--no-auth", "--confluo.admin.hosts=confluo.test"]);
    for (headers, status) in [
        (&[("origin", "http://other.test")][..], 403),
        (&[("origin", "null")], 403),
        (&[("sec-fetch-site", "same-site")], 403),
        (&[("host", "rebound.test"), ("origin", "http://rebound.test")], 403),
        (&[("host", "confluo.test:80"), ("origin", "http://confluo.test:80")], 200),
        (&[("host", "[::1]:8800"), ("sec-fetch-site", "same-origin")], 200),
    ] {
        let request = operator.request(Method::GET, "api/v1/users");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        assert_eq!(answer(request).0, status, "{headers:?}");
    }
    let form = operator.request(Method::POST, "api/v1/users").header("content-type", "text/plain");
    assert_eq!(answer(form.body(r#"{"name": "intruder"}"#)).0, 415);
}

#[test]
fn the_allow_list_judges_the_client_behind_a_trusted_proxy() {
    let home = Home::new();
    let operator =
        Operator::new(&home, &["--confluo.access.allow=192.0.2.0/24", "--confluo.access.trusted-proxies=127.0.0.1"]);
    let from = |client: &str| operator.as_admin(Method::POST, "api/v1/users").header("x-forwarded-for", client);
    assert_eq!(answer(from("192.0.2.7, 198.51.100.1").json(&json!({"name": "pay"}))).0, 403);
    assert_eq!(answer(from("192.0.2.7").json(&json!({"name": "pay"}))).0, 201);
    let trail = answer(operator.as_admin(Method::GET, "api/v1/audit").header("x-forwarded-for", "192.0.2.8")).1;
    assert_eq!(trail["items"][0]["address"], "192.0.2.7");
}

#[test]
fn a_refused_commit_changes_nothing() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let good = json!({"data_id": "good.yml", "content": "a: 1"});
    for (bad, status) in [
        (json!({"data_id": "b.yml", "content": "a: 1", "if_revison": 3}), 400),
        (json!({"data_id": "b.yml", "content": "a: 1", "if_revision": 3}), 409),
        (json!({"data_id": "b.yml", "content": "a: 1", "type": "ini"}), 400),
        (json!({"data_id": "b/c.yml", "content": "a: 1"}), 400),
        (json!({"data_id": "b.json", "content": "{"}), 400),
        (json!({"data_id": "b.txt"}), 400),
    ] {
        let request = operator.as_admin(Method::POST, "api/v1/commits").json(&json!({"put": [good, bad]}));
        assert_eq!(answer(request).0, status, "{bad}");
    }
    assert_eq!(answer(operator.as_admin(Method::GET, "api/v1/configs")).1["total"], 0);
    let oversized = json!({"name": "x".repeat(confluo_admin::MAX_BODY)});
    assert_eq!(answer(operator.as_admin(Method::POST, "api/v1/users").json(&oversized)).0, 413);
}

#[test]
fn lists_come_in_pages() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let puts = ["a", "b", "c"].map(|data_id| json!({"data_id": data_id, "content": "x"}));
    assert_eq!(answer(operator.as_admin(Method::POST, "api/v1/commits").json(&json!({"put": puts}))).0, 200);
    let list = |query: &str| answer(operator.as_admin(Method::GET, &format!("api/v1/configs?{query}")));
    let (first, last) = (list("limit=2").1, list("limit=2&offset=2").1);
    assert_eq!(
        [&first["total"], &first["next"], &last["items"][0]["data_id"], &last["next"]],
        [&json!(3), &json!(2), &json!("c"), &Value::Null]
    );
    assert_eq!(list(&format!("offset={}", u64::MAX)).1["items"], json!([]));
    for query in ["limit=0", "limit=1001", "offset=-1"] {
        assert_eq!(list(query).0, 400);
    }
}

#[test]
fn an_export_can_be_uploaded_into_a_namespace_which_then_cannot_be_deleted() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    operator.put("pay.yml", "a: 1\n", "");
    let zip = operator.as_admin(Method::POST, "api/v1/export").send().unwrap().bytes().unwrap();
    let namespace = |method| answer(operator.as_admin(method, "api/v1/namespaces/dev").json(&json!({"name": "Dev"}))).0;
    assert_eq!(namespace(Method::PUT), 204);
    let upload = || operator.as_admin(Method::POST, "api/v1/import/zip?namespace=dev");
    assert_eq!(answer(upload().body("not a zip")).0, 400);
    assert_eq!(answer(upload().body(zip)).1["created"], 1);
    assert_eq!(namespace(Method::DELETE), 409);
    operator.ok("delete pay.yml -n dev");
    assert_eq!(namespace(Method::DELETE), 204);
}
