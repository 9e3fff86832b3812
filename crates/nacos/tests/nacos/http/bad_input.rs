//! What is refused, with its cause, and changes nothing.

use confluo_core::configs::{MAX_CONTENT_BYTES, Md5};

use super::*;

#[tokio::test]
async fn a_bad_publish_names_its_cause_and_changes_nothing() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "good").await;
    let cases = [
        (format!("{KEY}&type=yaml&content=a:+1%0Ab:+%5B2%0A"), 400, "line "),
        (format!("{KEY}&content=+"), 400, "blank"),
        (KEY.to_owned(), 400, "`content` is required"),
        ("dataId=a%2Fb&group=G&groupName=G&content=x".to_owned(), 400, "data id"),
        (format!("{KEY}&content=%D6%D0%CE%C4"), 400, "not UTF-8"),
        (format!("{KEY}&content={}", "x".repeat(MAX_CONTENT_BYTES + 1)), 413, "limit"),
        (format!("{KEY}&content=x{}", "&a".repeat(10_000)), 413, "parameters"),
    ];
    for (form, status, cause) in cases {
        for path in [V1, V3] {
            admin.post(path, &form).await.assert_refused(status, cause);
        }
    }
    assert_eq!(admin.get(&format!("/v1/cs/history?search=accurate&{KEY}")).await.json()["totalCount"], 1);
}

#[tokio::test]
async fn a_stale_compare_and_set_is_refused() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "one").await;
    let writer = admin.with("casMd5", Md5::of(b"one").as_str());
    writer.publish(KEY, "two").await;

    let form = format!("{KEY}&content=three");
    let v1 = writer.post(V1, &form).await;
    assert_eq!((v1.status, v1.raw()), (500, "false"));
    assert!(v1.headers["x-confluo-cause"].to_str().unwrap().contains("read it again"));
    writer.post(V3, &form).await.assert_refused(500, "20005");
    assert_eq!(admin.read(KEY).await.text(), "two");
}

#[tokio::test]
async fn an_unknown_caller_cannot_send_a_large_body() {
    let (_server, admin) = start().await;
    let form = format!("{KEY}&username=admin&password={ADMIN_PASSWORD}&content={}", "x".repeat(3 << 20));
    admin.anonymous().post(V1, &form).await.assert_refused(413, "credentials");
    assert_eq!(admin.post(V1, &form).await.text(), "true");
    admin.send("POST", V1, FORM, vec![0; 33 << 20]).await.assert_refused(413, "32 MiB");
}

#[tokio::test]
async fn bad_numbers_and_methods_are_refused() {
    let (_server, admin) = start().await;
    admin.read("search=blur&pageSize=0").await.assert_refused(400, "pageSize");
    assert_eq!(admin.read(&format!("search=blur&pageNo={}", usize::MAX)).await.json()["totalCount"], 0);
    admin.get(&format!("/v1/cs/history?{KEY}&nid=x")).await.assert_refused(400, "nid");
    admin.delete(&format!("{V3}/batch?ids=1,x")).await.assert_refused(400, "ids");
    admin.post("/v3/client/cs/config", &format!("{KEY}&content=x")).await.assert_refused(405, "POST");
}
