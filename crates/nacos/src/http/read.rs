//! A client's read. Its headers and body are encoded once for each version of a configuration.

use ::http::{HeaderMap, Response, header};
use bytes::Bytes;
use compact_str::ToCompactString;
use confluo_core::access::Right;
use confluo_core::configs::{Client, Version};
use http_body_util::Full;
use jiff::fmt::rfc2822::DateTimePrinter;
use serde_json::{Value, json};

use super::call::Call;
use super::reply::{self, Answer, Api, JSON, Reply, TEXT, header_value};
use crate::failure::Kind;

/// A version keeps one encoding of each type, hence a type for each API.
struct Encoded<const API: u8> {
    headers: HeaderMap,
    body: Bytes,
}

pub(super) fn content(call: &Call<'_>) -> Answer {
    let key = call.key(Right::Read)?;
    let has_tags = call.api != Api::V3;
    let (address, id) = (call.claimed_address(), call.address.to_compact_string());
    let client =
        Client { address: &address, tag: call.tag().filter(|_| has_tags), instance: Some((call.application(), &id)) };
    // A tag in a header falls back to the formal version. One in a parameter does not.
    let wants_gray = has_tags && call.form.given("tag").is_some();
    let version = call.shared.configs.read(&key, client)?.filter(|version| !wants_gray || version.gray.is_some());
    Ok(match (call.api, version.as_deref()) {
        (Api::V1, Some(version)) => version.encoded(|| v1(version)).reply(),
        (Api::V2, Some(version)) => version.encoded(|| v2(version)).reply(),
        (Api::V3, Some(version)) => version.encoded(|| v3(version)).reply(),
        (Api::V3, None) => {
            let (_, code, title) = reply::classify(Kind::NotFound);
            reply::envelope(code, title, Value::Null)
        }
        (api, None) => api.refusal(&Kind::NotFound.because("config data not exist")),
    })
}

impl<const API: u8> Encoded<API> {
    fn reply(&self) -> Reply {
        let mut reply = Response::new(Full::new(self.body.clone()));
        *reply.headers_mut() = self.headers.clone();
        reply
    }
}

/// Always plain text, so that stored HTML never runs in a browser.
fn v1(version: &Version) -> Encoded<1> {
    Encoded { headers: described(TEXT, version), body: version.content.clone() }
}

fn v2(version: &Version) -> Encoded<2> {
    Encoded { headers: described(JSON, version), body: reply::envelope_text(0, "success", version.text()).into() }
}

fn v3(version: &Version) -> Encoded<3> {
    let data = json!({
        "resultCode": 200,
        "errorCode": 0,
        "message": null,
        "requestId": null,
        "content": version.text(),
        "encryptedDataKey": version.data_key.as_str(),
        "contentType": version.kind.name(),
        "md5": version.md5.as_str(),
        "lastModified": version.modified_ms,
        "tag": null,
        "beta": version.is_beta(),
        "success": true,
    });
    Encoded { headers: common(JSON), body: reply::envelope_text(0, "success", data).into() }
}

fn common(media: &'static str) -> HeaderMap {
    reply::body(media, Bytes::new()).into_parts().0.headers
}

fn described(media: &'static str, version: &Version) -> HeaderMap {
    let mut headers = common(media);
    headers.insert("config-type", header_value(version.kind.name()));
    headers.insert("content-md5", header_value(version.md5.as_str()));
    headers.insert("encrypted-data-key", header_value(&version.data_key));
    if let Ok(date) = DateTimePrinter::new().timestamp_to_rfc9110_string(&reply::timestamp(version.modified_ms)) {
        headers.insert(header::LAST_MODIFIED, header_value(&date));
    }
    if version.is_beta() {
        headers.insert("isbeta", header_value("true"));
    }
    if let Some(tag) = version.tag() {
        headers.insert("tag", header_value(tag));
    }
    headers
}
