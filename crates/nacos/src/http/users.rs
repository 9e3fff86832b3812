//! Users, roles and permissions, shown as Nacos's three tables. Only an administrator sees or changes them.

use confluo_core::access::{AccessError, Directory, Edit, Grant, Holder};
use serde_json::{Value, json};

use super::call::Call;
use super::reply::{self, Answer};
use crate::failure::{Failure, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Table {
    Users,
    Roles,
    Permissions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listing {
    Rows,
    /// The names that contain a text.
    Names,
}

pub(super) async fn answer(call: &Call<'_>, table: Table, listing: Listing) -> Answer {
    call.require_administrator()?;
    match (call.method(), listing) {
        ("GET", Listing::Names) => Ok(call.api.result(names(call, table))),
        ("GET", Listing::Rows) if table == Table::Permissions && call.form.get("resource").is_some() => {
            Ok(reply::envelope(0, "success", is_permitted(call)?))
        }
        ("GET", Listing::Rows) => page(call, table),
        _ => change(call, table).await,
    }
}

async fn change(call: &Call<'_>, table: Table) -> Answer {
    let access = &call.shared.access;
    let field = |name| call.form.required(name).map(str::to_owned);
    let (edit, done) = match (table, call.method()) {
        (Table::Users, "POST") => {
            let (name, password) = (field("username")?, access.hash_password(&field("password")?).await?);
            (Edit::CreateUser { name, password }, "create user".into())
        }
        (Table::Users, "PUT") => {
            let (name, password) = (field("username")?, access.hash_password(&field("newPassword")?).await?);
            (Edit::SetPassword { name, password }, "update user".into())
        }
        (Table::Users, "DELETE") => (Edit::DeleteUser { name: field("username")? }, "delete user".into()),
        (Table::Roles, "POST") => (Edit::Bind { user: field("username")?, role: field("role")? }, "add role".into()),
        (Table::Roles, "DELETE") => {
            let edit = match field("username") {
                Ok(user) => Edit::Unbind { user, role: field("role")? },
                Err(_) => Edit::DeleteRole { name: field("role")? },
            };
            (edit, format!("delete role of user {}", call.form.text("username")))
        }
        (Table::Permissions, "POST") => {
            (Edit::Grant { to: Holder::Role(field("role")?), grant: grant(call)? }, "add permission".into())
        }
        (Table::Permissions, "DELETE") => {
            (Edit::Revoke { from: Holder::Role(field("role")?), grant: grant(call)? }, "delete permission".into())
        }
        (_, method) => return Err(Kind::WrongMethod.because(format_args!("this route does not take {method}"))),
    };
    match access.edit(&call.actor(), &[edit]).await {
        Err(AccessError::NotFound(_)) if table == Table::Permissions && is_permitted(call)? => {
            return Err(
                Kind::Invalid.because("the permission is part of a wider grant: revoke that with `confluo user`")
            );
        }
        // In Nacos, deleting what is absent succeeds.
        Err(AccessError::NotFound(_)) if call.method() == "DELETE" => {}
        outcome => outcome?,
    }
    Ok(call.api.wrapped(None, format!("{done} ok!")))
}

fn grant(call: &Call<'_>) -> Result<Grant, Failure> {
    Ok(Grant::from_nacos(call.form.required("resource")?, call.form.required("action")?)?)
}

/// Whether the role's rows include the permission that the parameters name.
fn is_permitted(call: &Call<'_>) -> Result<bool, Failure> {
    let (directory, wanted) = (call.shared.access.directory(), grant(call)?.to_nacos());
    let grants = directory.roles.get(call.form.required("role")?).into_iter().flat_map(|role| &role.grants);
    Ok(grants.flat_map(Grant::to_nacos).any(|permission| wanted.contains(&permission)))
}

fn names(call: &Call<'_>, table: Table) -> Vec<String> {
    let directory = call.shared.access.directory();
    let (names, part): (Vec<&String>, _) = match table {
        Table::Users => (directory.users.keys().collect(), call.form.text("username")),
        Table::Roles | Table::Permissions => (directory.roles.keys().collect(), call.form.text("role")),
    };
    names.into_iter().filter(|name| name.contains(part)).cloned().collect()
}

fn page(call: &Call<'_>, table: Table) -> Answer {
    let is_blur = call.form.text("search") == "blur";
    let passes = |row: &Value, field| match (call.form.given(field), row[field].as_str()) {
        (Some(part), Some(name)) if is_blur => name.contains(part.trim_matches('*')),
        (Some(wanted), Some(name)) => name == wanted,
        _ => true,
    };
    let mut rows = rows(&call.shared.access.directory(), table);
    rows.retain(|row| passes(row, "username") && passes(row, "role"));
    let paging = call.paging(usize::MAX)?;
    Ok(call.api.result(paging.page(rows.len(), rows.into_iter().skip(paging.skip()).take(paging.size))))
}

fn rows(directory: &Directory, table: Table) -> Vec<Value> {
    let mut rows = Vec::new();
    match table {
        // Nacos shows the password's hash here.
        Table::Users => rows.extend(directory.users.keys().map(|name| json!({ "username": name, "password": null }))),
        Table::Roles => {
            for (name, user) in &directory.users {
                rows.extend(user.roles.iter().map(|role| json!({ "role": role, "username": name })));
            }
        }
        Table::Permissions => {
            for (name, role) in &directory.roles {
                let permissions = role.grants.iter().flat_map(Grant::to_nacos);
                rows.extend(
                    permissions
                        .map(|(resource, action)| json!({ "role": name, "resource": resource, "action": action })),
                );
            }
        }
    }
    rows
}
