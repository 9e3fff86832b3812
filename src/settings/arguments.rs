//! The ways to give settings on the command line, and the environment that they make with files and variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use confluo_env::{Environment, Inputs, SourceKind};

use super::{CONFIG_SERVER, SettingsError};

/// Where Boot looks for `application.yml`, and the folder that each place stands for.
const DEFAULT_LOCATIONS: [(&str, &str); 3] = [("./", "."), ("./config/", "config"), ("./config/*/", "config")];

/// A settings file, and settings given one by one.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Arguments {
    /// The settings file [default: application.yml in the working directory or its config/]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Every `--dotted.name=value`, which clap cannot declare.
    #[arg(skip)]
    pub(crate) settings: Vec<String>,
}

/// Takes the `--dotted.name=value` arguments out of a command line.
pub(crate) fn split(command_line: impl IntoIterator<Item = OsString>) -> (Vec<OsString>, Vec<String>) {
    let (mut rest, mut settings) = (Vec::new(), Vec::new());
    for argument in command_line {
        let name = argument.to_str().and_then(|text| text.strip_prefix("--")?.split('=').next());
        if name.is_some_and(|name| name.contains('.')) && !rest.iter().any(|earlier| earlier == "--") {
            settings.push(argument.to_string_lossy().into_owned());
        } else {
            rest.push(argument);
        }
    }
    (rest, settings)
}

impl Arguments {
    /// Sets a key in place of any `--key=value`: given twice, Boot would join the two values.
    pub(crate) fn set(&mut self, key: &str, value: impl std::fmt::Display) {
        let start = format!("--{key}=");
        self.settings.retain(|argument| !argument.starts_with(&start));
        self.settings.push(format!("{start}{value}"));
    }

    /// `served` is a folder of applications' files. Their shared `application.yml` has the name of the server's own
    /// settings, and counts as those only if it holds a setting that no application would have.
    pub(crate) fn environment(&self, served: Option<&Path>) -> Result<Environment, SettingsError> {
        if let Some(file) = &self.config {
            return self.load(Some(format!("file:{}", file.display())));
        }
        let environment = self.load(None);
        let Some(served) = served.and_then(|folder| folder.canonicalize().ok()) else { return environment };
        if let Ok(found) = &environment {
            let mut own = [CONFIG_SERVER, "confluo", "encrypt"].into_iter().flat_map(|prefix| found.unused(prefix));
            if !found.stamps().files().iter().any(|file| file.starts_with(&served))
                || own.any(|key| key.kind == SourceKind::File)
            {
                return environment;
            }
        }
        let is_apart = |place: &str, folder: &str| {
            let Ok(folder) = Path::new(folder).canonicalize() else { return false };
            !(folder.starts_with(&served) || place.contains('*') && served.starts_with(&folder))
        };
        let places = DEFAULT_LOCATIONS.iter().filter(|(place, folder)| is_apart(place, folder));
        let places: Vec<_> = places.map(|(place, _)| format!("optional:file:{place}")).collect();
        self.load(Some(if places.is_empty() { "optional:classpath:/".to_owned() } else { places.join(";") }))
    }

    fn load(&self, location: Option<String>) -> Result<Environment, SettingsError> {
        let mut arguments = self.clone();
        if let Some(location) = location {
            arguments.set("spring.config.location", location);
        }
        let text = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()?));
        Ok(Environment::load(&Inputs {
            arguments: arguments.settings,
            variables: std::env::vars_os()
                .filter_map(text)
                .filter(|(name, value)| !is_service_link(name, value))
                .collect(),
            directory: ".".into(),
            ..Inputs::default()
        })?)
    }
}

/// Kubernetes describes each service in variables, and those of one named `confluo` look like settings.
fn is_service_link(name: &str, value: &str) -> bool {
    let marks = ["_SERVICE_HOST", "_SERVICE_PORT", "_TCP_", "_UDP_"];
    name.starts_with("CONFLUO_")
        && (value.starts_with("tcp://") || value.starts_with("udp://") || marks.iter().any(|mark| name.contains(mark)))
}
