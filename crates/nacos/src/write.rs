//! Publishing and removing, which are the same over gRPC and HTTP.

use std::net::IpAddr;

use confluo_core::access::{Caller, Right};
use confluo_core::configs::{self, Condition, Edit, Gray, Key, Metadata, Publish};
use confluo_protocol::nacos::config::{ConfigPublishRequest, ConfigRemoveRequest};

use crate::Shared;
use crate::failure::{Failure, Kind};

/// The name of the gray release that `betaIps` makes.
pub(crate) const BETA: &str = "beta";

pub(crate) fn may(caller: &Caller, right: Right, key: &Key) -> bool {
    caller.may(right, key.namespace(), key.group(), key.data_id())
}

pub(crate) fn authorize(caller: &Caller, right: Right, key: &Key) -> Result<(), Failure> {
    if may(caller, right, key) {
        return Ok(());
    }
    let verb = if right == Right::Read { "read" } else { "write" };
    Err(Kind::Denied.because(format_args!("user {} may not {verb} {key}", caller.name())))
}

impl Shared {
    pub(crate) async fn publish(
        &self,
        caller: &Caller,
        address: IpAddr,
        request: ConfigPublishRequest,
    ) -> Result<(), Failure> {
        let key = Key::new(&request.tenant, &request.group, &request.data_id)?;
        authorize(caller, Right::Write, &key)?;
        let more = request.addition_map;
        let beta = given(more.beta_ips).map(|addresses| Gray::Beta(addresses.into()));
        let publish = Publish {
            kind: configs::Kind::from_name(&more.kind),
            data_key: more.encrypted_data_key,
            metadata: Metadata {
                app: given(more.app_name),
                description: given(more.desc),
                tags: given(more.config_tags),
                usage: given(more.usage),
                effect: given(more.effect),
                schema: given(more.schema),
            },
            gray: beta.or_else(|| given(more.tag).map(|tag| Gray::Tag(tag.into()))),
            condition: given(request.cas_md5).map_or(Condition::Always, Condition::Md5),
            ..Publish::new(key, request.content)
        };
        self.configs.publish(publish, &caller.at(address)).await?;
        Ok(())
    }

    /// Removes a configuration, or with a tag only that gray release. What is absent counts as removed.
    pub(crate) async fn remove(
        &self,
        caller: &Caller,
        address: IpAddr,
        request: ConfigRemoveRequest,
    ) -> Result<(), Failure> {
        let key = Key::new(&request.tenant, &request.group, &request.data_id)?;
        authorize(caller, Right::Write, &key)?;
        let edit = match given(request.tag) {
            None => Edit::Remove(key),
            // Nacos 2 takes the tag, and Nacos 3 the name of the gray release.
            Some(tag) => {
                let tagged = Gray::Tag(tag.as_str().into()).name().to_string();
                let is_tag = self.configs.get(&key)?.is_some_and(|config| config.gray(&tagged).is_some());
                Edit::StopGray(key, if is_tag { tagged } else { tag })
            }
        };
        self.configs.write(vec![edit], &caller.at(address)).await?;
        Ok(())
    }
}

/// Clients send a blank for what they leave out.
fn given(text: String) -> Option<String> {
    (!text.trim().is_empty()).then_some(text)
}
