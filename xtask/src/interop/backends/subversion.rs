//! The Subversion back end, on `svnserve` with a password.

use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::rig::{Both, documents, is_outage, joined};
use crate::interop::Checks;
use crate::support::net::{connect, free_port};
use crate::support::process::{Process, output};
use crate::support::write;

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (home, port, binary) = (TempDir::new()?, free_port()?, checks.binary.clone());
    let (repository, copy) = (home.path().join("config"), home.path().join("copy"));
    output(Command::new("svnadmin").arg("create").arg(&repository))?;
    write(&repository.join("conf/svnserve.conf"), "[general]\nanon-access = none\npassword-db = passwd\n")?;
    write(&repository.join("conf/passwd"), "[users]\nreader = sesame\n")?;
    let svn = |arguments: &[&str]| {
        output(Command::new("svn").current_dir(&home).arg("--config-dir").arg(home.path().join("own")).args(arguments))
    };
    svn(&["checkout", &format!("file://{}", repository.display()), "copy"])?;
    let commit = |path: &str, content: &[u8]| {
        write(&copy.join(path), content)?;
        svn(&["add", "--force", "copy"]).and_then(|_| svn(&["commit", "-m", "Change", "copy"]))
    };
    for (name, profile, values) in documents() {
        write(&copy.join(format!("trunk/{}.yml", joined(name, "-", profile))), serde_json::to_string_pretty(&values)?)?;
    }
    for (path, content) in [
        ("branches/next/shop.yml", "winner: next"),
        ("tags/v1/shop/shop.properties", "winner=v1"),
        ("trunk/page.txt", "${winner}"),
    ] {
        write(&copy.join(path), content)?;
    }
    commit("trunk/logo.bin", &[0, 159, 146, 150])?;
    let mut svnserve = Command::new("svnserve");
    svnserve
        .args(["--daemon", "--foreground", "--listen-host=127.0.0.1", &format!("--listen-port={port}"), "--root"])
        .arg(home.path());
    let mut svnserve = Process::spawn(&mut svnserve)?;
    svnserve.wait_for(|| connect(port))?;

    let yaml = |password: &str| {
        let settings = format!(
            "uri: 'svn://127.0.0.1:{port}/config', username: reader, password: {password}, search-paths: '{{application}}'"
        );
        format!("spring.profiles.active: subversion\nspring.cloud.config.server.svn: {{{settings}}}")
    };
    let both = Both::start(&binary, &yaml("sesame"))?;
    // Few, as each of Spring's answers takes a second.
    let environments = ["cart,shop/prod,eu", "shop/prod/next", "shop/prod/v1", "shop/prod/none"];
    checks.check("the same answers as Spring", || both.agree_on(&environments, &[]));
    checks.check("the same text and binary files", || {
        both.agree_on_file("shop/prod/trunk/page.txt", "*/*")?;
        both.agree_on_file("shop/prod/trunk/logo.bin", "application/octet-stream")
    });
    checks.check("a commit shows in the next answer", || {
        commit("trunk/shop-prod.yml", b"winner: changed")?;
        both.agree_on(&["shop/prod"], &[]).and(both.ours.gives("shop/prod", &[], "winner", "changed"))
    });
    checks.check("a wrong password", || is_outage(&binary, &yaml("wrong"), "Authentication"));
    let mut ours = both.ours;
    checks.check("a broken commit is held back, across a restart", || {
        commit("trunk/shop-prod.yml", b"winner: [")?;
        for _ in 0..2 {
            ours.gives("shop/prod", &[], "winner", "changed")?;
            ensure!(ours.ask("shop/prod", &[])?.headers.contains_key("x-confluo-held"), "no hold is shown");
            ours.restart()?;
        }
        Ok(())
    });
    drop(svnserve);
    checks.check("after a restart with the repository down, the last revision is served", || {
        ours.restart()?;
        ours.still_gives("cart/prod", "winner", "cart-prod")?;
        ours.refuses("cart/prod/unseen", &[], 503, "unavailable")
    });
    Ok(())
}
