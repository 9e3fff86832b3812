//! `/encrypt`, `/decrypt`, `/key` and `/encrypt/status`.

use confluo_cipher::{Error, split_prefixes};
use confluo_core::access::Caller;
use http::{HeaderMap, StatusCode};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::body::{self, RequestBody};
use crate::failure::Failure;
use crate::{JSON, Reply, Spring, TEXT, reply};

const MAX_BODY_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Encrypt,
    Decrypt,
    PublicKey,
    Status,
}

impl Spring {
    pub(crate) async fn cipher(
        &self,
        operation: Operation,
        headers: &HeaderMap,
        body: impl RequestBody,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        let allowed = if operation == Operation::Decrypt { caller.may_decrypt() } else { caller.may_encrypt() };
        if !allowed {
            return Err(Failure::denied(caller));
        }
        let keys = self.keys.clone();
        let outcome = match operation {
            Operation::Status if keys.has_key() => return Ok(reply(StatusCode::OK, JSON, r#"{"status":"OK"}"#)),
            Operation::PublicKey if keys.has_key() => match keys.public_key() {
                Some(key) => Ok(key),
                None => return Ok(refusal(StatusCode::NOT_FOUND, "NOT_FOUND", "No public key available")),
            },
            Operation::Status | Operation::PublicKey => Err(Error::NoKey),
            Operation::Encrypt | Operation::Decrypt => {
                let (body, encoding) = (receive(body).await?, Encoding::of(headers));
                let work = move || match operation {
                    Operation::Encrypt => keys.encrypt(&clear_text(body, encoding)),
                    _ => keys.decrypt(&cipher_text(&body, encoding)).map(|clear| clear.expose_secret().to_owned()),
                };
                tokio::task::spawn_blocking(work).await.map_err(Failure::broken)?
            }
        };
        Ok(match outcome {
            Ok(text) => reply(StatusCode::OK, TEXT, text),
            Err(Error::NoKey) => {
                refusal(StatusCode::NOT_FOUND, "NO_KEY", "No key was installed for encryption service")
            }
            Err(Error::Undecryptable) => {
                refusal(StatusCode::BAD_REQUEST, "INVALID", "Text not encrypted with this key")
            }
            Err(error @ Error::UnknownKey) => refusal(StatusCode::BAD_REQUEST, "BAD_REQUEST", &error.to_string()),
            Err(error @ Error::Unencryptable) => return Err(Failure::broken(error)),
        })
    }
}

fn refusal(status: StatusCode, code: &str, description: &str) -> Reply {
    reply(status, JSON, json!({ "status": code, "description": description }).to_string())
}

async fn receive(body: impl RequestBody) -> Result<String, Failure> {
    let bytes = body::receive(body, MAX_BODY_BYTES).await?;
    let text = String::from_utf8(bytes.into()).map_err(|_| Failure::bad_request("the body is not UTF-8"))?;
    if text.is_empty() { Err(Failure::bad_request("the body is empty")) } else { Ok(text) }
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Text,
    /// What `curl -d` and `curl --data-urlencode` both declare.
    Form,
}

impl Encoding {
    fn of(headers: &HeaderMap) -> Self {
        if body::is(headers, body::FORM) { Self::Form } else { Self::Text }
    }
}

/// A form is decoded only if it was encoded. `curl -d` declares a form and sends the text as it is, and decoding
/// that would turn the `+` of a Base64 secret into a space.
fn clear_text(body: String, encoding: Encoding) -> String {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_encoded = body.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~*+%".contains(&byte))
        && body.split('%').skip(1).all(is_escape);
    if encoding == Encoding::Form
        && is_encoded
        && let Ok(decoded) = percent_decode_str(&body.replace('+', " ")).decode_utf8()
    {
        return decoded.into_owned();
    }
    body
}

/// Cipher text has no spaces and a known length, so whatever a form did to it can be undone.
fn cipher_text(body: &str, encoding: Encoding) -> String {
    let decoded = if encoding == Encoding::Form { percent_decode_str(body).decode_utf8_lossy() } else { body.into() };
    let decoded = decoded.trim();
    let (prefixes, text) = split_prefixes(decoded.strip_prefix(confluo_cipher::MARKER).unwrap_or(decoded));
    let text = text.strip_suffix('=').filter(|_| text.len() % 2 == 1).unwrap_or(text);
    format!("{prefixes}{}", text.replace(' ', "+"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_does_not_alter_a_secret() {
        for (sent, meant) in [("a+b%21", "a b!"), ("ab+c/d==", "ab+c/d=="), ("abc=", "abc="), ("100%+x", "100%+x")] {
            assert_eq!(clear_text(sent.into(), Encoding::Form), meant);
            assert_eq!(clear_text(sent.into(), Encoding::Text), sent);
        }
    }

    #[test]
    fn cipher_text_survives_a_form() {
        for (sent, meant) in [("abcd=", "abcd"), ("a b%2Bc1==", "a+b+c1=="), ("%7Bkey%3Aa%7Dab\n", "{key:a}ab")] {
            assert_eq!(cipher_text(sent, Encoding::Form), meant);
        }
    }
}
