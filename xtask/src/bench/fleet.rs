//! A change going out to many watching instances, and `status` over a large fleet. Authentication is on.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use base64::Engine;
use confluo_protocol::watch::{self, Event, Hello, Outcome, Report, Request, UPGRADE, View, WATCH_PATH};
use serde_json::value::RawValue;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::table::{Table, Target, Unit};
use super::{Options, median};
use crate::support::confluo::Confluo;
use crate::support::eventually;
use crate::support::git::Repository;
use crate::support::nacos::{all, connect};
use crate::support::net::{Ask, get, url};
use crate::support::process::{Core, Process};
use crate::support::spring::{PASSWORD, USER, V2, setting, user_settings};
use crate::support::web::{self, BACKGROUND};

const WATCHERS: usize = 10_000;
const INSTANCES: usize = 100_000;
const APPLICATIONS: usize = 500;

fn start(binary: &Path, home: &TempDir) -> Result<(Repository, Confluo, Process)> {
    let repository = Repository::create(home.path())?;
    commit(&repository, 0)?;
    let confluo = Confluo::new(binary, user_settings().into_iter().chain([setting("git.uri", repository.uri())]))?;
    let process = confluo.start_as(Core::Server.pin(&confluo.command()))?;
    Ok((repository, confluo, process))
}

/// Fifty keys that every application reads.
fn commit(repository: &Repository, edition: u32) -> Result<String> {
    let text: String =
        (0..50).map(|key| format!("pool-{key}.url: https://host-{edition}.example.test/{key}\n")).collect();
    repository.commit(&[("application.yml", text)])
}

fn applied(confluo: &Confluo) -> Result<u64> {
    let request = get(confluo.admin_port, "/api/v1/instances?limit=1").basic_auth(USER, Some(PASSWORD));
    Ok(request.ask()?.ok()?.json()?["summary"]["states"]["applied"].as_u64().unwrap_or(0))
}

pub(super) fn push(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let home = TempDir::new()?;
    let (repository, confluo, process) = start(binary, &home)?;
    applied(&confluo)?;
    let resident = process.resident()?;
    let (reported, reports) = std::sync::mpsc::channel();
    for number in 0..WATCHERS {
        let (socket, reported) = (BACKGROUND.block_on(open(confluo.port, number))?, reported.clone());
        BACKGROUND.spawn(follow(socket, move || _ = reported.send(())));
    }
    // The server is asked only once all have reported, as a question would itself make it look at the source.
    let all_applied = || {
        (0..WATCHERS).try_for_each(|_| reports.recv_timeout(Duration::from_secs(30)))?;
        eventually(Duration::from_secs(30), || {
            ensure!(applied(&confluo)? == WATCHERS as u64, "not all are shown as applied");
            Ok(())
        })
    };
    all_applied()?;
    let mut times = Vec::new();
    for edition in 1..=options.rounds * 2 {
        let began = Instant::now();
        commit(&repository, edition)?;
        all_applied()?;
        times.push(began.elapsed().as_secs_f64());
    }
    let name = format!("{WATCHERS} watchers: from `git commit` until all are shown as applied");
    table.figure(&name, Unit::Seconds, median(times), Target::AtMost(1.0));
    let each = process.resident()?.saturating_sub(resident) as f64 / WATCHERS as f64;
    table.figure(&format!("{WATCHERS} watchers: memory for each"), Unit::Bytes, each, Target::AtMost(20e3));
    Ok(())
}

/// The library's own exchange, without its thread for each instance.
async fn open(port: u16, number: usize) -> Result<BufReader<TcpStream>> {
    let mut socket = BufReader::new(connect(port).await?);
    let login = base64::engine::general_purpose::STANDARD.encode(format!("{USER}:{PASSWORD}"));
    let head = format!("Host: server\r\nAuthorization: Basic {login}\r\nConnection: upgrade\r\nUpgrade: {UPGRADE}");
    socket.write_all(format!("GET {WATCH_PATH} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).await?;
    let mut answer = String::new();
    while socket.read_line(&mut answer).await? > 2 {}
    ensure!(answer.starts_with("HTTP/1.1 101"), "the server answered {answer}");
    let views = vec![View { name: format!("service-{}", number % APPLICATIONS), profiles: "prod".into(), label: None }];
    socket
        .write_all(&watch::line(&Request::Hello(Hello {
            instance: format!("pod-{number}"),
            views,
            ..Hello::default()
        }))?)
        .await?;
    Ok(socket)
}

async fn follow(socket: BufReader<TcpStream>, on_report: impl Fn()) -> Result<()> {
    let mut lines = socket.lines();
    while let Some(line) = lines.next_line().await? {
        let request = match Event::<Box<RawValue>>::parse(line.as_bytes())? {
            Event::Config(watch::Config { digest, version, .. }) => Request::Report(Report {
                digest,
                version,
                outcome: Outcome::Applied,
                reason: None,
                healthy: None,
                shadowed: vec![],
            }),
            Event::Ping => Request::Pong,
            other => bail!("the server sent {other:?}"),
        };
        lines.get_mut().write_all(&watch::line(&request)?).await?;
        if request != Request::Pong {
            on_report();
        }
    }
    Ok(())
}

pub(super) fn status(binary: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let home = TempDir::new()?;
    let (repository, confluo, process) = start(binary, &home)?;
    let (http, port, resident) = (web::client()?, confluo.port, process.resident()?);
    let loader = |first| {
        let http = http.clone();
        async move {
            for number in (first..INSTANCES).step_by(16) {
                let request =
                    http.get(url(port, &format!("/service-{}/prod", number % APPLICATIONS))).header("accept", V2);
                let request =
                    request.basic_auth(USER, Some(PASSWORD)).header(watch::INSTANCE_HEADER, format!("pod-{number}"));
                request.send().await?.error_for_status()?.bytes().await?;
            }
            Ok(())
        }
    };
    BACKGROUND.block_on(all((0..16).map(loader)))?;
    let each = process.resident()?.saturating_sub(resident) as f64 / INSTANCES as f64;
    for (state, field) in [("up to date", "caught_up"), ("behind", "waiting")] {
        let time = |_| {
            let began = Instant::now();
            let status = confluo.cli(&["status"])?;
            ensure!(status["fleet"]["summary"][field] == INSTANCES, "the summary is {}", status["fleet"]["summary"]);
            Ok(began.elapsed().as_secs_f64())
        };
        let times = (0..options.rounds * 3).map(time).collect::<Result<Vec<_>>>()?;
        table.figure(
            &format!("`confluo status`, {INSTANCES} instances {state}"),
            Unit::Seconds,
            median(times),
            Target::AtMost(0.2),
        );
        commit(&repository, 1)?;
    }
    table.figure("Memory for each Spring instance", Unit::Bytes, each, Target::None);
    Ok(())
}
