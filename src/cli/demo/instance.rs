//! An application of the demo. It reaches the server over a line that can be made to go dead.

use std::net::Ipv4Addr;
use std::time::Duration;

use confluo_client::{Config, Live};
use confluo_core::access::ADMIN;
use secrecy::ExposeSecret;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::stage::Stage;
use crate::cli::error::CliError;

const CHECK_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Instance {
    pub(super) name: &'static str,
    pub(super) workers: Live<u32>,
    pub(super) is_reachable: watch::Sender<bool>,
    /// They end with the instance.
    _tasks: JoinSet<()>,
}

impl Instance {
    pub(super) fn start(name: &'static str, stage: &Stage, runtime: &Handle) -> Result<Self, CliError> {
        let line = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).map_err(CliError::new)?;
        let address = line.local_addr().map_err(CliError::new)?;
        let (is_reachable, mut tasks) = (watch::Sender::new(true), JoinSet::new());
        tasks.spawn_on(relay(line, stage.port, is_reachable.subscribe()), runtime);
        let builder =
            Config::builder().arguments([""; 0]).variables([("", ""); 0]).directory(stage.repository().join("none"));
        let config = builder
            .default("spring.application.name", "catalog")
            .default("spring.config.import", format!("configserver:http://{address}"))
            .default("spring.cloud.config.username", ADMIN)
            .default("spring.cloud.config.password", stage.password.expose_secret())
            .default("confluo.client.instance", name)
            .load()
            .map_err(CliError::new)?;
        let workers = config.live("workers").map_err(CliError::new)?;
        tasks.spawn_on(check_health(config, workers.clone()), runtime);
        Ok(Self { name, workers, is_reachable, _tasks: tasks })
    }
}

async fn check_health(config: Config, workers: Live<u32>) {
    let mut checked = None;
    loop {
        let snapshot = config.snapshot();
        if checked.replace(snapshot.generation()) != Some(snapshot.generation()) {
            let has_workers = snapshot.get(&workers).is_some_and(|count| *count > 0);
            config.report_health(if has_workers { Ok(()) } else { Err("no worker is left to take a request") });
        }
        tokio::time::sleep(CHECK_EVERY).await;
    }
}

/// While it is dead, connections stay open and carry nothing. They are lost when it comes back.
async fn relay(line: TcpListener, port: u16, is_reachable: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    while let Ok((mut near, _)) = line.accept().await {
        let mut is_reachable = is_reachable.clone();
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            let Ok(mut far) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else { return };
            tokio::select! {
                biased;
                _ = is_reachable.wait_for(|is_reachable| !is_reachable) => {}
                _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return,
            }
            _ = is_reachable.wait_for(|is_reachable| *is_reachable).await;
        });
    }
}
