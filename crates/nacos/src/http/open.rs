//! The routes that need no credentials: login and health probes.

use std::net::IpAddr;

use ::http::request::Parts;
use ::http::{Method, header};
use confluo_core::access::Credentials;
use serde_json::{Value, json};

use super::form::Form;
use super::reply::{self, Answer, Api, JSON, TEXT, header_value};
use super::route::Open;
use crate::Shared;
use crate::failure::Kind;

pub(super) async fn answer(
    shared: &Shared,
    api: Api,
    route: Open,
    head: &Parts,
    form: &Form<'_>,
    address: IpAddr,
) -> Answer {
    match route {
        Open::Login | Open::FirstAdministrator if head.method != Method::POST => {
            Err(Kind::WrongMethod.because("this route takes POST"))
        }
        Open::Login => log_in(shared, form, address).await,
        // In Nacos the first caller becomes the administrator. Here the first start made one.
        Open::FirstAdministrator => Ok(reply::envelope(409, "there is an administrator already", Value::Null)),
        Open::Ready(_) if *shared.stopping.borrow() => Err(Kind::Unavailable.because("the server is stopping")),
        Open::Alive(body) | Open::Ready(body) => Ok(reply::body(if body.starts_with('{') { JSON } else { TEXT }, body)),
        Open::Unknown => Ok(api.refusal(&Kind::NotFound.because("Confluo has no such route"))),
    }
}

async fn log_in(shared: &Shared, form: &Form<'_>, address: IpAddr) -> Answer {
    let (name, password) = (form.required("username")?, form.text("password"));
    let caller = shared.access.authenticate(Credentials::Password { name, password }, address).await?;
    let token = shared.access.token(&caller);
    let mut reply = reply::json(&json!({
        "accessToken": token.text,
        "tokenTtl": token.lifetime.as_secs(),
        "globalAdmin": caller.is_administrator(),
        "username": name,
    }));
    reply.headers_mut().insert(header::AUTHORIZATION, header_value(&format!("Bearer {}", token.text)));
    Ok(reply)
}
