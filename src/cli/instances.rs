//! Instances, as several commands show them and wait for them.

use std::time::{Duration, Instant};

use confluo_admin::wire::{Presence, Standing, State};

use super::error::CliError;
use super::output;
use super::status::short;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Asks until the answer is `is_done` or `seconds` have passed, and gives the last one.
pub(super) fn wait<T>(
    seconds: u64,
    ask: impl Fn() -> Result<T, CliError>,
    is_done: impl Fn(&T) -> bool,
) -> Result<T, CliError> {
    let (began, _progress) = (Instant::now(), (seconds > 0).then(|| output::spinner("Waiting for the instances")));
    loop {
        let answer = ask()?;
        if is_done(&answer) || began.elapsed().as_secs() >= seconds {
            return Ok(answer);
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

/// `is_canary` marks those that are trying a change.
pub(super) fn table(instances: &[Standing], is_canary: impl Fn(&Standing) -> bool) -> Result<(), CliError> {
    let rows = instances.iter().map(|it| {
        [
            it.key.application.to_string(),
            it.key.id.to_string(),
            it.profiles.clone().unwrap_or_default(),
            it.version.as_deref().map(short).unwrap_or_default(),
            word(it.state),
            word(it.presence),
            format!("{} ago", age(it.evidence_seconds_ago)),
            notes(it, is_canary(it)),
        ]
    });
    output::table(["APPLICATION", "INSTANCE", "PROFILES", "VERSION", "STATE", "PRESENCE", "EVIDENCE", "NOTES"], rows)
}

fn notes(it: &Standing, is_canary: bool) -> String {
    let is_lacking = matches!(it.state, State::Behind | State::Rejected) && it.presence != Presence::Gone;
    let lacks = |wanted: &str| format!("lacks {} for {}", short(wanted), age(it.behind_seconds.unwrap_or_default()));
    let notes = [
        is_canary.then(|| "canary".to_owned()),
        it.wanted.as_deref().filter(|_| is_lacking).map(lacks),
        it.torn.then(|| "has half of each version".to_owned()),
        (it.notified > 0)
            .then(|| format!("{} {} times", if it.stuck { "stuck, notified" } else { "notified" }, it.notified)),
        it.acked_seconds_ago.filter(|_| is_lacking).map(|seconds| format!("acked {} ago", age(seconds))),
        it.health.map(|is_well| if is_well { "healthy" } else { "unhealthy" }.to_owned()),
        it.restart_needed.then(|| "a key was removed: before Boot 4 it needs a restart".to_owned()),
        it.reason.clone(),
    ];
    let shadowed = it.shadowed.iter().map(|shadowed| format!("{} is shadowed by {}", shadowed.key, shadowed.by));
    notes.into_iter().flatten().chain(shadowed).collect::<Vec<_>>().join("; ")
}

pub(super) fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn age(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        _ => format!("{}h", seconds / 3600),
    }
}
