//! Export, import and clone.

use confluo_core::archive::{self, Format, Item};
use serde_json::json;

use super::*;

async fn upload(web: &Web, path: &str, zip: &[u8]) -> Reply {
    let head = b"--B\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.zip\"\r\n\r\n";
    web.send("POST", path, "multipart/form-data; boundary=B", [head, zip, b"\r\n--B--\r\n"].concat()).await
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let item = |&(name, content): &(&str, &str)| Item {
        group: "G".into(),
        data_id: name.into(),
        content: content.into(),
        ..Item::default()
    };
    archive::write(&files.iter().map(item).collect::<Vec<_>>(), Format::V1).unwrap()
}

#[tokio::test]
async fn an_export_of_either_format_imports_into_another_namespace() {
    let (_server, admin) = start().await;
    admin.publish(&format!("{KEY}&type=yaml&appName=pay&desc=note"), "a:+1").await;
    for (selector, namespace, description) in [("export", "one", json!(null)), ("exportV2", "two", json!("note"))] {
        let (zip, import) = (
            admin.read(&format!("{selector}=true&ids=")).await.body,
            format!("{V1}?import=true&namespace={namespace}"),
        );
        assert_eq!(upload(&admin, &import, &zip).await.json()["code"], 100_001);
        admin.post("/v2/console/namespace", &format!("namespaceId={namespace}&namespaceName=n")).await.text();
        assert_eq!(upload(&admin, &import, &zip).await.json()["data"], json!({ "succCount": 1, "skipCount": 0 }));
        let copy = admin.read(&format!("{KEY}&tenant={namespace}&show=all")).await.json();
        assert_eq!([&copy["content"], &copy["type"], &copy["appName"]], ["a: 1", "yaml", "pay"]);
        assert_eq!(copy["desc"], description);
    }
}

#[tokio::test]
async fn the_policy_decides_about_what_exists() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "old").await;
    let zip = zip(&[("0.txt", "new"), ("a.yml", "a: 1")]);
    let (first, second) = (json!([{ "dataId": "0.txt", "group": "G" }]), json!([{ "dataId": "a.yml", "group": "G" }]));
    let cases = [
        ("ABORT", json!({ "succCount": 0, "skipCount": 1, "skipData": first, "failData": second }), vec!["old"]),
        ("SKIP", json!({ "succCount": 1, "skipCount": 1, "skipData": second }), vec!["new", "old"]),
        ("OVERWRITE", json!({ "succCount": 2, "skipCount": 0 }), vec!["new", "a: 1"]),
    ];
    for (policy, outcome, contents) in cases {
        assert_eq!(upload(&admin, &format!("{V3}/import?policy={policy}"), &zip).await.json()["data"], outcome);
        assert_eq!(column(&admin.read("search=blur").await.json()["pageItems"], "content"), contents);
    }
}

#[tokio::test]
async fn an_import_is_whole_or_nothing_and_keeps_malformed_content() {
    let (_server, admin) = start().await;
    let import = format!("{V3}/import");
    let user = admin.user("user", &[("public:G:config/a*", "rw")]).await;
    upload(&user, &import, &zip(&[("a.txt", "x"), ("b.txt", "x")])).await.assert_refused(403, "b.txt");
    upload(&admin, &import, &zip(&[("a.txt", "x"), ("b c", "x")])).await.assert_refused(400, "data id");
    let junk = upload(&admin, &import, b"junk").await.json();
    assert!(junk["code"] == 100_004 && junk["message"].as_str().unwrap().contains("zip"), "{junk}");
    assert_eq!(admin.read("search=blur").await.json()["totalCount"], 0);

    let outcome = upload(&admin, &import, &zip(&[("a.yml", "a: [")])).await.json();
    assert_eq!(column(&outcome["data"]["flawedData"], "dataId"), ["a.yml"]);
    assert_eq!(admin.read(KEY).await.text(), "a: [");
}

#[tokio::test]
async fn a_clone_needs_the_right_to_read_its_original() {
    let (_server, admin) = start().await;
    admin.publish(KEY, "x").await;
    let id = admin.read(&format!("{KEY}&show=all")).await.json()["id"].take();
    let v1 = json!([{ "cfgId": id, "dataId": "b.yml" }]).to_string();
    let v3 = json!([{ "configId": id.as_str().unwrap().parse::<u64>().unwrap(), "targetGroupName": "H" }]).to_string();
    let path = format!("{V1}?clone=true&tenant=");

    let user = admin.user("user", &[("public:G:config/b.yml", "rw")]).await;
    user.send("POST", &path, "application/json", v1.clone()).await.assert_refused(403, "may not read");
    admin.send("POST", &path, "application/json", v1).await.text();
    admin.send("POST", &format!("{V3}/clone"), "application/json", v3).await.text();
    for copy in ["dataId=b.yml&group=G", "dataId=a.yml&group=H"] {
        assert_eq!(admin.read(copy).await.text(), "x");
    }
}
