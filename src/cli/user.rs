//! `confluo user`

use std::collections::BTreeSet;
use std::io;
use std::process::ExitCode;

use confluo_admin::wire::{self, NewUser, Password, Role, RoleChange, UserChange};
use confluo_core::access::Grant;
use reqwest::Method;
use serde_json::json;

use super::client::{Client, Connection};
use super::error::CliError;
use super::output;

const GRANTS: &str = "A grant is rights (read, write, decrypt, administer) and a scope, in quotes.

Examples:
  confluo user add pay --grant 'read app=pay'
  confluo user grant pay 'read app=pay profile=eu label=main file=nginx.conf'
  confluo user role grant developers 'read,write namespace=dev group=DEFAULT_GROUP data=pay*'";

/// Manage users, roles and grants
#[derive(clap::Args)]
#[command(after_help = GRANTS)]
pub(crate) struct User {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the users
    List,
    /// Create a user, and print the generated password
    #[command(after_help = GRANTS)]
    Add {
        name: String,
        /// A grant to give; may be repeated
        #[arg(long = "grant", value_name = "GRANT")]
        grants: Vec<Grant>,
        /// A role to give; may be repeated
        #[arg(long = "role", value_name = "ROLE")]
        roles: Vec<String>,
        #[command(flatten)]
        password: PasswordSource,
    },
    /// Give a user a new password, which ends their tokens and listens
    Passwd {
        name: String,
        #[command(flatten)]
        password: PasswordSource,
    },
    /// Delete a user
    Delete { name: String },
    /// Give grants to a user
    Grant(Grants),
    /// Take grants from a user
    Revoke(Grants),
    /// Give roles to a user
    Join(Roles),
    /// Take roles from a user
    Leave(Roles),
    /// Manage roles
    #[command(subcommand)]
    Role(RoleAction),
}

#[derive(clap::Subcommand)]
enum RoleAction {
    /// List the roles
    List,
    /// Give grants to a role, creating it if need be
    Grant(Grants),
    /// Take grants from a role
    Revoke(Grants),
    /// Delete a role, and take it from its users
    Delete { name: String },
}

#[derive(clap::Args)]
#[command(after_help = GRANTS)]
struct Grants {
    name: String,
    #[arg(required = true)]
    grants: Vec<Grant>,
}

#[derive(clap::Args)]
struct Roles {
    name: String,
    #[arg(required = true)]
    roles: Vec<String>,
}

#[derive(clap::Args)]
struct PasswordSource {
    /// Read the password from the first line of standard input instead of generating one
    #[arg(long)]
    password_stdin: bool,
}

impl PasswordSource {
    fn read(&self) -> Result<Password, CliError> {
        if !self.password_stdin {
            return Ok(Password::Generate);
        }
        let line = io::stdin().lines().next().unwrap_or(Ok(String::new()));
        let line = line.map_err(|error| CliError::new(format_args!("cannot read the password: {error}")))?;
        Ok(Password::Text(line.trim_start_matches('\u{feff}').to_owned()))
    }
}

impl User {
    pub(crate) fn run(self) -> Result<ExitCode, CliError> {
        let session = Session { client: self.connection.client()?, json: self.connection.json };
        let nothing = UserChange::default();
        match self.action {
            Action::List => session.list_users(),
            Action::Add { name, grants, roles, password } => {
                let new = NewUser { name, password: password.read()?, roles, grants };
                session.show_user(&session.client.send(Method::POST, &["users"], &new)?)
            }
            Action::Passwd { name, password } => {
                session.change_user(&name, UserChange { password: Some(password.read()?), ..nothing })
            }
            Action::Delete { name } => session.delete("users", &name),
            Action::Grant(Grants { name, grants }) => {
                session.change_user(&name, UserChange { grant: grants, ..nothing })
            }
            Action::Revoke(Grants { name, grants }) => {
                session.change_user(&name, UserChange { revoke: grants, ..nothing })
            }
            Action::Join(Roles { name, roles }) => session.change_user(&name, UserChange { join: roles, ..nothing }),
            Action::Leave(Roles { name, roles }) => session.change_user(&name, UserChange { leave: roles, ..nothing }),
            Action::Role(RoleAction::List) => session.list_roles(),
            Action::Role(RoleAction::Grant(Grants { name, grants })) => session.change_role(&name, grants, Vec::new()),
            Action::Role(RoleAction::Revoke(Grants { name, grants })) => session.change_role(&name, Vec::new(), grants),
            Action::Role(RoleAction::Delete { name }) => session.delete("roles", &name),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

struct Session {
    client: Client,
    json: bool,
}

impl Session {
    fn list_users(&self) -> Result<(), CliError> {
        let users: Vec<wire::User> = self.client.list(&["users"], &(), usize::MAX)?;
        if self.json { output::json(&users) } else { user_table(&users) }
    }

    fn change_user(&self, name: &str, change: UserChange) -> Result<(), CliError> {
        self.show_user(&self.client.send(Method::PATCH, &["users", name], &change)?)
    }

    fn show_user(&self, user: &wire::User) -> Result<(), CliError> {
        if self.json {
            return output::json(user);
        }
        user_table([user])?;
        user.password
            .as_ref()
            .map_or(Ok(()), |password| output::text(&format!("\nPassword, shown only now: {password}\n")))
    }

    fn list_roles(&self) -> Result<(), CliError> {
        let roles: Vec<Role> = self.client.list(&["roles"], &(), usize::MAX)?;
        if self.json { output::json(&roles) } else { role_table(&roles) }
    }

    fn change_role(&self, name: &str, grant: Vec<Grant>, revoke: Vec<Grant>) -> Result<(), CliError> {
        let role: Role = self.client.send(Method::PATCH, &["roles", name], &RoleChange { grant, revoke })?;
        if self.json { output::json(&role) } else { role_table([&role]) }
    }

    fn delete(&self, collection: &str, name: &str) -> Result<(), CliError> {
        self.client.run(self.client.request(Method::DELETE, &[collection, name]))?;
        output::outcome(self.json, &json!({ "deleted": name }), &format!("Deleted {name}"))
    }
}

fn user_table<'a>(users: impl IntoIterator<Item = &'a wire::User>) -> Result<(), CliError> {
    let row = |user: &wire::User| [user.name.clone(), joined(&user.roles, ","), joined(&user.grants, "; ")];
    output::table(["USER", "ROLES", "GRANTS"], users.into_iter().map(row))
}

fn role_table<'a>(roles: impl IntoIterator<Item = &'a Role>) -> Result<(), CliError> {
    output::table(["ROLE", "GRANTS"], roles.into_iter().map(|role| [role.name.clone(), joined(&role.grants, "; ")]))
}

fn joined(items: &BTreeSet<impl ToString>, separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}
