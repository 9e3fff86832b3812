//! What a commit costs: the request that finds it, and the first read of each application after it.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::connection::Connection;
use super::server::{Backend, Server};
use super::workload::{APPLICATIONS, Layout, Workload};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::{Options, median};

const MANY_APPLICATIONS: usize = 5000;
/// Single requests are noisy, so each round has this many commits.
const COMMITS_IN_A_ROUND: u32 = 4;
/// Time for work that a server does after its reply, or on its own, to be counted.
const SETTLE: Duration = Duration::from_millis(20);
/// What "about the same" allows when there are 25 times as many applications.
const MOST_GROWTH: f64 = 2.0;

/// Seconds for each request, one request at a time.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    latency: f64,
    cpu: f64,
}

impl Cost {
    fn median(costs: &[Self]) -> Self {
        Self { latency: median(costs.iter().map(|cost| cost.latency)), cpu: median(costs.iter().map(|cost| cost.cpu)) }
    }

    fn figures(self) -> [(&'static str, f64); 2] {
        [("latency", self.latency), ("CPU", self.cpu)]
    }
}

/// The same figures with nothing of Spring's to hold them against.
pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    first_reads(binary, options, None, table)
}

/// The yardstick: a read from a server that is warm, measured as first reads are.
pub(super) fn warm_read(server: &Server, workload: &Workload) -> Result<Cost> {
    let passes = (0..5)
        .map(|_| cost(server, &mut Connection::open(server.port)?, workload, 0..APPLICATIONS, server.process.cpu()?));
    Ok(Cost::median(&passes.collect::<Result<Vec<_>>>()?))
}

pub(super) fn first_reads(binary: &Path, options: &Options, spring: Option<Cost>, table: &mut Table) -> Result<()> {
    for (layout, name) in [(Layout::Flat, "flat"), (Layout::Folders, "folders")] {
        let (few, many) =
            (measure(binary, options, APPLICATIONS, layout)?, measure(binary, options, MANY_APPLICATIONS, layout)?);
        for (applications, costs) in [(APPLICATIONS, &few), (MANY_APPLICATIONS, &many)] {
            for (read, cost) in
                [("Request that finds a commit", costs.finding), ("First read of each application", costs.each)]
            {
                for (index, (figure, ours)) in cost.figures().into_iter().enumerate() {
                    let title = format!("{read}, {figure}, {applications} applications, {name}");
                    // Spring was measured on the smaller workload, so the target applies there.
                    let target = if applications == APPLICATIONS { Target::AtMost(0.2) } else { Target::None };
                    let spring = spring.map(|spring| ("Spring, warm", spring.figures()[index].1));
                    table.ratio_if_any(&title, Unit::Seconds, ours, spring, target);
                }
            }
        }
        for ((figure, many), (_, few)) in many.finding.figures().into_iter().zip(few.finding.figures()) {
            let title = format!("One-file commit, {figure}, {MANY_APPLICATIONS} applications, {name}");
            table.ratio(
                &title,
                Unit::Seconds,
                many,
                (&format!("{APPLICATIONS} applications"), few),
                Target::AtMost(MOST_GROWTH),
            );
        }
    }
    Ok(())
}

struct Costs {
    /// The very first request after a commit to one application's file, which is for that application.
    finding: Cost,
    /// The mean over all applications after a commit to the file that all of them read.
    each: Cost,
}

fn measure(binary: &Path, options: &Options, applications: usize, layout: Layout) -> Result<Costs> {
    eprintln!("commits with {applications} applications");
    let mut workload = Workload::create(applications, layout)?;
    let confluo = Server::prepare(binary, Backend::Git.settings(&workload))?;
    let server = Server::confluo(&confluo, &workload)?;
    server.verify(&workload)?;
    let mut connection = Connection::open(server.port)?;

    // CPU counts from before the commit, so that a server that reacts to it unasked pays for that too.
    let (mut finding, mut each) = (Vec::new(), Vec::new());
    for round in 0..options.rounds {
        for commit in 0..COMMITS_IN_A_ROUND {
            let application = (round * COMMITS_IN_A_ROUND + commit) as usize * 37 % applications;
            let before = server.process.cpu()?;
            workload.change(application)?;
            finding.push(cost(&server, &mut connection, &workload, application..application + 1, before)?);
        }
        let before = server.process.cpu()?;
        workload.change_shared()?;
        each.push(cost(&server, &mut connection, &workload, 0..applications, before)?);
    }
    Ok(Costs { finding: Cost::median(&finding), each: Cost::median(&each) })
}

/// Reads the applications one after another. The answers are checked once the clock has stopped.
fn cost(
    server: &Server,
    connection: &mut Connection,
    workload: &Workload,
    applications: std::ops::Range<usize>,
    cpu_before: Duration,
) -> Result<Cost> {
    let start = Instant::now();
    let bodies = applications
        .clone()
        .map(|application| connection.send(application).and_then(|()| connection.receive()))
        .collect::<Result<Vec<_>>>()?;
    let elapsed = start.elapsed();
    sleep(SETTLE);
    let cpu = server.process.cpu()? - cpu_before;
    for (application, body) in applications.zip(&bodies) {
        workload.verify(application, &serde_json::from_slice(body)?)?;
    }
    let count = bodies.len() as f64;
    Ok(Cost { latency: elapsed.as_secs_f64() / count, cpu: cpu.as_secs_f64() / count })
}
