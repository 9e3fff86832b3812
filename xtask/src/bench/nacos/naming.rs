//! Service discovery beside r-nacos: registrations, queries, pushes and memory.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use confluo_protocol::nacos::Payload;
use confluo_protocol::nacos::client::expect;
use confluo_protocol::nacos::naming::{
    Instance, InstanceRequest, Metadata, NotifySubscriberRequest, REGISTER, ServiceQueryRequest,
    SubscribeServiceRequest,
};
use tokio::sync::mpsc;

use super::server::{PEER, Server};
use super::{Worker, in_turns, load};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::wrk::Load;
use crate::bench::{Options, median};
use crate::support::nacos::{Client, GROUP, all, runtime};
use crate::support::net::{Ask, get, url};
use crate::support::web;

/// How many services there are, and how many instances each has.
const WORKLOADS: [(usize, usize); 2] = [(500, 3), (2, 1000)];
/// A heartbeat timeout that outlasts the benchmark.
const LASTING: &str = r#"{"preserved.heart.beat.timeout":"3600000","preserved.ip.delete.timeout":"3600000"}"#;

fn address(host: usize) -> String {
    format!("10.0.{}.{}", host / 250, host % 250 + 1)
}

/// `edition` goes into the metadata, so that registering again is a change.
fn registration(service: usize, host: usize, edition: usize) -> InstanceRequest {
    let metadata = Metadata([("version".into(), edition.to_string())].into());
    InstanceRequest {
        namespace: "public".into(),
        group_name: GROUP.into(),
        service_name: format!("service-{service}"),
        action: REGISTER.into(),
        instance: Instance {
            ip: address(host),
            port: 8080,
            cluster_name: "DEFAULT".into(),
            metadata,
            ..Default::default()
        },
    }
}

/// A connection for each host, which provides every service. They answer probes for as long as their runtime runs.
async fn provide(server: &Server, services: usize, hosts: usize) -> Result<Vec<Client>> {
    let mut clients = Vec::new();
    for _ in 0..hosts {
        clients.push(server.client().await?);
    }
    let register = |(host, client): (usize, Client)| async move {
        for service in 0..services {
            client.session.call(&registration(service, host, 0)).await?;
        }
        Ok(client)
    };
    all(clients.into_iter().enumerate().map(register)).await
}

fn keep(clients: Vec<Client>) {
    for mut client in clients {
        tokio::spawn(async move { while let Ok(Some(_)) = client.pushes.next().await {} });
    }
}

/// Sends its frames in turn.
struct Caller {
    client: Client,
    frames: Vec<Bytes>,
    next: usize,
    /// A shorter answer is not the whole list.
    least_bytes: usize,
}

impl Worker for Caller {
    async fn request(&mut self) -> Result<()> {
        self.next = (self.next + 1) % self.frames.len();
        let answer = self.client.session.send(self.frames[self.next].clone()).await?;
        let is_whole = answer.json().len() >= self.least_bytes && answer.kind() != "ErrorResponse";
        ensure!(is_whole && (self.least_bytes > 0 || answer.status()?.is_ok()), "a wrong answer under load");
        Ok(())
    }
}

struct Poster {
    http: reqwest::Client,
    url: String,
    /// The services and hosts that it registers in turn.
    places: Vec<(usize, usize)>,
    sent: usize,
}

impl Worker for Poster {
    async fn request(&mut self) -> Result<()> {
        let ((service, host), weight) =
            (self.places[self.sent % self.places.len()], 1 + self.sent / self.places.len() % 2);
        self.sent += 1;
        let (service, weight) = (format!("service-{service}"), weight.to_string());
        let form = [
            ("serviceName", &*service),
            ("ip", &address(host)),
            ("port", "8080"),
            ("weight", &weight),
            ("metadata", LASTING),
        ];
        ensure!(self.http.post(&self.url).form(&form).send().await?.text().await? == "ok", "a registration failed");
        Ok(())
    }
}

pub(crate) fn calls(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    for (services, hosts) in WORKLOADS {
        let start = || anyhow::Ok([Server::rnacos(&options.nacos)?, Server::confluo(binary)?]);
        let mut compare = |name: &str, run: &mut dyn FnMut(usize, Duration) -> Result<super::Round>| {
            let [theirs, ours] = in_turns(options, run)?.map(|round| round.cpu_each.recip());
            let name = format!("{name} per second of CPU, services of {hosts}");
            table.ratio(&name, Unit::PerSecond, ours, (PEER, theirs), Target::AtLeast(2.0));
            anyhow::Ok(())
        };

        let (servers, runtime) = (start()?, runtime()?);
        for server in &servers {
            web::BACKGROUND.block_on(async { provide(server, services, hosts).await.map(keep) })?;
        }
        let call = |server: &Server, length, least_bytes, requests: &dyn Fn(usize) -> Vec<Payload>| {
            runtime.block_on(async {
                let caller = |(index, client): (usize, Client)| {
                    let frames = requests(index).into_iter().map(|request| client.session.frame(request)).collect();
                    Caller { client, frames, next: index, least_bytes }
                };
                load(
                    &mut server.clients().await?.into_iter().enumerate().map(caller).collect(),
                    &server.process,
                    length,
                )
                .await
            })
        };
        let query = |service| {
            let InstanceRequest { namespace, group_name, service_name, .. } = registration(service, 0, 0);
            Payload::request(&ServiceQueryRequest { namespace, group_name, service_name, ..Default::default() }, "")
        };
        compare("gRPC queries", &mut |n, length| {
            call(&servers[n], length, 150 * hosts, &|_| (0..services).map(query).collect())
        })?;

        let paths: Vec<_> =
            (0..services).map(|it| format!("/nacos/v1/ns/instance/list?serviceName=service-{it}")).collect();
        let wrk = Load::new(&paths, Vec::new())?;
        compare("HTTP queries", &mut |n, length| {
            let listed = get(servers[n].port, &paths[0]).ask()?.ok()?.json()?["hosts"].as_array().map(Vec::len);
            ensure!(listed == Some(hosts), "{listed:?} instances are listed");
            let round = wrk.run(&servers[n].process, servers[n].port, length)?;
            Ok(super::Round { per_second: round.per_second, cpu_each: round.cpu_each })
        })?;

        // Each connection adds one instance to its share of the services, and changes it again and again.
        let changes = |index: usize| {
            let own = (index % services..services).step_by(super::CONNECTIONS);
            let both = [1, 2]
                .into_iter()
                .flat_map(|edition| own.clone().map(move |it| registration(it, hosts + index, edition)));
            both.map(|request| Payload::request(&request, "")).collect()
        };
        compare("gRPC registrations", &mut |n, length| call(&servers[n], length, 0, &changes))?;

        let servers = start()?;
        compare("HTTP registrations", &mut |n, length| {
            let (http, url) = (web::client()?, url(servers[n].port, "/nacos/v1/ns/instance"));
            let poster = |first| {
                let places =
                    (first..services * hosts).step_by(super::CONNECTIONS).map(|it| (it % services, it / services));
                Poster { http: http.clone(), url: url.clone(), places: places.collect(), sent: 0 }
            };
            runtime.block_on(load(&mut (0..super::CONNECTIONS).map(poster).collect(), &servers[n].process, length))
        })?;
    }
    Ok(())
}

pub(crate) fn push(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let measure = |server| runtime()?.block_on(time_pushes(server, 1000, options.rounds as usize * 2));
    let (theirs, ours) = (measure(Server::rnacos(&options.nacos)?)?, measure(Server::confluo(binary)?)?);
    table.ratio("A change reaches 1000 subscribers", Unit::Seconds, ours, (PEER, theirs), Target::AtMost(0.1));
    Ok(())
}

/// The median time from a registration until the last subscriber has the longer list.
async fn time_pushes(server: Server, subscribers: usize, changes: usize) -> Result<f64> {
    const FIRST: usize = 3;
    keep(provide(&server, 1, FIRST).await?);
    let (heard, mut sizes) = mpsc::unbounded_channel();
    for _ in 0..subscribers {
        let (mut client, heard) = (server.client().await?, heard.clone());
        let InstanceRequest { namespace, group_name, service_name, .. } = registration(0, 0, 0);
        client
            .session
            .call(&SubscribeServiceRequest {
                namespace,
                group_name,
                service_name,
                subscribe: true,
                clusters: String::new(),
            })
            .await?;
        tokio::spawn(async move {
            let mut known = FIRST;
            while let Some(push) = client.pushes.next().await? {
                client.pushes.ack::<NotifySubscriberRequest>(&push)?;
                let size = expect::<NotifySubscriberRequest>(&push)?.service_info.hosts.len();
                if std::mem::replace(&mut known, size) < size {
                    heard.send(size)?;
                }
            }
            anyhow::Ok(())
        });
    }
    let mut times = Vec::new();
    for host in FIRST..FIRST + changes {
        // Not in step with any timer of the server's.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(1000..2000))).await;
        let (provider, began) = (server.client().await?, Instant::now());
        provider.session.call(&registration(0, host, 0)).await?;
        keep(vec![provider]);
        for _ in 0..subscribers {
            let size =
                tokio::time::timeout(Duration::from_secs(30), sizes.recv()).await.context("a subscriber missed it")?;
            ensure!(size == Some(host + 1), "a list of {size:?}");
        }
        times.push(began.elapsed().as_secs_f64());
    }
    Ok(median(times))
}

pub(crate) fn memory(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let measure = |server: Server| {
        runtime()?.block_on(async {
            keep(provide(&server, 1000, 100).await?);
            // What a server does in the background counts too.
            tokio::time::sleep(Duration::from_secs(6)).await;
            anyhow::Ok(server.process.resident()? as f64)
        })
    };
    let (theirs, ours) = (measure(Server::rnacos(&options.nacos)?)?, measure(Server::confluo(binary)?)?);
    table.ratio(
        "Resident with 100000 instances in 1000 services",
        Unit::Bytes,
        ours,
        (PEER, theirs),
        Target::AtMost(1.0),
    );
    Ok(())
}
