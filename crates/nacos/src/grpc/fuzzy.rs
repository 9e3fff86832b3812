//! A session's fuzzy watches, which tell it what exists under a pattern. A user learns only of keys that it may read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use confluo_core::access::{Caller, Right};
use confluo_core::configs::{Configs, DEFAULT_NAMESPACE, Key, Listening, Pattern};
use confluo_protocol::nacos::code;
use confluo_protocol::nacos::fuzzy::{
    self, ConfigFuzzyWatchChangeNotifyRequest, ConfigFuzzyWatchRequest, ConfigFuzzyWatchSyncRequest, SyncContext,
};

use super::answer::Refusal;
use super::pushes::{Pushes, Subject};
use crate::write::may;

const MAX_PATTERNS: usize = 20;
/// The most keys that one request adds to, or takes from, what the client knows.
const MAX_MATCHES: usize = 5000;
const BATCH: usize = 20;

/// By the pattern as the client wrote it.
#[derive(Default)]
pub(super) struct Watches(BTreeMap<Arc<str>, Watch>);

struct Watch {
    pattern: Pattern,
    namespace: String,
    /// Has a `*` in the middle. Java takes that to match nothing, and would drop our notices.
    is_inert: bool,
    caller: Caller,
    /// The keys about which the client was wrong at its last request, until it has acked them all.
    differences: Vec<Key>,
    unacked: usize,
    initializing: bool,
}

impl Watch {
    fn parse(text: &str, caller: Caller, initializing: bool) -> Result<Self, Refusal> {
        let [namespace, group, name] = fuzzy::split_pattern(text)
            .ok_or_else(|| Refusal::new(code::INVALID, "a pattern has the form namespace>>group>>dataId"))?;
        let pattern = Pattern::new(namespace, group, name)?;
        let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace }.to_owned();
        let is_inert = [group, name].iter().any(|part| part.trim_matches('*').contains('*'));
        Ok(Self { pattern, namespace, is_inert, caller, differences: Vec::new(), unacked: 0, initializing })
    }

    fn shows(&self, key: &Key) -> bool {
        !self.is_inert && self.pattern.matches(key) && may(&self.caller, Right::Read, key)
    }

    fn batches(&self) -> usize {
        self.differences.len().div_ceil(BATCH)
    }

    fn withdraw(&self, text: &Arc<str>, pushes: &mut Pushes) {
        (0..self.batches()).for_each(|number| pushes.withdraw(&Subject::Batch(text.clone(), number)));
    }

    fn finish_if_acked(&mut self, text: Arc<str>, pushes: &mut Pushes) {
        if self.unacked == 0 {
            self.differences = Vec::new();
            if std::mem::take(&mut self.initializing) {
                pushes.raise(Subject::Finished(text));
            }
        }
    }
}

impl Watches {
    pub(super) fn update(
        &mut self,
        listening: &Listening,
        pushes: &mut Pushes,
        caller: Caller,
        request: &ConfigFuzzyWatchRequest,
    ) -> Result<(), Refusal> {
        let mut watch = Watch::parse(&request.group_key_pattern, caller, request.initializing)?;
        let text = Arc::<str>::from(request.group_key_pattern.as_str());
        match request.watch_type.as_str() {
            fuzzy::WATCH => {}
            fuzzy::CANCEL_WATCH => {
                self.cancel(&text, listening, pushes);
                return Ok(());
            }
            _ => return Err(Refusal::new(code::INVALID, "watchType must be WATCH or CANCEL_WATCH")),
        }
        if !watch.caller.sees_namespace(&watch.namespace) {
            let message = format!("user {} may not read in namespace {}", watch.caller.name(), watch.namespace);
            return Err(Refusal::new(code::DENIED, message));
        }
        if self.0.len() == MAX_PATTERNS && !self.0.contains_key(&text) {
            return Err(Refusal::new(
                code::TOO_MANY_PATTERNS,
                format!("a connection may watch {MAX_PATTERNS} patterns"),
            ));
        }
        let matches =
            listening.watch(watch.pattern.clone()).inspect_err(|_| self.release(&watch.pattern, listening))?;

        let matches: BTreeSet<_> = matches.into_iter().filter(|key| watch.shows(key)).collect();
        let known: BTreeSet<_> = request.received_group_keys.iter().filter_map(|text| parse_key(text)).collect();
        let missing = matches.iter().take(MAX_MATCHES).filter(|key| !known.contains(*key));
        watch.differences = missing.chain(known.difference(&matches).take(MAX_MATCHES)).cloned().collect();
        watch.unacked = watch.batches();
        if let Some(earlier) = self.0.remove(&text) {
            earlier.withdraw(&text, pushes);
            watch.initializing |= earlier.initializing;
        }
        (0..watch.unacked).for_each(|number| pushes.raise(Subject::Batch(text.clone(), number)));
        watch.finish_if_acked(text.clone(), pushes);
        self.0.insert(text, watch);

        if matches.len() > MAX_MATCHES {
            let message = format!("only the first {MAX_MATCHES} of {} matches are listed", matches.len());
            return Err(Refusal::new(code::TOO_MANY_MATCHES, message));
        }
        Ok(())
    }

    fn cancel(&mut self, text: &Arc<str>, listening: &Listening, pushes: &mut Pushes) {
        let Some(watch) = self.0.remove(text) else { return };
        watch.withdraw(text, pushes);
        pushes.withdraw(&Subject::Finished(text.clone()));
        self.release(&watch.pattern, listening);
    }

    /// The default namespace has two spellings, so another watch may still need the pattern.
    fn release(&self, pattern: &Pattern, listening: &Listening) {
        if self.0.values().all(|other| other.pattern != *pattern) {
            listening.unwatch(pattern);
        }
    }

    pub(super) fn check_rights(&mut self, listening: &Listening, pushes: &mut Pushes) {
        let revoked = self.0.iter().filter(|(_, watch)| !watch.caller.sees_namespace(&watch.namespace));
        for text in revoked.map(|(text, _)| text.clone()).collect::<Vec<_>>() {
            self.cancel(&text, listening, pushes);
        }
    }

    fn show(&self, key: &Key) -> bool {
        self.0.values().any(|watch| watch.shows(key))
    }

    pub(super) fn presence_changed(&self, key: Key, pushes: &mut Pushes) {
        if self.show(&key) {
            pushes.raise(Subject::Presence(key));
        }
    }

    pub(super) fn batch_acked(&mut self, text: Arc<str>, pushes: &mut Pushes) {
        if let Some(watch) = self.0.get_mut(&text) {
            watch.unacked = watch.unacked.saturating_sub(1);
            watch.finish_if_acked(text, pushes);
        }
    }

    pub(super) fn notice(&self, configs: &Configs, key: &Key) -> Option<ConfigFuzzyWatchChangeNotifyRequest> {
        let change_type = if exists(configs, key) { fuzzy::APPEARED } else { fuzzy::DELETED }.into();
        self.show(key).then(|| ConfigFuzzyWatchChangeNotifyRequest { group_key: group_key(key), change_type })
    }

    pub(super) fn batch(&self, configs: &Configs, text: &str, number: usize) -> Option<ConfigFuzzyWatchSyncRequest> {
        let watch = self.0.get(text)?;
        let context = |key| SyncContext {
            group_key: group_key(key),
            changed_type: if watch.shows(key) && exists(configs, key) { fuzzy::ADDED } else { fuzzy::DELETED }.into(),
        };
        Some(ConfigFuzzyWatchSyncRequest {
            group_key_pattern: text.into(),
            sync_type: if watch.initializing { fuzzy::SYNC_INITIAL } else { fuzzy::SYNC_DIFFERENCE }.into(),
            contexts: watch.differences.chunks(BATCH).nth(number)?.iter().map(context).collect(),
            total_batch: watch.batches(),
            current_batch: number + 1,
        })
    }

    pub(super) fn finished(text: &str) -> ConfigFuzzyWatchSyncRequest {
        let (group_key_pattern, sync_type) = (text.into(), fuzzy::SYNC_FINISHED.into());
        ConfigFuzzyWatchSyncRequest { group_key_pattern, sync_type, ..Default::default() }
    }
}

/// What cannot be read just now is not reported as deleted.
fn exists(configs: &Configs, key: &Key) -> bool {
    configs.get(key).map_or(true, |config| config.is_some_and(|config| config.formal().is_some()))
}

fn group_key(key: &Key) -> String {
    fuzzy::group_key(key.data_id(), key.group(), key.namespace())
}

fn parse_key(text: &str) -> Option<Key> {
    let [data_id, group, namespace] = fuzzy::split_group_key(text)?;
    Key::new(&namespace, &group, &data_id).ok()
}
