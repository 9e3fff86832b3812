//! API tokens. A user manages their own, and an administrator can list and revoke anybody's.

use std::time::Duration;

use axum::Json;
use confluo_core::access::{ApiToken, Edit};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;

use crate::error::ApiError;
use crate::extract::{Body, Paging, Path, Query, User};
use crate::openapi::{Created, Done};
use crate::wire::{NewToken, Page, Token};
use crate::{Parts, Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .add("GET /tokens", "List API tokens", list)
        .add("POST /tokens", "Make an API token; a token cannot make another", create)
        .add("DELETE /tokens/{name}", "Revoke an API token", revoke)
}

#[derive(Deserialize, JsonSchema)]
struct Whose {
    /// Another user, for administrators.
    user: Option<String>,
}

impl Whose {
    /// A token short of `administer` may touch only itself, which is the one `named`.
    fn owner(self, User { caller, .. }: &User, parts: &Parts, named: Option<&str>) -> Result<String, ApiError> {
        let owner = self.user.unwrap_or_else(|| caller.name().to_owned());
        let is_own = parts.access.is_stored_user(caller) || named.is_some() && named == caller.token_name();
        match caller.is_administrator() || is_own && owner == caller.name() {
            true => Ok(owner),
            false => Err(ApiError::forbidden(format_args!("these credentials may not manage the tokens of {owner}"))),
        }
    }
}

async fn list(
    user: User,
    parts: State,
    paging: Paging,
    Query(whose): Query<Whose>,
) -> Result<Json<Page<Token>>, ApiError> {
    let owner = whose.owner(&user, &parts, None)?;
    let tokens = parts.access.directory().users.get(&owner).map(|user| user.tokens.clone()).unwrap_or_default();
    Ok(Json(paging.cut(tokens.into_iter(), |(name, token)| shown(name, token))))
}

async fn create(user: User, parts: State, Body(new): Body<NewToken>) -> Result<Created<Token>, ApiError> {
    if user.caller.token_name().is_some() {
        return Err(ApiError::forbidden("a token cannot make another: use a password, or the console"));
    }
    let lifetime = Duration::from_secs(new.seconds);
    let (text, token) = parts.access.create_token(&user.caller, &user.actor(), &new.name, new.grants, lifetime).await?;
    Ok(Created(Token { token: Some(text.expose_secret().to_owned()), ..shown(new.name, token) }))
}

async fn revoke(
    user: User,
    parts: State,
    Path(name): Path<String>,
    Query(whose): Query<Whose>,
) -> Result<Done, ApiError> {
    let owner = whose.owner(&user, &parts, Some(&name))?;
    parts.access.edit(&user.actor(), &[Edit::RevokeToken { user: owner, name }]).await?;
    Ok(Done)
}

fn shown(name: String, ApiToken { grants, created_ms, expires_ms, .. }: ApiToken) -> Token {
    Token { name, grants, created_ms, expires_ms, token: None }
}
