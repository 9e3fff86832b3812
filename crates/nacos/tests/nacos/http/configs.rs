//! Reading, publishing, gray releases, search and namespaces.

use confluo_core::configs::Md5;
use serde_json::json;

use super::*;

#[tokio::test]
async fn every_version_reads_what_any_version_published() {
    let (_server, admin) = start().await;
    for (n, path) in [V1, "/v2/cs/config", V3].into_iter().enumerate() {
        admin.post(path, &format!("{KEY}&type=yaml&content=a%3A+{n}%0D%0A%23+%E4%B8%AD+")).await.text();
        let content = format!("a: {n}\r\n# 中 ");
        let md5 = Md5::of(content.as_bytes());

        let v1 = admin.read(&format!("{KEY}&tenant=public")).await;
        assert_eq!(v1.text(), content);
        assert_eq!([&v1.headers["content-md5"], &v1.headers["config-type"]], [md5.as_str(), "yaml"]);
        let v2 = admin.get(&format!("/v2/cs/config?{KEY}")).await.json();
        assert_eq!(v2, json!({ "code": 0, "message": "success", "data": content }));
        for path in ["/v3/client/cs/config", V3] {
            let data = &admin.get(&format!("{path}?{KEY}")).await.json()["data"];
            assert_eq!([&data["content"], &data["md5"]], [&content, md5.as_str()]);
        }
    }
}

#[tokio::test]
async fn each_version_says_absent_in_its_own_way() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "x").await;
    for _ in 0..2 {
        assert_eq!(admin.delete(&format!("{V1}?{KEY}")).await.text(), "true");
    }
    admin.read(KEY).await.assert_refused(404, "config data not exist");
    admin.get(&format!("/v2/cs/config?{KEY}")).await.assert_refused(404, "20004");
    admin.get(&format!("{V3}?{KEY}")).await.assert_refused(404, "20004");
    assert_eq!(admin.get(&format!("/v3/client/cs/config?{KEY}")).await.json()["code"], 20004);
    assert_eq!(admin.read(&format!("{KEY}&show=all")).await.text(), "");
}

#[tokio::test]
async fn parameters_come_from_the_query_a_form_or_parts() {
    let (_server, admin) = start().await;
    admin.post(&format!("{V1}?{KEY}&content=query"), "").await.text();
    assert_eq!(admin.read(KEY).await.text(), "query");
    admin.send("POST", &format!("{V1}?{KEY}"), &format!("{FORM}; charset=GBK"), "content=中").await.text();
    assert_eq!(admin.read(KEY).await.text(), "中");
    let parts = "--B\r\nContent-Disposition: form-data; name=\"content\"\r\n\r\na+b%20\r\n--B--\r\n";
    admin.send("POST", &format!("{V1}?{KEY}"), "multipart/form-data; boundary=B", parts).await.text();
    assert_eq!(admin.read(KEY).await.text(), "a+b%20");
    admin.send("DELETE", V1, FORM, KEY).await.text();
    assert_eq!(admin.read(KEY).await.status, 404);
}

#[tokio::test]
async fn a_beta_reaches_only_its_addresses_until_it_is_stopped() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "formal").await;
    admin.with("betaIps", "127.0.0.8,127.0.0.9").publish(KEY, "beta").await;
    let chosen = admin.with("x-forwarded-for", "127.0.0.9, 127.0.0.2");
    assert_eq!(chosen.read(KEY).await.headers["isbeta"], "true");
    assert_eq!([admin.read(KEY).await.text(), chosen.read(KEY).await.text()], ["formal", "beta"]);
    assert_eq!(admin.read(&format!("{KEY}&beta=true")).await.json()["data"]["betaIps"], "127.0.0.8,127.0.0.9");
    assert_eq!(admin.get(&format!("{V3}/beta?{KEY}")).await.json()["data"]["content"], "beta");

    admin.delete(&format!("{V1}?{KEY}&beta=true")).await.text();
    assert_eq!(chosen.read(KEY).await.text(), "formal");
    assert_eq!(admin.get(&format!("{V3}/beta?{KEY}")).await.status, 404);
}

#[tokio::test]
async fn an_unknown_tag_falls_back_only_in_a_header() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "formal").await;
    for spelling in ["blue", "tag_blue"] {
        admin.publish(&format!("{KEY}&tag=blue"), "blue").await;
        assert_eq!(admin.read(&format!("{KEY}&tag=blue")).await.text(), "blue");
        assert_eq!(admin.with("vipserver-tag", "blue").read(KEY).await.text(), "blue");
        admin.delete(&format!("{V1}?{KEY}&tag={spelling}")).await.text();
        assert_eq!(admin.read(&format!("{KEY}&tag=blue")).await.status, 404);
        assert_eq!(admin.with("vipserver-tag", "blue").read(KEY).await.text(), "formal");
    }
}

#[tokio::test]
async fn encrypted_content_keeps_its_data_key() {
    let (_server, admin) = start().await;
    let key = "dataId=cipher-aes-a.json&group=G";
    admin.publish(&format!("{key}&type=json&encryptedDataKey=k%2B%2F%3D"), "Y2lwaGVy").await;
    let reply = admin.read(key).await;
    assert_eq!((reply.text(), reply.headers["encrypted-data-key"].as_bytes()), ("Y2lwaGVy", &b"k+/="[..]));
}

#[tokio::test]
async fn search_filters_and_pages() {
    let (_server, admin) = start().await;
    for name in ["a1", "a2", "a3", "b1"] {
        admin.publish(&format!("dataId={name}&group=G&config_tags=t-{name}"), &format!("text-{name}")).await;
    }
    let page = admin.read("search=blur&dataId=a*&group=&pageNo=2&pageSize=2").await.json();
    assert_eq!([&page["totalCount"], &page["pagesAvailable"]], [3, 2]);
    assert_eq!(column(&page["pageItems"], "content"), ["text-a3"]);
    assert_eq!(admin.read("search=accurate&dataId=a*").await.json()["totalCount"], 0);
    for filter in ["configTags=t-b1,other", "configDetail=xt-b", "dataId=b1&groupName=G"] {
        let found = admin.get(&format!("{V3}/list?{filter}")).await.json();
        assert_eq!(column(&found["data"]["pageItems"], "dataId"), ["b1"]);
    }

    let ids = column(&admin.read("search=blur&dataId=*1").await.json()["pageItems"], "id").join(",");
    admin.delete(&format!("{V3}/batch?ids={ids},7")).await.text();
    assert_eq!(column(&admin.get("/v1/cs/history/configs?tenant=").await.json(), "dataId"), ["a2", "a3"]);
}

#[tokio::test]
async fn namespaces_are_created_renamed_and_deleted() {
    let (_server, admin) = start().await;
    let (v1, v3) = ("/v1/console/namespaces", "/v3/admin/core/namespace");
    assert_eq!(admin.post(v1, "customNamespaceId=dev&namespaceName=Dev").await.text(), "true");
    let again = admin.post(v1, "customNamespaceId=dev&namespaceName=Dev").await;
    assert_eq!(again.text(), "false");
    assert_eq!(again.headers["x-confluo-cause"], "namespace `dev` already exists");
    admin.post(v3, "namespaceId=dev&namespaceName=Dev").await.assert_refused(400, "22002");

    admin.send("PUT", v1, FORM, "namespace=dev&namespaceShowName=Lab").await.text();
    admin.publish(&format!("{KEY}&tenant=dev"), "x").await;
    assert_eq!(column(&admin.get(v1).await.json()["data"], "namespaceShowName"), ["public", "Lab"]);
    assert_eq!(admin.get(&format!("{v3}?namespaceId=dev")).await.json()["data"]["configCount"], 1);

    admin.delete(&format!("{v3}?namespaceId=dev")).await.text();
    assert_eq!(admin.get(&format!("{v3}/check?namespaceId=dev")).await.json()["data"], 0);
    admin.post(v1, "customNamespaceId=&namespaceName=Unnamed").await.text();
    assert_eq!(column(&admin.get(v1).await.json()["data"], "namespace")[1].len(), 36);
}

#[tokio::test]
async fn probes_are_open_and_readiness_ends_with_the_server() {
    let (server, admin) = start().await;
    let prober = admin.anonymous().with("authorization", "Bearer expired");
    assert_eq!(prober.get("/v1/ns/operator/metrics").await.json()["status"], "UP");
    assert_eq!(prober.get("/v3/admin/core/state/readiness").await.json()["code"], 0);
    server.nacos.shut_down();
    assert_eq!(prober.get("/v1/console/health/readiness").await.status, 503);
    assert_eq!(prober.get("/v1/console/health/liveness").await.text(), "OK");
}

#[tokio::test]
async fn a_description_changes_without_the_content() {
    let (_server, admin) = start().await;
    let describe = async |form| admin.send("PUT", &format!("{V3}/metadata?{KEY}"), FORM, form).await;
    describe("desc=new").await.assert_refused(404, "20004");
    admin.publish(&format!("{KEY}&type=yaml&desc=old&config_tags=a"), "x").await;
    describe("desc=new&configTags=").await.text();
    let data = &admin.get(&format!("{V3}?{KEY}")).await.json()["data"];
    let shown = json!([data["content"], data["type"], data["desc"], data["configTags"]]);
    assert_eq!(shown, json!(["x", "yaml", "new", null]));
    let reader = admin.user("reader", &[(":*:*", "r")]).await;
    reader.send("PUT", &format!("{V3}/metadata?{KEY}"), FORM, "desc=x").await.assert_refused(403, "may not write");
}
