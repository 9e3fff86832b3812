//! Project chores: `cargo xtask interop` and `cargo xtask bench`. Both need Linux and use 127.0.0.1 only.

mod bench;
mod interop;
mod support;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Test the debug binary against real clients and servers
    Interop(interop::Options),
    /// Measure the release binary and its peers on the same work
    Bench(bench::Options),
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Task::parse() {
        Task::Interop(options) => interop::run(&options)?,
        Task::Bench(options) => bench::run(&options)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
