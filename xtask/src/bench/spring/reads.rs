//! Warm reads and memory under load, beside nginx and Spring. The cost of commits follows, as its yardstick is here.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::commits;
use super::server::{Backend, Server, load, read};
use super::workload::{APPLICATIONS, Layout, Workload, path};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::wrk::Round;
use crate::bench::{Options, median, nginx};
use crate::support::net::free_port;
use crate::support::write;

/// For servers that have no compiler to warm.
const SHORT_WARM_UP: Duration = Duration::from_secs(1);

type Figure = fn(&Round) -> f64;
const CPU: Figure = |round| round.cpu_each;

struct Entrant {
    name: String,
    server: Server,
    warm_up: Duration,
    rounds: Vec<Round>,
}

impl Entrant {
    fn new(name: String, server: Server, warm_up: Duration) -> Self {
        Self { name, server, warm_up, rounds: Vec::new() }
    }

    fn memory(&self) -> Result<(&str, f64)> {
        Ok((&self.name, self.server.process.peak_resident()? as f64))
    }

    fn median(&self, figure: Figure) -> (&str, f64) {
        (&self.name, median(self.rounds.iter().map(figure)))
    }
}

pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let (workload, home) = (Workload::create(APPLICATIONS, Layout::Flat)?, TempDir::new()?);
    let (mut ours, mut springs, mut homes) = (Vec::new(), Vec::new(), Vec::new());
    for backend in Backend::BOTH {
        let confluo = Server::prepare(binary, backend.settings(&workload))?;
        ours.push(Entrant::new(backend.name().to_owned(), Server::confluo(&confluo, &workload)?, SHORT_WARM_UP));
        homes.push(confluo);
        if !options.skip_spring {
            let name = format!("Spring, {}", backend.name());
            springs.push(Entrant::new(name, Server::spring(backend, &workload, &home)?, options.warm_up));
        }
    }
    let mut nginx =
        [static_files(&ours[1].server, home.path(), true)?, static_files(&ours[1].server, home.path(), false)?];
    race(&workload, options, ours.iter_mut().chain(&mut nginx).chain(&mut springs).collect())?;

    // Which way of sending is cheaper depends on the kernel, so nginx gets the better of the two.
    let nginx = nginx.iter().min_by(|one, other| one.median(CPU).1.total_cmp(&other.median(CPU).1));
    for (index, (entrant, speed_up)) in ours.iter().zip([100.0, 300.0]).enumerate() {
        let mut compare = |name: &str, unit, figure: Figure, peer: Option<&Entrant>, target| {
            let (title, peer) = (format!("{name}, {}", entrant.name), peer.map(|peer| peer.median(figure)));
            table.ratio_if_any(&title, unit, entrant.median(figure).1, peer, target);
        };
        compare("CPU for a warm read", Unit::Seconds, CPU, nginx, Target::AtMost(1.0));
        compare("Response size", Unit::Bytes, |round| round.bytes_each, nginx, Target::None);
        compare("Warm reads", Unit::PerSecond, |round| round.per_second, springs.get(index), Target::AtLeast(speed_up));
        let spring = springs.get(index).map(Entrant::memory).transpose()?;
        let title = format!("Peak resident memory, {}", entrant.name);
        table.ratio_if_any(&title, Unit::Bytes, entrant.memory()?.1, spring, Target::AtMost(0.1));
    }

    let yardstick = springs.first().map(|spring| commits::warm_read(&spring.server, &workload)).transpose()?;
    drop((ours, springs));
    commits::first_reads(binary, options, yardstick, table)
}

/// nginx with a copy of each of Confluo's answers.
fn static_files(confluo: &Server, home: &Path, sendfile: bool) -> Result<Entrant> {
    for application in 0..APPLICATIONS {
        write(&home.join(format!("files{}", path(application))), read(confluo.port, application)?.body)?;
    }
    let port = free_port()?;
    let server = Server { port, process: nginx::start(home, port, sendfile)?, ready_in: Duration::ZERO };
    Ok(Entrant::new("nginx".to_owned(), server, SHORT_WARM_UP))
}

/// Warms each up, then gives each a round in turn, so that a slow spell of the machine falls on all alike.
fn race(workload: &Workload, options: &Options, mut entrants: Vec<&mut Entrant>) -> Result<()> {
    let load = load(workload)?;
    for entrant in &entrants {
        eprintln!("warming up: {}", entrant.name);
        load.run(&entrant.server.process, entrant.server.port, entrant.warm_up)?;
        entrant.server.verify(workload)?;
    }
    for _ in 0..options.rounds {
        for entrant in &mut entrants {
            let round = load.run(&entrant.server.process, entrant.server.port, options.seconds)?;
            // Also waits out the requests that the load left behind, which would run into the next round.
            entrant.server.verify(workload)?;
            let body = read(entrant.server.port, 0)?.body.len() as f64;
            ensure!(round.bytes_each > body, "{} sent {} bytes for a body of {body}", entrant.name, round.bytes_each);
            eprintln!("{:20} {:8.0}/s {:8.1} µs", entrant.name, round.per_second, round.cpu_each * 1e6);
            entrant.rounds.push(round);
        }
    }
    Ok(())
}
