//! Concurrent writes of 1 KB, each a new version. Confluo and etcd sync before they answer; r-nacos does not.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::etcd::{self, Etcd};
use super::server::{PEER, Server};
use super::{CONNECTIONS, KB, Round, Worker, content, data_id, in_turns, load};
use crate::bench::Options;
use crate::bench::table::{Table, Target, Unit};
use crate::support::nacos::{Client, publish_request, runtime};
use crate::support::process::Process;

/// Each writer has this many configurations, about 1,000 in all.
const KEYS_EACH: usize = 16;

pub(crate) fn run(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let (peer, etcd, confluo) = (Server::rnacos(&options.nacos)?, Etcd::start()?, Server::confluo(binary)?);
    let runtime = runtime()?;
    let [theirs, synced, ours, parsed] = in_turns(options, |contestant, length| {
        runtime.block_on(async {
            let (server, kind) = match contestant {
                0 => (&peer, "text"),
                1 => return write(&etcd.process, length, async || etcd.client().await.map(Store::Etcd)).await,
                2 => (&confluo, "text"),
                _ => (&confluo, "properties"),
            };
            let connect = async || Ok(Store::Nacos(server.client().await?.into(), kind));
            write(&server.process, length, connect).await.context(if contestant == 0 { PEER } else { "Confluo" })
        })
    })?;
    let (etcd_rate, rate) = (("etcd", synced.per_second), ours.per_second);
    table.ratio("Synced publishes by 64 writers", Unit::PerSecond, rate, etcd_rate, Target::AtLeast(2.0));
    table.ratio("The same, beside unsynced ones", Unit::PerSecond, rate, (PEER, theirs.per_second), Target::None);
    table.ratio("The same, each checked as properties", Unit::PerSecond, parsed.per_second, etcd_rate, Target::None);
    table.ratio("CPU for each publish", Unit::Seconds, ours.cpu_each, ("etcd", synced.cpu_each), Target::None);
    Ok(())
}

/// One round, after which every key must hold the last value that was acknowledged.
async fn write(server: &Process, length: Duration, connect: impl AsyncFn() -> Result<Store>) -> Result<Round> {
    let mut writers = Vec::new();
    for number in 0..CONNECTIONS {
        let keys = (0..KEYS_EACH).map(|key| data_id(number * KEYS_EACH + key)).collect();
        writers.push(Writer { store: connect().await?, keys, text: content(fastrand::usize(..), KB), written: 0 });
    }
    let round = load(&mut writers, server, length).await?;
    for writer in &writers {
        for version in writer.written.saturating_sub(KEYS_EACH)..writer.written {
            let (key, value) = writer.version(version);
            let found = match &writer.store {
                Store::Nacos(client, _) => client.content(key).await?,
                Store::Etcd(client) => client.get(key).await?,
            };
            ensure!(
                found.as_ref() == Some(&value),
                "{key} does not hold version {version}, but {:.20?}",
                found.as_deref().and_then(|it| it.lines().next())
            );
        }
    }
    Ok(round)
}

enum Store {
    /// With the type that the content is declared to have.
    Nacos(Box<Client>, &'static str),
    Etcd(etcd::Client),
}

struct Writer {
    store: Store,
    keys: Vec<String>,
    text: String,
    written: usize,
}

impl Writer {
    fn version(&self, number: usize) -> (&str, String) {
        let first_line = format!("version={number}\n");
        let rest = &self.text[..KB - first_line.len()];
        (&self.keys[number % KEYS_EACH], first_line + rest)
    }
}

impl Worker for Writer {
    async fn request(&mut self) -> Result<()> {
        let (key, value) = self.version(self.written);
        match &self.store {
            Store::Nacos(client, kind) => {
                let mut request = publish_request(key, value);
                request.addition_map.kind = (*kind).to_owned();
                client.session.call(&request).await?;
            }
            Store::Etcd(client) => client.put(key, value).await?,
        }
        self.written += 1;
        Ok(())
    }
}
