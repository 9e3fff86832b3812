//! `kill -9` during concurrent publishes: no acknowledged write is lost, and no listener misses the final value.
//!
//! Each writer counts upwards. It puts every other number in its one shared configuration, which all listeners
//! follow, and gives each of the rest a configuration of its own. The seed sets the moments of the kills.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use confluo_protocol::nacos::client::{Error, expect};
use confluo_protocol::nacos::config::ConfigChangeNotifyRequest;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Checks;
use crate::support::confluo::Confluo;
use crate::support::nacos::{Client, all, runtime};

const WRITERS: usize = 8;
const LISTENERS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(30);
/// A burst of publishes lasts a random time up to this.
const LONGEST_BURST_MS: u64 = 150;

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (confluo, kills, seed) = (Confluo::new(&checks.binary, ["--no-auth"])?, checks.kills, checks.seed);
    checks.check(&format!("{kills} kills lose no acknowledged write, and listeners end on the final value"), || {
        let start = Instant::now();
        let writes = crash(&confluo, kills, fastrand::Rng::with_seed(seed))?;
        println!(
            "        {writes} acknowledged writes by {WRITERS} writers, {LISTENERS} listeners, in {:.0?}",
            start.elapsed()
        );
        Ok(())
    });
    Ok(())
}

fn crash(confluo: &Confluo, kills: u32, mut random: fastrand::Rng) -> Result<usize> {
    let port = confluo.nacos_port;
    let mut writers: Vec<_> = (0..WRITERS).map(Writer::new).collect();
    let caches: Vec<_> = (0..LISTENERS).map(|_| watch::Sender::new(Cache::default())).collect();
    for kill in 0..=kills {
        let server = confluo.start()?;
        let life = async {
            // At the end, all that was ever acknowledged is read once more.
            writers = all(writers.drain(..).map(|writer| writer.recover(port, kill == kills))).await?;
            for cache in &caches {
                let kept = |writer: &Writer| cache.borrow().number(writer) <= writer.shared;
                ensure!(writers.iter().all(kept), "a listener was given a value that is now lost");
            }
            let mut listeners: JoinSet<_> = caches.iter().map(|cache| listen(port, cache.clone())).collect();
            converge(&caches, &writers, &mut listeners).await.context("after reconnecting")?;

            let mut pause = || Duration::from_millis(random.u64(1..=LONGEST_BURST_MS));
            burst(&mut writers, port, pause(), None::<()>).await?;
            converge(&caches, &writers, &mut listeners).await.context("after a burst")?;
            if kill < kills {
                burst(&mut writers, port, pause(), Some(server)).await?;
            }
            anyhow::Ok(())
        };
        let lived = runtime()?.block_on(async { timeout(PATIENCE * 4, life).await? });
        lived.with_context(|| format!("after {kill} kills"))?;
    }
    let writes = writers.iter().map(|writer| writer.acknowledged).sum();
    ensure!(writes > 0, "nothing was written");
    Ok(writes)
}

/// Lets the writers publish for `length`. Then `victim` is dropped under them or, with none, they stop.
async fn burst(writers: &mut Vec<Writer>, port: u16, length: Duration, victim: Option<impl Sized>) -> Result<()> {
    let clients = all(writers.iter().map(|_| Client::open(port))).await?;
    let (over, killing) = (Arc::new(AtomicBool::new(false)), victim.is_some());
    let publishing = all(writers.drain(..).zip(clients).map(|(mut writer, client)| {
        let over = over.clone();
        async move {
            while killing || !over.load(Ordering::Relaxed) {
                match writer.publish(&client).await {
                    Err(error) if killing && over.load(Ordering::Relaxed) && is_cut_off(&error) => break,
                    published => published?,
                }
            }
            Ok(writer)
        }
    }));
    let ending = async {
        sleep(length).await;
        over.store(true, Ordering::Relaxed);
        drop(victim);
    };
    *writers = tokio::join!(publishing, ending).0?;
    Ok(())
}

fn is_cut_off(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Channel(_)))
}

struct Writer {
    name: String,
    /// The last number that was sent.
    sent: u64,
    /// The last acknowledged number in the shared configuration.
    shared: u64,
    /// The acknowledged numbers that have a configuration of their own, and how many of them have been read back.
    own: Vec<u64>,
    checked: usize,
    acknowledged: usize,
}

impl Writer {
    fn new(number: usize) -> Self {
        Self { name: format!("writer-{number}"), sent: 0, shared: 0, own: Vec::new(), checked: 0, acknowledged: 0 }
    }

    async fn publish(&mut self, client: &Client) -> Result<()> {
        self.sent += 1;
        if self.sent.is_multiple_of(2) {
            client.publish(&self.name, content(self.sent)).await?;
            self.shared = self.sent;
        } else {
            client.publish(&format!("{}.{}", self.name, self.sent), content(self.sent)).await?;
            self.own.push(self.sent);
        }
        self.acknowledged += 1;
        Ok(())
    }

    /// Checks the restarted server. The one write that was in flight may or may not have happened.
    async fn recover(mut self, port: u16, from_the_start: bool) -> Result<Self> {
        let client = Client::open(port).await?;
        let found = number(client.content(&self.name).await?)?;
        ensure!([self.shared, self.sent].contains(&found), "{} is {found}, not {}", self.name, self.shared);
        for &own in &self.own[if from_the_start { 0 } else { self.checked }..] {
            let name = format!("{}.{own}", self.name);
            ensure!(number(client.content(&name).await?)? == own, "{name} is lost");
        }
        (self.shared, self.checked) = (found, self.own.len());
        Ok(self)
    }
}

/// Up to about 10 KB, so that some values span pages.
fn content(number: u64) -> String {
    format!("{number}\n").repeat(1 + (number * number % 2000) as usize)
}

/// The number in a whole value, or 0 for none.
fn number(value: Option<String>) -> Result<u64> {
    let Some(value) = value else { return Ok(0) };
    let number = value.lines().next().unwrap_or_default().parse()?;
    ensure!(value == content(number), "the value {number} is damaged");
    Ok(number)
}

/// What a listener holds: the number and md5 of each shared configuration. It outlives connections, as an SDK's does.
#[derive(Default)]
struct Cache(BTreeMap<String, (u64, String)>);

impl Cache {
    fn number(&self, writer: &Writer) -> u64 {
        self.0.get(&writer.name).map_or(0, |(number, _)| *number)
    }
}

/// Listens once and then fetches only what it is told has changed. No periodic comparison hides a lost push.
async fn listen(port: u16, cache: watch::Sender<Cache>) -> Result<()> {
    let mut client = Client::open(port).await?;
    let md5 = |name: &str| cache.borrow().0.get(name).map(|(_, md5)| md5.clone()).unwrap_or_default();
    let held: Vec<_> = (0..WRITERS).map(Writer::new).map(|writer| (writer.name.clone(), md5(&writer.name))).collect();
    let mut changed = client.listen(held).await?;
    loop {
        for name in changed.drain(..) {
            let found = client.query(&name).await?.with_context(|| format!("{name} has vanished"))?;
            let held = (number(found.content)?, found.md5);
            cache.send_modify(|cache| drop(cache.0.insert(name, held)));
        }
        let push = client.pushes.next().await?.context("the server ended the session")?;
        client.pushes.ack::<ConfigChangeNotifyRequest>(&push)?;
        changed.push(expect::<ConfigChangeNotifyRequest>(&push)?.data_id);
    }
}

async fn converge(
    caches: &[watch::Sender<Cache>],
    writers: &[Writer],
    listeners: &mut JoinSet<Result<()>>,
) -> Result<()> {
    for cache in caches {
        let mut cache = cache.subscribe();
        let current = cache.wait_for(|cache| writers.iter().all(|writer| cache.number(writer) == writer.shared));
        tokio::select! {
            current = timeout(PATIENCE, current) => drop(current.context("a listener missed the final value")??),
            Some(ended) = listeners.join_next() => ended??,
        }
    }
    Ok(())
}
