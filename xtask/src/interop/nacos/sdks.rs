//! One scenario for every SDK, twice: in the default namespace of a server that is stopped in good order, and in a
//! named namespace of one that is killed. All go through it side by side, since Rust's SDK takes a minute to return.

use std::thread;

use anyhow::{Result, anyhow, ensure};

use super::Server;
use super::driver::{Driver, SDKS};
use crate::interop::{Checks, same};

/// Has what form encoding and JSON must escape.
const CONTENT: &str = r#"greeting=你好 "a&b" 100%+1"#;
/// A data id that the clients' user has no right to.
const VAULT: &str = "vault";
const SECRET: &str = "not-for-applications";

struct Client<'a> {
    sdk: &'static str,
    server: &'a Server,
    namespace: &'static str,
    data_id: String,
    driver: Driver,
}

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    // Builds can take minutes, which no client should spend idling.
    SDKS.iter().try_for_each(|(_, program)| program().map(drop))?;
    let (stopped, mut to_stop) = Server::start(&checks.binary, &[])?;
    let (killed, to_kill) = Server::start(&checks.binary, &[])?;
    let mut clients = Vec::new();
    for (server, namespace) in [(&stopped, ""), (&killed, "dev")] {
        server.publish(namespace, VAULT, SECRET)?;
        for &(sdk, program) in SDKS {
            let driver = Driver::start(program()?, &server.address(), namespace)?;
            clients.push(Client { sdk, server, namespace, data_id: format!("app-{sdk}.properties"), driver });
        }
    }

    step(checks, &mut clients, "logs in, publishes and reads", |client| {
        same(client.ask("get", "")?, "ok ")?;
        same(client.ask("publish", CONTENT)?, "ok true")?;
        same(client.stored()?.as_deref(), Some(CONTENT))?;
        same(client.ask("get", "")?, format!("ok {CONTENT}"))
    });
    step(checks, &mut clients, "is kept to its rights", |client| {
        let (read, written) =
            (client.driver.ask(&format!("get {VAULT}"))?, client.driver.ask(&format!("publish {VAULT} x"))?);
        ensure!(!read.contains(SECRET) && written != "ok true", "the read gave `{read}` and the write `{written}`");
        same(client.server.content(client.namespace, VAULT)?.as_deref(), Some(SECRET))
    });
    step(checks, &mut clients, "hears changes", |client| {
        same(client.ask("listen", "")?, "ok true")?;
        // The first may be found by the listen itself. The second has to be pushed.
        ["change=1", "change=2"].into_iter().try_for_each(|content| client.hears_published(content))
    });

    to_stop.terminate()?;
    drop(to_kill);
    let _restarted = [stopped.0.start()?, killed.0.start()?];
    step(checks, &mut clients, "catches up after a restart", |client| client.hears_published("change=3"));
    step(checks, &mut clients, "publishes and removes after it", |client| {
        same(client.ask("publish", "change=4")?, "ok true")?;
        client.driver.hears("change=4")?;
        same(client.ask("remove", "")?, "ok true")?;
        same(client.stored()?, None)
    });
    Ok(())
}

/// Takes every client through one step at once. One that fails sits out the later steps, which would only time out.
fn step(
    checks: &mut Checks,
    clients: &mut Vec<Client<'_>>,
    name: &str,
    act: impl Fn(&mut Client<'_>) -> Result<()> + Sync,
) {
    let outcomes: Vec<_> = thread::scope(|scope| {
        let running: Vec<_> = clients.iter_mut().map(|client| scope.spawn(|| act(client))).collect();
        running.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("panicked")))).collect()
    });
    for (client, outcome) in std::mem::take(clients).into_iter().zip(outcomes) {
        let title = format!("{} {name} (namespace {:?})", client.sdk, client.namespace);
        clients.extend(outcome.is_ok().then_some(client));
        checks.check(&title, || outcome);
    }
}

impl Client<'_> {
    fn ask(&mut self, command: &str, content: &str) -> Result<String> {
        self.driver.ask(format!("{command} {} {content}", self.data_id).trim_end())
    }

    fn stored(&self) -> Result<Option<String>> {
        self.server.content(self.namespace, &self.data_id)
    }

    fn hears_published(&mut self, content: &str) -> Result<()> {
        self.server.publish(self.namespace, &self.data_id, content)?;
        self.driver.hears(content)
    }
}
