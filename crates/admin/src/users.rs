//! Users, roles and their grants.

use axum::Json;
use confluo_core::access::{self, Access, Edit, Grant, Holder, PasswordHash};
use secrecy::ExposeSecret;

use crate::error::ApiError;
use crate::extract::{Administrator, Body, Paging, Path};
use crate::openapi::{Created, Done};
use crate::wire::{NewUser, Page, Password, Role, RoleChange, User, UserChange};
use crate::{Routes, State};

/// The fewest characters in a password that somebody chose.
const MIN_PASSWORD: usize = 8;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /users", "List users", list_users)
        .add("POST /users", "Create a user", create_user)
        .add("GET /users/{name}", "Show a user", show_user)
        .add("PATCH /users/{name}", "Change a user's password, roles or grants", change_user)
        .add("DELETE /users/{name}", "Delete a user", delete_user)
        .add("GET /roles", "List roles", list_roles)
        .add("PATCH /roles/{name}", "Change a role's grants", change_role)
        .add("DELETE /roles/{name}", "Delete a role", delete_role)
}

async fn list_users(_: Administrator, parts: State, paging: Paging) -> Json<Page<User>> {
    Json(paging.cut(parts.access.directory().users.iter(), |(name, user)| shown(name, user)))
}

async fn show_user(_: Administrator, parts: State, Path(name): Path<String>) -> Result<Json<User>, ApiError> {
    find(&parts.access, &name).map(Json)
}

async fn create_user(
    Administrator(actor): Administrator,
    parts: State,
    Body(new): Body<NewUser>,
) -> Result<Created<User>, ApiError> {
    let (generated, password) = hash(&parts.access, new.password).await?;
    let mut edits = vec![Edit::CreateUser { name: new.name.clone(), password }];
    edits.extend(new.roles.into_iter().map(|role| Edit::Bind { user: new.name.clone(), role }));
    edits.extend(grant_edits(Holder::User(new.name.clone()), new.grants, Vec::new()));
    parts.access.edit(&actor, &edits).await?;
    Ok(Created(User { password: generated, ..find(&parts.access, &new.name)? }))
}

async fn change_user(
    Administrator(actor): Administrator,
    parts: State,
    Path(name): Path<String>,
    Body(change): Body<UserChange>,
) -> Result<Json<User>, ApiError> {
    let mut edits: Vec<_> = grant_edits(Holder::User(name.clone()), change.grant, change.revoke).collect();
    edits.extend(change.leave.into_iter().map(|role| Edit::Unbind { user: name.clone(), role }));
    edits.extend(change.join.into_iter().map(|role| Edit::Bind { user: name.clone(), role }));
    let mut generated = None;
    if let Some(password) = change.password {
        let (clear, password) = hash(&parts.access, password).await?;
        edits.push(Edit::SetPassword { name: name.clone(), password });
        generated = clear;
    }
    parts.access.edit(&actor, &edits).await?;
    Ok(Json(User { password: generated, ..find(&parts.access, &name)? }))
}

async fn delete_user(
    Administrator(actor): Administrator,
    parts: State,
    Path(name): Path<String>,
) -> Result<Done, ApiError> {
    parts.access.edit(&actor, &[Edit::DeleteUser { name }]).await?;
    Ok(Done)
}

async fn list_roles(_: Administrator, parts: State, paging: Paging) -> Json<Page<Role>> {
    Json(paging.cut(parts.access.directory().roles.iter(), |(name, role)| shown_role(name, role)))
}

/// `PATCH /roles/{name}`, which creates the role with its first grant.
async fn change_role(
    Administrator(actor): Administrator,
    parts: State,
    Path(name): Path<String>,
    Body(change): Body<RoleChange>,
) -> Result<Json<Role>, ApiError> {
    let edits: Vec<_> = grant_edits(Holder::Role(name.clone()), change.grant, change.revoke).collect();
    parts.access.edit(&actor, &edits).await?;
    let role = parts.access.directory().roles.get(&name).map(|role| shown_role(&name, role));
    role.map(Json).ok_or_else(|| ApiError::not_found(format_args!("role {name}")))
}

async fn delete_role(
    Administrator(actor): Administrator,
    parts: State,
    Path(name): Path<String>,
) -> Result<Done, ApiError> {
    parts.access.edit(&actor, &[Edit::DeleteRole { name }]).await?;
    Ok(Done)
}

fn grant_edits(holder: Holder, give: Vec<Grant>, take: Vec<Grant>) -> impl Iterator<Item = Edit> {
    let from = holder.clone();
    let revocations = take.into_iter().map(move |grant| Edit::Revoke { from: from.clone(), grant });
    revocations.chain(give.into_iter().map(move |grant| Edit::Grant { to: holder.clone(), grant }))
}

/// The hash, and the password itself if it was generated here.
async fn hash(access: &Access, password: Password) -> Result<(Option<String>, PasswordHash), ApiError> {
    match password {
        Password::Generate => {
            let (password, hash) = PasswordHash::generate();
            Ok((Some(password.expose_secret().to_owned()), hash))
        }
        Password::Text(text) if text.chars().count() < MIN_PASSWORD => {
            Err(ApiError::invalid(format_args!("a password has at least {MIN_PASSWORD} characters")))
        }
        Password::Text(text) => Ok((None, access.hash_password(&text).await?)),
        Password::Bcrypt(hash) => Ok((None, PasswordHash::from_bcrypt(&hash)?)),
    }
}

fn find(access: &Access, name: &str) -> Result<User, ApiError> {
    let user = access.directory().users.get(name).map(|user| shown(name, user));
    user.ok_or_else(|| ApiError::not_found(format_args!("user {name}")))
}

fn shown(name: &str, user: &access::User) -> User {
    let provider = user.identity.as_ref().map(|identity| identity.provider.clone());
    User { name: name.to_owned(), provider, roles: user.roles.clone(), grants: user.grants.clone(), password: None }
}

fn shown_role(name: &str, role: &access::Role) -> Role {
    Role { name: name.to_owned(), grants: role.grants.clone() }
}
