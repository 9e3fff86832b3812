//! The demo's scenes. Each waits until the server itself reports what the text says.

use std::time::Duration;

use confluo_admin::wire::Status;
use secrecy::ExposeSecret;
use tokio::runtime::Handle;

use super::instance::Instance;
use super::stage::Stage;
use crate::cli::error::CliError;
use crate::cli::output;
use crate::cli::status::short;

const SCHEMA_FILE: &str = ".confluo/catalog.schema.json";
const SCHEMA: &str = r#"{"properties": {"workers": {"type": "integer", "minimum": 1}}}"#;
const POLICY: &str = "catalog:\n  steps: [1, 2]\n  bake: 5s\n  interval: 500ms\n";

pub(super) fn play(stage: &Stage, runtime: &Handle, pause: Duration) -> Result<Vec<Instance>, CliError> {
    let (console, password) = (stage.client.server(), stage.password.expose_secret());
    output::text(&format!("Console   {console}\nUser      admin\nPassword  {password}\n"))?;
    let instances = ["A", "B", "C"].map(|name| Instance::start(name, stage, runtime));
    let instances = instances.into_iter().collect::<Result<Vec<_>, _>>()?;
    let tell = |text: &str| output::text(&format!("\n{}\n", output::bold(text)));
    let show = |status: Status| table(&instances, &status).and_then(|()| stage.pause(pause));
    let caught_up = |count| move |status: &Status| status.fleet.summary.caught_up == count;

    tell("1. The application catalog has three instances, and workers=8.")?;
    show(stage.until("the instances", caught_up(3))?)?;
    // Time to open the console.
    stage.pause(pause)?;

    tell("2. Somebody commits workers=12, but the answer to B is lost. Confluo shows that B lacks it.")?;
    instances[1].is_reachable.send_replace(false);
    stage.commit("Use more workers", &[("catalog.yml", "workers: 12\n")])?;
    show(stage.until("A and C to apply the change", caught_up(2))?)?;

    tell("3. B's network is back, and B is brought up to date.")?;
    instances[1].is_reachable.send_replace(true);
    show(stage.until("B to catch up", caught_up(3))?)?;

    tell("4. Somebody commits workers=0. A schema forbids that, so no instance gets it.")?;
    stage.commit("Add a schema", &[(SCHEMA_FILE, SCHEMA)])?;
    stage.until("the schema to be taken in", caught_up(3))?;
    stage.commit("Use no workers", &[("catalog.yml", "workers: 0\n")])?;
    let status = stage.until("the gate", |status| !status.held.is_empty())?;
    status.held.iter().try_for_each(|held| output::text(&format!("Held back: {}\n", held.problem)))?;
    show(status)?;

    tell("5. The same mistake, with no schema but with a rollout policy. One instance gets it, fails, and goes back.")?;
    stage.commit(
        "Roll changes out in steps",
        &[("catalog.yml", "workers: 12\n"), (SCHEMA_FILE, ""), (".confluo/rollout.yml", POLICY)],
    )?;
    stage.until("the policy to be taken in", |status| status.held.is_empty() && caught_up(3)(status))?;
    stage.commit("Use no workers again", &[("catalog.yml", "workers: 0\n")])?;
    let is_blocked = |status: &Status| status.rollouts.iter().any(|it| it.line.blocked.is_some());
    let status = stage.until("the rollback", |status| is_blocked(status) && caught_up(3)(status))?;
    let mut decisions = status.rollouts.iter().flat_map(|it| &it.line.decisions);
    decisions.try_for_each(|it| output::text(&format!("{} {}: {}\n", it.action, short(&it.version), it.reason)))?;
    table(&instances, &status)?;
    Ok(instances)
}

/// What each instance has in memory, beside what the server knows of it.
fn table(instances: &[Instance], status: &Status) -> Result<(), CliError> {
    let rows = instances.iter().zip(&status.fleet.instances).map(|(instance, seen)| {
        let state = if seen.caught_up { "caught up" } else { "lacks the change" };
        [
            instance.name.to_owned(),
            instance.workers.read().to_string(),
            short(seen.version.as_deref().unwrap_or("-")),
            state.into(),
        ]
    });
    output::table(["INSTANCE", "WORKERS", "VERSION", "AS CONFLUO SEES IT"], rows)
}
