//! `confluo serve`.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::error::CliError;
use crate::settings::arguments::Arguments;
use crate::settings::{BackendKind, CONFIG_SERVER, Settings, SettingsError};

/// Run the server
#[derive(clap::Args)]
#[command(after_help = "Any other setting can be given as --dotted.name=value, or as a variable.

Examples:
  confluo serve --dir examples/config
  confluo serve --git git@example.com:team/config.git --spring.cloud.config.server.git.search-paths={application}
  confluo serve --config application.yml --bind 0.0.0.0")]
pub(super) struct Serve {
    /// Serve this Git repository
    #[arg(long, value_name = "URI", conflicts_with = "dir")]
    git: Option<String>,
    /// Serve this directory
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    arguments: Arguments,
    /// Where the server keeps its own state [default: confluo-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDR")]
    bind: Option<IpAddr>,
    /// The port for Spring clients [default: 8888]
    #[arg(long)]
    port: Option<u16>,
    /// The port for Nacos's HTTP; its gRPC is 1000 higher [default: 8848]
    #[arg(long, value_name = "PORT")]
    nacos_port: Option<u16>,
    /// The port for the JSON API, metrics and probes [default: 8800]
    #[arg(long, value_name = "PORT")]
    admin_port: Option<u16>,
    /// Let whoever can connect do anything
    #[arg(long)]
    no_auth: bool,
}

impl Serve {
    pub(super) fn run(self, settings: Vec<String>) -> Result<ExitCode, CliError> {
        crate::server::run(self.settings(settings).map_err(CliError::new)?).map_err(CliError::new)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Each option is a short name for one setting.
    fn settings(self, settings: Vec<String>) -> Result<Settings, SettingsError> {
        let mut arguments = self.arguments;
        arguments.settings = settings;
        let location =
            self.dir.as_ref().map(|dir| format!("file:{}/", dir.display().to_string().trim_end_matches('/')));
        for (key, value) in [
            (format!("{CONFIG_SERVER}.git.uri").as_str(), self.git.clone()),
            // One item, so that a comma in the path stays a comma.
            (&format!("{CONFIG_SERVER}.native.search-locations[0]"), location),
            ("confluo.data-dir", self.data_dir.map(|dir| dir.display().to_string())),
            ("server.address", self.bind.map(|address| address.to_string())),
            ("server.port", self.port.map(|port| port.to_string())),
            ("confluo.nacos.port", self.nacos_port.map(|port| port.to_string())),
            ("confluo.admin.port", self.admin_port.map(|port| port.to_string())),
            ("confluo.access.enabled", self.no_auth.then(|| "false".to_owned())),
        ] {
            if let Some(value) = value {
                arguments.set(key, value);
            }
        }
        let (kind, served) = match (&self.git, &self.dir) {
            (Some(uri), _) => (Some(BackendKind::Git), Some(Path::new(uri.strip_prefix("file:").unwrap_or(uri)))),
            (_, Some(dir)) => (Some(BackendKind::Native), Some(dir.as_path())),
            _ => (None, None),
        };
        Settings::read(&arguments.environment(served)?, kind)
    }
}
