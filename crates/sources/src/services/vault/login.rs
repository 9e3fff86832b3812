//! The ways to get a token.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::VaultSettings;
use super::session::{Api, Lease};
use crate::SettingsError;
use crate::keyed::Fault;
use crate::services::aws::Signer;

const STS: &str = "https://sts.amazonaws.com/";
const WHO_AM_I: &str = "Action=GetCallerIdentity&Version=2011-06-15";
const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct AppRole {
    app_role_path: Option<String>,
    role: Option<String>,
    role_id: Option<SecretString>,
    secret_id: Option<SecretString>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Kubernetes {
    kubernetes_path: Option<String>,
    role: String,
    service_account_token_file: Option<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct AwsIam {
    aws_path: Option<String>,
    role: Option<String>,
    server_name: Option<String>,
    endpoint_uri: Option<String>,
}

pub(super) enum Login {
    Token(SecretString),
    /// With the token that fetches or wraps an id that is not set, and what it wrapped, as that opens only once.
    AppRole(AppRole, Option<SecretString>, OnceCell<Value>),
    Kubernetes(Kubernetes),
    Certificate(String),
    AwsIam(AwsIam, Signer),
}

impl Login {
    /// `None` if callers bring their own tokens.
    pub(super) fn new(settings: &VaultSettings) -> Result<Option<Self>, SettingsError> {
        let VaultSettings { app_role, kubernetes, aws_iam, ssl, .. } = settings.clone();
        let token = settings.token.clone().filter(|token| !token.expose_secret().is_empty());
        let method = settings.authentication.as_deref().unwrap_or("TOKEN");
        let needs = |key| Err(SettingsError::new(key, format!("the login method {method} needs it")));
        Ok(Some(match method.to_ascii_uppercase().replace(['_', '-'], "").as_str() {
            "TOKEN" => return Ok(token.map(Self::Token)),
            "APPROLE" if app_role.role_id.is_none() && token.is_none() => return needs("app-role.role-id"),
            "APPROLE" => Self::AppRole(app_role, token, OnceCell::new()),
            "KUBERNETES" if kubernetes.role.is_empty() => return needs("kubernetes.role"),
            "KUBERNETES" => Self::Kubernetes(kubernetes),
            "CERT" if ssl.key_store.is_none() && ssl.certificate.is_none() => return needs("ssl.key-store"),
            "CERT" => Self::Certificate(ssl.cert_auth_path.unwrap_or("cert".into())),
            "AWSIAM" => {
                // `sts.REGION.amazonaws.com`, or else the global endpoint.
                let region = aws_iam.endpoint_uri.as_deref().and_then(|uri| uri.split('.').nth(1));
                let signer = Signer::new("sts", region.filter(|it| it.contains('-')).unwrap_or("us-east-1"));
                Self::AwsIam(aws_iam, signer)
            }
            _ => {
                let cause = format!("{method} is not supported; TOKEN, APPROLE, KUBERNETES, CERT and AWS_IAM are");
                return Err(SettingsError::new("authentication", cause));
            }
        }))
    }

    pub(super) fn gives_new_tokens(&self) -> bool {
        !matches!(self, Self::Token(_))
    }

    pub(super) async fn run(&self, api: &Api) -> Result<Lease, Fault> {
        let (mount, body) = match self {
            Self::Token(token) => {
                let found = match api.call("auth/token/lookup-self", Some(token.expose_secret()), None).await {
                    // A token without the default policy may not look at itself.
                    Err(Fault::Denied(_)) => Value::Null,
                    found => found?,
                };
                return Ok(Lease::new(token.clone(), &found["data"]["ttl"], &found["data"]["renewable"]));
            }
            Self::AppRole(settings, token, unwrapped) => {
                let token = token.as_ref().map(ExposeSecret::expose_secret);
                (settings.mount(), settings.ids(api, token, unwrapped).await?)
            }
            Self::Kubernetes(Kubernetes { kubernetes_path, role, service_account_token_file: file }) => {
                // Read anew for each login, since the platform replaces it.
                let file = file.clone().unwrap_or(SERVICE_ACCOUNT_TOKEN.into());
                let jwt =
                    std::fs::read_to_string(&file).map_err(|it| Fault::Other(format!("{}: {it}", file.display())))?;
                (kubernetes_path.as_deref().unwrap_or("kubernetes"), json!({ "role": role, "jwt": jwt.trim() }))
            }
            Self::Certificate(mount) => (mount.as_str(), json!({})),
            Self::AwsIam(settings, signer) => {
                (settings.aws_path.as_deref().unwrap_or("aws"), settings.proof(signer).await?)
            }
        };
        Lease::of(&api.call(&format!("auth/{mount}/login"), None, Some(body)).await?)
    }
}

impl AppRole {
    fn mount(&self) -> &str {
        self.app_role_path.as_deref().unwrap_or("approle")
    }

    async fn ids(&self, api: &Api, token: Option<&str>, unwrapped: &OnceCell<Value>) -> Result<Value, Fault> {
        let mut ids = json!({});
        for (field, set, call, body) in
            [("role_id", &self.role_id, "role-id", None), ("secret_id", &self.secret_id, "secret-id", Some(json!({})))]
        {
            ids[field] = match (set, token, &self.role) {
                (Some(id), ..) => id.expose_secret().into(),
                (None, None, _) => continue,
                (None, _, Some(role)) => {
                    api.call(&format!("auth/{}/role/{role}/{call}", self.mount()), token, body).await?["data"][field]
                        .take()
                }
                (None, _, None) => {
                    let unwrap = || api.call("sys/wrapping/unwrap", token, Some(json!({})));
                    unwrapped.get_or_try_init(unwrap).await?["data"][field].clone()
                }
            };
        }
        Ok(ids)
    }
}

impl AwsIam {
    /// A signed request that Vault sends to AWS to learn who we are.
    async fn proof(&self, signer: &Signer) -> Result<Value, Fault> {
        let url = self.endpoint_uri.as_deref().unwrap_or(STS);
        let request =
            http::Request::post(url).header("content-type", "application/x-www-form-urlencoded; charset=utf-8");
        let request = self.server_name.iter().fold(request, |it, name| it.header("x-vault-aws-iam-server-id", name));
        let signed = signer.sign(request, WHO_AM_I.as_bytes()).await?;
        let headers: BTreeMap<_, _> =
            signed.iter().map(|(name, value)| (name.as_str(), [value.to_str().ok()])).collect();
        Ok(json!({
            "role": self.role,
            "iam_http_request_method": "POST",
            "iam_request_url": BASE64_STANDARD.encode(url),
            "iam_request_body": BASE64_STANDARD.encode(WHO_AM_I),
            "iam_request_headers": BASE64_STANDARD.encode(json!(headers).to_string()),
        }))
    }
}
