//! `confluo import nacos`: read everything, rehearse, and only then write.

mod load;
mod nacos;
mod people;
mod remote;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use confluo_admin::wire::{ImportOptions, ImportReport, NamespaceTitle, NewUser, Policy, Put, Remark};
use confluo_core::access::Grant;
use confluo_core::archive;
use confluo_core::configs::DEFAULT_NAMESPACE;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use self::remote::Remote;
use super::client::{Client, Connection};
use super::error::{Cause, CliError};
use super::output;

/// Bring configurations over from another system
#[derive(clap::Args)]
#[command(after_help = "Example:\n  confluo import nacos export.zip -n dev --dry-run")]
pub(crate) struct Import {
    #[command(subcommand)]
    system: System,
}

#[derive(clap::Subcommand)]
enum System {
    Nacos(FromNacos),
}

/// From a running Nacos, which is only read, or from its export
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  NACOS_PASSWORD=... confluo import nacos http://nacos:8848 --nacos-user nacos --dry-run\n  \
                        confluo import nacos export.zip -n dev --on-conflict skip"
)]
struct FromNacos {
    /// Nacos's URL, or an exported zip
    #[arg(value_name = "URL|FILE")]
    source: String,
    /// From a server, only this namespace and no users; from a zip, the namespace to fill [default: public]
    #[arg(short, long)]
    namespace: Option<String>,
    /// What to do about whatever exists here and differs
    #[arg(long, default_value = "abort", value_parser = policies())]
    on_conflict: Policy,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave out users, roles and permissions
    #[arg(long)]
    no_users: bool,
    /// An administrator of Nacos; the password is taken from NACOS_PASSWORD
    #[arg(long, env = "NACOS_USER", value_name = "NAME")]
    nacos_user: Option<String>,
    /// Trust the certificate authorities in this PEM file for Nacos
    #[arg(long, value_name = "FILE")]
    nacos_ca_file: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

fn policies() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(["abort", "skip", "overwrite"])
        .try_map(|word| serde_json::from_value::<Policy>(word.into()))
}

/// Everything that is to be brought over.
#[derive(Default)]
struct Cargo {
    namespaces: BTreeMap<String, NamespaceTitle>,
    configs: Vec<Put>,
    betas: Vec<Put>,
    roles: BTreeMap<String, BTreeSet<Grant>>,
    users: Vec<NewUser>,
    /// What was noticed while reading.
    flawed: Vec<Remark>,
    refused: Vec<Remark>,
}

/// What happened, or would.
#[derive(Serialize)]
struct Outcome {
    applied: bool,
    namespaces: ImportReport,
    configurations: ImportReport,
    roles: ImportReport,
    users: ImportReport,
    /// Remarks on the source.
    source: ImportReport,
}

impl Import {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let System::Nacos(import) = self.system;
        let client = import.connection.client()?;
        // Finds out about a wrong address or missing rights before the long read.
        load::configs(
            &client,
            &[],
            ImportOptions { dry_run: true, ..ImportOptions::default() },
            &ProgressBar::hidden(),
        )?;
        let cargo = import.read()?;

        let policy = import.on_conflict;
        let mut outcome = cargo.load(&client, ImportOptions { policy, dry_run: true })?;
        if !import.dry_run && !outcome.aborts(policy) {
            outcome = cargo
                .load(&client, ImportOptions { policy, dry_run: false })
                .map_err(|error| error.hint("Part of it may be imported. It is safe to run the same command again."))?;
        }
        if import.connection.json { output::json(&outcome) } else { outcome.print() }?;
        if outcome.aborts(policy) {
            let error = CliError::because(Cause::Conflict, "some of it exists here with other content");
            return Err(error.hint("Choose --on-conflict skip or --on-conflict overwrite."));
        }
        Ok(ExitCode::from(u8::from(outcome.parts().any(|(_, report)| !report.refused.is_empty()))))
    }
}

impl FromNacos {
    fn read(&self) -> Result<Cargo, CliError> {
        if !self.source.contains("://") {
            return read_zip(Path::new(&self.source), self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE));
        }
        let remote = Remote::connect(&self.source, self.nacos_user.as_deref(), self.nacos_ca_file.as_deref())?;
        let mut cargo = nacos::read(&remote, self.namespace.as_deref())?;
        if self.namespace.is_none() && !self.no_users {
            people::read(&remote, &mut cargo).map_err(|error| error.hint("--no-users imports without them."))?;
        }
        Ok(cargo)
    }
}

fn read_zip(file: &Path, namespace: &str) -> Result<Cargo, CliError> {
    let zip = fs::read(file)
        .map_err(|error| CliError::file(file)(error).hint("A running Nacos is named by its http:// URL."))?;
    let archive = archive::read(&zip).map_err(|error| CliError::new(format_args!("{}: {error}", file.display())))?;
    if archive.items.is_empty() {
        let error = CliError::new(format_args!("{} holds no configuration", file.display()));
        return Err(error.hint("An export has an entry GROUP/DATA_ID for each, at its top."));
    }
    Ok(Cargo {
        namespaces: [(namespace.to_owned(), NamespaceTitle { name: namespace.to_owned(), description: String::new() })]
            .into(),
        configs: archive.items.into_iter().map(|item| Put::from_archive(namespace, item)).collect(),
        refused: archive.unrecognized.into_iter().map(Remark::unrecognized).collect(),
        ..Cargo::default()
    })
}

impl Cargo {
    fn load(&self, client: &Client, options: ImportOptions) -> Result<Outcome, CliError> {
        let bar = progress(if options.dry_run { "Checking" } else { "Writing" }, self.configs.len() + self.betas.len());
        let namespaces = load::namespaces(client, &self.namespaces, options)?;
        let mut configurations = load::configs(client, &self.configs, options, &bar)?;
        load::add(&mut configurations, load::configs(client, &self.betas, options, &bar)?);
        let roles = load::roles(client, &self.roles, options)?;
        let users = load::users(client, &self.users, &roles.conflicts, options)?;
        let source =
            ImportReport { flawed: self.flawed.clone(), refused: self.refused.clone(), ..ImportReport::default() };
        Ok(Outcome { applied: !options.dry_run, namespaces, configurations, roles, users, source })
    }
}

impl Outcome {
    fn parts(&self) -> impl Iterator<Item = (&str, &ImportReport)> {
        let Self { namespaces, configurations, roles, users, source, .. } = self;
        [
            ("namespaces", namespaces),
            ("configurations", configurations),
            ("roles", roles),
            ("users", users),
            ("source", source),
        ]
        .into_iter()
    }

    fn aborts(&self, policy: Policy) -> bool {
        policy == Policy::Abort && self.parts().any(|(_, report)| !report.conflicts.is_empty())
    }

    fn print(&self) -> Result<(), CliError> {
        let rows = self.parts().filter_map(|(kind, report)| {
            let counts =
                [report.created, report.overwritten, report.unchanged, report.conflicts.len(), report.refused.len()];
            let [new, overwritten, same, conflicts, refused] = counts.map(|count| count.to_string());
            (counts != [0; 5]).then(|| [kind.to_owned(), new, overwritten, same, conflicts, refused])
        });
        output::table(["", "NEW", "OVERWRITTEN", "UNCHANGED", "CONFLICTS", "REFUSED"], rows)?;
        for (kind, report) in self.parts() {
            let conflicts = report.conflicts.iter().map(|name| format!("conflict in {kind}: {name}"));
            let remarks =
                [("warning", &report.flawed), ("refused", &report.refused)].into_iter().flat_map(|(word, remarks)| {
                    remarks.iter().map(move |remark| format!("{word}: {}: {}", remark.name, remark.reason))
                });
            conflicts.chain(remarks).try_for_each(|line| output::text(&(output::printable(&line) + "\n")))?;
        }
        output::text(if self.applied { "Imported.\n" } else { "Nothing was changed.\n" })
    }
}

/// A bar on standard error, if that is a terminal.
fn progress(verb: &'static str, total: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg:8} {wide_bar} {pos}/{len}, {eta} left").expect("the template is valid");
    ProgressBar::new(total as u64).with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear)
}
