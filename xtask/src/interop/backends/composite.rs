//! A list of Git, Vault, a directory and PostgreSQL.

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::rig::{Both, ENVIRONMENTS, Served};
use crate::interop::{Checks, same};
use crate::support::databases::{Engine, OWNER, PASSWORD};
use crate::support::git::Repository;
use crate::support::vault::ROOT;
use crate::support::write;

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (home, binary) = (TempDir::new()?, checks.binary.clone());
    let (vault, database) = (super::vault::filled()?, super::jdbc::filled(Engine::Postgres)?);
    let repository = Repository::create(&home.path().join("git"))?;
    repository.commit(&[
        ("shop.yml", "winner: git\n"),
        ("application-prod.properties", "git=1\n"),
        ("page.txt", "from Git"),
    ])?;
    for (file, content) in [("shop-eu.yml", "folder: 1"), ("page.txt", "from the folder"), ("only.txt", "${winner}")] {
        write(&home.path().join("files").join(file), content)?;
    }
    let yaml = format!(
        "{}spring.profiles.active: composite
spring.cloud.config.server.composite:
  - {{type: git, uri: 'file://{home}/git'}}
  - {{type: Vault, port: {}, backend: kv1, token: {ROOT}}}
  - {{type: native, search-locations: 'file:{home}/files/', order: 100}}
  - {{type: jdbc}}
",
        database.datasource(OWNER, PASSWORD),
        vault.port,
        home = home.path().display(),
    );
    let both = Both::start(&binary, &yaml)?;
    checks.check("the same answers as Spring", || {
        both.agree_on(&[ENVIRONMENTS, &["shop/prod/main", "shop/prod/next"]].concat(), &[])
    });
    checks.check("the same files", || {
        both.agree_on_file("shop/prod/main/page.txt", "*/*").and(both.agree_on_file("shop/prod/main/only.txt", "*/*"))
    });
    let lenient = yaml.clone() + "spring.cloud.config.server.fail-on-composite-error: false\n";
    checks.check(
        "without fail-on-composite-error, the same answers for a label that Git lacks, marked as degraded",
        || {
            let both = Both::start(&binary, &lenient)?;
            both.agree_on(&["shop/prod", "shop/prod/next"], &[])?;
            ensure!(
                !both.ours.ask("shop/prod", &[])?.headers.contains_key("x-confluo-degraded"),
                "a whole answer is marked"
            );
            same(&both.ours.ask("shop/prod/next", &[])?.headers["x-confluo-degraded"], "2")
        },
    );
    drop(vault);
    checks.check("a member that is down gives its last good copy", || both.ours.still_gives("shop/prod", "git", "1"));
    checks.check("with none, it fails the request or degrades it", || {
        Served::start(&binary, &yaml)?.refuses("shop/prod", &[], 503, "vault:")?;
        same(&Served::start(&binary, &lenient)?.ask("shop/prod", &[])?.ok()?.headers["x-confluo-degraded"], "3")
    });
    Ok(())
}
