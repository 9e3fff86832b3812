//! Repositories that are read in place: labels, files, search paths and freshness.

use super::*;

#[tokio::test]
async fn ref_changes_are_seen_at_once() {
    for watch in [true, false] {
        let world = World::new();
        let origin = world.repository("config");
        follows_every_ref_change(&origin, &world.backend(json!({"uri": world.path("config"), "watch": watch}))).await;
        assert!(!world.path("cache").exists());
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_commit_is_noticed_without_waiting() {
    let world = World::new();
    let origin = world.repository("config");
    let backend = world.backend(json!({"uri": world.path("config")}));
    let before = state(&backend).await.unwrap();
    origin.commit("main", &[("shop.yml", "new")]);
    assert!(matches!(source(&backend).check(), confluo_sources::Check::Done(after) if after != before));
}

#[tokio::test]
async fn labels_are_names_or_ids_and_nothing_else() {
    let world = World::new();
    let origin = world.repository("config");
    let first = origin.commit("main", &[("shop.yml", "first")]);
    origin.commit("main", &[("shop.yml", "second")]);
    origin.tag("both", &first);
    for branch in ["both", "cafe"] {
        origin.commit(branch, &[("shop.yml", "branch")]);
    }
    let backend = world.backend(json!({"uri": format!("file://{}/", world.path("config").display())}));
    for (label, content, exact) in [
        (&*first, "first", true),
        (&first[..7], "first", true),
        ("cafe", "branch", false),
        ("both", "first", false),
        ("refs/heads/both", "branch", false),
    ] {
        let head = heads(&backend, Some(label)).await.unwrap().remove(0);
        assert_eq!((text(&*head.snapshot, "shop.yml").unwrap().as_str(), head.exact), (content, exact), "{label}");
    }
    let tree = origin.0.find_commit(first.parse().unwrap()).unwrap().tree_id().to_string();
    for label in ["main~1", "main^", "main@{1}", ":/main", "../HEAD", "main/x", "a\0b", &tree, &"x".repeat(999)] {
        assert_eq!(shop(&backend, Some(label)).await, no_label(label));
    }
    assert_eq!(source(&backend).describe("a.yml"), format!("file://{}/a.yml", world.path("config").display()));
}

#[tokio::test]
async fn label_lists_and_the_fallback_to_master() {
    let world = World::new();
    let origin = world.repository("config");
    origin.commit("master", &[("shop.yml", "master")]);
    let uri = world.path("config");
    let strict = world.backend(json!({"uri": uri, "try_master_branch": false}));
    let lenient = world.backend(json!({"uri": uri, "continue_on_multiple_label_failure": true}));
    let labels = async |label| heads(&lenient, label).await.unwrap().into_iter().map(|it| it.label).collect::<Vec<_>>();
    assert_eq!(labels(Some("master,none,main")).await, ["master", "main"]);
    assert_eq!(shop(&lenient, Some("none,nil")).await, no_label("none,nil"));
    assert_eq!(shop(&strict, Some("master,none")).await, no_label("none"));
    assert_eq!(labels(None).await, ["main"]);
    origin.delete("main");
    assert_eq!(labels(None).await, ["master"]);
    assert_eq!(shop(&strict, None).await, no_label("main"));
}

#[tokio::test]
async fn files_folders_and_links() {
    let world = World::new();
    let big = "x".repeat(33 << 20);
    world.repository("config").commit(
        "main",
        &[
            ("a/in.yml", "in"),
            ("a-b.yml", "hyphen"),
            ("a.yml", &"k: v\n".repeat(9999)),
            ("a0", "digit"),
            ("a/up", "-> ../shop.yml"),
            ("folder", "-> a"),
            ("out", "-> ../config"),
            ("root", "-> /etc"),
            ("loop", "-> loop"),
            ("peek", "-> .confluo/rollout.yml"),
            (".confluo/rollout.yml", "hidden"),
            ("big", &big),
        ],
    );
    let now = current(&world.backend(json!({"uri": world.path("config")}))).await;
    assert_eq!(names(&*now, "", "a"), ["a/", "a-b.yml", "a.yml", "a0"]);
    assert_eq!(names(&*now, "folder/", ""), ["in.yml", "up"]);
    assert_eq!(text(&*now, "folder/up").unwrap(), "config");
    assert_eq!(text(&*now, "a.yml").unwrap(), "k: v\n".repeat(9999));
    assert_eq!(now.find("a/up").unwrap(), now.find("shop.yml").unwrap());
    for path in ["a", "a.ym", "shop.yml/x", "peek", ".confluo/rollout.yml", "a/../shop.yml", "/shop.yml"] {
        assert_eq!(text(&*now, path), None, "{path}");
    }
    for (path, why) in [("out", "leads out"), ("root/x", "leads out"), ("loop", "loop"), ("big", "larger")] {
        assert_refused(now.read(path), why);
    }
}

#[tokio::test]
async fn search_paths_expand_in_springs_order() {
    let world = World::new();
    let files = ["common/x", "teams/shop/x", "teams/cart/x", "env-dev/x", "env-db/x", "deep/a/conf/x", "deep/conf/x"];
    world.repository("config").commit("main", &files.map(|path| (path, "")));
    let paths = ["/common/", "none", "teams/{application}", "env-*", "deep/**/conf", "common"];
    let backend = world.backend(json!({"uri": world.path("config"), "search_paths": paths}));
    let now = current(&backend).await;
    assert_eq!(
        source(&backend).locations(&*now, &at("shop,cart", "dev", None), "main").unwrap(),
        ["", "common/", "teams/shop/", "teams/cart/", "env-db/", "env-dev/", "deep/conf/", "deep/a/conf/"]
    );
}

#[tokio::test]
async fn a_linked_work_tree_serves_only_what_is_committed() {
    let world = World::new();
    let origin = Origin(Repository::init(world.path("config")).unwrap());
    origin.commit("main", &[("shop.yml", "committed")]);
    origin.0.set_head("refs/heads/main").unwrap();
    origin.0.worktree("linked", &world.path("linked"), None).unwrap();
    fs::write(world.path("linked/shop.yml"), "edited").unwrap();
    let backend = world.backend(json!({"uri": world.path("linked"), "default_label": "HEAD"}));
    assert_eq!(shop(&backend, None).await.unwrap(), "committed");
    origin.commit("linked", &[("shop.yml", "later")]);
    assert_eq!(shop(&backend, None).await.unwrap(), "later");
}

#[tokio::test]
async fn a_missing_or_replaced_repository() {
    for watch in [true, false] {
        let world = World::new();
        let backend = world.backend(json!({"uri": world.path("config"), "watch": watch}));
        assert_unavailable(state(&backend).await);
        world.repository("config");
        assert_eq!(shop(&backend, None).await.unwrap(), "config");

        fs::remove_dir_all(world.path("config")).unwrap();
        assert!(state(&backend).await.unwrap().stale);
        assert!(current(&backend).await.find("shop.yml").unwrap().is_some());
        assert_unavailable(shop(&backend, Some("other")).await);

        world.repository("next");
        fs::rename(world.path("next"), world.path("config")).unwrap();
        assert_eq!(shop(&backend, None).await.unwrap(), "next");
    }
}
