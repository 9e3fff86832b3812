//! What the server keeps for a client between its setup and the end of its stream.

use std::mem;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use bytes::Bytes;
use compact_str::{CompactString, ToCompactString};
use confluo_core::access::Caller;
use confluo_core::configs::{Client, Key, Listener, Listening};
use confluo_core::fleet::{Arrival, InstanceKey};
use confluo_protocol::nacos::config::{ConfigBatchListenRequest, ConfigChangeBatchListenResponse};
use confluo_protocol::nacos::fuzzy::ConfigFuzzyWatchRequest;
use confluo_protocol::nacos::session::{ClientDetectionRequest, ConnectionSetupRequest};
use confluo_protocol::nacos::{Payload, Reply, Status};
use parking_lot::Mutex;

use super::answer::Refusal;
use super::fuzzy::Watches;
use super::listens::Listens;
use super::metrics::Held;
use super::naming::Naming;
use super::pushes::{Pushes, Subject};
use super::requests::Peer;
use crate::Shared;

/// The connection label that asks for a tag release. Nacos ignores it without the prefix.
const TAG_LABEL: &str = "app_Vipserver-Tag";

pub(super) struct Session {
    shared: Arc<Shared>,
    mailbox: Arc<Mailbox>,
    listening: Listening,
    listens: Listens,
    /// Its application and labels, until its first listen makes it an instance. One that only publishes is none.
    introduction: Option<Box<(CompactString, Arrival)>>,
    watches: Watches,
    naming: Option<Box<Naming>>,
    pub(super) pushes: Pushes,
    _counted: Held,
}

/// The side of a session that writers see. Its task empties it at every wake, however slow the client is.
struct Mailbox {
    /// The client's own claims. They choose between releases, and prove nothing.
    address: CompactString,
    tag: Option<CompactString>,
    instance: OnceLock<Arc<InstanceKey>>,
    notes: Mutex<Vec<Note>>,
    waker: Waker,
}

enum Note {
    Change(Key),
    Presence(Key),
}

impl Mailbox {
    fn leave(&self, note: Note) {
        self.notes.lock().push(note);
        self.waker.wake_by_ref();
    }
}

impl Listener for Mailbox {
    fn client(&self) -> Client<'_> {
        let instance = self.instance.get().map(|key| (&*key.application, &*key.id));
        Client { address: &self.address, tag: self.tag.as_deref(), instance }
    }

    fn changed(&self, key: &Key) {
        self.leave(Note::Change(key.clone()));
    }

    fn presence(&self, key: &Key, _exists: bool) {
        self.leave(Note::Presence(key.clone()));
    }
}

impl Session {
    pub(super) fn new(peer: &Peer, setup: &ConnectionSetupRequest, claimed_address: &str, waker: Waker) -> Self {
        let address = match claimed_address {
            "" => peer.address.ip().to_compact_string(),
            claimed => claimed.into(),
        };
        let tag = setup.labels.get(TAG_LABEL).and_then(Option::as_deref).filter(|tag| !tag.is_empty()).map(Into::into);
        let labels = setup
            .labels
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix("app_")?.into(), value.as_deref()?.into())));
        let about = Arrival { address: address.clone(), labels: labels.collect(), actuator: None };
        let application = setup.labels.get("AppName").and_then(Option::as_deref).unwrap_or_default().into();
        let mailbox = Arc::new(Mailbox { address, tag, instance: OnceLock::new(), notes: Mutex::default(), waker });
        Self {
            shared: peer.shared.clone(),
            listening: peer.shared.configs.listening(&mailbox),
            mailbox,
            listens: Listens::default(),
            introduction: Some(Box::new((application, about))),
            watches: Watches::default(),
            naming: None,
            pushes: Pushes::default(),
            _counted: Held::new(&peer.shared.grpc.sessions),
        }
    }

    /// Queries and listens both go by this. If they disagreed, an SDK would fetch for ever.
    pub(super) fn client(&self) -> Client<'_> {
        self.mailbox.client()
    }

    pub(super) fn listen(
        &mut self,
        caller: &Caller,
        request: ConfigBatchListenRequest,
    ) -> Result<Reply<ConfigChangeBatchListenResponse>, Refusal> {
        let join = || {
            let (application, about) = *self.introduction.take()?;
            let member = self.shared.fleet.join(&application, about, self.mailbox.tag.as_deref(), None)?;
            _ = self.mailbox.instance.set(member.key().clone());
            Some(member)
        };
        self.listens.join(caller, &request, join);
        self.listens.update(&self.listening, caller, request)
    }

    pub(super) fn watch(&mut self, caller: Caller, request: &ConfigFuzzyWatchRequest) -> Result<(), Refusal> {
        self.watches.update(&self.listening, &mut self.pushes, caller, request)
    }

    pub(super) fn naming(&mut self) -> (&mut Naming, &mut Pushes) {
        let Mailbox { address, waker, .. } = &*self.mailbox;
        let new = || Box::new(Naming::new(&self.shared.registry, address.clone(), waker.clone()));
        (self.naming.get_or_insert_with(new), &mut self.pushes)
    }

    /// Ends the listens and watches whose users have lost the right.
    pub(super) fn check_rights(&mut self) {
        self.listens.check_rights(&self.listening);
        self.watches.check_rights(&self.listening, &mut self.pushes);
        self.naming.iter_mut().for_each(|naming| naming.check_rights(&mut self.pushes));
    }

    pub(super) fn read_mailbox(&mut self) {
        let notes = mem::take(&mut *self.mailbox.notes.lock());
        for note in notes {
            match note {
                Note::Change(key) => self.listens.changed(&key, &mut self.pushes),
                Note::Presence(key) => self.watches.presence_changed(key, &mut self.pushes),
            }
        }
        self.naming.iter_mut().for_each(|naming| naming.read_mailbox(&mut self.pushes));
    }

    /// Words the next push in the queue, unless it has lost its point.
    pub(super) fn next_push(&mut self) -> Option<Bytes> {
        let (id, subject) = self.pushes.take()?;
        let (configs, request_id) = (&self.shared.configs, &id.to_compact_string());
        let push = match &subject {
            Subject::Probe => Some(Payload::request(&ClientDetectionRequest {}, request_id).frame()),
            Subject::Change(key, spelling) => {
                self.listens.notice(key, *spelling).map(|notice| Payload::request(&notice, request_id).frame())
            }
            Subject::Presence(key) => {
                self.watches.notice(configs, key).map(|notice| Payload::request(&notice, request_id).frame())
            }
            Subject::Batch(pattern, number) => {
                self.watches.batch(configs, pattern, *number).map(|batch| Payload::request(&batch, request_id).frame())
            }
            Subject::Finished(pattern) => Some(Payload::request(&Watches::finished(pattern), request_id).frame()),
            Subject::Naming(topic) => self.naming.as_mut().and_then(|naming| naming.word(topic, request_id)),
        };
        match push {
            Some(_) => drop(self.shared.grpc.pushes.inc()),
            None => drop(self.pushes.settle(id)),
        }
        push
    }

    /// An ack that reports a failure counts as none, so the push is repeated.
    pub(super) fn acked(&mut self, ack: &Status) {
        if !ack.is_ok() {
            return;
        }
        let settled = ack.request_id.parse().ok().and_then(|id| self.pushes.settle(id));
        if let Some(Subject::Batch(pattern, _)) = settled {
            self.watches.batch_acked(pattern, &mut self.pushes);
        } else if let Some(naming) = &mut self.naming {
            naming.acked(&ack.request_id, settled.as_ref(), &mut self.pushes);
        }
    }
}
