//! `confluo demo`: a real server, a temporary repository and three instances of the library.

mod instance;
mod stage;
mod story;

use std::process::ExitCode;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::stage::Stage;
use super::error::CliError;
use super::output;

/// Watch a bad change being stopped, on a server that is thrown away afterwards
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  confluo demo\n  confluo demo --pause 0 --exit")]
pub(super) struct Demo {
    /// The console's port [default: 8800, or any that is free]
    #[arg(long, value_name = "PORT")]
    admin_port: Option<u16>,
    /// The time to look at each scene
    #[arg(long, default_value_t = 6, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(..=3600))]
    pause: u64,
    /// End with the story, and do not wait for Ctrl-C
    #[arg(long)]
    exit: bool,
}

impl Demo {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        // A signal is caught, so that the server and the folder go too.
        let (runtime, stop) = (tokio::runtime::Runtime::new().map_err(CliError::new)?, CancellationToken::new());
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signal, stop) = (runtime.block_on(async { signal(kind) }).map_err(CliError::new)?, stop.clone());
            runtime.spawn(async move { signal.recv().await.map(|()| stop.cancel()) });
        }
        let play = || {
            let stage = Stage::set(self.admin_port, stop.clone())?;
            let _instances = story::play(&stage, runtime.handle(), Duration::from_secs(self.pause))?;
            if !self.exit {
                let folder = stage.repository().display().to_string();
                output::text(&format!(
                    "\nIt keeps running: commit to {folder} and watch.\nCtrl-C ends it and deletes everything.\n"
                ))?;
                runtime.block_on(stop.cancelled());
            }
            Ok(ExitCode::SUCCESS)
        };
        play().or_else(|error| if stop.is_cancelled() { Ok(ExitCode::SUCCESS) } else { Err(error) })
    }
}
