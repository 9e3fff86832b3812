//! The JDBC back end on PostgreSQL and MariaDB.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::rig::{Both, ENVIRONMENTS, Served, documents, is_outage};
use crate::interop::Checks;
use crate::support::databases::{Database, Engine, OWNER, PASSWORD};

const ACTIVE: &str = "spring.profiles.active: jdbc\n";
const LABELS: &[&str] = &["shop/prod/next", "shop/prod/master,next", "shop/prod/next,master", "shop/prod/none"];

/// A database with upstream's table, filled.
pub(super) fn filled(engine: Engine) -> Result<Database> {
    let database = Database::start(engine)?;
    let mut rows = vec![
        "('shop', 'prod', 'next', 'winner', 'next')".to_owned(),
        "('shop', 'eu', 'master', 'nothing', NULL)".to_owned(),
    ];
    for (name, profile, values) in documents() {
        let profile = profile.map_or("NULL".to_owned(), |profile| format!("'{profile}'"));
        let values = values.as_object().into_iter().flatten();
        rows.extend(values.map(|(key, value)| {
            format!("('{name}', {profile}, 'master', '{key}', '{}')", value.as_str().unwrap_or_default())
        }));
    }
    let create = "CREATE TABLE PROPERTIES (APPLICATION text, PROFILE text, LABEL text, `KEY` text, `VALUE` text)";
    let create = if engine == Engine::Postgres {
        format!("SET ROLE {OWNER}; {}", create.replace('`', "\""))
    } else {
        create.to_owned()
    };
    database.run(&format!("{create}; INSERT INTO PROPERTIES VALUES {};", rows.join(",")))?;
    Ok(database)
}

pub(super) fn postgres(checks: &mut Checks) -> Result<()> {
    let (mut database, binary) = (filled(Engine::Postgres)?, checks.binary.clone());
    let yaml = ACTIVE.to_owned() + &database.datasource(OWNER, PASSWORD);
    let both = Both::start(&binary, &yaml)?;
    checks.check("the same answers as Spring", || {
        both.agree_on(&[ENVIRONMENTS, LABELS, &["applications/prod"]].concat(), &[])
    });
    checks.check("a change shows in the next answer", || {
        database.run(
            r#"UPDATE PROPERTIES SET "VALUE"='changed' WHERE "KEY"='winner' AND PROFILE='prod' AND APPLICATION='shop'"#,
        )?;
        both.ours.gives("shop/prod", &[], "winner", "changed")
    });
    checks.check("a request's text is never SQL", || {
        both.ours.gives("x'%20OR%20'1'='1/prod", &[], "winner", "application-prod")
    });
    let sql = r#"SELECT "KEY", length("VALUE") FROM PROPERTIES WHERE APPLICATION=? AND PROFILE=? AND LABEL=? AND "KEY"<>'?' ORDER BY 1"#;
    let custom = format!("{yaml}spring.cloud.config.server.jdbc.sql: |\n  {sql}\n");
    checks.check("the same answers with one query customised", || {
        Both::start(&binary, &custom)?.agree_on(ENVIRONMENTS, &[])
    });

    database.run("CREATE USER guest PASSWORD 'p'; CREATE USER crowded PASSWORD 'p' CONNECTION LIMIT 0")?;
    failures(checks, &database)?;
    checks.check("too many connections", || {
        is_outage(&binary, &(ACTIVE.to_owned() + &database.datasource("crowded", "p")), "throttled")
    });
    checks.check("a server that does not answer", || {
        let yaml = format!("{yaml}spring.cloud.config.server.jdbc.timeout: 1\n");
        database
            .process
            .as_ref()
            .context("not running")?
            .paused(|| is_outage(&binary, &yaml, "no answer within 1 s"))?
    });
    let mut ours = both.ours;
    checks.check("the last good copy is served in an outage, across a restart, until the database is back", || {
        database.process = None;
        ours.still_gives("shop/prod", "winner", "changed")?;
        ours.restart()?;
        ours.still_gives("shop/prod", "winner", "changed")?;
        let start = Instant::now();
        ours.refuses("shop/unseen", &[], 503, "cannot be reached")?;
        ours.refuses("unseen/prod", &[], 503, "cannot be reached")?;
        ensure!(start.elapsed().as_secs() < 5, "the refusals waited for a timeout");
        database.resume()?;
        ours.comes_to_give("shop/prod", "winner", "changed")
    });
    Ok(())
}

pub(super) fn mariadb(checks: &mut Checks) -> Result<()> {
    let (database, binary) = (filled(Engine::MariaDb)?, checks.binary.clone());
    let yaml = ACTIVE.to_owned() + &database.datasource(OWNER, PASSWORD);
    let select = "SELECT `KEY`, `VALUE` FROM PROPERTIES WHERE APPLICATION=? AND";
    let custom = format!(
        "{yaml}spring.cloud.config.server.jdbc:\n  sql: {select} PROFILE=? AND LABEL=?\n  sql-without-profile: {select} PROFILE IS NULL AND LABEL=?\n"
    );
    checks.check("the same answers as Spring", || {
        Both::start(&binary, &custom)?.agree_on(&[ENVIRONMENTS, LABELS].concat(), &[])
    });
    checks.check("the usual queries work too, with a jdbc:mysql: URL", || {
        let served = Served::start(
            &binary,
            &yaml.replace("jdbc:mariadb", "jdbc:mysql").replace("/config'", "/config?useSSL=false&serverTimezone=UTC'"),
        )?;
        served.gives("shop/prod,eu", &[], "winner", "shop-eu")
    });
    database.run("CREATE TABLE other (a int); GRANT SELECT ON config.other TO guest@'%' IDENTIFIED BY 'p'")?;
    failures(checks, &database)
}

fn failures(checks: &mut Checks, database: &Database) -> Result<()> {
    let binary = checks.binary.clone();
    let yaml = |user, password| ACTIVE.to_owned() + &database.datasource(user, password);
    checks.check("a wrong password", || is_outage(&binary, &yaml(OWNER, "wrong"), "invalid or have expired"));
    checks.check("a missing right", || is_outage(&binary, &yaml("guest", "p"), "a right is missing"));
    checks.check("a missing table, even with fail-on-error off", || {
        let jdbc = "{fail-on-error: false, sql: 'SELECT 1, 2 FROM gone WHERE a=? AND b=? AND c=?'}";
        is_outage(&binary, &format!("{}spring.cloud.config.server.jdbc: {jdbc}", yaml(OWNER, PASSWORD)), "the table (")
    });
    Ok(())
}
