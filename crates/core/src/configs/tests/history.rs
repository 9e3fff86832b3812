//! History.

use confluo_store::Retention;

use super::*;

fn row(event: &Event) -> String {
    let undone = event.undone().unwrap();
    let gray = undone.gray.as_ref().map(Gray::name).unwrap_or_default();
    format!("{} {:?} {} {gray}", event.revision, event.operation, undone.text()).trim_end().to_owned()
}

#[tokio::test]
async fn updates_and_deletes_show_what_they_replaced() {
    let (store, configs) = open().await;
    put(&configs, "a", "v1").await;
    put(&configs, "a", "v2").await;
    configs.publish(beta("a", "b1"), &ops()).await.unwrap();
    stop_beta(&configs, "a").await;
    put(&configs, "ab", "other").await;
    configs.remove(key("a"), &Actor::server()).await.unwrap();
    put(&configs, "a", "v3").await;

    let all = configs.history(&key("a"), 0, 10).await.unwrap();
    let rows = ["7 Insert v3", "6 Delete v2", "4 Delete b1 beta", "3 Insert b1 beta", "2 Update v1", "1 Insert v1"];
    assert_eq!(all.items.iter().map(row).collect::<Vec<_>>(), rows);
    assert_eq!([&all.items[0].author, &all.items[1].author], [&Some(ops()), &Some(Actor::server())]);
    for (place, expected) in rows.into_iter().enumerate() {
        let page = configs.history(&key("a"), place, 1).await.unwrap();
        assert_eq!((page.total, page.items.iter().map(row).collect::<Vec<_>>()), (6, vec![expected.to_owned()]));
        assert_eq!(row(&configs.event(&key("a"), page.items[0].revision).await.unwrap().unwrap()), expected);
    }
    assert!(configs.history(&key("a"), usize::MAX, usize::MAX).await.unwrap().items.is_empty());
    for revision in [0, 5, 8, u64::MAX] {
        assert!(configs.event(&key("a"), revision).await.unwrap().is_none());
    }

    store.compact(Retention { commits: 2, ..Retention::default() }).await.unwrap();
    assert_eq!(row(&configs.history(&key("a"), 1, 1).await.unwrap().items[0]), "6 Delete v2");
    assert!(configs.event(&key("a"), 2).await.unwrap().is_none());
    let expired = configs.event(&key("ab"), 5).await.unwrap().unwrap();
    assert_eq!((row(&expired), expired.author), ("5 Insert other".into(), Some(ops())));
}

#[tokio::test]
async fn large_versions_span_the_stores_pages() {
    let (_, configs) = open().await;
    for digit in ["1", "2", "3"] {
        put(&configs, "a", &digit.repeat(4 << 20)).await;
    }
    let events = configs.history(&key("a"), 0, 10).await.unwrap().items;
    assert_eq!(events.iter().map(|event| event.undone().unwrap().content[0]).collect::<Vec<_>>(), b"211");
}
