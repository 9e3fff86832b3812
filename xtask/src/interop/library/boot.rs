//! Generated applications get the same effective values here as in Spring Boot.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use confluo_client::Config;
use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cases::{Case, KEYS};
use crate::interop::Checks;
use crate::support::process::output;
use crate::support::toolchains::{Java, QUICK_JVM};
use crate::support::write;

const CASES: usize = 500;

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let (home, mut random) = (TempDir::new()?, Rng::with_seed(checks.seed));
    let directories = (0..CASES).map(|number| home.path().join(number.to_string()));
    let cases: Vec<_> = directories.map(|it| (it.clone(), Case::new(random.fork(), &it))).collect();
    for (directory, case) in &cases {
        case.files.iter().try_for_each(|(path, text)| write(&directory.join(path), text))?;
    }
    let described = cases.iter().map(|(directory, case)| {
        json!({ "directory": directory, "arguments": case.arguments, "variables": case.variables, "keys": KEYS })
    });
    let (questions, answers) = (home.path().join("cases.json"), home.path().join("results.json"));
    write(&questions, described.collect::<Value>().to_string())?;
    let quiet = [QUICK_JVM, &["-Dlogging.level.root=off", "-Dspring.main.banner-mode=off"]].concat();
    output(Java::build("boot", &[])?.command(&quiet, "interop.Main").args([&questions, &answers]))?;
    let results: Vec<Value> = serde_json::from_slice(&std::fs::read(answers)?)?;

    let refused = results.iter().filter(|result| result.get("error").is_some()).count();
    checks.check(&format!("{CASES} applications, of which Boot refuses {refused}"), || {
        ensure!(results.len() == CASES && refused < CASES / 3, "too few start: {}", results[0]);
        let differs = |((directory, case), boot): (&(_, Case), &Value)| {
            let ours = values(Path::new(directory), case).unwrap_or_else(|error| json!({ "error": error.to_string() }));
            let both_refuse = ours.get("error").is_some() && boot.get("error").is_some();
            let Case { files, arguments, variables, .. } = case;
            (!both_refuse && ours != *boot)
                .then(|| format!("Boot: {boot}\nours: {ours}\n{arguments:?} {variables:?}\n{files:?}"))
        };
        let differences: Vec<_> = cases.iter().zip(&results).filter_map(differs).collect();
        let shortest = differences.iter().min_by_key(|text| text.len());
        ensure!(differences.is_empty(), "{} differ, such as\n{}", differences.len(), shortest.map_or("", |it| it));
        Ok(())
    });
    Ok(())
}

fn values(directory: &Path, case: &Case) -> Result<Value> {
    let builder =
        Config::builder().directory(directory.join("run")).arguments(&case.arguments).variables(&case.variables);
    let compiled = case.files.iter().filter_map(|(path, text)| Some((path.strip_prefix("jar/")?, text.clone().leak())));
    let environment =
        compiled.fold(builder, |builder, (path, text)| builder.resource(path, text.as_bytes())).environment()?;
    // Where no profile is active and a file names one too late to have its files read, Boot lists it all the same.
    let mut named: Vec<String> = environment.bind("spring.profiles.active")?;
    if named.is_empty() && environment.profiles() == ["default"] {
        named = environment.bind("spring.profiles.default")?;
    }
    let is_late = !named.iter().all(|name| environment.profiles().contains(name));
    let mut values = json!({
        "profiles": if is_late { &named } else { environment.profiles() },
        "hosts": environment.bind::<Vec<String>>("hosts")?,
        "seen": environment.bind::<BTreeMap<String, String>>("seen")?,
    });
    for &key in KEYS {
        values[key] = environment.get(key)?.into();
    }
    Ok(values)
}
