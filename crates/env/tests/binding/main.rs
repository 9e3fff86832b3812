//! Tests of the environment and of binding.

#![expect(clippy::unwrap_used, reason = "a test helper may panic as a test may")]

mod collections;
mod errors;
mod formats;
mod schemes;
mod sources;
mod values;

use confluo_env::{Environment, EnvironmentError, Inputs};
use serde::de::DeserializeOwned;

/// Loads an environment from files and from settings, each `--argument=value` or `VARIABLE=value`.
fn try_load(files: &[(&str, &str)], settings: &[&str]) -> Result<Environment, EnvironmentError> {
    let directory = tempfile::tempdir().expect("a directory");
    for (name, content) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        std::fs::write(path, content).expect("a file");
    }
    let (arguments, variables): (Vec<&str>, Vec<&str>) = settings.iter().partition(|text| text.starts_with("--"));
    let pair = |text: &str| text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
    Environment::load(&Inputs {
        arguments: arguments.into_iter().map(String::from).collect(),
        variables: variables.into_iter().filter_map(pair).collect(),
        directory: directory.path().into(),
        defaults: vec![("fallback".into(), "default".into())],
        ..Inputs::default()
    })
}

fn load(yaml: &str, settings: &[&str]) -> Environment {
    try_load(&[("application.yml", yaml)], settings).expect("a valid environment")
}

fn bind<T: DeserializeOwned>(yaml: &str, settings: &[&str]) -> T {
    load(yaml, settings).bind("app").expect("a valid binding")
}

fn unused(environment: &Environment) -> Vec<String> {
    environment.unused("app").iter().map(ToString::to_string).collect()
}
