//! Bootstrap mode: the servers are asked once the local files are read, and their values outrank the local ones.

use serde::Deserialize;

use super::local::ask;
use super::{Cause, Environment, Inputs, Loaded, Rank, Request, Source, SourceKind};
use crate::import::ImportError;

/// Only a server can set these, under `spring.cloud.config`.
#[derive(Deserialize)]
struct Switches {
    allow_override: Option<bool>,
    override_none: Option<bool>,
    override_system_properties: Option<bool>,
}

/// `local` reads the files, for the given active profiles if there are any.
pub(super) fn load(
    inputs: &Inputs,
    local: impl Fn(Option<&str>) -> Result<Environment, Cause>,
) -> Result<Environment, Cause> {
    let mut environment = local(None)?;
    let mut remote = fetch(inputs, &environment)?;

    // Unlike Spring, read the files and the servers again for the profiles that a server adds.
    let [included, active] =
        ["include", "active"].map(|key| remote.bind::<Vec<String>>(&format!("spring.profiles.{key}")));
    let (included, active) = (included?, active?);
    if included.iter().chain(&active).any(|name| !environment.profiles.contains(name)) {
        let own = environment.profiles.iter().filter(|name| *name != "default");
        let all: Vec<_> = included.iter().chain(own).chain(&active).map(String::as_str).collect();
        environment = local(Some(&all.join(",")))?;
        remote = fetch(inputs, &environment)?;
    }

    let switches: Switches = remote.bind("spring.cloud.config")?;
    let rank = match (switches.allow_override, switches.override_none, switches.override_system_properties) {
        (Some(false), ..) => Rank::First,
        (_, Some(true), _) => Rank::Before(Source::DEFAULTS.into()),
        (_, _, Some(false)) => Rank::After(Source::VARIABLES.into()),
        _ => Rank::First,
    };
    // What the program put first stays first.
    let own = environment.sources.iter().take_while(|source| source.kind() == SourceKind::Added).last();
    let rank = own.filter(|_| rank == Rank::First).map_or(rank, |own| Rank::After(own.name().into()));
    environment.insert(&rank, remote.sources)?;
    Ok(environment)
}

/// What the schemes have, as an environment of its own.
fn fetch(inputs: &Inputs, environment: &Environment) -> Result<Environment, Cause> {
    let profiles = Some(environment.profiles());
    let request = Request { location: "", optional: true, bootstrap: true, profiles, environment };
    let mut remote = Environment::default();
    for scheme in inputs.schemes.iter().rev().filter(|scheme| scheme.is_bootstrapped(environment)) {
        for Loaded { name, file, version, .. } in ask(&**scheme, &request).map_err(ImportError::Files)? {
            for document in file.documents().iter().rev() {
                let source =
                    Source::of(SourceKind::Remote, &name, version.as_deref().map(Into::into), document.clone());
                let alone = Environment { sources: vec![source], ..Environment::default() };
                let expressions: Vec<String> = alone.bind("spring.config.activate.on-profile")?;
                if expressions.is_empty() || expressions.iter().any(|it| environment.accepts(it) == Ok(true)) {
                    remote.sources.extend(alone.sources);
                }
            }
        }
    }
    Ok(remote)
}
