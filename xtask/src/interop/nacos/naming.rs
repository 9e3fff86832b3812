//! Every SDK and a Spring Cloud Alibaba application provide one service, and subscribe to it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::Server;
use super::driver::{Driver, SDKS};
use super::spring::Application;
use crate::interop::{Checks, same};
use crate::support::eventually;
use crate::support::net::{Ask, get};
use crate::support::toolchains::Java;

const SERVICE: &str = "app-mesh";
/// Rust's SDK takes a minute to return after a restart.
const PATIENCE: Duration = Duration::from_secs(150);

type Finder<'a> = Box<dyn FnMut() -> Result<String> + 'a>;

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    SDKS.iter().try_for_each(|(_, program)| program().map(drop))?;
    let java = Java::build("nacos-spring", &[])?;
    let (server, process) = Server::start(&checks.binary, &[])?;
    let name = format!("--spring.application.name={SERVICE}");
    let import = "--spring.config.import=optional:nacos:app.yml";
    let arguments = [&name, "--spring.cloud.nacos.discovery.ip=127.0.0.1", import, "--greeting=hello"];
    let mut spring = Application::start(&java, &server, &arguments)?;
    spring.greets("hello")?;
    let provider = |sdk: usize, port: u16| {
        let mut driver = Driver::start(SDKS[sdk].1()?, &server.address(), "")?;
        same(driver.ask(&format!("register {SERVICE} {port}"))?, "ok true").map(|()| driver)
    };

    let mut ports = BTreeSet::from([spring.port]);
    let mut finders: Vec<(&str, Finder<'_>)> =
        vec![("Spring", Box::new(|| Ok(get(spring.port, "/peers").ask()?.ok()?.text())))];
    for (port, (index, (sdk, _))) in (1..).zip(SDKS.iter().enumerate()) {
        checks.check(&format!("{sdk} registers"), || {
            let mut driver = provider(index, port)?;
            ports.insert(port);
            finders.push((sdk, Box::new(move || driver.ask(&format!("find {SERVICE}")))));
            Ok(())
        });
    }
    let mut all_find = |checks: &mut Checks, step: &str, extra: Option<u16>| {
        let wanted: BTreeSet<_> = ports.iter().copied().chain(extra).collect();
        for (sdk, find) in &mut finders {
            checks.check(&format!("{sdk} {step}"), || {
                eventually(PATIENCE, || {
                    let answer = find()?;
                    let found: BTreeSet<_> =
                        answer.trim_start_matches("ok ").split(',').filter_map(|it| it.parse().ok()).collect();
                    same(&found, &wanted).map_err(|error| error.context(answer))
                })
            });
        }
    };
    let doomed = provider(0, 100)?;
    all_find(checks, "finds all the others", Some(100));
    drop(doomed);
    all_find(checks, "sees a killed provider go", None);

    drop(process);
    let _process = server.0.start()?;
    checks.check("right after a crash of the server, the list is whole", || {
        let detail = server.0.cli(&["services", SERVICE])?;
        same(detail["service"]["instances"].as_u64(), Some(ports.len() as u64))
    });
    let _newcomer = provider(0, 101)?;
    all_find(checks, "hears of a new provider after it", Some(101));
    checks.check("every provider has come back", || {
        eventually(PATIENCE, || same(server.0.cli(&["services", SERVICE])?.to_string().find("remembered"), None))
    });
    Ok(())
}
