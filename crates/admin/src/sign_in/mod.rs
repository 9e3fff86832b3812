//! Signing in to the console: by a local password, an LDAP directory or an OpenID Connect provider.

pub(crate) mod cookie;
mod ldap;
pub(crate) mod oidc;
mod settings;

use axum::Json;
use axum::http::{HeaderMap, header};
use confluo_core::access::{self, Caller, Credentials, Right};

use self::cookie::SESSION;
pub use self::settings::Settings;
use crate::error::ApiError;
use crate::extract::{Body, User};
use crate::guard::Client;
use crate::openapi::Done;
use crate::wire::{Session, SignIn, SignInMethods};
use crate::{Parts, Routes, State};

/// Those that need no credentials.
pub(crate) fn open_routes() -> Routes {
    Routes::new().add("GET /sign-in", "List the ways to sign in", methods).add(
        "POST /sign-in",
        "Sign in with a password, and get a session cookie",
        sign_in,
    )
}

pub(crate) fn routes() -> Routes {
    Routes::new().add("GET /session", "Say who is calling", show).add("DELETE /session", "Sign out", sign_out)
}

async fn methods(parts: State) -> Json<SignInMethods> {
    let Settings { oidc, ldap, .. } = &parts.sign_in;
    Json(SignInMethods { oidc: oidc.as_ref().map(|oidc| oidc.title.clone()), ldap: ldap.is_some() })
}

async fn sign_in(
    Client(address): Client,
    parts: State,
    headers: HeaderMap,
    Body(SignIn { name, password }): Body<SignIn>,
) -> Result<(HeaderMap, Json<Session>), ApiError> {
    let access = &parts.access;
    // A local user's password is never sent to the directory.
    let (caller, method) =
        match parts.sign_in.ldap.as_ref().filter(|_| access.enabled() && !access.knows_password_of(&name)) {
            Some(directory) => {
                let vouched = access
                    .check_elsewhere((&name, &password), address, ldap::check(directory, &name, &password))
                    .await?;
                (access.welcome(&vouched, address).await.map_err(unwelcome)?, "ldap")
            }
            None => (
                access.authenticate(Credentials::Password { name: &name, password: &password }, address).await?,
                "password",
            ),
        };
    let lifetime = parts.sign_in.session_lifetime;
    let (text, session) = access.sign_in(caller, address, method, lifetime).await;
    // The page's own origin tells the truth also behind a proxy that ends TLS.
    let is_secure = parts.address.starts_with("https:")
        || headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    Ok((SESSION.set(&text, lifetime, is_secure), Json(shown(&parts, &session.caller, Some(&session)))))
}

fn unwelcome(error: access::AccessError) -> ApiError {
    match error {
        access::AccessError::Store(error) => error.into(),
        refusal => ApiError::forbidden(format_args!("{refusal}: ask an administrator")),
    }
}

async fn show(user: User, parts: State) -> Json<Session> {
    Json(shown(&parts, &user.caller, user.session.as_ref()))
}

async fn sign_out(user: User, parts: State) -> Result<(HeaderMap, Done), ApiError> {
    if let Some(session) = &user.session {
        parts.access.sign_out(session, &user.actor()).await?;
    }
    Ok((SESSION.clear(), Done))
}

fn shown(parts: &Parts, caller: &Caller, session: Option<&access::Session>) -> Session {
    let rights = Right::ALL.into_iter().filter(|right| caller.has_somewhere(*right));
    Session {
        user: caller.name().to_owned(),
        rights: rights.map(|right| right.word().to_owned()).collect(),
        csrf: session.map(|session| session.csrf.clone()),
        token: caller.token_name().map(str::to_owned),
        authentication: parts.access.enabled(),
    }
}
