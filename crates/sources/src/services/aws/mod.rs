//! S3, Parameter Store and Secrets Manager, and the signing and error codes that they share.

mod parameter_store;
mod s3;
mod secrets_manager;

use aws_lc_rs::digest::{SHA256, digest};
use http::{HeaderMap, Request};
use reqsign::aws::{DefaultSigner, default_signer};
use serde::de::DeserializeOwned;

pub use self::parameter_store::ParameterStoreSettings;
pub use self::s3::S3Settings;
pub use self::secrets_manager::SecretsManagerSettings;
use super::http::{Http, Reply, send};
use crate::SettingsError;
use crate::keyed::Fault;

/// Signs with the credentials that AWS's own tools would find.
pub(super) struct Signer(DefaultSigner);

impl Signer {
    pub(super) fn new(service: &str, region: &str) -> Self {
        Self(default_signer(reqsign::default_context(), service, region))
    }

    /// The request's headers with those that sign it.
    pub(super) async fn sign(&self, request: http::request::Builder, body: &[u8]) -> Result<HeaderMap, Fault> {
        let request = request.header("x-amz-content-sha256", hex::encode(digest(&SHA256, body)));
        let (mut parts, ()) = request.body(()).map_err(Fault::other)?.into_parts();
        self.0
            .sign(&mut parts, None)
            .await
            .map_err(|error| Fault::Other(format!("there are no AWS credentials: {error}")))?;
        Ok(parts.headers)
    }
}

struct Aws {
    http: Http,
    signer: Signer,
}

impl Aws {
    /// `host` gives what comes before the region in the service's own address.
    fn new(service: &str, region: Option<&str>, endpoint: Option<&str>, host: &str) -> Result<Self, SettingsError> {
        let variable = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok());
        let region =
            region.or(variable.as_deref()).ok_or_else(|| SettingsError::new("region", "set it, or AWS_REGION"))?;
        let own =
            format!("https://{host}.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" });
        Ok(Self { http: Http::plain("endpoint", endpoint.unwrap_or(&own))?, signer: Signer::new(service, region) })
    }

    /// Calls an operation of a JSON service. An error comes with its code.
    async fn call<T: DeserializeOwned>(&self, target: &str, input: &serde_json::Value) -> Result<T, (String, Fault)> {
        let (body, uncoded) = (input.to_string(), |fault| (String::new(), fault));
        let request = Request::post(self.http.url("")).header("content-type", "application/x-amz-json-1.1");
        let headers =
            self.signer.sign(request.header("x-amz-target", target), body.as_bytes()).await.map_err(uncoded)?;
        let reply = send(self.http.post("").headers(headers).body(body)).await.map_err(uncoded)?;
        if reply.status == 200 {
            return reply.json().map_err(uncoded);
        }
        let code = reply.said("/__type").rsplit('#').next().unwrap_or_default().to_owned();
        let fault = fault(&reply, &code, &(reply.said("/message") + &reply.said("/Message")));
        Err((code, fault))
    }
}

fn fault(reply: &Reply, code: &str, message: &str) -> Fault {
    // The message of a wrong signature can quote the session token.
    match code.trim_end_matches("Exception") {
        "ExpiredToken"
        | "InvalidToken"
        | "InvalidAccessKeyId"
        | "InvalidClientTokenId"
        | "UnrecognizedClient"
        | "InvalidSignature"
        | "SignatureDoesNotMatch"
        | "RequestExpired"
        | "RequestTimeTooSkewed" => Fault::Expired(403, code.into()),
        "AccessDenied" | "AllAccessDisabled" | "DecryptionFailure" => Fault::Denied(format!("{code}: {message}")),
        "Throttling" | "TooManyRequests" | "SlowDown" | "RequestLimitExceeded" => Fault::Throttled(code.into()),
        _ => reply.fault(format!("{code}: {message}")),
    }
}
