//! The log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::settings::{LogFormat, LogSettings};

pub(super) fn start(settings: &LogSettings) {
    // Libraries stay at warnings whatever is set: below that they log what passes through them.
    let level = Level::from(settings.level);
    let filter = Targets::new().with_default(level.min(Level::WARN)).with_target("confluo", level);
    let is_terminal = stderr().is_terminal();
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let layer = match settings.format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => layer.with_ansi(is_terminal && std::env::var_os("NO_COLOR").is_none()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer.with_filter(filter)).init();
}
