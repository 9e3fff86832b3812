//! The store as a source.

use confluo_sources::{Coordinates, Snapshot, Source, SourceError};
use confluo_store::Retention;

use super::*;

pub(super) fn source(configs: &Configs) -> Arc<dyn Source> {
    configs.backend().eager().remove(0)
}

fn head(configs: &Configs, label: Option<&str>) -> Result<Arc<dyn Snapshot>, SourceError> {
    let at = Coordinates::new("shop", "default", label.map(Into::into));
    Ok(source(configs).heads(&at)?.remove(0).snapshot)
}

#[tokio::test]
async fn a_namespace_is_a_label_whose_snapshots_never_change() {
    let (_, configs) = open().await;
    assert_eq!(head(&configs, None).unwrap().version(), "public@0");
    for name in ["shop.yml", "shop-dev.yml", "other.yml", "G/shop.properties", "dev//shop.yml"] {
        put(&configs, name, "a: 1").await;
    }
    configs.publish(beta("shop-gray.yml", "a: 2"), &ops()).await.unwrap();
    let (state, old) = (source(&configs).check().state().await, head(&configs, None).unwrap());
    put(&configs, "shop.yml", "a: 2").await;
    let new = head(&configs, None).unwrap();

    assert_ne!(source(&configs).check().state().await, state);
    let names: Vec<_> = old.list("", "shop").unwrap().into_iter().map(|entry| entry.name).collect();
    assert_eq!(names, ["shop-dev.yml", "shop.yml"]);
    assert_eq!([old.read("shop.yml"), new.read("shop.yml")].map(|it| it.unwrap().unwrap()), ["a: 1", "a: 2"]);
    assert_ne!(old.find("shop.yml"), new.find("shop.yml"));
    assert_eq!(old.find("shop.yml"), head(&configs, Some("dev")).unwrap().find("shop.yml"));
    assert_eq!(new.find("shop-gray.yml"), Ok(None));
    assert_eq!(head(&configs, Some("main")).err(), Some(SourceError::NoSuchLabel("main".into())));
}

#[tokio::test]
async fn versions_survive_a_restart_and_can_be_served_again() {
    let (store, configs) = open().await;
    put(&configs, "a", "1").await;
    put(&configs, "b", "1").await;
    put(&configs, "dev/G/x", "1").await;
    configs.remove(key("b"), &ops()).await.unwrap();
    store.compact(Retention { commits: 1, ..Retention::default() }).await.unwrap();

    let configs = node(&store).await;
    assert_eq!(head(&configs, None).unwrap().version(), "public@4");
    let source = source(&configs);
    let files = move |version| source.snapshot(version).unwrap().map(|snapshot| snapshot.list("", "").unwrap().len());
    let versions = ["public@4", "public@2", "public@1", "public@9", "../x@1", "abc"];
    let found = tokio::task::spawn_blocking(move || versions.map(files)).await.unwrap();
    assert_eq!(found, [Some(1), Some(2), None, None, None, None]);
}
