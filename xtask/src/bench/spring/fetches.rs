//! How many fetches a burst of requests causes, counted by the remote.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::connection::Connection;
use super::server::Server;
use super::workload::{APPLICATIONS, Layout, Workload};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::{Options, median};
use crate::support::git::Daemon;
use crate::support::spring::setting;

const REQUESTS: usize = 1000;

pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    let mut workload = Workload::create(APPLICATIONS, Layout::Flat)?;
    let daemon = Daemon::start(workload.home())?;
    let confluo = Server::prepare(binary, vec![setting("git.uri", daemon.uri("config"))])?;
    let server = Server::confluo(&confluo, &workload)?;

    // Sending takes longer than a fetch over loopback, and a request that begins after a fetch needs another. So the
    // server is stopped until all are waiting. The last case shows what happens otherwise.
    for (name, after_commit, together) in
        [("at once", false, true), ("at once after a commit", true, true), ("in quick succession", false, false)]
    {
        let (mut most, mut times) = (0, Vec::new());
        for _ in 0..options.rounds {
            let mut connections = (0..REQUESTS).map(|_| Connection::open(server.port)).collect::<Result<Vec<_>>>()?;
            if after_commit {
                workload.change_shared()?;
            }
            let before = settled_fetches(&daemon);
            let start = Instant::now();
            let mut send_all = || connections.iter_mut().zip(0..).try_for_each(|(one, n)| one.send(n % APPLICATIONS));
            if together {
                server.process.paused(send_all)??
            } else {
                send_all()?
            }
            let bodies = connections.iter_mut().map(Connection::receive).collect::<Result<Vec<_>>>()?;
            times.push(start.elapsed().as_secs_f64());
            most = most.max(settled_fetches(&daemon) - before);
            for (number, body) in bodies.iter().enumerate() {
                workload.verify(number % APPLICATIONS, &serde_json::from_slice(body)?)?;
            }
        }
        let title = format!("{REQUESTS} requests {name}");
        let target = if together { Target::AtMost(2.0) } else { Target::None };
        table.figure(&format!("{title}: most fetches in a round"), Unit::Count, most as f64, target);
        table.figure(&format!("{title}: all answered in"), Unit::Seconds, median(times), Target::None);
    }
    Ok(())
}

/// The count, once a fetch that was still to come has had time to arrive.
fn settled_fetches(daemon: &Daemon) -> usize {
    sleep(Duration::from_millis(200));
    daemon.fetches()
}
