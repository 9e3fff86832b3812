//! Listening.

use super::*;

#[tokio::test]
async fn only_those_whose_content_changes_are_told() {
    let (_, configs) = open().await;
    let (inside, inside_listening) = Recorder::at(&configs, "10.0.0.1");
    let (outside, outside_listening) = Recorder::at(&configs, "10.0.0.3");
    let heard = || [inside.take(), outside.take()];
    assert_eq!(inside_listening.listen(&key("a"), ""), Ok(false));
    assert_eq!(outside_listening.listen(&key("a"), "stale"), Ok(true));

    put(&configs, "a", "1").await;
    assert_eq!(heard(), ["a", "a"]);
    put(&configs, "a", "1").await;
    put(&configs, "b", "1").await;
    assert_eq!(heard(), ["", ""]);
    configs.publish(beta("a", "2"), &ops()).await.unwrap();
    assert_eq!(heard(), ["a", ""]);

    let md5 = Md5::of(b"1");
    assert_eq!(inside_listening.listen(&key("a"), md5.as_str()), Ok(true));
    assert_eq!(outside_listening.listen(&key("a"), md5.as_str()), Ok(false));
    assert_eq!(configs.listeners_of(&key("a")).len(), 2);
    assert_eq!(
        configs.listeners_at("10.0.0.3"),
        [Listen { key: key("a"), address: "10.0.0.3".into(), md5: Some(md5) }]
    );

    put(&configs, "a", "2").await;
    stop_beta(&configs, "a").await;
    assert_eq!(heard(), ["", "a"]);
    outside_listening.unlisten(&key("a"));
    configs.remove(key("a"), &ops()).await.unwrap();
    assert_eq!(heard(), ["a", ""]);
    drop(inside_listening);
    assert_eq!(configs.listeners_of(&key("a")), []);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_listen_that_races_a_publish_never_misses_it() {
    let (_, configs) = open().await;
    let (recorder, listening) = Recorder::at(&configs, "");
    for n in 0..200 {
        let writing = configs.clone();
        let writer = tokio::spawn(async move { put(&writing, &n.to_string(), "x").await });
        for _ in 0..n {
            tokio::task::yield_now().await;
        }
        let differs = listening.listen(&key(&n.to_string()), "").unwrap();
        writer.await.unwrap();
        assert!(recorder.take() == n.to_string() || differs);
    }
}

#[tokio::test]
async fn patterns_report_keys_that_come_and_go() {
    let (_, configs) = open().await;
    let (recorder, listening) = Recorder::at(&configs, "");
    let pattern = Pattern::new("", "*", "pay*").unwrap();
    put(&configs, "G/pay-1", "1").await;
    assert_eq!(listening.watch(pattern.clone()), Ok(vec![key("G/pay-1")]));

    for name in ["G/pay-1", "H/pay-2", "G/orders", "dev/G/pay-3"] {
        put(&configs, name, "2").await;
    }
    configs.remove(key("G/pay-1"), &ops()).await.unwrap();
    listening.unwatch(&pattern);
    put(&configs, "G/pay-4", "1").await;
    assert_eq!(recorder.take(), "+pay-2 -pay-1");
}

#[tokio::test]
async fn one_listener_is_bounded() {
    let (_, configs) = open().await;
    let (_recorder, listening) = Recorder::at(&configs, "");
    let listens = (0..=MAX_LISTENS).chain([0]).filter(|n| listening.listen(&key(&n.to_string()), "").is_err());
    assert_eq!(listens.collect::<Vec<_>>(), [MAX_LISTENS]);
    let watch = |n: &usize| listening.watch(Pattern::new("", "G", &n.to_string()).unwrap());
    assert_eq!((0..=MAX_PATTERNS).chain([0]).filter(|n| watch(n).is_err()).collect::<Vec<_>>(), [MAX_PATTERNS]);
}
