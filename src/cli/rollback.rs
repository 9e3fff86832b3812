//! `confluo rollback`.

use std::process::ExitCode;

use confluo_admin::MAX_PAGE;
use confluo_admin::wire::{self, InstanceFilter, Instances, Presence, RolledBack, Standing};
use reqwest::Method;

use super::client::Connection;
use super::error::CliError;
use super::status::short;
use super::{instances, output};

const EXAMPLES: &str = "Examples:
  confluo rollback catalog
  confluo rollback catalog --to 3f2a9c1 --revert
  confluo rollback --config public/DEFAULT_GROUP/catalog.yml";

/// Return an application to an earlier version, and wait until its instances have it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Rollback {
    /// The application
    name: String,
    /// NAME is one configuration that Nacos clients read, as namespace/group/data id
    #[arg(long, conflicts_with_all = ["label", "revert"])]
    config: bool,
    /// The version [default: the last one in which it had other values]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// The branch or namespace [default: the source's]
    #[arg(long)]
    label: Option<String>,
    /// Also push a commit that restores the files
    #[arg(long)]
    revert: bool,
    /// How long to wait for the instances
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    timeout: u64,
    #[command(flatten)]
    connection: Connection,
}

impl Rollback {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let Self { name, config, to, label, revert, timeout, connection } = self;
        let (client, application) = (connection.client()?, (!config).then(|| name.clone()));
        let done: RolledBack =
            client.send(Method::POST, &["rollback"], &wire::Rollback { name, config, label, to, revert })?;
        if !connection.json {
            let written = done.written.as_ref().map(|it| format!(" {} restores {}.", short(it), done.files.join(", ")));
            let (unit, from, to) = (&done.unit, short(&done.from), short(&done.to));
            output::text(&format!("{unit} goes from {from} back to {to}.{}\n", written.unwrap_or_default()))?;
        }
        let filter =
            InstanceFilter { waiting: config, application, limit: Some(MAX_PAGE), ..InstanceFilter::default() };
        let is_concerned = |it: &Standing| match config {
            true => it.reason.as_ref().is_some_and(|reason| reason.ends_with(done.unit.name())),
            false => it.presence != Presence::Gone,
        };
        let is_back =
            |it: &Instances| if config { !it.instances.iter().any(is_concerned) } else { it.summary.waiting == 0 };
        let mut fleet = instances::wait(timeout, || client.get(&["instances"], &filter), is_back)?;
        let is_back = is_back(&fleet);
        fleet.instances.retain(is_concerned);
        if connection.json {
            output::json(&serde_json::json!({ "rollback": done, "confirmed": is_back, "instances": fleet.instances }))?;
        } else {
            if !fleet.instances.is_empty() {
                instances::table(&fleet.instances, |_| false)?;
            }
            output::text(if is_back {
                "Every known instance has it.\n"
            } else {
                "Some instances do not have it yet.\n"
            })?;
        }
        Ok(if is_back { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
