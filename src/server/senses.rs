//! What rollouts need from the network: probes, Prometheus, and the webhook that hears of decisions.

use std::sync::Arc;
use std::time::Duration;

use confluo_core::fleet::{Call, CallError};
use confluo_core::rollout::{Decision, Senses, Unit};
use reqwest::{Method, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::outbound::{self, Clients, Outbound};
use crate::settings::{RolloutSettings, Service};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Decisions that wait for the webhook. More are dropped; the audit trail has them all.
const BACKLOG: usize = 1000;
const WEBHOOK_PAUSES: [u64; 4] = [0, 1, 5, 30];

pub(super) struct Network {
    outbound: Arc<Outbound>,
    clients: Arc<Clients>,
    prometheus: Service,
    decisions: Option<mpsc::Sender<Value>>,
}

impl Network {
    pub(super) fn start(outbound: Arc<Outbound>, settings: &RolloutSettings) -> Self {
        let clients = Arc::new(Clients::default());
        let decisions = settings.webhook.url.is_some().then(|| {
            let (decisions, waiting) = mpsc::channel(BACKLOG);
            tokio::spawn(pass_on(waiting, clients.clone(), settings.webhook.clone()));
            decisions
        });
        Self { outbound, clients, prometheus: settings.prometheus.clone(), decisions }
    }
}

fn post(clients: &Clients, service: &Service, path: &[&str]) -> Result<RequestBuilder, CallError> {
    let unset = || CallError::Forbidden("confluo.rollout.prometheus.url is not set".into());
    let mut url = service.url.clone().ok_or_else(unset)?.0;
    if !path.is_empty() {
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
    }
    let request = clients.request(Method::POST, url)?;
    Ok(service.token.iter().fold(request, |request, token| request.bearer_auth(token.expose_secret())))
}

/// One at a time, so that they arrive in order.
async fn pass_on(mut decisions: mpsc::Receiver<Value>, clients: Arc<Clients>, webhook: Service) {
    while let Some(decision) = decisions.recv().await {
        for pause in WEBHOOK_PAUSES {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            let send = async {
                outbound::body(outbound::send(post(&clients, &webhook, &[])?.json(&decision), TIMEOUT).await?).await
            };
            let Err(error) = send.await else { break };
            tracing::warn!(%error, "the webhook has not taken a decision");
        }
    }
}

impl Senses for Network {
    fn probe<'a>(&'a self, url: &'a str) -> Call<'a, Result<bool, String>> {
        let probe = async {
            match outbound::send(self.outbound.request(Method::GET, url).await?, TIMEOUT).await?.status() {
                status if status.is_success() || status.is_server_error() => Ok(status.is_success()),
                // A wrong path or a missing password says nothing about the change.
                other => Err(CallError::Answered(other.to_string())),
            }
        };
        Box::pin(async { probe.await.map_err(|error: CallError| error.to_string()) })
    }

    fn query<'a>(&'a self, query: &'a str) -> Call<'a, Result<Option<f64>, String>> {
        let ask = async move {
            let request = post(&self.clients, &self.prometheus, &["api", "v1", "query"])?.form(&[("query", query)]);
            let body = outbound::body(outbound::send(request, TIMEOUT).await?).await?;
            highest(&body).ok_or_else(|| CallError::Answered("something other than a vector or a scalar".into()))
        };
        Box::pin(async { ask.await.map_err(|error| error.to_string()) })
    }

    fn announce(&self, unit: &Unit, decision: &Decision) {
        let text = format!("{unit}: {} {}: {}", decision.action, decision.version, decision.reason);
        let message = json!({ "text": text, "unit": unit, "decision": decision });
        if self.decisions.as_ref().is_some_and(|decisions| decisions.try_send(message).is_err()) {
            tracing::warn!(%unit, "a decision is not sent, as too many wait for the webhook");
        }
    }
}

/// The highest number in Prometheus's answer to an instant query. Each is a time and a string.
fn highest(body: &[u8]) -> Option<Option<f64>> {
    let data = serde_json::from_slice::<Value>(body).ok()?["data"].take();
    let number = |sample: &Value| sample[1].as_str()?.parse::<f64>().ok();
    match data["resultType"].as_str()? {
        "scalar" => Some(number(&data["result"])),
        "vector" => Some(data["result"].as_array()?.iter().filter_map(|it| number(&it["value"])).reduce(f64::max)),
        _ => None,
    }
}
