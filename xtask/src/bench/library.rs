//! The library beside figment and config-rs: one file and the variables, loaded and bound to one type.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arc_swap::ArcSwap;
use confluo_client::Config;
use figment::providers::{Env, Format, Json, Toml, Yaml};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::table::{Table, Target, Unit};
use super::{Options, median};
use crate::support::write;

const TURN: Duration = Duration::from_millis(100);

#[derive(PartialEq, Deserialize)]
struct Settings {
    services: BTreeMap<String, Service>,
}

/// Ten keys.
#[derive(PartialEq, Deserialize)]
struct Service {
    url: String,
    user: String,
    port: u16,
    enabled: bool,
    ratio: f64,
    tags: Vec<String>,
    pool: Pool,
}

#[derive(PartialEq, Deserialize)]
struct Pool {
    min_size: u32,
    max_size: u32,
    timeout_ms: u64,
}

fn text(format: &str, services: usize) -> Result<String> {
    let (mut text, mut all) = (String::from(if format == "yaml" { "services:\n" } else { "" }), Map::new());
    for number in 0..services {
        let (name, port) = (format!("service{number}"), 8000 + number);
        let fields = json!({
            "url": format!("https://{name}.example.test/api"), "user": format!("user{number}"), "port": port,
            "enabled": number % 2 == 0, "ratio": 0.25, "tags": ["blue", "green"],
        });
        let pool = json!({ "min_size": 2, "max_size": number + 8, "timeout_ms": 2500 });
        let (heads, indents, colon) = match format {
            "yaml" => ([format!("  {name}:"), "    pool:".into()], ["    ", "      "], ":"),
            _ => ([format!("[services.{name}]"), format!("[services.{name}.pool]")], ["", ""], " ="),
        };
        for ((head, indent), section) in heads.iter().zip(indents).zip([&fields, &pool]) {
            writeln!(text, "{head}")?;
            for (key, value) in section.as_object().into_iter().flatten() {
                writeln!(text, "{indent}{key}{colon} {value}")?;
            }
        }
        all.entry(name).or_insert(fields)["pool"] = pool;
    }
    Ok(if format == "json" { serde_json::to_string_pretty(&json!({ "services": Value::Object(all) }))? } else { text })
}

fn ours(file: &Path) -> Result<Settings> {
    Ok(Config::builder().default("spring.config.location", file.display()).environment()?.bind("")?)
}

fn figment(file: &Path) -> Result<Settings> {
    let figment = match file.extension().and_then(|it| it.to_str()) {
        Some("yaml") => figment::Figment::from(Yaml::file_exact(file)),
        Some("toml") => figment::Figment::from(Toml::file_exact(file)),
        _ => figment::Figment::from(Json::file_exact(file)),
    };
    Ok(figment.merge(Env::prefixed("APP_").split("__")).extract()?)
}

fn config_rs(file: &Path) -> Result<Settings> {
    let builder = config::Config::builder().add_source(config::File::from(file));
    Ok(builder.add_source(config::Environment::with_prefix("APP").separator("__")).build()?.try_deserialize()?)
}

/// The seconds that one call takes.
fn time<T>(batch: u32, work: impl Fn() -> T) -> f64 {
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < TURN {
        (0..batch).for_each(|_| drop(black_box(work())));
        calls += batch;
    }
    start.elapsed().as_secs_f64() / f64::from(calls)
}

pub(super) fn run(_: &Path, options: &Options, table: &mut Table) -> Result<()> {
    let (home, turns) = (TempDir::new()?, 3 * options.rounds);
    for (format, keys) in ["yaml", "toml", "json"].into_iter().flat_map(|format| [(format, 50), (format, 10_000)]) {
        let file = home.path().join(format!("settings.{format}"));
        write(&file, text(format, keys / 10)?)?;
        ensure!(ours(&file)? == figment(&file)? && ours(&file)? == config_rs(&file)?, "the three disagree");
        let rounds: Vec<_> =
            (0..turns).map(|_| [ours, figment, config_rs].map(|load| time(1, || load(&file)))).collect();
        let [ours, figment, config_rs] = [0, 1, 2].map(|who| median(rounds.iter().map(|round| round[who])));
        let peer = if figment < config_rs { ("figment", figment) } else { ("config-rs", config_rs) };
        table.ratio(&format!("Load and bind, {keys} keys of {format}"), Unit::Seconds, ours, peer, Target::AtMost(0.5));
    }

    let config = Config::builder().default("min-size", 1).default("max-size", 2).default("timeout-ms", 3).load()?;
    let live = config.live::<Pool>("")?;
    let bare = ArcSwap::new(live.get());
    let round =
        |_| (time(10_000, || black_box(&live).read().max_size), time(10_000, || black_box(&bare).load().max_size));
    let (live, bare): (Vec<_>, Vec<_>) = (0..turns).map(round).unzip();
    table.ratio("A live read", Unit::Seconds, median(live), ("ArcSwap::load", median(bare)), Target::AtMost(1.5));
    Ok(())
}
