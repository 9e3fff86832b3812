//! Three Rust providers are replaced one by one while a consumer keeps them busy.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::get;
use confluo_client::Config;
use confluo_client::discovery::{Balancer, Instance, Nacos, Strategy};
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::interop::Checks;
use crate::support::confluo::Confluo;
use crate::support::nacos::all;
use crate::support::web::{self, BACKGROUND};

const DRAIN: Duration = Duration::from_millis(500);
const WORK: Duration = Duration::from_millis(20);
const CALLERS: usize = 32;

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let confluo = Confluo::new(&checks.binary, ["--no-auth"])?;
    let _server = confluo.start()?;
    let address = format!("--spring.cloud.nacos.server-addr=127.0.0.1:{}", confluo.nacos_port);
    let connect = || Ok(Nacos::new(&Config::builder().arguments([&address]).load()?)?);
    checks.check("a rolling restart under load fails no request", || BACKGROUND.block_on(roll(connect)));
    Ok(())
}

/// Stops when the sender is dropped.
async fn provide(nacos: Nacos) -> Result<(oneshot::Sender<()>, JoinHandle<std::io::Result<()>>)> {
    let (listener, (stop, stopped)) = (TcpListener::bind("127.0.0.1:0").await?, oneshot::channel());
    let registration = nacos.register("pay", Instance::new("127.0.0.1", listener.local_addr()?.port())).await?;
    let routes = Router::new().route("/", get(async || sleep(WORK).await));
    let server = axum::serve(listener, routes).with_graceful_shutdown(registration.until(stopped, DRAIN));
    Ok((stop, tokio::spawn(server.into_future())))
}

async fn roll(connect: impl Fn() -> Result<Nacos>) -> Result<()> {
    let mut providers = Vec::new();
    for _ in 0..3 {
        providers.push(provide(connect()?).await?);
    }
    let (balancer, http) = (Balancer::new(connect()?, "pay", Strategy::RoundRobin).await?, web::client()?);
    let (end, has_ended) = watch::channel(false);
    let caller = |_| {
        let (balancer, http, has_ended) = (balancer.clone(), http.clone(), has_ended.clone());
        async move {
            let mut reached = Vec::new();
            while !*has_ended.borrow() {
                let instance = balancer.pick()?;
                http.get(instance.url()).send().await?.error_for_status()?;
                reached.push(instance.port);
            }
            Ok(reached)
        }
    };
    let load = tokio::spawn(all((0..CALLERS).map(caller).collect::<Vec<_>>()));
    for _ in 0..3 {
        sleep(DRAIN).await;
        let (stop, running) = providers.remove(0);
        drop(stop);
        running.await??;
        providers.push(provide(connect()?).await?);
    }
    sleep(DRAIN).await;
    end.send_replace(true);
    let reached = load.await??.concat();
    println!("        {} requests", reached.len());
    ensure!(BTreeSet::from_iter(&reached).len() == 6, "not every provider was reached");
    Ok(())
}
