//! A provider that lists its peers. Start `confluo serve --dir examples/config --no-auth`, then several of
//! `cargo run -p confluo-client --all-features --example discovery`. Ctrl-C withdraws one before it stops.

use std::time::Duration;

use axum::routing::get;
use confluo_client::Config;
use confluo_client::discovery::{Balancer, Instance, Nacos, Strategy};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let nacos = Nacos::new(&Config::load()?)?;
    let peers = Balancer::new(nacos.clone(), "echo", Strategy::Weighted).await?;
    let next = async move || peers.pick().map_or_else(|error| error.to_string(), |peer| peer.url());

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let instance = Instance::new("127.0.0.1", listener.local_addr()?.port());
    println!("{} names the next peer", instance.url());
    let registration = nacos.register("echo", instance).await?;
    let stop = registration.until(tokio::signal::ctrl_c(), Duration::from_secs(1));
    Ok(axum::serve(listener, axum::Router::new().route("/", get(next))).with_graceful_shutdown(stop).await?)
}
