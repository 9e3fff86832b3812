//! The MongoDB back end.

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{Both, ENVIRONMENTS, documents, is_outage};
use crate::interop::Checks;
use crate::support::net::{connect, free_port};
use crate::support::process::{Process, output};
use crate::support::toolchains::{Java, QUICK_JVM, conda};

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (home, port, binary) = (TempDir::new()?, free_port()?, checks.binary.clone());
    let mut command = conda("mongod")?;
    command
        .args(["--auth", "--nounixsocket", "--bind_ip", "127.0.0.1", "--port", &port.to_string(), "--dbpath"])
        .arg(home.path());
    let mut mongod = Process::spawn(&mut command)?;
    let java = Java::build("backend-server", &[])?;
    mongod.wait_for(|| connect(port))?;
    let shell = |login: &str, database: &str, commands: &[Value]| {
        let mut shell = java.command(QUICK_JVM, "interop.Mongo");
        output(
            shell
                .args([&format!("mongodb://{login}127.0.0.1:{port}"), database])
                .args(commands.iter().map(Value::to_string)),
        )
    };
    let user = |name: &str, roles: &[&str]| json!({ "createUser": name, "pwd": "p", "roles": roles });
    shell("", "admin", &[user("root", &["root"])])?;
    let document = |(name, profile, values)| json!({ "application": name, "profile": profile, "label": "master", "properties": values });
    let mut all: Vec<_> = documents().map(document).collect();
    let typed = json!({ "number": 8, "flag": true, "ratio": 1.5, "nested": { "a": [1, "two"] }, "nothing": null });
    all.push(json!({ "application": "shop", "label": "next", "properties": typed }));
    // More than the first batch of a cursor holds.
    all.extend(
        (0..120).map(|n| json!({ "application": "many", "label": "master", "properties": { format!("key{n}"): n } })),
    );
    shell(
        "root:p@",
        "config",
        &[json!({ "insert": "properties", "documents": all }), user("reader", &["read"]), user("guest", &[])],
    )?;

    let yaml = |login: &str| {
        format!("spring.profiles.active: mongodb\nspring.mongodb.uri: mongodb://{login}@127.0.0.1:{port}/config\n")
    };
    let both = Both::start(&binary, &yaml("reader:p"))?;
    let more = ["shop/prod/next", "shop/prod/none", "shop/prod/master,next", "many/default", "applications/prod"];
    checks.check("the same answers as Spring, past one batch", || both.agree_on(&[ENVIRONMENTS, &more].concat(), &[]));
    checks.check("Boot 3's settings", || {
        let connection = format!("{{host: 127.0.0.1, port: {port}, database: config, username: reader, password: p}}");
        let yaml = format!("spring.profiles.active: mongodb\nspring.data.mongodb: {connection}");
        super::rig::Served::start(&binary, &yaml)?.gives("shop/prod", &[], "winner", "shop-prod")
    });
    checks.check("a wrong password", || is_outage(&binary, &yaml("reader:wrong"), "invalid or have expired"));
    checks.check("a missing right", || is_outage(&binary, &yaml("guest:p"), "a right is missing"));
    checks.check("a missing collection", || {
        is_outage(
            &binary,
            &(yaml("reader:p") + "spring.cloud.config.server.mongodb.collection: gone"),
            "`gone` does not exist",
        )
    });
    drop(mongod);
    checks.check("the last good copy is served in an outage", || {
        both.ours.still_gives("shop/prod", "winner", "shop-prod")
    });
    Ok(())
}
