//! The story of a bad change, with Java SDKs that listen to the store and to a mounted Git repository.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use tempfile::TempDir;

use super::driver::{Driver, SDKS};
use super::{CONFIGS, Server};
use crate::interop::rollout::{ALLOW, Story};
use crate::interop::{Checks, same};
use crate::support::git::Repository;
use crate::support::nacos::GROUP;
use crate::support::net::url;
use crate::support::web::Web;

const FILE: &str = "app.properties";

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let (server, _process) = Server::start(&checks.binary, &[ALLOW.into()])?;
    tell(checks, "from the store", &server, "", &|file, content| {
        let (group, data_id) = file.split_once('/').unwrap_or((GROUP, file));
        server.post(CONFIGS, &[("group", group), ("dataId", data_id), ("content", content)]).map(drop)
    })?;

    let home = TempDir::new()?;
    let repository = Repository::create(home.path())?;
    repository.commit(&[(FILE, "workers=8")])?;
    let mount = format!("--confluo.mounts.git.git.uri={}", repository.uri());
    let (server, _process) = Server::start(&checks.binary, &[ALLOW.into(), mount])?;
    tell(checks, "from Git", &server, "git", &|file, content| repository.commit(&[(file, content)]).map(drop))
}

/// An SDK has no health of its own, so a route of ours answers for each, as its application would.
fn tell(
    checks: &mut Checks,
    name: &str,
    server: &Server,
    namespace: &str,
    write: &dyn Fn(&str, &str) -> Result<()>,
) -> Result<()> {
    write(FILE, "workers=8")?;
    let mut started = Vec::new();
    for (slot, sdk) in [0, 1, 0].into_iter().enumerate() {
        let mut command = SDKS[sdk].1()?;
        command.env("JAVA_TOOL_OPTIONS", format!("-Dnacos.app.conn.labels=slot={slot}"));
        let mut driver = Driver::start(command, &server.address(), namespace)?;
        same(driver.ask(&format!("listen {FILE}"))?, "ok true")?;
        started.push(driver);
    }
    let drivers = Arc::new(started);
    let workers =
        |driver: &Driver| driver.last_heard().and_then(|text| text.strip_prefix("workers=")?.parse().ok()).unwrap_or(0);
    let probed = Arc::downgrade(&drivers);
    let health = async move |Path(slot): Path<usize>| match probed.upgrade().and_then(|all| all.get(slot).map(workers))
    {
        Some(1..) => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let web = Web::serve(Router::new().route("/{slot}", get(health)))?;
    let traffic = &|| Ok(drivers.iter().map(workers).collect());
    Story { name, confluo: &server.0, subject: ("app", FILE), probe: &url(web.port, "/{slot}"), write, traffic }
        .tell(checks);
    Ok(())
}
