//! `cargo xtask interop`: the server against real clients and peers.

pub(crate) mod backends;
mod console;
mod delivery;
mod git;
mod library;
mod nacos;
mod nacos_crash;
mod rollout;
mod spring;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use crate::support::{confluo, select};

/// A suite reports through [`Checks::check`]. An error of its own counts as one more failure.
type Suite = fn(&mut Checks) -> Result<()>;

const SUITES: &[(&str, Suite)] = &[
    ("spring-answers", spring::answers::run),
    ("spring-cipher", spring::cipher::run),
    ("spring-clients", spring::clients::run),
    ("git-transports", git::transports::run),
    ("git-changes", git::changes::run),
    ("git-outages", git::outages::run),
    ("nacos-sdks", nacos::sdks::run),
    ("nacos-spring", nacos::spring::run),
    ("nacos-crash", nacos_crash::run),
    ("library-boot", library::boot::run),
    ("library-spring", library::spring::run),
    ("delivery-direct", delivery::direct),
    ("delivery-kafka", delivery::kafka),
    ("delivery-rabbit", delivery::rabbit),
    ("rollout-spring", rollout::spring),
    ("rollout-library", rollout::library),
    ("rollout-nacos", nacos::rollout::run),
    ("rollout-metrics", rollout::metrics::run),
    ("rollout-revert", rollout::revert),
    ("naming-sdks", nacos::naming::run),
    ("naming-restarts", library::restarts::run),
    ("console-store", console::store),
    ("console-fleet", console::fleet),
    ("console-scale", console::scale),
    ("console-oidc", console::providers::oidc),
    ("console-ldap", console::providers::ldap),
    ("console-api", console::api::run),
    ("console-monitoring", console::monitoring::run),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The suites to run, or the first word of several [default: all]
    suites: Vec<String>,
    /// Test this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// The seed of generated inputs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How often `nacos-crash` kills the server
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    kills: u32,
}

/// What a suite is given, and the tally of the run.
pub(crate) struct Checks {
    pub(crate) binary: PathBuf,
    pub(crate) seed: u64,
    pub(crate) kills: u32,
    passed: usize,
    failed: usize,
}

impl Checks {
    /// Runs, prints and counts one check. The suite goes on after a failure.
    pub(crate) fn check(&mut self, name: &str, check: impl FnOnce() -> Result<()>) {
        match check() {
            Ok(()) => {
                self.passed += 1;
                println!("  ok    {name}");
            }
            Err(error) => {
                self.failed += 1;
                println!("  FAIL  {name}\n        {}", format!("{error:#}").replace('\n', "\n        "));
            }
        }
    }
}

/// Fails unless the two are equal, showing both.
pub(crate) fn same<A: PartialEq<B> + std::fmt::Debug, B: std::fmt::Debug>(got: A, wanted: B) -> Result<()> {
    anyhow::ensure!(got == wanted, "got {got:?}, wanted {wanted:?}");
    Ok(())
}

pub(crate) fn run(options: &Options) -> Result<bool> {
    let all = [SUITES, backends::SUITES].concat();
    let suites = select(&all, &options.suites)?;
    let binary = confluo::binary(options.binary.as_deref(), "dev")?;
    let mut checks = Checks { binary, seed: options.seed, kills: options.kills, passed: 0, failed: 0 };
    for (name, suite) in suites {
        println!("{name}");
        let start = Instant::now();
        if let Err(error) = suite(&mut checks) {
            checks.check("the suite runs to its end", || Err(error));
        }
        println!("  took {:.0?}", start.elapsed());
    }
    println!("{} passed, {} failed", checks.passed, checks.failed);
    Ok(checks.failed == 0)
}
