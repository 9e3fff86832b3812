//! Whatever is done to a remote repository, the very next request sees it.

use std::collections::HashMap;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use confluo_protocol::watch::INSTANCE_HEADER;

use super::Age::Fresh;
use super::{Origin, read, serves};
use crate::interop::{Checks, same};
use crate::support::confluo::Confluo;
use crate::support::git::Repository;
use crate::support::net::{Ask, get};
use crate::support::spring::property;

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let origin = Origin::create()?;
    let (daemon, confluo) = origin.behind_daemon(&checks.binary, &[])?;
    let _server = confluo.start()?;
    let git = |arguments: &str| origin.repository.git(&arguments.split(' ').collect::<Vec<_>>());
    let not_found = |label| same(read(&confluo, label)?.status, 404).context(label);

    checks.check("a new commit, and an old one by its id", || {
        serves(&confluo, "main", 1, Fresh)?;
        let old = origin.commit(2)?;
        origin.commit(3)?;
        serves(&confluo, "main", 3, Fresh)?;
        serves(&confluo, &old, 2, Fresh)
    });
    checks.check("tracking a new instance costs no fetch beyond that of its request", || {
        let before = daemon.fetches();
        for number in 0..5 {
            get(confluo.port, &format!("/app-{number}/prod")).header(INSTANCE_HEADER, "pod").ask()?.ok()?;
            thread::sleep(Duration::from_millis(100));
        }
        same(daemon.fetches() - before, 5)
    });
    checks.check("a force-push backwards, and to other history", || {
        git("reset --hard HEAD~2")?;
        serves(&confluo, "main", 1, Fresh)?;
        origin.commit(4)?;
        serves(&confluo, "main", 4, Fresh)
    });
    checks.check("a moved tag, and a deleted one", || {
        git("tag --annotate --message=first stable HEAD~1")?;
        serves(&confluo, "stable", 1, Fresh)?;
        git("tag --force --annotate --message=second stable HEAD")?;
        serves(&confluo, "stable", 4, Fresh)?;
        git("tag --delete stable")?;
        not_found("stable")
    });
    checks.check("a deleted branch, and a folder of branches in its place", || {
        git("branch topic HEAD~1")?;
        serves(&confluo, "topic", 1, Fresh)?;
        git("branch --delete topic")?;
        git("branch topic/next")?;
        not_found("topic")?;
        serves(&confluo, "topic(_)next", 4, Fresh)
    });
    checks.check("tags and branches with similar names", || {
        let labels = [("tag", "v1.0", 5), ("branch", "release/v1.0", 6), ("branch", "v1.0.1", 7), ("tag", "V1.0", 8)];
        for (kind, name, edition) in labels {
            origin.commit(edition)?;
            git(&format!("{kind} {name}"))?;
        }
        labels
            .iter()
            .try_for_each(|(_, name, edition)| serves(&confluo, &name.replace('/', "(_)"), *edition, Fresh))?;
        ["v1", "1.0", "release"].into_iter().try_for_each(not_found)
    });
    checks.check("version and content come from one commit while commits arrive", || consistent(&origin, &confluo));
    let binary = checks.binary.clone();
    checks.check("a submodule, and a move of it", || submodule(&binary));
    Ok(())
}

fn consistent(origin: &Origin, confluo: &Confluo) -> Result<()> {
    let mut editions = HashMap::from([(origin.commit(100)?, 100)]);
    let mut answers = Vec::new();
    thread::scope(|scope| {
        let writer = scope
            .spawn(|| (101..140).map(|edition| Ok((origin.commit(edition)?, edition))).collect::<Result<Vec<_>>>());
        while !writer.is_finished() {
            answers.push(read(confluo, "main")?.ok()?.json()?);
        }
        editions.extend(writer.join().map_err(|_| anyhow!("the writer panicked"))??);
        anyhow::Ok(())
    })?;
    for answer in answers {
        let edition = *answer["version"].as_str().and_then(|id| editions.get(id)).context("an unknown version")?;
        same([property(&answer, "edition").clone(), property(&answer, "echo").clone()], [edition; 2])?;
    }
    serves(confluo, "main", 139, Fresh)
}

fn submodule(binary: &Path) -> Result<()> {
    let origin = Origin::create()?;
    let (daemon, confluo) =
        origin.behind_daemon(binary, &[("clone-submodules", "true"), ("search-paths", "common")])?;
    let common = Repository::create(&origin.home.path().join("common"))?;
    common.commit(&[("shop.yml", "edition: 20")])?;
    origin.repository.git(&["submodule", "add", &daemon.uri("common"), "common"])?;
    origin.commit(2)?;
    let _server = confluo.start()?;
    serves(&confluo, "main", 20, Fresh)?;

    // What counts is the commit that the parent records, not the submodule's newest.
    common.commit(&[("shop.yml", "edition: 21")])?;
    origin.commit(3)?;
    serves(&confluo, "main", 20, Fresh)?;
    origin.repository.git(&["submodule", "update", "--remote"])?;
    origin.commit(4)?;
    serves(&confluo, "main", 21, Fresh)
}
