//! `confluo services`.

use std::process::ExitCode;

use confluo_admin::wire::{Adjustment, Liveness, Service, ServiceDetail, ServiceFilter, ServiceInstance};
use confluo_core::configs::{DEFAULT_GROUP, DEFAULT_NAMESPACE};
use reqwest::Method;

use super::client::{Client, Connection};
use super::error::CliError;
use super::output;
use super::status::short;

const EXAMPLES: &str = "Examples:
  confluo services
  confluo services pay
  confluo services pay 10.0.0.7:8080 --disable";

/// List services and their instances, or change an instance's weight
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Services {
    /// Show this service's instances; with a `*`, list the services that match
    service: Option<String>,
    /// The instance to change
    #[arg(value_name = "HOST:PORT", requires = "Change")]
    instance: Option<String>,
    /// The namespace [default: public, and in a list every namespace]
    #[arg(short, long, env = "CONFLUO_NAMESPACE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// The group [default: DEFAULT_GROUP, and in a list every group]
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    group: Option<String>,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[group(requires = "instance")]
#[command(next_help_heading = "Changes, which last as long as the instance's process")]
struct Change {
    /// Its share of the requests, relative to the others
    #[arg(long)]
    weight: Option<f64>,
    /// Hide it from consumers
    #[arg(long, conflicts_with = "enable")]
    disable: bool,
    /// Show it to consumers
    #[arg(long)]
    enable: bool,
    /// Go back to what it registered
    #[arg(long, conflicts_with_all = ["weight", "disable", "enable"])]
    reset: bool,
    /// Deregister it, unless it has a connection
    #[arg(long, conflicts_with_all = ["weight", "disable", "enable", "reset"])]
    remove: bool,
}

impl Services {
    pub(super) fn run(self) -> Result<ExitCode, CliError> {
        let client = self.connection.client()?;
        let Some(name) = self.service.as_deref().filter(|name| self.instance.is_some() || !name.contains('*')) else {
            let filter = ServiceFilter { namespace: self.namespace, group: self.group, name: self.service };
            let services: Vec<Service> = client.list(&["services"], &filter, usize::MAX)?;
            if self.connection.json { output::json(&services) } else { list(&services) }?;
            return Ok(ExitCode::SUCCESS);
        };
        let namespace = self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        let path = ["services", namespace, self.group.as_deref().unwrap_or(DEFAULT_GROUP), name];
        if let Some(instance) = &self.instance {
            self.change.send(&client, &path, instance)?;
            if self.change.remove {
                let removed = serde_json::json!({ "removed": instance });
                output::outcome(self.connection.json, &removed, &format!("Removed {instance}."))?;
                return Ok(ExitCode::SUCCESS);
            }
        }
        let detail: ServiceDetail = client.get(&path, &())?;
        if self.connection.json { output::json(&detail) } else { show(&detail) }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Change {
    fn send(&self, client: &Client, service: &[&str], instance: &str) -> Result<(), CliError> {
        let path = [service, &[if self.remove { "instances" } else { "overrides" }, instance]].concat();
        let request = if self.remove || self.reset {
            client.request(Method::DELETE, &path)
        } else {
            let enabled = (self.enable || self.disable).then_some(self.enable);
            client.request(Method::PATCH, &path).json(&Adjustment { weight: self.weight, enabled })
        };
        client.run(request).map(drop)
    }
}

fn list(services: &[Service]) -> Result<(), CliError> {
    if services.is_empty() {
        return output::text("No services are registered.\n");
    }
    let rows = services.iter().map(|service| {
        let versions = service.versions.iter().map(|(version, count)| format!("{} ({count})", short(version)));
        [
            service.namespace.clone(),
            service.group.clone(),
            service.name.clone(),
            format!("{}/{}{}", service.healthy, service.instances, if service.protected { " protected" } else { "" }),
            service.disabled.to_string(),
            service.subscribers.to_string(),
            versions.collect::<Vec<_>>().join(", "),
        ]
    });
    output::table(["NAMESPACE", "GROUP", "SERVICE", "HEALTHY", "DISABLED", "SUBSCRIBERS", "VERSIONS"], rows)
}

fn show(ServiceDetail { service, instances }: &ServiceDetail) -> Result<(), CliError> {
    output::table(["INSTANCE", "CLUSTER", "STATE", "WEIGHT", "ALIVE BY", "VERSION"], instances.iter().map(row))?;
    if instances.iter().any(|instance| instance.change.is_some()) {
        output::text("\n* Set by an operator.\n")?;
    }
    if service.protected {
        output::text("\nSo few instances are healthy that consumers are told that all are.\n")?;
    }
    Ok(())
}

fn row(instance: &ServiceInstance) -> [String; 6] {
    let change = instance.change.clone().unwrap_or_default();
    let mark = |is_set: bool| if is_set { "*" } else { "" };
    let state = match (instance.enabled, instance.healthy) {
        (false, _) => "disabled",
        (true, true) => "healthy",
        (true, false) => "unhealthy",
    };
    let liveness = match instance.liveness {
        Liveness::Connection => "connection",
        Liveness::Heartbeat => "heartbeat",
        Liveness::Remembered => "not back since the restart",
        Liveness::Checked => "health check",
        Liveness::Unchecked => "not checked",
    };
    let version = instance.runs.as_ref().map(|runs| {
        let version = runs.version.as_deref().map_or_else(|| "unknown".to_owned(), short);
        if runs.caught_up { version } else { format!("{version} (behind)") }
    });
    [
        instance.address.clone(),
        instance.cluster.clone(),
        format!("{state}{}", mark(change.enabled.is_some())),
        format!("{}{}", instance.weight, mark(change.weight.is_some())),
        liveness.to_owned(),
        version.unwrap_or_default(),
    ]
}
