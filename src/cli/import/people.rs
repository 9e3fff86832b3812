//! Reads the users, roles and permissions of a running Nacos.

use confluo_admin::wire::{NewUser, Password, Remark};
use confluo_core::access::{ADMIN_ROLE, Grant, PasswordHash};
use serde::Deserialize;

use super::Cargo;
use super::remote::{Remote, Route};
use crate::cli::error::CliError;

const USERS: Route = Route { v1: "v1/auth/users", v3: "v3/auth/user/list" };
const ROLES: Route = Route { v1: "v1/auth/roles", v3: "v3/auth/role/list" };
const PERMISSIONS: Route = Route { v1: "v1/auth/permissions", v3: "v3/auth/permission/list" };
/// The name and the password of the administrator that older releases ship with.
const SHIPPED: &str = "nacos";

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct User {
    username: String,
    password: Option<String>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Binding {
    username: String,
    role: String,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Permission {
    role: String,
    resource: String,
    action: String,
}

pub(super) fn read(remote: &Remote, cargo: &mut Cargo) -> Result<(), CliError> {
    let Some(users) = remote.list::<User>(USERS, &[])? else {
        cargo.flawed.push(Remark { name: "users".into(), reason: "this Nacos does not list them".into() });
        return Ok(());
    };
    let bindings = remote.list::<Binding>(ROLES, &[])?.ok_or_else(|| remote.lacks("list of roles"))?;
    let permissions =
        remote.list::<Permission>(PERMISSIONS, &[])?.ok_or_else(|| remote.lacks("list of permissions"))?;

    for Permission { role, resource, action } in
        permissions.into_iter().filter(|permission| permission.role != ADMIN_ROLE)
    {
        match Grant::from_nacos(&resource, &action) {
            Ok(grant) => drop(cargo.roles.entry(role).or_default().insert(grant)),
            Err(error) => {
                cargo.refused.push(Remark { name: format!("a permission of role {role}"), reason: error.to_string() })
            }
        }
    }
    // A role without permissions is compared too, or its users would gain those of a local role of the same name.
    for binding in bindings.iter().filter(|binding| binding.role != ADMIN_ROLE) {
        cargo.roles.entry(binding.role.clone()).or_default();
    }
    for User { username: name, password } in users {
        let hash = password.unwrap_or_default();
        let problem = match PasswordHash::from_bcrypt(&hash) {
            Err(_) => Some("Nacos does not give a usable hash of the password"),
            Ok(hash) if name == SHIPPED && hash.verifies(SHIPPED) => {
                Some("the password is the one that Nacos ships with")
            }
            Ok(_) => None,
        };
        cargo.flawed.extend(problem.map(|problem| Remark {
            name: format!("user {name}"),
            reason: format!("{problem}: set one with `confluo user passwd {name}`"),
        }));
        let roles =
            bindings.iter().filter(|binding| binding.username == name).map(|binding| binding.role.clone()).collect();
        let password = if problem.is_some() { Password::Generate } else { Password::Bcrypt(hash) };
        cargo.users.push(NewUser { name, password, roles, grants: Vec::new() });
    }
    Ok(())
}
