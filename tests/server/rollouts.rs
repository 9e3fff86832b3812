//! Staged rollouts and rollback, with instances of the library.

use confluo_client::{Config, Live};
use reqwest::Method;
use serde_json::{Value, json};

use crate::fleet::load;
use crate::rights::{PASSWORD, add_user};
use crate::support::{Home, Reply, Server, assert_contains, until};

const GIT: &[&str] = &["--git", "repo"];
const POLICY: &str = ".confluo/rollout.yml";
const MANUAL: &str = "shop: {steps: [1, zone=b], bake: 200ms, interval: 100ms, approval: true}";

struct Instances(Vec<(Config, Live<u8>)>);

impl Instances {
    /// A, B and C, each in the zone of its name.
    fn start(server: &Server<'_>) -> Self {
        let start = |id: &str| {
            let config = server.watcher(id).default("confluo.client.labels.zone", id.to_lowercase()).load().unwrap();
            let workers = config.live("workers").unwrap();
            until("applied", || server.instance(id)["state"].clone());
            (config, workers)
        };
        Self(["A", "B", "C"].map(start).into())
    }

    #[track_caller]
    fn come_to(&self, workers: [u8; 3]) {
        until(workers, || self.0.iter().map(|(_, workers)| *workers.read()).collect::<Vec<_>>());
    }
}

fn rollout(server: &Server<'_>) -> Value {
    server.admin("/api/v1/rollout?name=shop").json()["rollout"].take()
}

#[track_caller]
fn waits_for(server: &Server<'_>, words: &str) {
    until(words, || {
        let waiting = rollout(server)["waiting"].to_string();
        if waiting.contains(words) { words.to_owned() } else { waiting }
    });
}

#[test]
fn each_step_awaits_approval_and_outlasts_a_crash() {
    for source in [GIT, &["--dir", "repo"]] {
        let home = Home::new();
        home.commit(&[("shop.yml", "workers: 8"), (POLICY, MANUAL)]);
        let mut server = home.serve(source);
        let instances = Instances::start(&server);
        home.commit(&[("shop.yml", "workers: 9")]);
        waits_for(&server, "awaits approval");
        instances.come_to([9, 8, 8]);
        server.crash(source);
        assert_eq!(server.get("/shop/default").value("workers"), 8);
        waits_for(&server, "awaits approval");
        until(3, || server.admin("/api/v1/instances").json()["summary"]["caught_up"].clone());
        instances.come_to([9, 8, 8]);

        assert_eq!(server.cli(&["rollout", "promote", "shop", "--if-version=other"]).code, 6);
        server.cli(&["rollout", "promote", "shop"]).ok();
        instances.come_to([9, 9, 8]);
        // A newer version starts again at the first step.
        home.commit(&[("shop.yml", "workers: 10")]);
        instances.come_to([10, 8, 8]);
        server.cli(&["rollout", "promote", "shop", "--all"]).ok();
        instances.come_to([10, 10, 10]);
        assert_contains(&server.cli(&["audit"]).ok(), "rollout.promote");
    }
}

#[test]
fn a_canary_that_rejects_a_change_has_it_blocked_until_the_values_change() {
    let home = Home::new();
    home.commit(&[("shop.yml", "workers: 8"), (POLICY, "shop: {bake: 200ms, interval: 100ms}")]);
    let server = home.serve(GIT);
    let instances = Instances::start(&server);
    home.commit(&[("shop.yml", "workers: many")]);
    until(true, || rollout(&server)["blocked"].is_object());
    assert_contains(&server.cli(&["rollout", "show", "shop"]).ok(), "A has rejected it");
    assert!(instances.0[1..].iter().all(|(config, _)| config.status().rejected.is_none()));

    let unrelated = home.commit(&[("cart.yml", "size: 1")]);
    assert_eq!(
        (&rollout(&server)["blocked"]["version"], server.cli(&["status", "--wait"]).code),
        (&json!(unrelated), 1)
    );
    home.commit(&[("shop.yml", "workers: 12")]);
    server.cli(&["status", "shop", "--wait"]).ok();
    instances.come_to([12, 12, 12]);
}

#[test]
fn without_evidence_a_rollout_waits_and_says_what_to_set() {
    let home = Home::new();
    home.commit(&[("shop.yml", "workers: 8"), (POLICY, "shop: {bake: 100ms, interval: 100ms}")]);
    let server = home.serve(GIT);
    load(&server, "");
    home.commit(&[("shop.yml", "workers: 9")]);
    waits_for(&server, "X_CONFLUO_INSTANCE");
    assert_eq!(load(&server, "A").value("workers")["value"], 8);
    until(9, || load(&server, "A").value("workers")["value"].clone());
    waits_for(&server, "nothing shows that A is well");
    assert_eq!(load(&server, "").value("workers")["value"], 8);

    add_user(&server, "reader", &["read app=shop"]);
    let abort =
        server.anonymous(Method::POST, server.admin_port, "/api/v1/rollout").basic_auth("reader", Some(PASSWORD));
    assert_eq!(Reply::of(abort.json(&json!({"name": "shop", "command": "abort"}))).status, 403);
    server.cli(&["rollout", "abort", "shop"]).ok();
    assert_eq!(load(&server, "A").value("workers")["value"], 8);
}

#[test]
fn a_rollback_blocks_what_git_points_at_and_can_push_a_revert() {
    let home = Home::new();
    home.commit(&[("shop.yml", "workers: 8")]);
    let remote = git2::Repository::init_bare(home.path("remote.git")).unwrap();
    let push = || {
        remote
            .remote_anonymous(home.path("repo").to_str().unwrap())
            .unwrap()
            .fetch(&["+refs/heads/*:refs/heads/*"], None, None)
            .unwrap()
    };
    push();
    let source = &["--git", "remote.git"];
    let mut server = home.serve(source);
    let instances = Instances::start(&server);
    home.commit(&[("shop.yml", "workers: 0"), ("cart.yml", "size: 2")]);
    push();
    instances.come_to([0, 0, 0]);

    assert_contains(&server.cli(&["rollback", "shop"]).ok(), "Every known instance has it");
    assert_eq!(instances.0.iter().map(|(_, workers)| *workers.read()).collect::<Vec<_>>(), [8, 8, 8]);
    server.crash(source);
    let stable = server.get("/shop/default");
    assert_eq!((stable.value("workers"), server.get("/cart/default").value("size")), (8.into(), 2.into()));

    server.cli(&["rollback", "shop", "--revert", "--to", &stable.version()]).ok();
    let file = |name: &str| remote.revparse_single(name).unwrap().peel_to_blob().unwrap().content().to_vec();
    assert_eq!([file("main:shop.yml"), file("main:cart.yml")], [&b"workers: 8"[..], b"size: 2"]);
    server.cli(&["status", "--wait"]).ok();
}

#[test]
fn in_the_store_a_rollback_is_a_new_revision() {
    let home = Home::new();
    let server = home.serve(&[]);
    for rollback in [&["rollback", "shop"][..], &["rollback", "--config", "public/DEFAULT_GROUP/shop.yml"]] {
        for workers in [8, 0] {
            home.write("shop.yml", format!("workers: {workers}"));
            server.cli(&["put", "shop.yml"]).ok();
            assert_eq!(server.get("/shop/default").value("workers"), workers);
        }
        server.cli(rollback).ok();
        assert_eq!(server.cli(&["get", "shop.yml"]).ok().trim(), "workers: 8");
        server.cli(&["status", "--wait"]).ok();
    }
}
