//! `/actuator/health`, for the probes that were pointed at the old server. Like upstream's, it needs no password.

use std::net::IpAddr;

use confluo_core::access::AuthError;
use confluo_core::views::{View, ViewError};
use confluo_sources::{Coordinates, SourceError};
use http::StatusCode;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::settings::HealthCheck;
use crate::{JSON, Reply, Spring, reply};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Probe {
    /// Looks configuration up.
    Sources,
    /// Liveness and readiness. The port opens only once the server is ready.
    Process,
}

impl Probe {
    /// `rest` is what follows `/actuator/health`.
    pub(crate) fn at(rest: &str) -> Option<Self> {
        match rest {
            "" => Some(Self::Sources),
            "/liveness" | "/readiness" => Some(Self::Process),
            _ => None,
        }
    }
}

impl Spring {
    pub(crate) async fn health(&self, probe: Probe, client: IpAddr) -> Result<Reply, Failure> {
        if !self.access.network().admits(client) {
            return Err(AuthError::Address.into());
        }
        let settings = &self.settings.health;
        if probe == Probe::Process || !settings.enabled {
            return Ok(reply(StatusCode::OK, JSON, r#"{"status":"UP"}"#));
        }
        let (is_up, details) = match self.look_up().await {
            Ok(found) => {
                let has_sources = found.iter().any(|lookup| lookup.get("sources").is_some());
                (
                    has_sources || settings.accept_empty.unwrap_or(self.settings.accept_empty),
                    json!({ "repositories": found }),
                )
            }
            Err(error) => (false, json!({ "error": error.to_string() })),
        };
        let status = if is_up { "UP" } else { &settings.down_health_status };
        let mut body = json!({ "groups": ["liveness", "readiness"], "status": status });
        if self.settings.health_details {
            body["components"] = json!({ "configServer": { "status": status, "details": details } });
        }
        let is_down = matches!(status, "DOWN" | "OUT_OF_SERVICE");
        Ok(reply(if is_down { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }, JSON, body.to_string()))
    }

    async fn look_up(&self) -> Result<Vec<Value>, ViewError> {
        let (checks, default) = (&self.settings.health.repositories, HealthCheck::default());
        let mut wanted: Vec<_> = checks.iter().map(|(name, check)| (name.as_str(), check)).collect();
        wanted.extend(checks.is_empty().then_some(("app", &default)));
        let mut found = Vec::new();
        for (name, check) in wanted {
            let at = Coordinates::new(
                check.name.as_deref().unwrap_or(name),
                check.profiles.as_deref().unwrap_or("default"),
                check.label.clone(),
            );
            let mut lookup = json!({ "name": at.name, "profiles": [at.profiles], "label": at.label });
            let names = |view: &mut View<'_>| {
                Ok::<Vec<_>, ViewError>(view.layers()?.iter().map(confluo_core::views::Layer::name).collect())
            };
            match self.views.read(at, None, names).await {
                // The server has no token of its own to look with.
                Err(ViewError::Source(SourceError::TokenMissing(_))) => {}
                Err(error) => return Err(error),
                Ok(answer) if answer.content.is_empty() => {}
                Ok(answer) => lookup["sources"] = json!(answer.content),
            }
            found.push(lookup);
        }
        Ok(found)
    }
}
