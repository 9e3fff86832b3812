//! Reads over gRPC and HTTP, compared by the server's CPU: the load fills its own core first.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use confluo_protocol::nacos::Payload;
use confluo_protocol::nacos::client::parse;
use confluo_protocol::nacos::config::ConfigQueryRequest;

use super::server::{PEER, Server};
use super::{CONNECTIONS, KB, Round, Worker, content, data_id, in_turns, load};
use crate::bench::Options;
use crate::bench::table::{Table, Target, Unit};
use crate::bench::wrk::Load;
use crate::support::nacos::{Client, query_request, runtime};
use crate::support::net::{Ask, get};

/// How many configurations are asked for in turn, and the size of each.
const WORKLOADS: [(usize, usize); 2] = [(1000, KB), (100, 100 * KB)];

pub(crate) fn grpc(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let runtime = runtime()?;
    compare("gRPC", binary, options, table, |servers, count, size| {
        let exchanges = servers.iter().map(|server| runtime.block_on(exchanges(server, count, size)));
        let exchanges = exchanges.collect::<Result<Vec<_>>>()?;
        in_turns(options, |n, length| {
            runtime.block_on(async {
                let clients = servers[n].clients().await?.into_iter().enumerate();
                let reader =
                    |(i, client)| Reader { client, exchanges: exchanges[n].clone(), next: i * count / CONNECTIONS };
                load(&mut clients.map(reader).collect(), &servers[n].process, length).await
            })
        })
    })
}

pub(crate) fn http(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    compare("HTTP", binary, options, table, |servers, count, size| {
        let loads = servers.iter().map(|server| {
            let paths: Vec<_> = (0..count).map(|number| server.path(&data_id(number))).collect();
            for (number, path) in paths.iter().enumerate() {
                ensure!(get(server.port, path).ask()?.ok()?.text() == content(number, size), "a wrong answer");
            }
            Load::new(&paths, Vec::new())
        });
        let loads = loads.collect::<Result<Vec<_>>>()?;
        in_turns(options, |n, length| {
            let round = loads[n].run(&servers[n].process, servers[n].port, length)?;
            ensure!(round.bytes_each > size as f64, "the answers are too short");
            Ok(Round { per_second: round.per_second, cpu_each: round.cpu_each })
        })
    })
}

/// `measure` gets the servers with their configurations, and the count and size of those.
fn compare(
    protocol: &str,
    binary: &Path,
    options: &Options,
    table: &mut Table,
    measure: impl Fn(&[Server; 3], usize, usize) -> Result<[Round; 3]>,
) -> Result<()> {
    for (count, size) in WORKLOADS {
        let servers = [Server::rnacos(&options.nacos)?, Server::confluo(binary)?, Server::guarded(binary)?];
        for server in &servers {
            runtime()?.block_on(server.fill(count, size))?;
        }
        let [peer, open, guarded] = measure(&servers, count, size)?;
        let name = |figure| format!("{protocol} reads of {} KB{figure}", size / KB);
        let [theirs, ours, with_login] = [&peer, &open, &guarded].map(|round| round.cpu_each.recip());
        table.ratio(&name(" per second of CPU"), Unit::PerSecond, ours, (PEER, theirs), Target::AtLeast(2.0));
        table.ratio(&name(", authenticated"), Unit::PerSecond, with_login, ("open", ours), Target::AtLeast(0.9));
        table.ratio(&name(", as loaded"), Unit::PerSecond, open.per_second, (PEER, peer.per_second), Target::None);
    }
    Ok(())
}

/// An encoded query, and the JSON of an answer that was found to be right.
struct Exchange {
    request: Bytes,
    answer: Bytes,
}

async fn exchanges(server: &Server, count: usize, size: usize) -> Result<Arc<[Exchange]>> {
    let client = server.client().await?;
    let mut exchanges = Vec::new();
    for number in 0..count {
        let request = client.session.frame(Payload::request(&query_request(&data_id(number)), ""));
        let answer = client.session.send(request.clone()).await?;
        ensure!(parse::<ConfigQueryRequest>(&answer)?.content == Some(content(number, size)), "a wrong answer");
        exchanges.push(Exchange { request, answer: answer.json().clone() });
    }
    Ok(exchanges.into())
}

struct Reader {
    client: Client,
    exchanges: Arc<[Exchange]>,
    next: usize,
}

impl Worker for Reader {
    async fn request(&mut self) -> Result<()> {
        self.next = (self.next + 1) % self.exchanges.len();
        let Exchange { request, answer } = &self.exchanges[self.next];
        ensure!(self.client.session.send(request.clone()).await?.json() == answer, "a wrong answer under load");
        Ok(())
    }
}
