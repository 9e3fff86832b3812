//! Publishing, gray releases, search and namespaces.

use tokio::task::JoinSet;

use super::*;
use crate::audit;

#[tokio::test]
async fn a_publish_is_kept_byte_for_byte_across_a_restart() {
    let (store, configs) = open().await;
    let content = "\u{feff}名: 值 \r\n";
    let metadata = Metadata { app: Some("shop".into()), description: Some("old".into()), ..Metadata::default() };
    configs.publish(Publish { metadata, ..publish("配置.yml", "a: 1") }, &ops()).await.unwrap();
    let created_ms = configs.get(&key("配置.yml")).unwrap().unwrap().created_ms;
    let metadata = Metadata { description: Some(String::new()), ..Metadata::default() };
    configs.publish(Publish { metadata, ..publish("配置.yml", content) }, &ops()).await.unwrap();

    for configs in [configs, node(&store).await] {
        let config = configs.get(&key("public/DEFAULT_GROUP/配置.yml")).unwrap().unwrap();
        let version = config.formal().unwrap();
        assert_eq!((version.text(), version.kind, &version.author), (content, Kind::Yaml, &Some(ops())));
        assert_eq!((version.md5, config.revision, config.created_ms), (Md5::of(content.as_bytes()), 2, created_ms));
        assert_eq!(*config.metadata(), Metadata { app: Some("shop".into()), ..Metadata::default() });
        assert!(!format!("{config:?}").contains('值'));
    }
    assert_eq!(Md5::of(b"abc").as_str(), "900150983cd24fb0d6963f7d28e17f72");
}

#[test]
fn bad_names_are_refused_with_the_cause() {
    let long = "x".repeat(257);
    for (namespace, group, data_id, cause) in [
        ("a b", "G", "d", "namespace id"),
        ("", "G/H", "d", "group"),
        ("", "..", "d", "group cannot be"),
        ("", "G", "", "data id is missing"),
        ("", "G", "a\nb", "data id \"a\\nb\""),
        ("", "G", &long, "longer than 256"),
    ] {
        let error = Key::new(namespace, group, data_id).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn one_refused_edit_stops_the_whole_write() {
    let (store, configs) = open().await;
    put(&configs, "old", "1").await;
    for (bad, cause) in [
        (publish("b.json", "{\n,"), "b.json is not valid json: key must be a string at line 2"),
        (publish("b", " \r\n"), "blank"),
        (publish("b", &"x".repeat(MAX_CONTENT_BYTES + 1)), "larger than"),
        (publish("a", "again"), "twice"),
        (Publish { gray: Some(Gray::Tag("a b".into())), ..publish("b", "1") }, "tag"),
        (Publish { condition: Condition::Md5("stale".into()), ..publish("old", "2") }, "read it again"),
        (Publish { condition: Condition::Revision(None), ..publish("old", "2") }, "read it again"),
    ] {
        let error =
            configs.write(vec![Edit::Publish(publish("a", "1")), Edit::Publish(bad)], &ops()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!((*store.head().borrow(), text(&configs, "a")), (1, None));

    let edits =
        vec![Edit::Remove(key("old")), Edit::Publish(publish("a", &"x".repeat(100_000))), Edit::Remove(key("absent"))];
    assert_eq!(configs.write(edits, &ops()).await, Ok(2));
    assert_eq!((text(&configs, "old"), text(&configs, "a").unwrap().len()), (None, 100_000));
    let trail = audit::page(&store, &audit::Query { limit: 9, ..Default::default() }).await.unwrap().entries;
    assert_eq!([&trail[0].note.action, &trail[1].note.action], ["config.write", "config.publish"]);
    assert_eq!((trail[1].note.user.as_str(), trail[1].note.detail.as_str()), ("ops", "public/DEFAULT_GROUP/old"));
}

#[tokio::test]
async fn encrypted_and_imported_content_need_not_parse() {
    let (store, configs) = open().await;
    let edits = [
        Publish { data_key: "wrapped".into(), ..publish("cipher-aes-a.json", "Zm9v") },
        publish("cipher-b.json", "Zm9v"),
        Publish { keep_malformed: true, ..publish("c.json", "Zm9v") },
    ];
    configs.write(edits.map(Edit::Publish).into(), &ops()).await.unwrap();

    let configs = node(&store).await;
    let read = |name| configs.read(&key(name), Client::default()).unwrap().unwrap();
    assert_eq!((read("cipher-aes-a.json").data_key.as_str(), &read("cipher-aes-a.json").flaw), ("wrapped", &None));
    assert!(read("cipher-b.json").flaw.as_ref().unwrap().contains("no data key"));
    assert!(read("c.json").flaw.as_ref().unwrap().contains("line 1"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn compare_and_set_loses_no_increment_and_plain_publishes_never_conflict() {
    let (_, configs) = open().await;
    let mut writers = JoinSet::new();
    for _ in 0..20 {
        let configs = configs.clone();
        writers.spawn(async move {
            put(&configs, "hot", "x").await;
            loop {
                let old = text(&configs, "counter").unwrap_or("0".into());
                let condition = Condition::Md5(Md5::of(old.as_bytes()).to_string());
                let new = Publish { condition, ..publish("counter", &(old.parse::<u32>().unwrap() + 1).to_string()) };
                match configs.publish(new, &ops()).await {
                    Err(ConfigError::Conflict { .. }) => {}
                    outcome => return outcome.unwrap(),
                }
            }
        });
    }
    writers.join_all().await;
    assert_eq!(text(&configs, "counter").unwrap(), "20");
}

#[tokio::test]
async fn grays_go_by_priority_and_fall_back() {
    let (store, configs) = open().await;
    let tagged = |tag: &str| Publish { gray: Some(Gray::Tag(tag.into())), ..publish("a", "tagged") };
    configs.publish(beta("a", "beta"), &ops()).await.unwrap();
    assert_eq!(text(&configs, "a"), None);
    configs.publish(tagged("blue"), &ops()).await.unwrap();
    put(&configs, "a", "formal").await;

    let configs = node(&store).await;
    let gets = |address, tag| {
        configs.read(&key("a"), Client { address, tag, instance: None }).unwrap().map(|it| it.text().to_owned())
    };
    assert_eq!(gets("10.0.0.2", Some("blue")).unwrap(), "beta");
    assert_eq!(gets("10.0.0.20", Some("blue")).unwrap(), "tagged");
    assert_eq!(gets("10.0.0.20", Some("red")).unwrap(), "formal");
    stop_beta(&configs, "a").await;
    assert_eq!(gets("10.0.0.2", None).unwrap(), "formal");

    for n in 1..MAX_GRAYS {
        configs.publish(tagged(&n.to_string()), &ops()).await.unwrap();
    }
    assert_eq!(configs.publish(tagged("more"), &ops()).await, Err(ConfigError::TooManyGrays { key: key("a") }));
    configs.publish(tagged("blue"), &ops()).await.unwrap();
    configs.remove(key("a"), &ops()).await.unwrap();
    assert_eq!(gets("", Some("blue")), None);
}

#[tokio::test]
async fn an_answer_is_encoded_once_for_each_type() {
    let version = Version::new("x".into(), Kind::Text, 0);
    assert_eq!((*version.encoded(|| 1u8), *version.encoded(|| "one")), (1, "one"));
    assert_eq!((*version.encoded(|| "two"), *version.encoded(|| 2u8)), ("one", 1));
}

#[tokio::test]
async fn search_filters_before_it_pages() {
    let (_, configs) = open().await;
    for name in ["dev/G/a.yml", "dev/G/ab.yml", "dev/G-2/a.yml", "dev/H/b.json", "dev2/G/a.yml"] {
        put(&configs, name, "{\"pool\": 8}").await;
    }
    let metadata = Metadata { app: Some("shop".into()), tags: Some("x, y".into()), ..Metadata::default() };
    configs.publish(Publish { metadata, ..publish("dev/H/c", "other") }, &ops()).await.unwrap();
    configs.publish(beta("dev/G/gray-only", "1"), &ops()).await.unwrap();

    let dev = Search { namespace: "dev", ..Search::default() };
    for (search, expected) in [
        (Search { group: "G", ..dev }, "G/a.yml G/ab.yml"),
        (Search { data_id: "a.yml", ..dev }, "G-2/a.yml G/a.yml"),
        (Search { data_id: "a*", ..dev }, ""),
        (Search { group: "G", data_id: "a*.yml", blur: true, ..dev }, "G/a.yml G/ab.yml"),
        (Search { kinds: &[Kind::Json], content: "po*8", blur: true, ..dev }, "H/b.json"),
        (Search { app: "shop", tags: "z,y", content: "the", ..dev }, "H/c"),
        (Search { tags: "z", ..dev }, ""),
    ] {
        let found = configs.search(&search, |_| true, 0, 10).unwrap().items;
        assert_eq!(found.iter().map(|config| &config.key.as_str()[4..]).collect::<Vec<_>>().join(" "), expected);
    }
    let page = configs.search(&dev, |key| key.group() != "G", 1, 1).unwrap();
    assert_eq!((page.total, page.items.len(), &page.items[0].key), (3, 1, &key("dev/H/b.json")));
}

#[tokio::test]
async fn namespaces_are_declared_or_implied() {
    let (store, configs) = open().await;
    configs.create_namespace("dev", "Development", "", &ops()).await.unwrap();
    configs.rename_namespace("dev", "开发", "for tests", &ops()).await.unwrap();
    put(&configs, "dev/G/a", "1").await;
    put(&configs, "ad-hoc/G/a", "1").await;
    for (id, spelled) in [("dev", "dev"), ("", "public")] {
        assert_eq!(
            configs.create_namespace(id, "x", "", &ops()).await,
            Err(ConfigError::NamespaceExists(spelled.into()))
        );
    }
    assert_eq!(configs.delete_namespace("ad-hoc", &ops()).await, Err(ConfigError::NoSuchNamespace("ad-hoc".into())));
    assert!(configs.delete_namespace("public", &ops()).await.is_err());

    let listed = |configs: &Configs| -> Vec<_> {
        configs.namespaces().iter().map(|it| format!("{} {} {} {}", it.id, it.name, it.count, it.declared)).collect()
    };
    assert_eq!(listed(&node(&store).await), ["public public 0 true", "ad-hoc ad-hoc 1 false", "dev 开发 1 true"]);
    configs.delete_namespace("dev", &ops()).await.unwrap();
    configs.remove(key("ad-hoc/G/a"), &ops()).await.unwrap();
    assert_eq!(listed(&configs), ["public public 0 true", "dev dev 1 false"]);
}
