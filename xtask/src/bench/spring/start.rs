//! The time from the start of a process to its first right answer.

use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use super::server::{Backend, Server};
use super::workload::{APPLICATIONS, Layout, Workload};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::{Options, median};

pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let workload = Workload::create(APPLICATIONS, Layout::Flat)?;
    for backend in Backend::BOTH {
        let (mut first, mut again, mut spring) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..options.rounds {
            let confluo = Server::prepare(binary, backend.settings(&workload))?;
            for times in [&mut first, &mut again] {
                let mut server = Server::confluo(&confluo, &workload)?;
                times.push(server.ready_in.as_secs_f64());
                server.process.terminate()?;
            }
            if !options.skip_spring {
                spring.push(Server::spring(backend, &workload, &TempDir::new()?)?.ready_in.as_secs_f64());
            }
        }
        for (kind, times) in [("first start", first), ("restart", again)] {
            let title = format!("Ready, {kind}, {}", backend.name());
            let spring = (!options.skip_spring).then(|| ("Spring", median(spring.iter().copied())));
            table.ratio_if_any(&title, Unit::Seconds, median(times), spring, Target::AtMost(0.02));
        }
    }
    Ok(())
}
