//! Login, rights and the management of users.

use confluo_core::access::Network;

use super::*;

const PATHS: &str = "/v1/cs/configs /v1/cs/configs/catalog /v1/cs/configs/listener /v1/cs/listener /v1/cs/history
    /v1/cs/history/previous /v1/cs/history/configs /v1/console/namespaces /v1/auth/users /v1/auth/users/search
    /v1/auth/roles /v1/auth/permissions /v2/cs/config /v2/cs/config/searchDetail /v2/cs/history/list
    /v2/cs/history/detail /v2/console/namespace /v3/client/cs/config /v3/admin/cs/config /v3/admin/cs/config/list
    /v3/admin/cs/config/beta /v3/admin/cs/config/batch /v3/admin/cs/config/export /v3/admin/cs/config/import
    /v3/admin/cs/config/clone /v3/admin/core/namespace/list /v3/admin/core/namespace/check /v3/auth/user/list";

#[tokio::test]
async fn no_route_shows_or_changes_anything_without_the_right() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "secret").await;
    let id = &admin.read(&format!("{KEY}&show=all")).await.json()["id"];
    let query = format!("{KEY}&content=x&nid=1&ids={}&ip=127.0.0.1&namespaceName=n", id.as_str().unwrap());
    let neighbour = admin.user("neighbour", &[("public:G:config/b.yml", "rw")]).await;
    for path in PATHS.split_whitespace() {
        for method in ["GET", "POST", "PUT", "DELETE"] {
            let path = format!("{path}?{query}");
            assert_eq!(admin.anonymous().send(method, &path, FORM, "").await.status, 403, "{method} {path}");
            let reply = neighbour.send(method, &path, FORM, "").await;
            let body = String::from_utf8_lossy(&reply.body);
            assert!(reply.status != 200 || !(body.contains("a.yml") || body.contains("secret")), "{method} {path}");
        }
    }
    assert_eq!(admin.read(KEY).await.text(), "secret");
    assert_eq!(column(&admin.get("/v1/console/namespaces").await.json()["data"], "namespace"), ["public"]);
}

#[tokio::test]
async fn credentials_are_taken_wherever_an_sdk_puts_them() {
    let (_server, admin) = start().await;
    let (web, password) = (admin.anonymous(), format!("username=admin&password={ADMIN_PASSWORD}"));
    web.publish(&format!("{KEY}&{password}"), "x").await;
    assert_eq!(web.read(&format!("{KEY}&{password}")).await.text(), "x");
    for path in ["/v1/auth/login", "/v1/auth/users/login", "/v3/auth/user/login"] {
        let login = web.post(&format!("{path}?{password}"), "").await.json();
        assert!(login["globalAdmin"] == true && login["tokenTtl"] == 18_000, "{login}");
        let token = login["accessToken"].as_str().unwrap();
        assert_eq!(web.read(&format!("{KEY}&accessToken={token}")).await.text(), "x");
        assert_eq!(web.with("accessToken", token).read(KEY).await.text(), "x");
    }
    let refused = web.post("/v1/auth/login", "username=admin&password=guess").await;
    assert!(refused.status == 403 && !refused.raw().contains("guess"));
    assert_eq!(web.post("/v3/auth/user/admin", "password=mine").await.json()["code"], 409);
}

#[tokio::test]
async fn with_authentication_off_anybody_but_a_web_page_may_write() {
    let (_server, admin) = start_with(Settings { enabled: false, ..Settings::default() }).await;
    admin.anonymous().publish(KEY, "x").await;
    let page = admin.with("origin", "https://example.test");
    page.post(V1, &format!("{KEY}&content=y")).await.assert_refused(403, "web pages");
    assert_eq!(admin.log_in("nacos", "nacos").await.read(KEY).await.text(), "x");
}

#[tokio::test]
async fn reading_and_writing_are_separate_and_lists_show_only_what_is_readable() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "open").await;
    admin.publish("dataId=b.yml&group=G", "closed").await;
    let user = admin.user("user", &[(":G:config/a*", "r"), (":G:config/b*", "w")]).await;

    user.post(V1, &format!("{KEY}&content=x")).await.assert_refused(403, "may not write public/G/a.yml");
    user.publish("dataId=b.yml&group=G", "written").await;
    user.read("dataId=b.yml&group=G").await.assert_refused(403, "may not read");
    let page = user.read("search=blur").await.json();
    assert_eq!((&page["totalCount"], column(&page["pageItems"], "content")), (&1.into(), vec!["open"]));
    let export = confluo_core::archive::read(&user.read("exportV2=true").await.body).unwrap();
    assert_eq!(export.items.iter().map(|item| &item.content).collect::<Vec<_>>(), ["open"]);
    user.read("search=blur&tenant=other").await.assert_refused(403, "no rights");
}

#[tokio::test]
async fn an_administrator_manages_users_roles_and_permissions() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "x").await;
    let bob = admin.user("bob", &[("public:G:*", "r")]).await;
    admin.post("/v1/auth/users", "username=bob&password=other").await.assert_refused(400, "exists");
    let users = admin.get("/v1/auth/users?search=blur&username=b*").await.json();
    assert_eq!(users["pageItems"], serde_json::json!([{ "username": "bob", "password": null }]));
    assert_eq!(
        column(&admin.get("/v3/auth/role/list?username=bob").await.json()["data"]["pageItems"], "role"),
        ["bob"]
    );
    assert_eq!(
        column(&admin.get("/v1/auth/permissions?role=bob").await.json()["pageItems"], "resource"),
        ["public:G:*"]
    );
    bob.post("/v1/auth/roles", "username=bob&role=ROLE_ADMIN").await.assert_refused(403, "administrator");

    assert_eq!(bob.read(KEY).await.text(), "x");
    for _ in 0..2 {
        admin.delete("/v1/auth/permissions?role=bob&resource=public:G:*&action=r").await.text();
    }
    bob.read(KEY).await.assert_refused(403, "may not read");
    admin.send("PUT", "/v3/auth/user", FORM, "username=bob&newPassword=changed").await.text();
    bob.read(KEY).await.assert_refused(403, "wrong or has expired");
    admin.log_in("bob", "changed").await;
    admin.delete("/v3/auth/user?username=bob").await.text();
    assert_eq!(admin.get("/v1/auth/users/search?username=").await.json(), serde_json::json!(["admin"]));
}

#[tokio::test]
async fn only_a_trusted_proxy_can_name_the_client() {
    let ranges = |text: &str| vec![text.parse().unwrap()];
    let network = Network { allow: ranges("127.0.0.0/29"), trusted_proxies: ranges("127.0.0.100") };
    let (_server, admin) = start_with(Settings { network, ..Settings::default() }).await;
    let from = |host| Web { peer: ([127, 0, 0, host], 40_000).into(), ..admin.with("x-forwarded-for", "127.0.0.5") };

    from(99).read(KEY).await.assert_refused(403, "confluo.access.allow");
    for (host, author) in [(2, "127.0.0.2"), (100, "127.0.0.5")] {
        from(host).publish(&format!("{KEY}&src_user=somebody"), "x").await;
        let detail = admin.read(&format!("{KEY}&show=all")).await.json();
        assert_eq!([&detail["createUser"], &detail["createIp"]], ["admin", author]);
    }
}
