//! A thousand listeners on a paused clock, with churn, lost messages and restarts of the server.

use std::collections::BTreeMap;

use tokio::task::JoinHandle;

use super::*;
use crate::access::{self, Access};
use crate::audit::Actor;
use crate::configs::{Client, Key, Publish, Version};
use crate::fleet::{Arrival, Member};
use crate::rules::Step;

const INSTANCES: usize = 1000;
const TICK: Duration = Duration::from_millis(250);
const POLICY: &str = "shop: {steps: [5, 20%], bake: 3s, probe: 'http://{address}/health'}";
const BAD: &str = "workers=0";

/// What each living instance runs, by address.
type Running = Mutex<BTreeMap<String, Option<Arc<Version>>>>;

impl Senses for Running {
    fn probe<'a>(&'a self, url: &'a str) -> Call<'a, Result<bool, String>> {
        let held = self.lock().get(url.split('/').nth(2).unwrap()).cloned().flatten();
        Box::pin(async move { held.map(|version| version.text() != BAD).ok_or_else(|| "no answer".to_owned()) })
    }

    fn query<'a>(&'a self, _: &'a str) -> Call<'a, Result<Option<f64>, String>> {
        Box::pin(async { Ok(None) })
    }

    fn announce(&self, _: &Unit, _: &Decision) {}
}

/// All that a crash takes with it.
struct Server {
    configs: Configs,
    fleet: Arc<Fleet>,
    rollouts: Arc<Rollouts>,
    connections: BTreeMap<String, Member>,
    task: JoinHandle<()>,
}

impl Server {
    async fn start(store: &Store, running: &Arc<Running>) -> Self {
        let open = access::Settings { enabled: false, ..Default::default() };
        let access = Access::open(store.clone(), tempfile::tempdir().unwrap().path(), open).await.unwrap();
        let configs = Configs::open(store.clone(), Default::default()).await.unwrap();
        let views = Views::open(configs.backend(), store.clone(), access, Default::default()).await.unwrap();
        let fleet = Fleet::open(views.clone(), configs.clone(), store, None, Default::default()).await.unwrap();
        let rollouts =
            Rollouts::open(views, configs.clone(), fleet.clone(), store.clone(), running.clone()).await.unwrap();
        Self { task: tokio::spawn(rollouts.clone().run()), configs, fleet, rollouts, connections: BTreeMap::new() }
    }
}

struct World {
    random: fastrand::Rng,
    store: Store,
    server: Server,
    running: Arc<Running>,
    key: Key,
    born: usize,
    restarts: usize,
}

impl World {
    async fn publish(&self, key: &Key, content: &str) {
        self.server.configs.publish(Publish::new(key.clone(), content), &Actor::server()).await.unwrap();
    }

    fn line(&self) -> Line {
        self.server.rollouts.list(|_| true).pop().unwrap().line
    }

    fn count(&self, content: &str) -> usize {
        self.running.lock().values().flatten().filter(|version| version.text() == content).count()
    }

    async fn tick(&mut self, crashes: bool) {
        sleep(TICK).await;
        if crashes {
            self.server.task.abort();
            (self.server, self.restarts) = (Server::start(&self.store, &self.running).await, self.restarts + 1);
        }
        let (mut running, Server { configs, fleet, connections, .. }) = (self.running.lock(), &mut self.server);
        if let Some(dying) = running.keys().nth(self.random.usize(..2 * INSTANCES)).cloned() {
            running.remove(&dying);
            connections.remove(&dying);
        }
        while running.len() < INSTANCES {
            running.insert(format!("pod-{}", self.born), None);
            self.born += 1;
        }
        for (address, held) in running.iter_mut() {
            // A push, the read after it and the listen after that can each be lost.
            let [reads, listens] = [(); 2].map(|()| self.random.u8(..10) >= 3);
            if listens && !connections.contains_key(address) {
                let about = Arrival { address: address.into(), ..Arrival::default() };
                connections.extend(fleet.join("shop", about, None, None).map(|member| (address.clone(), member)));
            }
            let Some(member) = connections.get(address) else { continue };
            if reads {
                let client = Client { address, tag: None, instance: Some(("shop", &member.key().id)) };
                *held = configs.read(&self.key, client).unwrap();
            }
            if listens {
                member.holds(&self.key, held.as_ref().map_or("", |version| version.md5.as_str()));
            }
        }
    }

    /// Runs until the rollout has ended and all have the stable version. Gives the most that had `content` before.
    async fn settle(&mut self, content: &str) -> usize {
        let (mut allowed, mut most) = (0, 0);
        for turn in 0..2000 {
            // The crashes must end: each gives absent canaries more time to return, and a step waits for them.
            let crashes = turn == 8 || (turn < 200 && self.random.u8(..30) == 0);
            self.tick(crashes).await;
            let line = self.line();
            if let Some(run) = &line.run {
                let Step::Share(share) = line.policy.as_ref().unwrap().steps[run.step] else { unreachable!() };
                allowed = allowed.max(share.of(INSTANCES));
            }
            if line.run.is_some() || line.blocked.is_some() {
                most = most.max(self.count(content));
                assert!(most <= allowed.max(5), "{most} have {content}, where the step allows {allowed}");
            }
            let is_stable = |version: &Arc<Version>| version.md5.as_str() == &*line.stable;
            if line.run.is_none() && self.running.lock().values().flatten().all(is_stable) {
                return most;
            }
        }
        panic!("it has not converged: {:?}", self.server.rollouts.list(|_| true));
    }
}

#[tokio::test(start_paused = true)]
async fn no_step_exposes_more_than_it_allows_and_the_fleet_converges() {
    for seed in 1..=3 {
        let (store, running) = (Store::in_memory().await.unwrap(), Arc::default());
        let (server, key) = (Server::start(&store, &running).await, Key::new("", "", "shop.properties").unwrap());
        let random = fastrand::Rng::with_seed(seed);
        let mut world = World { random, store, server, running, key: key.clone(), born: 0, restarts: 0 };
        world.publish(&key, "workers=8").await;
        world.publish(&Key::new("", ".confluo", "rollout.yml").unwrap(), POLICY).await;
        for _ in 0..20 {
            world.tick(false).await;
        }

        world.publish(&key, BAD).await;
        assert!((1..=5).contains(&world.settle(BAD).await), "seed {seed}");
        assert!(world.line().blocked.is_some() && world.count(BAD) == 0, "seed {seed}");

        world.publish(&key, "workers=12").await;
        world.settle("workers=12").await;
        // Churn can take a canary by chance, and nothing tells that from a crash. A person then tries again.
        while let Some(blocked) = world.line().blocked {
            assert!(blocked.reason.ends_with("has disappeared"), "seed {seed}: {}", blocked.reason);
            world.server.rollouts.command(&world.line().unit, Command::Promote, None, &Actor::server()).await.unwrap();
            world.settle("workers=12").await;
        }
        assert!(world.count("workers=12") > INSTANCES * 99 / 100 && world.restarts > 0, "seed {seed}");
        world.server.task.abort();
    }
}
