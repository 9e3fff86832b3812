//! Finding configurations. Rights apply before paging, so that not even a count shows what the caller may not read.

use std::collections::HashSet;
use std::sync::Arc;

use confluo_core::access::Right;
use confluo_core::archive::MAX_EXPANDED;
use confluo_core::configs::{self, Config, Key, Paged, Search};
use serde_json::{Value, json};

use super::call::Call;
use super::configs::item;
use super::reply::{self, Answer, Api, joined};
use crate::failure::{Failure, Kind};
use crate::write::{authorize, may};

/// The most configurations on one page. Scripts ask for huge pages to get everything.
const MAX_PAGE_SIZE: usize = 100_000;

pub(super) fn page(call: &Call<'_>) -> Answer {
    let [tags, kinds, content] = match call.api {
        Api::V1 | Api::V2 => ["config_tags", "types", "config_detail"],
        Api::V3 => ["configTags", "type", "configDetail"],
    }
    .map(|name| call.form.text(name));
    let kinds: Vec<_> = kinds.split(',').filter(|name| !name.is_empty()).map(configs::Kind::from_name).collect();
    let search = Search { tags, kinds: &kinds, content, ..filters(call) };
    let paging = call.paging(MAX_PAGE_SIZE)?;
    let found = readable(call, &search, paging.skip(), paging.size)?;
    let has_content = call.api != Api::V3;
    if has_content {
        check_size(&found.items)?;
    }
    let items = found.items.iter().filter_map(|config| Some(item(call, config, config.formal()?, has_content)));
    let page = paging.page(found.total, items);
    Ok(if call.api == Api::V3 { call.api.result(page) } else { reply::json(&page) })
}

/// Every configuration of a namespace, without content.
pub(super) fn namespace(call: &Call<'_>) -> Answer {
    let found = readable(call, &Search { namespace: call.namespace(), ..Search::default() }, 0, usize::MAX)?;
    let items = found.items.iter().filter_map(|config| {
        let formal = config.formal()?;
        let item = item(call, config, formal, false);
        Some(match call.api {
            Api::V3 => item,
            _ => joined(item, json!({ "content": null, "encryptedDataKey": null, "lastModified": formal.modified_ms })),
        })
    });
    Ok(call.api.result(items.collect::<Value>()))
}

/// What an export selects: the `ids` if there are any, or else all that match the filters.
pub(super) fn selection(call: &Call<'_>) -> Result<Vec<Arc<Config>>, Failure> {
    match &*call.form.ids()? {
        [] => Ok(readable(call, &filters(call), 0, usize::MAX)?.items),
        ids => by_ids(call, ids, Right::Read),
    }
}

/// The configurations with these ids, in any namespace. The caller needs `right` to each; unknown ids are left out.
pub(super) fn by_ids(call: &Call<'_>, ids: &[u64], right: Right) -> Result<Vec<Arc<Config>>, Failure> {
    let wanted: HashSet<u64> = ids.iter().copied().collect();
    let (mut found, mut outage) = (Vec::new(), None);
    for namespace in call.shared.configs.namespaces() {
        let search = Search { namespace: &namespace.id, ..Search::default() };
        match call.shared.configs.search(&search, |key| wanted.contains(&key.id()), 0, usize::MAX) {
            Ok(page) => found.extend(page.items),
            Err(error) => outage = outage.or(call.caller.sees_namespace(&namespace.id).then_some(error)),
        }
    }
    found.iter().try_for_each(|config| authorize(&call.caller, right, &config.key))?;
    match outage {
        Some(error) if found.len() < wanted.len() => Err(error.into()),
        _ => Ok(found),
    }
}

/// Keeps the content that one answer copies within what an archive may hold.
pub(super) fn check_size<'a>(configs: impl IntoIterator<Item = &'a Arc<Config>>) -> Result<(), Failure> {
    let bytes: usize =
        configs.into_iter().filter_map(|config| config.formal()).map(|formal| formal.content.len()).sum();
    if bytes as u64 > MAX_EXPANDED {
        let limit = MAX_EXPANDED >> 20;
        return Err(Kind::TooLarge.because(format_args!("the selection has over {limit} MiB of content: ask for less")));
    }
    Ok(())
}

fn filters<'a>(call: &'a Call<'_>) -> Search<'a> {
    Search {
        namespace: call.namespace(),
        group: call.form.text(call.group_name()),
        data_id: call.form.text("dataId"),
        app: call.form.text("appName"),
        blur: call.form.get("search") != Some("accurate"),
        ..Search::default()
    }
}

fn readable(call: &Call<'_>, search: &Search<'_>, skip: usize, limit: usize) -> Result<Paged<Arc<Config>>, Failure> {
    call.require_namespace(search.namespace)?;
    Ok(call.shared.configs.search(search, |key: &Key| may(&call.caller, Right::Read, key), skip, limit)?)
}
