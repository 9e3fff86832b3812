//! The Redis back end on one server, through Sentinel, and on a cluster.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::rig::{Both, ENVIRONMENTS, Served, documents, is_outage, joined};
use crate::interop::Checks;
use crate::support::net::free_port;
use crate::support::process::{Process, output};
use crate::support::{eventually, write};

struct Redis {
    port: u16,
    process: Process,
    _home: TempDir,
}

impl Redis {
    fn start(settings: &str, mode: &[&str]) -> Result<Self> {
        let (home, port) = (TempDir::new()?, free_port()?);
        write(&home.path().join("redis.conf"), format!("bind 127.0.0.1\nport {port}\nrequirepass sesame\n{settings}"))?;
        let mut process = Process::spawn(Command::new("redis-server").current_dir(&home).arg("redis.conf").args(mode))?;
        process.wait_for(|| run_on(port, &["PING"]))?;
        Ok(Self { port, process, _home: home })
    }

    fn fill(&self) -> Result<()> {
        for (name, profile, values) in documents() {
            let key = joined(name, "-", profile);
            let pairs =
                values.as_object().into_iter().flatten().flat_map(|(key, it)| [key, it.as_str().unwrap_or_default()]);
            run_on(self.port, &["HSET", &key].into_iter().chain(pairs).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn run_on(port: u16, command: &[&str]) -> Result<String> {
    output(
        Command::new("redis-cli")
            .args(["-e", "-h", "127.0.0.1", "-p", &port.to_string()])
            .env("REDISCLI_AUTH", "sesame")
            .args(command),
    )
}

fn yaml(connection: &str) -> String {
    format!(
        "spring.profiles.active: redis\nspring.data.redis: {{{connection}}}\nspring.cloud.config.server.redis.order: 1\n"
    )
}

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (redis, binary) = (Redis::start("", &[])?, checks.binary.clone());
    redis.fill()?;
    let at = |login: &str| yaml(&format!("host: 127.0.0.1, port: {}, {login}", redis.port));
    let both = Both::start(&binary, &at("password: sesame"))?;
    checks.check("the same answers as Spring", || both.agree_on(&[ENVIRONMENTS, &["shop/prod/label"]].concat(), &[]));
    checks.check("a change shows after the connection was closed", || {
        run_on(redis.port, &["CLIENT", "KILL", "TYPE", "normal"])?;
        run_on(redis.port, &["HSET", "shop-prod", "winner", "changed"])?;
        both.ours.gives("shop/prod", &[], "winner", "changed")
    });
    checks.check("a key that is no hash", || {
        run_on(redis.port, &["SET", "plain", "text"])?;
        both.ours.refuses("plain/prod", &[], 503, "wrong kind of value")
    });
    checks.check("a wrong password", || is_outage(&binary, &at("password: wrong"), "invalid or have expired"));
    checks.check("no password", || is_outage(&binary, &at(""), "invalid or have expired"));
    checks.check("a missing right", || {
        run_on(redis.port, &["ACL", "SETUSER", "guest", "on", ">p", "~other", "+@all"])?;
        is_outage(&binary, &at("username: guest, password: p"), "a right is missing")
    });
    checks.check("a server that hangs leaves the last good copy", || {
        redis.process.paused(|| both.ours.still_gives("shop/prod", "winner", "changed"))?
    });
    checks.check("Sentinel", || {
        let watching = format!("sentinel monitor main 127.0.0.1 {} 1\nsentinel auth-pass main sesame", redis.port);
        let sentinel = Redis::start(&watching, &["--sentinel"])?;
        let connection = format!(
            "password: sesame, sentinel: {{master: main, password: sesame, nodes: '127.0.0.1:{}'}}",
            sentinel.port
        );
        Served::start(&binary, &yaml(&connection))?.gives("shop/prod", &[], "winner", "changed")
    });
    checks.check("a cluster", || {
        let node = Redis::start(
            &format!("cluster-enabled yes\ncluster-port {}\ncluster-announce-ip 127.0.0.1", free_port()?),
            &[],
        )?;
        run_on(node.port, &["CLUSTER", "ADDSLOTSRANGE", "0", "16383"])?;
        eventually(Duration::from_secs(30), || {
            ensure!(run_on(node.port, &["CLUSTER", "INFO"])?.contains("cluster_state:ok"), "the cluster is down");
            Ok(())
        })?;
        node.fill()?;
        let connection = format!("password: sesame, cluster.nodes: '127.0.0.1:{}'", node.port);
        Served::start(&binary, &yaml(&connection))?.gives("shop/prod,eu", &[], "winner", "shop-eu")
    });
    Ok(())
}
