//! Nacos configuration beside r-nacos, and durable writes beside etcd. One client loads all of them.

mod etcd;
pub(super) mod naming;
pub(super) mod publish;
pub(super) mod push;
pub(super) mod read;
pub(super) mod ready;
mod server;

use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::median;
use crate::support::confluo::cargo;
use crate::support::nacos::all;
use crate::support::process::Process;

/// Connections under load, each with one request in flight.
const CONNECTIONS: usize = 64;
const WARM_UP: Duration = Duration::from_secs(1);
const KB: usize = 1024;

#[derive(clap::Args)]
#[group(id = "nacos")]
pub(super) struct Options {
    /// The r-nacos server, from `cargo install rnacos --version 0.8.8 --locked`
    #[arg(long, value_name = "PATH", default_value = "rnacos")]
    rnacos: PathBuf,
}

/// Runs the same command in a release build of this program, as an unoptimised gRPC client cannot load a server.
pub(super) fn rerun_optimised() -> Result<bool> {
    let mut cargo = cargo();
    cargo.args(["run", "--release", "--package", "xtask", "--"]).args(std::env::args_os().skip(1));
    Ok(cargo.status()?.success())
}

fn data_id(number: usize) -> String {
    format!("service-{number}.properties")
}

/// `size` bytes of properties, which differ for each `number`.
fn content(number: usize, size: usize) -> String {
    let mut text = String::with_capacity(size + 64);
    for line in 0.. {
        if text.len() >= size {
            break;
        }
        let _ = writeln!(text, "shop.client.pool-{line}.url=https://host-{number}.example.com/{line}");
    }
    text.truncate(size);
    text
}

/// One stretch of load.
struct Round {
    per_second: f64,
    /// The server's CPU time for each request, in seconds.
    cpu_each: f64,
}

/// One connection's share of a load.
trait Worker: Send + 'static {
    /// Makes one request and checks its answer.
    fn request(&mut self) -> impl Future<Output = Result<()>> + Send;
}

/// Keeps every worker busy for `length`.
async fn load<W: Worker>(workers: &mut Vec<W>, server: &Process, length: Duration) -> Result<Round> {
    let (start, cpu) = (Instant::now(), server.cpu()?);
    let done = all(workers.drain(..).map(|mut worker| async move {
        let mut requests = 0.0;
        while start.elapsed() < length {
            worker.request().await?;
            requests += 1.0;
        }
        Ok((worker, requests))
    }));
    let (idle, counts): (_, Vec<f64>) = done.await?.into_iter().unzip();
    let (time, cpu, requests) = (start.elapsed(), server.cpu()? - cpu, counts.iter().sum::<f64>());
    *workers = idle;
    Ok(Round { per_second: requests / time.as_secs_f64(), cpu_each: cpu.as_secs_f64() / requests })
}

/// The median round of each contestant. They take turns, after a warm-up each, so that a slow spell hits all alike.
fn in_turns<const N: usize>(
    options: &super::Options,
    mut run: impl FnMut(usize, Duration) -> Result<Round>,
) -> Result<[Round; N]> {
    let mut rounds = [const { Vec::new() }; N];
    for contestant in 0..N {
        run(contestant, WARM_UP)?;
    }
    for _ in 0..options.rounds {
        for (contestant, rounds) in rounds.iter_mut().enumerate() {
            rounds.push(run(contestant, options.seconds)?);
        }
    }
    Ok(rounds.map(|rounds| Round {
        per_second: median(rounds.iter().map(|round| round.per_second)),
        cpu_each: median(rounds.iter().map(|round| round.cpu_each)),
    }))
}
