//! A remote that is down or hangs, and a damaged cache.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Age::{Fresh, Stale};
use super::{Origin, fails_as_outage, serves};
use crate::interop::Checks;
use crate::support::eventually;

/// Longer than the server waits before it tries a failed remote again.
const RECOVERY: Duration = Duration::from_secs(45);

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let binary = &checks.binary.clone();
    checks.check("a remote that hangs delays one request, and is used again when it is back", || hanging(binary));
    checks.check("after a restart with the remote down, the last good snapshot is served", || restart(binary));
    checks.check("a remote that was never reached gives 5xx until it is", || never_reached(binary));
    checks.check("a cache overwritten while the server runs", || damaged(binary, overwrite, false));
    checks.check("a cache deleted while the server runs", || {
        damaged(binary, |cache| Ok(fs::remove_dir_all(cache)?), false)
    });
    checks.check("a cache overwritten between two runs", || damaged(binary, overwrite, true));
    Ok(())
}

fn hanging(binary: &Path) -> Result<()> {
    let origin = Origin::create()?;
    let (mut daemon, confluo) = origin.behind_daemon(binary, &[])?;
    let _server = confluo.start()?;
    serves(&confluo, "main", 1, Fresh)?;

    daemon.stop();
    // The kernel completes connections to this socket, and nothing ever answers them.
    let silence = eventually(RECOVERY, || Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, daemon.port))?))?;
    origin.commit(2)?;
    for (requests, limit) in [(1, Duration::from_secs(10)), (50, Duration::from_secs(5))] {
        let start = Instant::now();
        (0..requests).try_for_each(|_| serves(&confluo, "main", 1, Stale))?;
        ensure!(start.elapsed() < limit, "{requests} requests took {:?}", start.elapsed());
    }
    drop(silence);
    daemon.resume()?;
    eventually(RECOVERY, || serves(&confluo, "main", 2, Fresh))
}

fn restart(binary: &Path) -> Result<()> {
    let origin = Origin::create()?;
    let (mut daemon, confluo) = origin.behind_daemon(binary, &[("clone-on-start", "true")])?;
    let server = confluo.start()?;
    serves(&confluo, "main", 1, Fresh)?;
    drop(server);

    daemon.stop();
    origin.commit(2)?;
    let _server = confluo.start()?;
    serves(&confluo, "main", 1, Stale)?;
    daemon.resume()?;
    eventually(RECOVERY, || serves(&confluo, "main", 2, Fresh))
}

fn never_reached(binary: &Path) -> Result<()> {
    let origin = Origin::create()?;
    let (mut daemon, confluo) = origin.behind_daemon(binary, &[])?;
    daemon.stop();
    let _server = confluo.start_unready()?;
    fails_as_outage(&confluo)?;
    daemon.resume()?;
    eventually(RECOVERY, || serves(&confluo, "main", 1, Fresh))
}

fn damaged(binary: &Path, damage: fn(&Path) -> Result<()>, between_runs: bool) -> Result<()> {
    let origin = Origin::create()?;
    origin.repository.git(&["tag", "unread"])?;
    origin.commit(2)?;
    let (_daemon, confluo) = origin.behind_daemon(binary, &[])?;
    let mut server = confluo.start()?;
    serves(&confluo, "main", 2, Fresh)?;

    if between_runs {
        server.terminate()?;
    }
    damage(&confluo.data().join("git"))?;
    let _restarted = between_runs.then(|| confluo.start()).transpose()?;
    origin.commit(3)?;
    serves(&confluo, "main", 3, Fresh)?;
    serves(&confluo, "unread", 1, Fresh)
}

/// Replaces every file beneath a folder with nonsense.
fn overwrite(path: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| overwrite(&entry?.path()));
    }
    fs::remove_file(path)?;
    Ok(fs::write(path, "nonsense")?)
}
