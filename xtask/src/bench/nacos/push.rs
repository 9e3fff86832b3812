//! One change going out to many listeners, which have a connection each and ack every push.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use confluo_protocol::nacos::client::expect;
use confluo_protocol::nacos::config::ConfigChangeNotifyRequest;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::server::{PEER, Server};
use super::{KB, content, data_id};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::{Options, median};
use crate::support::nacos::{Client, runtime};
use crate::support::process::Process;

/// Changes are brief, so each round has several.
const CHANGES_A_ROUND: u32 = 4;
const PATIENCE: Duration = Duration::from_secs(30);
/// A server is idle when it uses under a twentieth of this much time.
const QUIET: Duration = Duration::from_millis(20);

pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    for listeners in [2000, 10_000] {
        let measure = |server| runtime()?.block_on(measure(server, listeners, options.rounds * CHANGES_A_ROUND));
        let (theirs, ours) = (measure(Server::rnacos(&options.nacos)?)?, measure(Server::confluo(binary)?)?);
        for (name, unit, ours, theirs) in [
            ("time until all have a change", Unit::Seconds, ours.time, theirs.time),
            ("CPU for each, with its ack", Unit::Seconds, ours.cpu_each, theirs.cpu_each),
            ("memory for each", Unit::Bytes, ours.bytes_each, theirs.bytes_each),
        ] {
            table.ratio(&format!("{listeners} listeners: {name}"), unit, ours, (PEER, theirs), Target::AtMost(0.5));
        }
    }
    Ok(())
}

struct Figures {
    /// From before the publish until the last listener has its push.
    time: f64,
    /// From before the publish until the server is idle again.
    cpu_each: f64,
    /// The growth of resident memory, from before the first listener until after the last change.
    bytes_each: f64,
}

async fn measure(server: Server, listeners: usize, changes: u32) -> Result<Figures> {
    let key = data_id(0);
    let writer = server.client().await?;
    writer.publish(&key, content(0, KB)).await?;
    let md5 = writer.query(&key).await?.context("the publish is not readable")?.md5;
    let resident = server.process.resident()?;

    let (heard, mut arrivals) = mpsc::unbounded_channel();
    let mut running = JoinSet::new();
    for number in 0..listeners {
        let client = server.client().await?;
        ensure!(client.listen([(key.clone(), md5.clone())]).await?.is_empty(), "a change out of nowhere");
        running.spawn(listen(client, number, heard.clone()));
    }

    let (mut times, mut cpus) = (Vec::new(), Vec::new());
    for change in 1..=changes {
        let writer = server.client().await?;
        let cpu = idle(&server.process).await?;
        ensure!(arrivals.is_empty(), "a listener heard one change twice");
        let start = Instant::now();
        writer.publish(&key, content(change as usize, KB)).await?;
        let mut reached = vec![false; listeners];
        let all_reached = async {
            for _ in 0..listeners {
                reached[arrivals.recv().await?] = true;
            }
            Some(start.elapsed())
        };
        let Ok(Some(time)) = timeout(PATIENCE, all_reached).await else {
            running.try_join_next().transpose()?.transpose()?;
            bail!("a listener missed a change");
        };
        ensure!(!reached.contains(&false), "a listener heard one change twice");
        times.push(time.as_secs_f64());
        cpus.push((idle(&server.process).await? - cpu).as_secs_f64() / listeners as f64);
    }
    let bytes_each = server.process.resident()?.saturating_sub(resident) as f64 / listeners as f64;
    Ok(Figures { time: median(times), cpu_each: median(cpus), bytes_each })
}

async fn listen(mut client: Client, number: usize, heard: UnboundedSender<usize>) -> Result<()> {
    let key = data_id(0);
    loop {
        let push = client.pushes.next().await?.context("the server ended a session")?;
        ensure!(expect::<ConfigChangeNotifyRequest>(&push)?.data_id == key, "a push for another key");
        client.pushes.ack::<ConfigChangeNotifyRequest>(&push)?;
        heard.send(number)?;
    }
}

/// Waits until the server is idle, and gives the CPU time that it has used.
async fn idle(server: &Process) -> Result<Duration> {
    loop {
        let before = server.cpu()?;
        sleep(QUIET).await;
        let after = server.cpu()?;
        if after - before < QUIET / 20 {
            return Ok(after);
        }
    }
}
