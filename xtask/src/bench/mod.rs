//! `cargo xtask bench`: the server and its peers in turn on the same work. Targets are ratios within one run.

mod fleet;
mod library;
mod nacos;
mod nginx;
mod spring;
mod table;
mod wrk;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

use self::table::Table;
use crate::support::process::Core;
use crate::support::{confluo, select};

/// Takes the binary, and adds its figures to the table.
type Benchmark = fn(&Path, &Options, &mut Table) -> Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("spring-reads", spring::reads::run),
    ("spring-start", spring::start::run),
    ("spring-fetches", spring::fetches::run),
    ("commits", spring::commits::run),
    ("backends-postgres", spring::backends::postgres),
    ("backends-vault", spring::backends::vault),
    ("nacos-grpc", nacos::read::grpc),
    ("nacos-http", nacos::read::http),
    ("nacos-publish", nacos::publish::run),
    ("nacos-push", nacos::push::run),
    ("nacos-ready", nacos::ready::run),
    ("naming-calls", nacos::naming::calls),
    ("naming-push", nacos::naming::push),
    ("naming-memory", nacos::naming::memory),
    ("library", library::run),
    ("fleet-push", fleet::push),
    ("fleet-status", fleet::status),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The benchmarks to run, or the first word of several [default: all]
    names: Vec<String>,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Rounds for each figure, of which the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The length of a round under load, in seconds
    #[arg(long, default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// The load that a Java peer gets before it is measured, in seconds
    #[arg(long, default_value = "90", value_parser = seconds)]
    warm_up: Duration,
    /// Leave out Spring's server, and the targets that are relative to it
    #[arg(long)]
    skip_spring: bool,
    #[command(flatten)]
    nacos: nacos::Options,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::from_secs(text.parse::<std::num::NonZeroU64>()?.get()))
}

/// The middle value, or the mean of the middle two; NaN, which meets no target, if there are none.
fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => f64::midpoint(values[(count - 1) / 2], values[count / 2]),
    }
}

/// True if every target was met.
pub(crate) fn run(options: &Options) -> Result<bool> {
    let benchmarks = select(BENCHMARKS, &options.names)?;
    if cfg!(debug_assertions) && benchmarks.iter().any(|(name, _)| !name.starts_with("spring")) {
        return nacos::rerun_optimised();
    }
    let binary = confluo::binary(options.binary.as_deref(), "release")?;

    // The servers inherit it.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;

    // From here on we are the load: our threads, and children that are not pinned elsewhere, keep off the server's core.
    let mut cores = CpuSet::new();
    cores.set(Core::Load as usize)?;
    sched_setaffinity(Pid::this(), &cores).context("benchmarks need two cores")?;

    let mut all_met = true;
    for (name, benchmark) in benchmarks {
        let mut table = Table::default();
        let outcome = benchmark(&binary, options, &mut table);
        println!("\n## {name}\n\n{table}");
        outcome?;
        all_met &= table.all_met();
    }
    Ok(all_met)
}
