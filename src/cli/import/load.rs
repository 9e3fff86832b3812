//! Writes what was read to Confluo, or says what writing would do. Doing it twice changes nothing more.

use std::collections::{BTreeMap, BTreeSet};

use confluo_admin::wire::{
    ImportOptions, ImportReport, Namespace, NamespaceTitle, NewUser, Policy, Put, Remark, Role, RoleChange, User,
    UserChange,
};
use confluo_core::access::Grant;
use indicatif::ProgressBar;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use crate::cli::client::Client;
use crate::cli::error::{Cause, CliError};

/// A commit ends at this many configurations, or once it has this many bytes.
const BATCH_ITEMS: usize = 500;
const BATCH_BYTES: usize = 4 << 20;

pub(super) fn configs(
    client: &Client,
    mut rest: &[Put],
    options: ImportOptions,
    bar: &ProgressBar,
) -> Result<ImportReport, CliError> {
    let mut total = report(options);
    loop {
        let sizes_before = rest.iter().scan(0, |sum, put| Some(std::mem::replace(sum, *sum + put.content.len())));
        let batch;
        (batch, rest) = rest.split_at(sizes_before.take(BATCH_ITEMS).take_while(|size| *size < BATCH_BYTES).count());
        add(&mut total, client.read(client.request(Method::POST, &["import"]).query(&options).json(batch))?);
        bar.inc(batch.len() as u64);
        if rest.is_empty() {
            return Ok(total);
        }
    }
}

pub(super) fn add(total: &mut ImportReport, part: ImportReport) {
    total.applied &= part.applied;
    total.created += part.created;
    total.overwritten += part.overwritten;
    total.unchanged += part.unchanged;
    total.conflicts.extend(part.conflicts);
    total.flawed.extend(part.flawed);
    total.refused.extend(part.refused);
}

/// One that is here already keeps its name and description.
pub(super) fn namespaces(
    client: &Client,
    namespaces: &BTreeMap<String, NamespaceTitle>,
    options: ImportOptions,
) -> Result<ImportReport, CliError> {
    let here: Vec<Namespace> = client.list(&["namespaces"], &(), usize::MAX)?;
    let declared: BTreeSet<_> =
        here.iter().filter(|namespace| namespace.declared).map(|namespace| &namespace.id).collect();
    let mut report = report(options);
    for (id, title) in namespaces {
        if declared.contains(id) {
            report.unchanged += 1;
        } else {
            let request = client.request(Method::PUT, &["namespaces", id]).json(title);
            report.created += write(client, request, id, &mut report)?;
        }
    }
    Ok(report)
}

pub(super) fn roles(
    client: &Client,
    roles: &BTreeMap<String, BTreeSet<Grant>>,
    options: ImportOptions,
) -> Result<ImportReport, CliError> {
    let here: Vec<Role> = client.list(&["roles"], &(), usize::MAX)?;
    let here: BTreeMap<_, _> = here.into_iter().map(|role| (role.name, role.grants)).collect();
    let mut report = report(options);
    for (name, grants) in roles {
        let request = |revoke| {
            let change = RoleChange { grant: grants.iter().cloned().collect(), revoke };
            client.request(Method::PATCH, &["roles", name]).json(&change)
        };
        match here.get(name) {
            // Its first user creates it.
            None if grants.is_empty() => report.created += 1,
            None => report.created += write(client, request(Vec::new()), name, &mut report)?,
            Some(held) if held == grants => report.unchanged += 1,
            Some(held) if options.policy == Policy::Overwrite => {
                report.overwritten +=
                    write(client, request(held.difference(grants).cloned().collect()), name, &mut report)?;
            }
            Some(_) => report.conflicts.push(name.clone()),
        }
    }
    Ok(report)
}

/// Nobody joins a role in `conflicting`, since it means something else here. A user who is here already can gain roles
/// but keeps everything else, so an import cannot lock anybody out.
pub(super) fn users(
    client: &Client,
    users: &[NewUser],
    conflicting: &[String],
    options: ImportOptions,
) -> Result<ImportReport, CliError> {
    let here: Vec<User> = client.list(&["users"], &(), usize::MAX)?;
    let here: BTreeMap<_, _> = here.into_iter().map(|user| (user.name, user.roles)).collect();
    let mut report = report(options);
    for user in users {
        let (name, held) = (&user.name, here.get(&user.name));
        let is_wanted = |role: &&String| !conflicting.contains(role) && held.is_none_or(|held| !held.contains(*role));
        let roles: Vec<_> = user.roles.iter().filter(is_wanted).cloned().collect();
        if held.is_none() {
            let request = client.request(Method::POST, &["users"]).json(&NewUser { roles, ..user.clone() });
            report.created += write(client, request, name, &mut report)?;
            continue;
        }
        report.flawed.push(Remark {
            name: format!("user {name}"),
            reason: "exists here, and keeps the password set here".into(),
        });
        if roles.is_empty() {
            report.unchanged += 1;
        } else if options.policy == Policy::Overwrite {
            let request = client
                .request(Method::PATCH, &["users", name])
                .json(&UserChange { join: roles, ..UserChange::default() });
            report.overwritten += write(client, request, name, &mut report)?;
        } else {
            report.conflicts.push(name.clone());
        }
    }
    Ok(report)
}

fn report(options: ImportOptions) -> ImportReport {
    ImportReport { applied: !options.dry_run, ..ImportReport::default() }
}

/// Sends `request` unless this is a rehearsal, and gives the number of items written. A bad item does not stop the rest.
fn write(client: &Client, request: RequestBuilder, name: &str, report: &mut ImportReport) -> Result<usize, CliError> {
    match report.applied.then(|| client.run(request)) {
        None | Some(Ok(_)) => Ok(1),
        Some(Err(error)) if error.cause == Cause::BadInput => {
            report.refused.push(Remark { name: name.to_owned(), reason: error.to_string() });
            Ok(0)
        }
        Some(Err(error)) => Err(error),
    }
}
