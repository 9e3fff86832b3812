//! OpenID Connect's code flow with PKCE.
//!
//! The server remembers nothing of an attempt. The browser holds one secret in a cookie, from which the state, the nonce
//! and the verifier follow, so any node can finish what another began.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use confluo_core::access::{Identity, Vouched};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use reqwest::{RequestBuilder, Url};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::cookie::{ATTEMPT, SESSION};
use super::settings::{Oidc, is_local, is_private};
use crate::State;
use crate::error::ApiError;
use crate::extract::Query;
use crate::guard::Client;

pub(crate) const START: &str = "/sign-in/oidc";
pub(crate) const CALLBACK: &str = "/sign-in/oidc/callback";
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(600);
const REDISCOVER_AFTER: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER: usize = 1 << 20;

type Claims = Map<String, Value>;
/// Kept, so that strangers cannot make the server call the provider at will.
pub(super) type Discovered = tokio::sync::Mutex<Option<(Instant, Provider)>>;

#[derive(Clone)]
pub(super) struct Provider {
    http: reqwest::Client,
    about: Metadata,
}

#[derive(Clone, Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

/// The cause goes to the log. The page learns only the kind.
#[derive(Debug)]
enum Failure {
    Refused(String),
    Unwelcome(String),
    Unavailable(String),
}

impl Failure {
    fn redirect(self, console: &str) -> Response {
        let (kind, cause) = match self {
            Self::Refused(cause) => ("refused", cause),
            Self::Unwelcome(cause) => ("unwelcome", cause),
            Self::Unavailable(cause) => ("unavailable", cause),
        };
        tracing::warn!(kind, cause, "a sign-in by OpenID Connect failed");
        (ATTEMPT.clear(), Redirect::to(&format!("{console}#/?failure={kind}"))).into_response()
    }
}

/// `GET /sign-in/oidc`: sends the browser to the provider.
pub(crate) async fn start(parts: State) -> Result<Response, ApiError> {
    let settings = parts.sign_in.oidc.as_ref().ok_or_else(|| ApiError::not_found("OpenID Connect provider"))?;
    let mut secret = [0; 32];
    aws_lc_rs::rand::fill(&mut secret).map_err(ApiError::internal)?;
    let secret = hex::encode(secret);
    let mut url = match discover(settings).await.and_then(|it| endpoint(&it.about.authorization_endpoint)) {
        Ok(url) => url,
        Err(failure) => return Ok(failure.redirect("../")),
    };
    let scopes =
        settings.scopes.iter().filter(|it| *it != "openid").fold("openid".to_owned(), |all, it| all + " " + it);
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", &settings.client_id),
        ("redirect_uri", &settings.redirect_uri),
        ("scope", &scopes),
        ("state", &derive(&secret, "state")),
        ("nonce", &derive(&secret, "nonce")),
        ("code_challenge", &derive(&derive(&secret, "verifier"), "")),
        ("code_challenge_method", "S256"),
    ]);
    Ok((ATTEMPT.set(&secret, ATTEMPT_LIFETIME, is_secure(settings)), Redirect::to(url.as_str())).into_response())
}

/// `GET /sign-in/oidc/callback`: where the provider sends it back.
pub(crate) async fn finish(
    Client(address): Client,
    parts: State,
    headers: HeaderMap,
    Query(answer): Query<HashMap<String, String>>,
) -> Result<Response, ApiError> {
    const CONSOLE: &str = "../../";
    let settings = parts.sign_in.oidc.as_ref().ok_or_else(|| ApiError::not_found("OpenID Connect provider"))?;
    let admit = async {
        let vouched = identify(settings, ATTEMPT.get(&headers), &answer).await?;
        parts.access.welcome(&vouched, address).await.map_err(|error| Failure::Unwelcome(error.to_string()))
    };
    let caller = match admit.await {
        Ok(caller) => caller,
        Err(failure) => return Ok(failure.redirect(CONSOLE)),
    };
    let lifetime = parts.sign_in.session_lifetime;
    let (text, _) = parts.access.sign_in(caller, address, "oidc", lifetime).await;
    let mut cookies = SESSION.set(&text, lifetime, is_secure(settings));
    for (name, value) in &ATTEMPT.clear() {
        cookies.append(name, value.clone());
    }
    Ok((cookies, Redirect::to(CONSOLE)).into_response())
}

async fn identify(settings: &Oidc, secret: Option<&str>, answer: &HashMap<String, String>) -> Result<Vouched, Failure> {
    let secret = secret.filter(|secret| answer.get("state") == Some(&derive(secret, "state")));
    let secret = secret.ok_or_else(|| Failure::Refused("this browser did not begin it, or took too long".into()))?;
    let Some(code) = answer.get("code") else {
        return Err(Failure::Refused(format!(
            "the provider answers {:.100}",
            answer.get("error").map_or("", String::as_str)
        )));
    };
    let provider = discover(settings).await?;
    let tokens: Tokens = fetch(exchange(settings, &provider, code, secret)?).await?;
    let keys: Value = fetch(provider.http.get(endpoint(&provider.about.jwks_uri)?)).await?;
    let mut claims = verify(settings, &tokens.id_token, &keys, &derive(secret, "nonce")).map_err(Failure::Refused)?;
    let is_whole = [&settings.name_claim, &settings.groups_claim].iter().all(|name| claim(&claims, name).is_some());
    if let Some(url) = provider.about.userinfo_endpoint.as_ref().filter(|_| !is_whole) {
        let more: Claims = fetch(provider.http.get(endpoint(url)?).bearer_auth(&tokens.access_token)).await?;
        if more.get("sub") != claims.get("sub") {
            return Err(Failure::Refused("the user info is somebody else's".into()));
        }
        claims = more.into_iter().chain(claims).collect();
    }
    vouch(settings, &claims)
}

fn exchange(
    settings: &Oidc,
    Provider { http, about }: &Provider,
    code: &str,
    secret: &str,
) -> Result<RequestBuilder, Failure> {
    let (request, verifier) = (http.post(endpoint(&about.token_endpoint)?), derive(secret, "verifier"));
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", code),
        ("redirect_uri", &settings.redirect_uri),
        ("code_verifier", &verifier),
    ];
    let methods = about.token_endpoint_auth_methods_supported.as_ref();
    let takes_basic = methods.is_none_or(|all| all.iter().any(|method| method == "client_secret_basic"));
    let client_secret = settings.client_secret.as_ref().map(ExposeSecret::expose_secret);
    if let Some(client_secret) = client_secret.filter(|_| takes_basic) {
        // RFC 6749 has both parts form-encoded before they are joined.
        let [id, secret] = [&settings.client_id, client_secret]
            .map(|it| String::from_iter(form_urlencoded::byte_serialize(it.as_bytes())));
        return Ok(request.basic_auth(id, Some(secret)).form(&form));
    }
    form.push(("client_id", &settings.client_id));
    form.extend(client_secret.map(|secret| ("client_secret", secret)));
    Ok(request.form(&form))
}

/// The claims of an ID token that one of the provider's `keys` has signed, for this client and this attempt.
fn verify(settings: &Oidc, token: &str, keys: &Value, nonce: &str) -> Result<Claims, String> {
    let header = jsonwebtoken::decode_header(token).map_err(|error| format!("the ID token is malformed: {error}"))?;
    let mut rules = Validation::new(header.alg);
    rules.set_issuer(&[&settings.issuer]);
    rules.set_audience(&[&settings.client_id]);
    rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    // One by one, since a set may also hold keys of kinds that are not understood here.
    let keys = keys["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
    let keys = keys
        .filter(|key| header.kid.is_none() || key.common.key_id == header.kid)
        .flat_map(|key| DecodingKey::from_jwk(&key));
    let mut outcome = Err("none of the provider's public keys fits the ID token".to_owned());
    for key in keys.filter(|key| key.family() == header.alg.family() && key.family() != AlgorithmFamily::Hmac) {
        outcome = outcome.or_else(|_| {
            jsonwebtoken::decode::<Claims>(token, &key, &rules)
                .map_err(|error| format!("the ID token is refused: {error}"))
        });
    }
    let claims = outcome?.claims;
    let is_ours = claims.get("nonce").is_some_and(|it| it == nonce)
        && claims.get("azp").is_none_or(|it| *it == *settings.client_id);
    if is_ours { Ok(claims) } else { Err("the ID token is for another attempt or client".into()) }
}

fn vouch(settings: &Oidc, claims: &Claims) -> Result<Vouched, Failure> {
    let text = |name: &str| {
        let text = claim(claims, name).and_then(Value::as_str).map(str::to_owned);
        text.ok_or_else(|| Failure::Unwelcome(format!("the provider gives no claim {name}")))
    };
    if settings.name_claim == "email" && claims.get("email_verified").is_some_and(|it| it != true && it != "true") {
        return Err(Failure::Unwelcome("the address is not verified".into()));
    }
    let groups = claim(claims, &settings.groups_claim).unwrap_or(&Value::Null);
    let is_in =
        |wanted: &str| groups == wanted || groups.as_array().is_some_and(|all| all.iter().any(|it| it == wanted));
    let identity = Identity { provider: "oidc".into(), subject: format!("{} {}", settings.issuer, text("sub")?) };
    Ok(settings.roles.vouch(text(&settings.name_claim)?, identity, is_in))
}

/// By its whole name, or else by a dotted path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims
        .get(name)
        .or_else(|| name.split_once('.').and_then(|(first, rest)| claim(claims.get(first)?.as_object()?, rest)))
}

async fn discover(settings: &Oidc) -> Result<Provider, Failure> {
    if let Some((_, known)) =
        settings.discovered.lock().await.as_ref().filter(|(at, _)| at.elapsed() < REDISCOVER_AFTER)
    {
        return Ok(known.clone());
    }
    let url = endpoint(&format!("{}/.well-known/openid-configuration", settings.issuer.trim_end_matches('/')))?;
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    let builder = if is_local(&url) { builder.no_proxy() } else { builder };
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    let http = builder.build().map_err(unavailable)?;
    let about: Metadata = fetch(http.get(url)).await?;
    if about.issuer != settings.issuer {
        return Err(Failure::Unavailable(format!(
            "the provider's issuer is {:.200}, and not what is set",
            about.issuer
        )));
    }
    Ok(settings.discovered.lock().await.insert((Instant::now(), Provider { http, about })).1.clone())
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    let (mut response, mut body) = (request.send().await.map_err(unavailable)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(unavailable)?.filter(|_| body.len() < MAX_ANSWER) {
        body.extend(chunk);
    }
    let (status, path) = (response.status(), response.url().path());
    if !status.is_success() {
        let error = serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"].to_string();
        let kind = if status == 400 { Failure::Refused } else { Failure::Unavailable };
        return Err(kind(format!("{path} answers {status} with the error {error:.100}")));
    }
    // The parser's own message could quote a token.
    serde_json::from_slice(&body)
        .map_err(|_| Failure::Unavailable(format!("{path} does not answer as OpenID Connect has it")))
}

fn endpoint(text: &str) -> Result<Url, Failure> {
    Url::parse(text)
        .ok()
        .filter(is_private)
        .ok_or_else(|| Failure::Unavailable(format!("{text:.200} is not an https URL")))
}

fn unavailable(error: reqwest::Error) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Failure::Unavailable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

fn derive(secret: &str, purpose: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, format!("{secret}{purpose}").as_bytes()))
}

fn is_secure(settings: &Oidc) -> bool {
    settings.redirect_uri.starts_with("https:")
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    /// A sound provider never makes these tokens, so they are made here.
    #[test]
    fn an_id_token_counts_only_if_all_of_it_fits() {
        let settings = Oidc { issuer: "https://id.test".into(), client_id: "confluo".into(), ..Oidc::default() };
        let [key, stranger] = [(); 2].map(|()| Ed25519KeyPair::generate().unwrap());
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let keys = json!({"keys": [{"kty": "unheard of"}, {"kty": "OKP", "crv": "Ed25519", "x": encode(key.public_key().as_ref())}]});
        let check = |algorithm: &str, signer: &Ed25519KeyPair, name: &str, value: Value| {
            let mut claims =
                json!({"iss": "https://id.test", "aud": "confluo", "sub": "1", "nonce": "n", "exp": u32::MAX});
            claims[name] = value;
            let message = [json!({"alg": algorithm}), claims].map(|part| encode(part.to_string().as_bytes())).join(".");
            verify(&settings, &format!("{message}.{}", encode(signer.sign(message.as_bytes()).as_ref())), &keys, "n")
                .is_ok()
        };
        assert!(check("EdDSA", &key, "azp", json!("confluo")));
        for (name, value) in
            [("iss", json!("https://other.test")), ("aud", json!("other")), ("azp", json!("other")), ("exp", json!(1))]
        {
            assert!(!check("EdDSA", &key, name, value), "{name}");
        }
        for name in ["iss", "aud", "sub", "nonce", "exp"] {
            assert!(!check("EdDSA", &key, name, Value::Null), "{name}");
        }
        for (algorithm, signer, nonce) in
            [("EdDSA", &key, "other"), ("EdDSA", &stranger, "n"), ("none", &key, "n"), ("HS256", &key, "n")]
        {
            assert!(!check(algorithm, signer, "nonce", json!(nonce)), "{algorithm} {nonce}");
        }
    }
}
