//! The time from a start until the last of 100,000 stored configurations is served. The files are in the page cache.

use std::path::Path;

use anyhow::{Result, ensure};

use super::server::{PEER, Server};
use super::{KB, content, data_id};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::{Options, median};
use crate::support::nacos::runtime;
use crate::support::net::{Ask, get};

const COUNT: usize = 100_000;
/// After each start, every so-many-th configuration is checked.
const SAMPLE_STEP: usize = 499;

pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let (their_time, their_bytes) = measure(Server::rnacos(&options.nacos)?, options.rounds)?;
    let (time, bytes) = measure(Server::confluo(binary)?, options.rounds)?;
    table.figure("Ready with 100,000 configurations of 1 KB", Unit::Seconds, time, Target::AtMost(1.0));
    table.ratio("The same", Unit::Seconds, time, (PEER, their_time), Target::None);
    table.ratio("Resident after that start", Unit::Bytes, bytes, (PEER, their_bytes), Target::None);
    Ok(())
}

/// The median time to start, and the resident memory afterwards.
fn measure(mut server: Server, starts: u32) -> Result<(f64, f64)> {
    runtime()?.block_on(server.fill(COUNT, KB))?;
    let mut times = Vec::new();
    for _ in 0..starts {
        times.push(server.restart(&server.path(&data_id(COUNT - 1)))?.as_secs_f64());
        for number in (0..COUNT).step_by(SAMPLE_STEP) {
            let found = get(server.port, &server.path(&data_id(number))).ask()?.ok()?.text();
            ensure!(found == content(number, KB), "a wrong answer after the start");
        }
    }
    Ok((median(times), server.process.resident()? as f64))
}
