//! Directories. What depends on noticing changes runs both with file events and with scanning.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use confluo_sources::{NativeBackend, NativeSettings};
use tempfile::tempdir;

use super::*;

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

fn settings(root: &Path, locations: &[&str]) -> NativeSettings {
    let search_locations = locations.iter().map(|each| each.replace('$', root.to_str().unwrap())).collect();
    NativeSettings { search_locations, ..NativeSettings::default() }
}

fn serve(root: &Path, watch: bool) -> NativeBackend {
    NativeBackend::new(&NativeSettings { watch, ..settings(root, &["file:$"]) }, &[]).unwrap()
}

/// The request's folders as clients see them, with `$` for `root`.
async fn locations(backend: &NativeBackend, root: &Path, at: &Coordinates) -> Result<Vec<String>, SourceError> {
    let head = heads(backend, at.label.as_deref()).await?.remove(0);
    let folders = source(backend).locations(&*head.snapshot, at, &head.label)?;
    Ok(folders.iter().map(|folder| source(backend).describe(folder).replace(root.to_str().unwrap(), "$")).collect())
}

#[tokio::test]
async fn locations_follow_springs_order() {
    let root = tempdir().unwrap();
    let root = root.path();
    for folder in ["base/v1", "base/v2", "apps/shop/dev", "apps/cart/dev", "apps/shop/db", "many/a", "many/b"] {
        write(root, &format!("{folder}/shop.yml"), folder);
    }
    let list = ["file:$/base", "file://$/apps/{application}/{profile}/", "optional:file:$/none/", "$/many/*/"];
    let apart = heads(&NativeBackend::new(&settings(root, &list), &[]).unwrap(), Some("v1,v2")).await.unwrap();
    assert_eq!(apart.iter().map(|head| &head.label).collect::<Vec<_>>(), ["v1", "v2"]);
    let backend = NativeBackend::new(&NativeSettings { last_label_wins: false, ..settings(root, &list) }, &[]).unwrap();
    assert_eq!(
        locations(&backend, root, &at("shop,cart", "dev,db", Some("v1,v2,unknown"))).await.unwrap(),
        ["base", "apps/shop/dev", "apps/cart/dev", "apps/shop/db", "many/a", "many/b", "base/v2", "base/v1"]
            .map(|folder| format!("file:$/{folder}/"))
    );
    for request in [at("../base", "dev", None), at("*", "dev", None), at("shop", "dev", Some("../apps"))] {
        assert!(matches!(locations(&backend, root, &request).await, Err(SourceError::BadRequest(_))));
    }
    write(root, "none/shop.yml", "now here");
    assert!(locations(&backend, root, &at("a", "b", None)).await.unwrap().contains(&"file:$/none/".to_owned()));
}

#[test]
fn unusable_locations_stop_the_start() {
    let root = tempdir().unwrap();
    write(root.path(), "data/inner/x", "");
    for (location, why) in [
        ("classpath:/config", "no class path"),
        ("file:$/missing", "optional:"),
        ("https://example/config", "only `file:`"),
        ("file:$/shop.yml", "name the directory"),
        ("file:$/{name}", "only placeholders"),
        ("file:/{application}", "whole file system"),
        ("file:$/data/inner", "server's own"),
        ("", "name the directories"),
    ] {
        let error = NativeBackend::new(&settings(root.path(), &[location]), &[root.path().join("data")]).err().unwrap();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[tokio::test]
async fn every_finished_change_is_seen_and_old_snapshots_stay() {
    for watch in [true, false] {
        let root = tempdir().unwrap();
        let root = root.path();
        write(root, "shop.yml", "first");
        let backend = serve(root, watch);
        let (first, before) = (current(&backend).await, state(&backend).await);
        write(root, "shop.yml", "first");
        assert_eq!(state(&backend).await, before);
        for round in 10..60 {
            write(root, "shop.yml", &round.to_string());
            write(root, &format!("new/{round}/a.yml"), "a");
            let now = current(&backend).await;
            assert_eq!(text(&*now, "shop.yml"), Some(round.to_string()));
            assert!(now.find(&format!("new/{round}/a.yml")).unwrap().is_some());
        }
        fs::rename(root.join("new"), root.join("moved")).unwrap();
        assert_eq!(names(&*current(&backend).await, "", ""), ["moved/", "shop.yml"]);
        write(root, "moved/10/a.yml", "b");
        assert_eq!(text(&*current(&backend).await, "moved/10/a.yml").unwrap(), "b");
        assert_eq!(text(&*first, "shop.yml").unwrap(), "first");

        fs::remove_dir_all(root.join("moved")).unwrap();
        write(root, "shop.yml", "first");
        assert_eq!(current(&backend).await.version(), first.version());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_writers_each_read_their_own_write() {
    let root = tempdir().unwrap();
    let backend = Arc::new(serve(root.path(), true));
    let mut writers = tokio::task::JoinSet::new();
    for writer in 0..8 {
        let (backend, root, file) = (backend.clone(), root.path().to_owned(), format!("{writer}.yml"));
        writers.spawn(async move {
            for round in 0..100 {
                write(&root, &file, &round.to_string());
                assert_eq!(text(&*current(&*backend).await, &file), Some(round.to_string()));
            }
        });
    }
    writers.join_all().await;
}

#[tokio::test]
async fn a_kubernetes_volume_is_followed_and_its_settings_stay_hidden() {
    for watch in [true, false] {
        let root = tempdir().unwrap();
        let root = root.path();
        let publish = |version: &str| {
            write(root, &format!("..{version}/shop.yml"), version);
            write(root, &format!("..{version}/server.yml"), "secret");
            symlink(format!("..{version}"), root.join("..data_tmp")).unwrap();
            fs::rename(root.join("..data_tmp"), root.join("..data")).unwrap();
        };
        publish("1");
        ["shop.yml", "server.yml"].iter().for_each(|name| symlink(format!("..data/{name}"), root.join(name)).unwrap());
        let settings = NativeSettings { watch, ..settings(root, &["$"]) };
        let backend = NativeBackend::new(&settings, &[root.join("server.yml")]).unwrap();
        assert_eq!(shop(&backend, None).await.unwrap(), "1");
        publish("2");
        let now = current(&backend).await;
        assert_eq!(text(&*now, "shop.yml").unwrap(), "2");
        assert_eq!(names(&*now, "", ""), ["shop.yml"]);
        for path in ["server.yml", "..data/server.yml", "..1/server.yml"] {
            assert_eq!(text(&*now, path), None);
        }
    }
}

#[tokio::test]
async fn a_swapped_or_vanished_root_is_noticed() {
    for watch in [true, false] {
        let base = tempdir().unwrap();
        let base = base.path();
        write(base, "one/config/shop.yml", "one");
        write(base, "two/config/shop.yml", "two");
        symlink("one", base.join("current")).unwrap();
        let backend = serve(&base.join("current/config"), watch);
        assert_eq!(shop(&backend, None).await.unwrap(), "one");
        symlink("two", base.join("next")).unwrap();
        fs::rename(base.join("next"), base.join("current")).unwrap();
        assert_eq!(shop(&backend, None).await.unwrap(), "two");

        let late = serve(&base.join("current/config"), watch);
        fs::remove_dir_all(base.join("two")).unwrap();
        assert!(state(&backend).await.unwrap().stale);
        assert_eq!(shop(&backend, None).await.unwrap(), "two");
        assert!(backend.status()[0].failure.is_some());
        assert_unavailable(state(&late).await);

        write(base, "two/config/shop.yml", "back");
        assert_eq!(shop(&backend, None).await.unwrap(), "back");
        assert!(!state(&backend).await.unwrap().stale);
    }
}

#[tokio::test]
async fn links_stay_inside_and_odd_files_are_refused() {
    let base = tempdir().unwrap();
    let base = base.path();
    for path in ["a/shop.yml", "b/shared.yml", "outside.yml", "a/.git/config", "a/.confluo/x", "a/data/key"] {
        write(base, path, path);
    }
    let links: [(&str, PathBuf); 8] = [
        ("across", "../b/shared.yml".into()),
        ("absolute", base.join("a/shop.yml")),
        ("out", "../outside.yml".into()),
        ("loop", "loop".into()),
        ("dangling", "nothing".into()),
        ("self", ".".into()),
        ("to-git", ".git/config".into()),
        ("to-data", "data/key".into()),
    ];
    links.iter().for_each(|(name, target)| symlink(target, base.join("a").join(name)).unwrap());
    let _socket = std::os::unix::net::UnixListener::bind(base.join("a/socket")).unwrap();
    fs::File::create(base.join("a/huge")).unwrap().set_len(33 << 20).unwrap();

    let backend = NativeBackend::new(&settings(base, &["$/a", "$/b"]), &[base.join("a/data")]).unwrap();
    let now = current(&backend).await;
    assert_eq!(text(&*now, "0/across").unwrap(), "b/shared.yml");
    assert_eq!(text(&*now, "0/self/absolute").unwrap(), "a/shop.yml");
    for (path, why) in [("0/out", "leads out"), ("0/loop", "loop"), ("0/socket", "regular"), ("0/huge", "larger")] {
        assert_refused(now.find(path), why);
    }
    for path in ["0/dangling", "0/to-git", "0/to-data", "0/data/key", "0/.confluo/x", "0/../outside.yml", "0/shop.yml/"]
    {
        assert_eq!(text(&*now, path), None, "{path}");
    }
    assert_eq!(names(&*now, "0/", "s"), ["shop.yml", "socket"]);
}

#[tokio::test]
async fn a_big_file_is_never_served_under_another_version() {
    let root = tempdir().unwrap();
    write(root.path(), "big.bin", &"a".repeat(100_000));
    let backend = serve(root.path(), true);
    let old = current(&backend).await;
    assert_eq!(text(&*old, "big.bin").unwrap().len(), 100_000);
    write(root.path(), "big.bin", &"b".repeat(100_001));
    assert_eq!(text(&*current(&backend).await, "big.bin").unwrap().len(), 100_001);
    assert_unavailable(old.read("big.bin"));
}

#[cfg(target_os = "linux")]
mod with_events {
    use std::io::Write;

    use confluo_sources::Check;

    use super::*;

    #[tokio::test]
    async fn an_unchanged_directory_needs_no_scan() {
        let root = tempdir().unwrap();
        let backend = serve(root.path(), true);
        let first = state(&backend).await.unwrap();
        assert!(matches!(source(&backend).check(), Check::Done(state) if state == first));
    }

    #[tokio::test]
    async fn a_half_written_file_is_not_a_version() {
        let root = tempdir().unwrap();
        write(root.path(), "shop.yml", "old");
        let backend = serve(root.path(), true);
        assert_eq!(shop(&backend, None).await.unwrap(), "old");
        let mut file = fs::File::create(root.path().join("shop.yml")).unwrap();
        assert_eq!(shop(&backend, None).await.unwrap(), "old");
        file.write_all(b"ne").unwrap();
        assert_eq!(shop(&backend, None).await.unwrap(), "old");
        file.write_all(b"w").unwrap();
        drop(file);
        assert_eq!(shop(&backend, None).await.unwrap(), "new");
    }

    #[tokio::test]
    async fn a_write_through_another_name_is_seen() {
        let base = tempdir().unwrap();
        write(base.path(), "elsewhere.yml", "old");
        write(base.path(), "config/other.yml", "");
        let backend = serve(&base.path().join("config"), true);
        state(&backend).await.unwrap();
        fs::hard_link(base.path().join("elsewhere.yml"), base.path().join("config/shop.yml")).unwrap();
        assert_eq!(shop(&backend, None).await.unwrap(), "old");
        write(base.path(), "elsewhere.yml", "new");
        assert_eq!(shop(&backend, None).await.unwrap(), "new");
    }

    #[tokio::test]
    async fn more_changes_than_are_noted_are_all_seen() {
        let root = tempdir().unwrap();
        let backend = serve(root.path(), true);
        state(&backend).await.unwrap();
        (0..6000).for_each(|number| write(root.path(), &format!("{number}.yml"), "k"));
        eventually(async || !state(&backend).await.unwrap().stale).await;
        assert_eq!(names(&*current(&backend).await, "", "").len(), 6000);
    }
}
