//! History as Nacos shows it.

use super::*;

#[tokio::test]
async fn a_row_holds_the_content_that_undoes_it() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "one").await;
    admin.publish(KEY, "two").await;
    admin.delete(&format!("{V1}?{KEY}")).await.text();

    let rows = &admin.get(&format!("/v1/cs/history?search=accurate&{KEY}")).await.json()["pageItems"];
    assert_eq!(column(rows, "opType"), ["D", "U", "I"]);
    assert_eq!(column(rows, "srcUser"), ["admin"; 3]);
    assert!(rows[0]["content"].is_null());
    let ids = column(rows, "id");
    for (id, content) in ids.iter().zip(["two", "one", "one"]) {
        assert_eq!(admin.get(&format!("/v1/cs/history?{KEY}&nid={id}")).await.json()["content"], content);
        assert_eq!(admin.get(&format!("/v3/admin/cs/history?{KEY}&nid={id}")).await.json()["data"]["content"], content);
    }
    let change = &admin.get(&format!("/v2/cs/history/detail?{KEY}&nid={}", ids[1])).await.json()["data"];
    assert_eq!([&change["originalContent"], &change["updatedContent"]], ["one", "two"]);
    // The rights are checked on the key, so its rows must not be reachable through another.
    assert_eq!(admin.get(&format!("/v1/cs/history?dataId=other&group=G&nid={}", ids[0])).await.text(), "");
}

#[tokio::test]
async fn the_previous_version_is_a_formal_one() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "one").await;
    admin.publish(KEY, "two").await;
    admin.with("betaIps", "127.0.0.9").publish(KEY, "beta").await;

    let rows = admin.get(&format!("/v2/cs/history/list?{KEY}&pageSize=2")).await.json();
    assert_eq!(column(&rows["data"]["pageItems"], "grayName"), ["beta", ""]);
    assert_eq!(admin.get(&format!("/v1/cs/history/previous?{KEY}")).await.json()["content"], "one");
}
