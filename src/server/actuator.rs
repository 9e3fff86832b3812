//! Calls to the actuators of Spring instances.

use std::net::Ipv6Addr;
use std::sync::Arc;
use std::time::Duration;

use confluo_core::fleet::{Actuator, ActuatorSettings, Call, CallError, Contact, Inspection};
use reqwest::{Method, Response, StatusCode, header};
use secrecy::ExposeSecret;

use super::outbound::{self, Outbound};

/// A refresh returns once the instance has loaded and bound everything.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Actuators {
    outbound: Arc<Outbound>,
    settings: ActuatorSettings,
}

impl Actuators {
    pub(super) fn new(outbound: Arc<Outbound>, settings: ActuatorSettings) -> Self {
        Self { outbound, settings }
    }

    async fn call(&self, contact: &Contact, method: Method, route: &str) -> Result<Response, CallError> {
        let endpoint = self.settings.endpoint(&contact.application);
        let host =
            contact.address.parse::<Ipv6Addr>().map_or_else(|_| contact.address.to_string(), |it| format!("[{it}]"));
        let usual = || Some(endpoint?.url.as_ref()?.replace("{address}", &host));
        let base = contact.url.as_deref().map(str::to_owned).or_else(usual).unwrap_or_default();
        // With these, an instance could choose the route that its application's password is sent to.
        if base.contains(['?', '#', '@']) {
            return Err(CallError::Forbidden("its URL has a query, a fragment or a user".into()));
        }
        let timeout = if method == Method::POST { REFRESH_TIMEOUT } else { READ_TIMEOUT };
        let mut request = self.outbound.request(method, &format!("{}/{route}", base.trim_end_matches('/'))).await?;
        if let Some((user, endpoint)) = endpoint.and_then(|it| Some((it.username.as_ref()?, it))) {
            request = request.basic_auth(user, endpoint.password.as_ref().map(ExposeSecret::expose_secret));
        }
        outbound::send(request.header(header::CONTENT_TYPE, "application/json"), timeout).await
    }
}

impl Actuator for Actuators {
    fn refresh<'a>(&'a self, contact: &'a Contact) -> Call<'a, Result<(), CallError>> {
        Box::pin(async { outbound::body(self.call(contact, Method::POST, "refresh").await?).await.map(drop) })
    }

    fn inspect<'a>(&'a self, contact: &'a Contact) -> Call<'a, Result<Inspection, CallError>> {
        Box::pin(async {
            let body = outbound::body(self.call(contact, Method::GET, "env").await?).await?;
            confluo_spring::inspect(&body)
                .ok_or_else(|| CallError::Answered("something other than an environment".into()))
        })
    }

    fn health<'a>(&'a self, contact: &'a Contact) -> Call<'a, Result<bool, CallError>> {
        Box::pin(async {
            match self.call(contact, Method::GET, "health").await?.status() {
                StatusCode::OK => Ok(true),
                StatusCode::SERVICE_UNAVAILABLE => Ok(false),
                other => Err(CallError::Answered(other.to_string())),
            }
        })
    }
}
