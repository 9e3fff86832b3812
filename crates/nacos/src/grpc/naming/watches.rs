//! A session's fuzzy watches, which tell it what services exist under a pattern, of those that its user may read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use confluo_core::access::{Caller, Right};
use confluo_core::registry::{Registry, ServiceKey, ServicePattern};
use confluo_protocol::nacos::naming::{
    self, NamingFuzzyWatchChangeNotifyRequest, NamingFuzzyWatchRequest, NamingFuzzyWatchSyncRequest, ServiceContext,
};
use confluo_protocol::nacos::{Payload, code, fuzzy};

use super::{Naming, Topic};
use crate::grpc::answer::Refusal;
use crate::grpc::pushes::Pushes;

const MAX_PATTERNS: usize = 20;
/// The most services that one request adds to, or takes from, what the client knows.
const MAX_MATCHES: usize = 5000;
const BATCH: usize = 10;

/// By the pattern as the client wrote it.
#[derive(Default)]
pub(super) struct Watches(BTreeMap<Arc<str>, Watch>);

struct Watch {
    pattern: ServicePattern,
    /// Has a `*` in the middle. Java takes that to match nothing, and would drop our notices.
    is_inert: bool,
    caller: Caller,
    /// The matches that the client lacked at its last request, until it has acked them all.
    missing: Vec<ServiceKey>,
    unacked: usize,
    initializing: bool,
}

impl Watch {
    fn shows(&self, service: &ServiceKey) -> bool {
        !self.is_inert && self.pattern.matches(service) && service.allows(&self.caller, Right::Read)
    }

    fn batches(&self) -> usize {
        self.missing.len().div_ceil(BATCH)
    }

    fn finish_if_acked(&mut self, text: &Arc<str>, pushes: &mut Pushes) {
        if self.unacked == 0 {
            self.missing = Vec::new();
            if std::mem::take(&mut self.initializing) {
                pushes.raise(Topic::Finished(text.clone()).into());
            }
        }
    }
}

impl Naming {
    pub(super) fn watch(
        &mut self,
        caller: Caller,
        request: &NamingFuzzyWatchRequest,
        pushes: &mut Pushes,
    ) -> Result<(), Refusal> {
        let text = Arc::<str>::from(request.group_key_pattern.as_str());
        match request.watch_type.as_str() {
            fuzzy::WATCH => {}
            fuzzy::CANCEL_WATCH => {
                self.watches.take(&text, pushes);
                pushes.withdraw(&Topic::Finished(text).into());
                if self.watches.0.is_empty() {
                    self.member.watch_presence(None);
                }
                return Ok(());
            }
            _ => return Err(Refusal::new(code::INVALID, "watchType must be WATCH or CANCEL_WATCH")),
        }
        let [namespace, group, name] = fuzzy::split_pattern(&text)
            .ok_or_else(|| Refusal::new(code::INVALID, "a pattern has the form namespace>>group>>service"))?;
        let pattern = ServicePattern::new(namespace, group, name)?.authorized(&caller)?;
        if self.watches.0.len() == MAX_PATTERNS && !self.watches.0.contains_key(&text) {
            let message = format!("a connection may watch {MAX_PATTERNS} patterns");
            return Err(Refusal::new(code::TOO_MANY_PATTERNS, message));
        }
        let is_inert = [group, name].iter().any(|part| part.trim_matches('*').contains('*'));
        let initializing = self.watches.take(&text, pushes).is_some_and(|it| it.initializing) || request.initializing;
        let mut watch = Watch { pattern, is_inert, caller, missing: Vec::new(), unacked: 0, initializing };

        self.member.watch_presence(Some(self.mailbox.clone()));
        let matches = self.registry.services(|service| watch.shows(service));
        let known: BTreeSet<_> = request.received_group_keys.iter().filter_map(|text| parse_key(text)).collect();
        // Java mishandles a deletion inside a batch, so each goes as a notice.
        let gone = known.iter().filter(|service| matches.binary_search(service).is_err());
        gone.take(MAX_MATCHES).for_each(|service| pushes.raise(Topic::Presence(service.clone()).into()));
        watch.missing = matches.iter().take(MAX_MATCHES).filter(|it| !known.contains(*it)).cloned().collect();
        watch.unacked = watch.batches();
        (0..watch.unacked).for_each(|number| pushes.raise(Topic::Batch(text.clone(), number).into()));
        watch.finish_if_acked(&text, pushes);
        self.watches.0.insert(text, watch);

        if matches.len() > MAX_MATCHES {
            let message = format!("only the first {MAX_MATCHES} of {} matches are listed", matches.len());
            return Err(Refusal::new(code::TOO_MANY_MATCHES, message));
        }
        Ok(())
    }
}

impl Watches {
    fn take(&mut self, text: &Arc<str>, pushes: &mut Pushes) -> Option<Watch> {
        let watch = self.0.remove(text)?;
        (0..watch.batches()).for_each(|number| pushes.withdraw(&Topic::Batch(text.clone(), number).into()));
        Some(watch)
    }

    pub(super) fn show(&self, service: &ServiceKey) -> bool {
        self.0.values().any(|watch| watch.shows(service))
    }

    pub(super) fn batch_acked(&mut self, text: &Arc<str>, pushes: &mut Pushes) {
        if let Some(watch) = self.0.get_mut(text) {
            watch.unacked = watch.unacked.saturating_sub(1);
            watch.finish_if_acked(text, pushes);
        }
    }

    pub(super) fn notice(&self, registry: &Registry, service: &ServiceKey, request_id: &str) -> Option<Bytes> {
        let notice = NamingFuzzyWatchChangeNotifyRequest {
            service_key: write_key(service),
            changed_type: if registry.exists(service) { naming::ADDED } else { naming::DELETED }.into(),
            sync_type: naming::SYNC_CHANGED.into(),
        };
        self.show(service).then(|| Payload::request(&notice, request_id).frame())
    }

    pub(super) fn batch(&self, registry: &Registry, text: &str, number: usize, request_id: &str) -> Option<Bytes> {
        let watch = self.0.get(text)?;
        let services = watch.missing.chunks(BATCH).nth(number)?.iter();
        let contexts = services
            .filter(|service| watch.shows(service) && registry.exists(service))
            .map(|service| ServiceContext { service_key: write_key(service), changed_type: naming::ADDED.into() });
        let batch = NamingFuzzyWatchSyncRequest {
            group_key_pattern: text.into(),
            sync_type: if watch.initializing { fuzzy::SYNC_INITIAL } else { fuzzy::SYNC_DIFFERENCE }.into(),
            contexts: contexts.collect(),
            total_batch: watch.batches(),
            current_batch: number + 1,
        };
        Some(Payload::request(&batch, request_id).frame())
    }

    pub(super) fn finished(text: &str, request_id: &str) -> Bytes {
        let (group_key_pattern, sync_type) = (text.into(), fuzzy::SYNC_FINISHED.into());
        let finished = NamingFuzzyWatchSyncRequest { group_key_pattern, sync_type, ..Default::default() };
        Payload::request(&finished, request_id).frame()
    }
}

fn write_key(service: &ServiceKey) -> String {
    naming::service_key(service.namespace(), service.group(), service.name())
}

fn parse_key(text: &str) -> Option<ServiceKey> {
    let [namespace, group, name] = naming::split_service_key(text)?;
    ServiceKey::new(namespace, group, name).ok()
}
