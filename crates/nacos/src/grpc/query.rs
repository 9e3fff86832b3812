//! Answering a query. Each version's answer is encoded once and then shared.

use bytes::Bytes;
use confluo_core::access::{Caller, Right};
use confluo_core::configs::{Client, Configs, Key, Version};
use confluo_protocol::nacos::config::{ConfigQueryRequest, ConfigQueryResponse};
use confluo_protocol::nacos::{Payload, Reply, code};

use super::answer::Refusal;
use crate::write::authorize;

/// A version's whole response, with its gRPC prefix.
struct Encoded(Bytes);

/// A tag in the request takes the place of the connection's and, as in Nacos, never falls back to the formal version.
pub(super) fn query(
    configs: &Configs,
    caller: &Caller,
    client: Client<'_>,
    request: &ConfigQueryRequest,
) -> Result<Bytes, Refusal> {
    let key = Key::new(&request.tenant, &request.group, &request.data_id)?;
    authorize(caller, Right::Read, &key)?;
    let found = match request.tag.as_str() {
        "" => configs.read(&key, client)?,
        tag => configs.read(&key, Client { tag: Some(tag), ..client })?.filter(|version| version.gray.is_some()),
    };
    let version = found.ok_or_else(|| Refusal::new(code::NOT_FOUND, "config data not exist"))?;
    Ok(version.encoded(|| encode(&version)).0.clone())
}

fn encode(version: &Version) -> Encoded {
    let response = ConfigQueryResponse {
        content: Some(version.text().to_owned()),
        md5: version.md5.to_string(),
        content_type: version.kind.name().to_owned(),
        encrypted_data_key: Some(version.data_key.to_string()),
        last_modified: version.modified_ms.cast_signed(),
        beta: version.is_beta(),
    };
    Encoded(Payload::reply(&Reply::ok(response)).frame())
}
